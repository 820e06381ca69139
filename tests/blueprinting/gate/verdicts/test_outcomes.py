from pathlib import Path

import pytest

from blueprinting.discovery.settings import KnownFailure, Settings
from blueprinting.gate.verdicts.outcomes import outcome_of
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict, share

FAILED = Verdict.failed("transaction", "fold raised KeyError")


def ends(verdicts, selected=None, known=(), **fields):
    report = Report(name="fold", verdicts=verdicts, **fields)
    settings = Settings(Path(), known_failures=tuple(map(KnownFailure.parse, known)))
    selected = list(verdicts) if selected is None else selected
    return {test: outcome_of(report, test, selected, settings).status for test in selected}


def test_a_blocked_check_is_a_skip_beside_its_blocker():
    verdicts = {"transaction": FAILED, "results": Verdict.blocked_by("transaction")}

    assert ends(verdicts) == {"transaction": "failed", "results": "skipped"}


def test_a_blocked_check_fails_when_its_blocker_was_not_selected():
    verdicts = {"transaction": FAILED, "results": Verdict.blocked_by("transaction")}

    assert ends(verdicts, selected=["results"]) == {"results": "failed"}


def test_a_known_failure_excuses_its_own_test_alone():
    verdicts = {"transaction": FAILED, "results": FAILED, "replay": PASSED}

    assert ends(verdicts, known=["fold::transaction  soon", "fold::replay  once"]) == {
        "transaction": "xfailed",
        "results": "failed",
        "replay": "passed",
    }


@pytest.mark.parametrize(
    ("pattern", "covers"),
    [
        ("bp::fold::relation[a]", True),
        ("fold::relation", True),
        ("bp::f*", True),
        ("fold", True),
        ("fol", False),
        ("bp::fold::relation[ab]", False),
        ("bp::*::results", False),
    ],
)
def test_what_a_known_failure_covers(pattern, covers):
    assert KnownFailure.parse(f"{pattern}  why").covers("fold", "relation[a]") is covers


def test_only_all_is_a_hundred_percent_and_only_none_is_zero():
    shares = [share(part, 1000) for part in (0, 1, 500, 999, 1000)]

    assert (*shares, share(0, 0)) == ("0%", "1%", "50%", "99%", "100%", "-")
