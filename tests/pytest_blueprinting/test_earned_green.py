"""What only a real pytest run can show: fixtures, other plugins, exit codes and the HTML page."""

import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest

FOLD = "    nodes: dict[str, Node] = {}\n"
TRANSACTION = "bp::fold-constants::transaction"
REPLAY = "bp::fold-constants::replay"
FOLDED = "bp::fold-constants::relation[folded]"


def known(project, *lines):
    project.write(
        "pytest.ini", "[pytest]\nbp_known_failures =\n" + "".join(f"  {x}  why\n" for x in lines)
    )


def page(project):
    return re.sub(r"(?s)<style>.*?</style>|<[^>]*>", " ", (project.path / "gate.html").read_text())


def test_set_up_by_conftests_and_their_fixtures_reaches_the_pass(calc):
    calc.edit("calc.py", "Word =", "import os\nTARGETS = {}\nWord =")
    calc.edit("calc.py", FOLD, f"    TARGETS[os.environ['TARGET']], TARGETS['gpu']\n{FOLD}")
    calc.write("tests/deep/er/conftest.py", "import calc\ncalc.TARGETS['gpu'] = 1")
    calc.write(
        "conftest.py",
        "import os, pytest, calc\ncalc.TARGETS['cpu'] = 1\n"
        "@pytest.fixture(autouse=True, scope='module')\n"
        "def target(request):\n    os.environ['TARGET'] = 'cpu'\n"
        "@pytest.fixture(autouse=True, params=[1, 2])\ndef database():\n    raise OSError",
    )

    calc.gate(TRANSACTION).assert_outcomes(passed=1)


@pytest.mark.parametrize("scope", ["function", "session"])
def test_of_a_fixture_only_its_variables_last_while_the_gate_runs(calc, scope):
    calc.edit("calc.py", FOLD, f"    __import__('os').environ['TARGET']\n{FOLD}")
    calc.write(
        "conftest.py",
        f"import pytest\n@pytest.fixture(autouse=True, scope={scope!r})\n"
        "def offline():\n    with pytest.MonkeyPatch.context() as patch:\n"
        "        patch.setenv('TARGET', 'cpu')\n        patch.setattr('socket.socket', None)\n"
        "        yield\n"
        "@pytest.fixture(autouse=True)\ndef untidy():\n    yield\n    raise OSError",
    )

    calc.gate(TRANSACTION, REPLAY).assert_outcomes(passed=2)


def test_workers_stay_in_the_folder_that_the_run_began_in(calc):
    calc.write("table.txt", "")
    calc.edit("calc.py", FOLD, f"    open('table.txt').close()\n{FOLD}")
    calc.write("test_own.py", "import os\ndef test_own(tmp_path): os.chdir(tmp_path)")

    calc.gate("test_own.py", REPLAY).assert_outcomes(passed=2)


def test_a_session_s_fixture_is_set_up_once_and_its_teardown_still_counts(calc):
    calc.write("test_own.py", "def test_own(): pass")
    calc.write(
        "conftest.py",
        "import os, pytest\n@pytest.fixture(autouse=True, scope='session')\n"
        "def once():\n    os.mkdir('once')\n    yield\n    raise OSError('left a mess')",
    )
    result = calc.gate("test_own.py", TRANSACTION)

    result.assert_outcomes(passed=2, errors=1)
    result.stdout.fnmatch_lines(["*OSError: left a mess"])


def test_onnxruntime_s_telemetry_is_off_before_a_conftest_or_a_pass_loads(calc, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    check = "assert __import__('os').environ['ORT_DISABLE_TELEMETRY'] == '1'\n"
    calc.write("conftest.py", check)
    calc.edit("calc.py", "Word =", f"{check}Word =")

    calc.gate(TRANSACTION).assert_outcomes(passed=1)
    listed = calc.pytester.run(Path(sys.executable).with_name("blueprinting"), "passes")
    assert listed.ret == 0
    listed.stdout.fnmatch_lines(["*fold-constants*"])


def test_a_conftest_that_asks_to_be_skipped_is_skipped(calc):
    calc.write("tests/solver/test_b.py", "def test_b(): pass")
    calc.write(
        "tests/solver/conftest.py",
        "import pytest\npytest.importorskip('no_such_solver')\n"
        "def blueprinting_inputs(ir_type): ...",
    )
    result = calc.gate("--bp-replay", "-k", "fold and transaction")

    assert (result.ret, calc.ids(result, "PASSED")) == (0, {TRANSACTION})


def test_pytest_timeout_does_not_charge_one_test_with_all_of_a_pass_s_checks(calc):
    calc.edit("calc.py", FOLD, f"    __import__('time').sleep(0.01)\n{FOLD}")

    calc.gate(
        "bp::fold-constants", "-k", "contract or transaction", "--timeout=0.3"
    ).assert_outcomes(passed=2)


def test_none_of_the_project_s_code_runs_in_the_pytest_process(misfolding):
    log = "import os\nprint('pytest' in __import__('sys').modules, file=open('log', 'a'))\nWord ="
    misfolding.edit("calc.py", "Word =", log)
    misfolding.gate(FOLDED, "--bp-report=gate.html").assert_outcomes(failed=1)

    assert (misfolding.path / "log").read_text() == "False\n"


def test_a_pass_that_cannot_be_built_fails_in_the_terminal_and_on_the_page(calc):
    calc.edit(
        "calc.py", 'by its value."""', 'by its value."""\n\n    def __init__(self, level): ...'
    )
    result = calc.gate("bp::fold-constants", "--bp-report=gate.html")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*cannot be built*PASS = FoldConstants(...)*conftest.py"])
    assert "1 pass: 1 failed" in page(calc) and "cannot be built" in page(calc)
    assert f"pytest {TRANSACTION} --bp-inputs=60" in page(calc)


def test_the_page_is_red_after_an_import_error_or_a_failing_test_of_the_user_s(calc):
    calc.write(
        "test_own.py",
        "import pytest, calc\n@pytest.mark.bp(calc.FoldConstants)\n"
        "def test_small(bp_case):\n    assert len(bp_case.ir.nodes) < 3",
    )
    calc.gate(TRANSACTION, "test_own.py", "--bp-report=gate.html").assert_outcomes(1, failed=1)
    assert "1 failed, 1 passed" in page(calc) and "test_own.py::test_small" in page(calc)

    calc.edit("calc.py", "Word =", "import no_such_module\nWord =")
    calc.gate(TRANSACTION, "--bp-report=gate.html")
    assert "0 passes: 1 failed" in page(calc) and "no_such_module" in page(calc)


def test_known_failures_that_are_stale_or_match_nothing_are_errors(misfolding):
    known(misfolding, "fold-constants::relation", "remove-dead::relation", "no-such-pass")
    result = misfolding.run("--bp-replay", "-k", "relation")

    assert result.ret == pytest.ExitCode.TESTS_FAILED
    assert [line for line in result.outlines if line.startswith("ERROR")] == [
        "ERROR: bp_known_failures: remove-dead::relation covers bp::remove-dead::relation[unused], "
        "and no longer fails there; remove it, or it will hide the next fault",
        "ERROR: bp_known_failures: no-such-pass matches no test; remove or correct it",
    ]


def test_a_known_failure_of_a_module_that_this_run_leaves_out_is_no_error(calc):
    known(calc, "fold-constants::scale")
    calc.write(
        "mine.py",
        "import blueprinting, calc\nclass Mine(calc.FindLive):\n"
        "    def run(self, ir, context): return super().run(ir, context)",
    )

    assert calc.gate("--bp-module=mine", "bp::Mine::normal-form").ret == pytest.ExitCode.OK


def test_a_known_failure_cannot_excuse_a_run_that_checked_nothing(calc):
    known(calc, "fold-constants")
    calc.edit("calc.py", FOLD, "    raise KeyError\n")
    result = calc.gate("bp::fold-constants", "-k", "transaction or results or coverage")

    assert result.ret == pytest.ExitCode.TESTS_FAILED
    result.stdout.fnmatch_lines(["ERROR: no input got through any pass*"])


def test_an_idle_pass_is_a_skip_only_if_it_was_swept_up_from_an_installed_package(
    calc, monkeypatch
):
    calc.write("site-packages/theirs/__init__.py", "")
    calc.write(
        "site-packages/theirs/idle.py",
        "import blueprinting, calc\nblueprinting.adopt(lambda p: p, ir=calc.Program, name='idle')",
    )
    monkeypatch.setenv("PYTHONPATH", str(calc.path / "site-packages"), prepend=os.pathsep)
    options = "--bp-module=calc", "-k", "transaction and (idle or fold)"

    calc.gate("--bp-module=theirs", *options).assert_outcomes(passed=1, skipped=1)
    calc.gate("--bp-module=theirs.idle", *options).assert_outcomes(passed=1, failed=1)


@pytest.mark.parametrize(("room", "code"), [(4096, 0), (100, 4)])
def test_a_full_disk_is_never_blamed_on_the_pass(calc, room, code):
    calc.edit("calc.py", FOLD, f"    print('log ' * 99, file=__import__('sys').stderr)\n{FOLD}")
    tests = "bp::fold-constants", "-k", "transaction or scale or coverage", "--bp-inputs=30"
    done = subprocess.run(
        [
            sys.executable,
            "-B",
            "-m",
            "pytest",
            "-q",
            "--capture=sys",
            "-p",
            "no:cacheprovider",
            *tests,
        ],
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room)),
    )

    assert done.returncode == code, done.stdout + done.stderr
    assert ("the gate cannot write its temporary files" in done.stderr) is bool(code)
    assert "Traceback" not in done.stdout + done.stderr
