import json
import re
import subprocess
import sys

import pytest

FOLDED = "bp::fold-constants::relation[folded]"


def test_one_fault_fails_one_check_and_explains_itself(misfolding):
    result = misfolding.gate("bp::fold-constants", "-k", "not docs")

    assert misfolding.ids(result, "FAILED") == {FOLDED}
    result.stdout.re_match_lines(
        [
            r"fold-constants broke the invariant equals_its_expression \(calc.py:\d+\) on .*",
            r"  input, reduced from \d+ entities to 3",
            r"    \w+ +Const +value=[01]",
            r"  output",
            r"  - \w+ +Binary +op=sub .*",
            r"  \+ \w+ +Const +value=\d+ +folded from \w+",
            r"  rerun:  pytest 'bp::fold-constants::relation\[folded\]' --bp-inputs=60",
            r"  saved:  .blueprinting/failures/fold-constants-\w+.json",
        ]
    )


def test_a_saved_failure_is_tried_first_and_a_damaged_one_is_left_alone(misfolding):
    misfolding.gate(FOLDED).assert_outcomes(failed=1)
    damaged = ".blueprinting/failures/fold-constants-0000000000.json"
    misfolding.write(damaged, "{")
    result = misfolding.run(FOLDED, "--bp-inputs=0")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["fold-constants: not tried: *0000000000.json*"])
    assert (misfolding.path / damaged).read_text() == "{"


def test_a_default_run_is_the_same_every_time_and_the_seed_varies_it(calc, monkeypatch):
    calc.edit(
        "calc.py",
        "    nodes: dict[str, Node] = {}\n",
        "    print(program, file=LOG)\n    nodes = {}\n",
    )
    calc.edit(
        "calc.py", "Word =", "import os\nLOG = open(os.environ['LOG'], 'a', buffering=1)\nWord ="
    )

    def inputs(name, *options):
        monkeypatch.setenv("LOG", name)
        calc.gate("bp::fold-constants::transaction", *options).assert_outcomes(passed=1)
        return (calc.path / name).read_text()

    assert inputs("first") == inputs("second") != inputs("third", "--bp-seed=1")


def test_a_file_of_the_user_s_is_reduced_too(misfolding):
    nodes = [{"@": "Const", "id": f"c{n}", "value": n} for n in range(30)]
    nodes += [{"@": "Binary", "id": "é\x1b[31m", "op": "sub", "lhs": "c7", "rhs": "c20"}]
    document = {"format": "blueprinting.snapshot", "format_version": 1, "schema": "calc.program"}
    document |= {"schema_version": 1, "ir": {"nodes": nodes, "result": "c1"}}
    misfolding.write("inputs/mine.json", json.dumps(document))
    result = misfolding.run("--bp-corpus", "inputs", "--bp-inputs=0", FOLDED)

    result.stdout.fnmatch_lines(["  input, reduced from 31 entities to 3"])
    assert "\x1b" not in result.stdout.str()

    misfolding.edit("inputs/mine.json", '"c20"}', '"gone"}')
    result = misfolding.run("--bp-corpus", "inputs", "--bp-inputs=0", FOLDED)
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*mine.json: *rhs refers to 'gone'*"])


def test_a_corpus_outside_the_project_does_not_hide_its_configuration(misfolding, tmp_path):
    misfolding.write("pytest.ini", "[pytest]\nbp_known_failures = fold-constants  known")

    misfolding.gate("--bp-corpus", tmp_path, FOLDED).assert_outcomes(xfailed=1)


def test_a_corpus_file_that_cannot_be_used_is_one_usage_error(calc):
    calc.write("cut.json", '{"format": ')
    result = calc.run("--bp-corpus", "cut.json")

    assert result.ret == pytest.ExitCode.USAGE_ERROR
    result.stderr.fnmatch_lines(["ERROR: *cut.json: line 1, column 12: *truncated?"])


def test_a_known_failure_is_an_xfail_with_its_reason(misfolding):
    misfolding.write(
        "pytest.ini",
        "[pytest]\nbp_known_failures =\n  bp::fold-*::relation[folded]  sub is backwards",
    )
    result = misfolding.gate("--bp-replay", "-k", "relation")

    result.assert_outcomes(passed=2, xfailed=1)
    result.stdout.fnmatch_lines(["XFAIL*sub is backwards"])


def test_a_check_that_is_blocked_is_a_skip_unless_its_blocker_was_not_selected(calc):
    calc.edit("calc.py", "    nodes: dict[str, Node] = {}\n", "    raise KeyError('always')\n")
    result = calc.gate("bp::fold-constants", "-k", "transaction or relation or results")

    result.assert_outcomes(failed=1, skipped=2)
    result.stdout.fnmatch_lines(
        ["  calc.py:* in fold", "    raise KeyError('always')", "*blocked by transaction"]
    )
    calc.gate(FOLDED).assert_outcomes(failed=1)


def test_pdb_lands_in_the_pass(misfolding):
    def debugged(id):
        command = sys.executable, "-m", "pytest", "--pdb", "--bp-inputs=60", id
        return misfolding.pytester.run(*command, stdin=b"p 'nodes', len(program.nodes)\nc\n")

    debugged(FOLDED).stdout.re_match_lines([r"> .*calc.py\(\d+\)fold\(\)", r".*\('nodes', 3\)"])
    misfolding.edit(
        "calc.py", "    nodes: dict[str, Node] = {}\n", "    raise KeyError('always')\n"
    )
    debugged("bp::fold-constants::transaction").stdout.fnmatch_lines(
        ["-> raise KeyError('always')"]
    )


def test_fuzzing_shows_progress_and_two_runs_at_once_share_the_corpus(misfolding):
    command = [sys.executable, "-m", "pytest", "--bp-fuzz=3", FOLDED]
    runs = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        for _ in "ab"
    ]
    outputs = [run.communicate()[0] for run in runs]
    stored = list((misfolding.path / ".blueprinting").glob("*/*"))

    assert [run.returncode for run in runs] == [1, 1]
    assert re.search(r"fuzzing fold-constants: \d+ inputs, \d+ in the corpus", "".join(outputs))
    assert {path.parent.name for path in stored} == {"corpus", "failures"}
    assert all(json.loads(path.read_text())["pass"] == "fold-constants" for path in stored)
