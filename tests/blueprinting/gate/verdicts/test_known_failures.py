"""One known failure disarms no other check."""

import pytest

from blueprinting.discovery.settings import KnownFailure, Settings
from blueprinting.gate.engine import Gate

CRASH = "assert len(program.nodes) != 5"


def test_an_empty_invariant_is_still_convicted(calc):
    calc.in_fold(CRASH)
    calc.edit("return (exact - new.value) % 2**32 == 0", "return True")

    ends = calc.gate("transaction", "independence", known=["fold-constants::transaction"])

    assert ends == ["xfailed", "failed"]


def test_the_coverage_floor_and_an_unused_relation_still_fail(calc):
    calc.in_fold(CRASH)
    calc.edit("isinstance(lhs, Const) and", "len(nodes) > 999 and")
    tests = "transaction", "coverage", "relation[folded]"

    ends = calc.gate(*tests, known=["fold-constants::transaction"], coverage_floor=99)

    assert ends == ["xfailed", "failed", "failed"]


def test_a_check_that_a_known_failure_keeps_from_running_is_red(calc):
    calc.in_fold("raise KeyError")

    assert calc.gate("transaction", "results", known=["*::transaction"]) == ["xfailed", "failed"]
    assert "list this test as one too" in calc.text


def test_the_other_checks_of_a_pass_with_a_rare_known_crash_are_green(calc):
    calc.in_fold(CRASH)
    tests = "transaction", "results", "replay", "independence", "scale", "coverage"

    assert calc.gate(*tests, known=["*::transaction"]) == ["xfailed", *["passed"] * 5]


def test_results_is_red_if_a_known_failure_keeps_one_relation_from_being_compared(calc):
    calc.edit("FOLDED.of(node)", "(SUMMED if node.op == 'add' else FOLDED).of(node)")
    calc.edit("relations=[FOLDED]", "relations=[FOLDED, SUMMED]")
    summed = 'relation("summed", source=Binary, target=Const, invariant=lambda o, n, c: False)'
    calc.edit("FOLDED = ", f"SUMMED = {summed}\nFOLDED = ")

    ends = calc.gate("relation[summed]", "results", known=["*::relation[summed]"])

    assert ends == ["xfailed", "failed"]
    assert "because bp::fold-constants::relation[summed] fails" in calc.text


@pytest.mark.parametrize(
    ("options", "is_stale"),
    [({}, False), ({"coverage_floor": 50}, True), ({"coverage_floor": 50, "inputs": 50}, False)],
)
def test_an_entry_is_stale_only_in_a_run_that_could_have_failed_it(calc, options, is_stale):
    known = (KnownFailure("fold-constants::coverage", "known"),)

    with Gate(Settings(calc.root, known_failures=known, **options)) as gate:
        report = gate.start("fold-constants", ["coverage"]).result()

        assert bool(gate.run_errors([report])) is is_stale
