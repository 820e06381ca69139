import subprocess
import sys
from pathlib import Path

import calc
import pytest

from blueprinting import Snapshot
from blueprinting.diff import diff
from blueprinting.discovery.settings import Settings
from blueprinting.gate.reporting.html_report import write_report
from blueprinting.gate.trials.failures import show_output
from blueprinting.gate.verdicts.outcomes import outcome_of
from blueprinting.gate.verdicts.report import Failure, ListedLine, Listing, Report, Verdict
from tests.blueprinting.tools.samples import HOSTILE, SUM, Cabinet, Folder, Note, chain

FAULT = """value = apply("add", lhs.value, rhs.value)
                if value < 0:
                    raise ValueError(value)"""


@pytest.mark.parametrize("workers", [[], ["-n", "1"]], ids=["alone", "xdist"])
def test_a_gate_run_shows_its_failure_and_its_untaken_branch(browser, tmp_path, workers):
    source = Path(calc.__file__).read_text()
    (tmp_path / "calc.py").write_text(
        source.replace("value = apply(node.op, lhs.value, rhs.value)", FAULT)
    )
    Snapshot.of(chain(9, "sub")).save(tmp_path / "subs.json")
    tests = ["bp::fold-constants::relation[folded]", "bp::fold-constants::coverage"]
    options = ["--bp-corpus=subs.json", "--bp-inputs=0", "--bp-report=out/gate.html", *workers]
    command = [sys.executable, "-m", "pytest", *tests, *options]
    finished = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert finished.returncode == 1, finished.stdout

    browser.open(tmp_path / "out" / "gate.html")
    browser.click("td a.failed")

    assert browser.texts(":target h3") == [tests[0]]
    assert browser.texts(":target h4")[:2] == ["input, reduced from 9 entities to 2", "output"]
    marked = "[...document.querySelectorAll('svg g[class]')].map(g => g.firstChild.textContent)"
    assert [text.split()[1] for text in browser.value(marked)] == ["Binary", "Const"]
    assert "folded from" in browser.texts(".diff .added")[0]
    assert browser.texts(".unreached")[0].endswith("raise ValueError(value) ← never runs")
    assert "if value < 0: ← never goes to line" in " ".join(browser.texts(".partial"))
    browser.assert_quiet_and_offline()


def failure_of(before, after, **fields):
    before, after = Snapshot.of(before), Snapshot.of(after)
    failure = Failure(test="results", diff=diff(before, after), **{"message": "differs", **fields})
    show_output(failure, before, after)
    return failure


def ended(report):
    tests = list(report.verdicts)
    report.outcomes = {test: outcome_of(report, test, tests, Settings(Path())) for test in tests}
    return report


def test_each_check_has_a_column_and_failed_passes_come_first(browser, tmp_path):
    passed, skipped = Verdict("passed"), Verdict("skipped", "no recording")
    sound = Report(name="sound", verdicts={"relation[a]": passed, "relation[b]": passed})
    broken = Report(name="broken", verdicts={"recorded": skipped})
    broken.fail(failure_of(SUM, chain(41)))
    write_report(tmp_path / "gate.html", [ended(sound), ended(broken)])

    browser.open(tmp_path / "gate.html")

    assert browser.texts("thead th")[1:4] == ["recorded", "results", "relation"]
    assert browser.texts("tbody td")[4:7] == ["", "", "✓✓"]
    assert browser.texts("tbody td")[:3] == ["–", "✗", ""]
    assert browser.texts("h2") == ["broken", "sound"]
    assert browser.texts("li") == ["recorded skipped: no recording"]
    assert "Over 40 entities: not drawn." in browser.texts(".sides")[0]
    assert browser.value("document.querySelectorAll('svg path').length") == 5


def test_text_from_a_pass_or_its_ir_stays_text(browser, tmp_path):
    cabinet = Cabinet(folders=(Folder(id=HOSTILE, notes=(Note(id="n", text=HOSTILE),)),))
    source = Listing(HOSTILE, HOSTILE, [ListedLine(1, HOSTILE, "unreached")])
    verdicts = {"docs": Verdict("skipped", HOSTILE)}
    report = Report(name="p", verdicts=verdicts, listings=[source], notes=[HOSTILE])
    texts = dict.fromkeys(("message", "details", "session_text", "saved"), HOSTILE)
    report.fail(failure_of(cabinet, Cabinet(folders=()), **texts))
    write_report(tmp_path / "gate.html", [ended(report)])

    browser.open(tmp_path / "gate.html")

    assert browser.value("document.querySelectorAll('img, script, [onerror]').length") == 0
    (page,) = browser.texts("body")
    assert page.count('<img src=x onerror="window.ran=1">') == 13 and page.isprintable()
    browser.assert_quiet_and_offline()
