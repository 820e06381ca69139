"""`results` is green only if the oracle could have told."""

import pytest

RESULT = "        return values[self.result]"
HAS_ADD = "any(getattr(node, 'op', '') == 'add' for node in self.nodes)"
INCONCLUSIVE = "raise blueprinting.Inconclusive('it traps')"


@pytest.mark.parametrize(
    ("crash", "words"),
    [
        ("raise KeyError('add')", "on a valid input, evaluate(0) raised KeyError: 'add'"),
        ("sys.exit(0)", "on a valid input, evaluate(0) raised SystemExit"),
        ("ctypes.string_at(0)", "on a valid input, evaluate kills the interpreter"),
    ],
)
def test_an_evaluator_that_crashes_is_shown_its_own_fault_reduced(calc, crash, words):
    calc.in_evaluate(f"if {HAS_ADD}: {crash}")

    assert calc.gate("results") == ["failed"]
    assert f"because of a faulty evaluator: {words}" in calc.text
    assert calc.report.failures[0].size <= 3


@pytest.mark.parametrize(
    ("returned", "words"),
    [
        ("None", "most often because: evaluate returns None"),
        ("7", "different programs all had the same result"),
        ("seed", "different programs all had the same result"),
    ],
)
def test_an_evaluator_that_ignores_the_program_earns_no_green(calc, returned, words):
    calc.edit(RESULT, f"        return {returned}")

    assert calc.gate("results") == ["failed"]
    assert words in calc.text


@pytest.mark.parametrize(
    ("body", "words"),
    [("return True", "all had the same result"), ("return a[0]", "same_results raised TypeError")],
)
def test_nor_does_a_comparison_that_takes_anything_or_crashes(calc, body, words):
    calc.edit(RESULT, f"{RESULT}\n\n    def same_results(self, a, b):\n        {body}")

    assert calc.gate("results") == ["failed"]
    assert words in calc.text


@pytest.mark.parametrize(("percent", "end"), [(85, "failed"), (40, "passed")])
def test_mostly_inconclusive_inputs_are_red_and_any_are_counted(calc, percent, end):
    # Only those that the pass changes, and by their content, so that the search cannot steer.
    constants = "{n.id for n in self.nodes if isinstance(n, Const)}"
    foldable = f"any(isinstance(n, Binary) and {{n.lhs, n.rhs}} <= {constants} for n in self.nodes)"
    calc.in_evaluate(
        f"if {foldable} and int(blueprinting.digest(self), 16) % 100 < {percent}: {INCONCLUSIVE}"
    )

    assert calc.gate("results", inputs=400) == [end]
    figures = calc.report.figures
    assert abs(int(figures["inconclusive"].rstrip("%")) - percent) < 10
    assert 0 < int(figures["compared"]) < calc.report.rewritten
    assert calc.report.notes == [f"{figures['inconclusive']} inconclusive, most often: it traps"]


def test_a_pass_that_changes_nothing_has_not_kept_results(calc):
    calc.edit("isinstance(lhs, Const) and", "False and")

    assert calc.gate("results") == ["failed"]
    assert "it changed none of 100 inputs" in calc.text


def test_a_long_result_is_shown_where_it_differs(calc):
    calc.edit(RESULT, "        return [0] * 500 + [values[self.result]]")
    calc.edit("lhs.value, rhs.value)", "rhs.value, lhs.value)")
    calc.edit("return (exact - new.value) % 2**32 == 0", "return True")

    assert calc.gate("results", inputs=None) == ["failed"]
    assert "before  [500] is " in calc.text


@pytest.mark.parametrize("condition", ["True", "a != b"])
def test_a_comparison_that_hangs_is_stopped_and_shown(calc, condition):
    body = f"while {condition}: pass\n        return True"
    calc.edit(RESULT, f"{RESULT}\n\n    def same_results(self, a, b):\n        {body}")

    assert calc.gate("results", timeout=0.2) == ["failed"]
    assert "faulty evaluator: comparing results, same_results hangs" in calc.text
    assert "in same_results" in calc.text
