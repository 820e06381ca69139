"""One known failure disarms no other check."""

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
