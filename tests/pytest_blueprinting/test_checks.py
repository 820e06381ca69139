"""What the fault zoo does not cover: checks that need no faulty rewrite, and the input hooks."""

import pytest

FOLD = "    nodes: dict[str, Node] = {}\n"


def test_a_taken_name_and_a_missing_producer_fail_the_contract(calc):
    calc.edit("calc.py", '"emit-bytecode"', '"fold-constants"')
    calc.edit("calc.py", ", produces=[LIVE]", "")
    result = calc.gate("--bp-replay", "-k", "contract or (dead and transaction)")

    assert calc.ids(result, "FAILED") == {
        "bp::fold-constants::contract",
        "bp::remove-dead::contract",
    }
    result.stdout.fnmatch_lines(
        ["*taken by calc.FoldConstants and calc.EmitBytecode*", "*live is required, but no pass*"]
    )


def test_a_relation_that_nothing_exercises_fails(calc):
    calc.edit("calc.py", "isinstance(lhs, Const) and", "False and")

    calc.gate("bp::fold-constants::relation").stdout.fnmatch_lines(
        ["*never used the relation folded*"]
    )


def test_a_pass_that_declines_nearly_everything_fails(calc):
    calc.edit("calc.py", "    replace,\n", "    replace,\n    Unsupported,\n")
    calc.edit(
        "calc.py",
        FOLD,
        f"    if len(program.nodes) < 100:\n        raise Unsupported('too small')\n{FOLD}",
    )

    calc.gate("bp::fold-constants::transaction").stdout.fnmatch_lines(
        ["*declined * of 60 inputs*", "*too small"]
    )


def test_coverage_names_the_branches_never_taken(calc):
    calc.edit("calc.py", FOLD, f"    if len(program.nodes) > 9999:\n        return program\n{FOLD}")
    result = calc.gate("bp::fold-constants::coverage", "--bp-cov-fail-under=95")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(
        ["*under the 95% required", "*never goes to *:  if len(program.nodes) > 9999:"]
    )


def test_verbose_output_names_what_an_invariant_never_notices(calc):
    result = calc.gate("bp::emit-bytecode::independence", "-v")

    result.assert_outcomes(passed=1)
    result.stdout.fnmatch_lines(["emit-bytecode: emitted rejected * and never noticed Store.local"])


def test_inputs_too_large_to_evaluate_are_counted(calc):
    calc.edit("calc.py", "    replace,\n", "    replace,\n    Inconclusive,\n")
    start = "        inputs, values = arguments"
    calc.edit(
        "calc.py",
        start,
        f"        if len(self.nodes) > 10:\n            raise Inconclusive('big')\n{start}",
    )
    result = calc.gate("bp::emit-bytecode::results")

    result.assert_outcomes(passed=1)
    result.stdout.re_match_lines(
        [
            r"emit-bytecode +1 passed +60 +100% +0% +[1-5]\d +[1-9]\d% ",
            ".*inconclusive, most often: big",
        ]
    )


SEALED = """
from blueprinting import IR, DerivationPass, derivation, relation
from calc import Program

class Sealed(IR):
    schema_name = "sealed"
    schema_version = 1
    value: int
    seal: int

    def problems(self, index):
        if self.seal != self.value * 7919 + 104729:
            yield "the seal is broken"

def check(sealed, context):
    assert sealed.value != 3
    return sealed

@derivation("check", revision=1, normalizer=check)
class Check(DerivationPass[Sealed, Sealed]):
    pass
"""
MAKE = "from sealed import Sealed\n"
MAKE += "make = lambda value: Sealed(value=value, seal=value * 7919 + 104729)\n"
SUPPLIES = {
    "function": "def blueprinting_strategy(value_type):\n"
    "    return lambda random, size: make(random.randrange(9))",
    "hypothesis": "from hypothesis import strategies as st\n"
    "def blueprinting_strategy(value_type):\n    return st.integers(0, 9).map(make)",
    "fixed": "def blueprinting_inputs(ir_type):\n    return [make(3)]",
}


def test_when_nothing_can_be_generated_the_gate_says_why_and_what_to_supply(calc):
    calc.write("sealed.py", SEALED)

    calc.gate("bp::check::transaction").stdout.fnmatch_lines(
        ["check got no input: *Sealed: the seal is broken*blueprinting_strategy*"]
    )


@pytest.mark.parametrize("supply", SUPPLIES)
def test_a_hook_supplies_what_the_schema_cannot(calc, supply):
    calc.write("sealed.py", SEALED)
    calc.write("tests/deep/conftest.py", MAKE + SUPPLIES[supply])

    calc.gate("bp::check::transaction").stdout.fnmatch_lines(
        ["check raised AssertionError", "*value=3 *"]
    )


def test_the_pass_upstream_supplies_what_the_schema_cannot(calc):
    lowering = """
from calc import Node

def seal(program, context):
    return Sealed(value=len(program.nodes), seal=len(program.nodes) * 7919 + 104729)

ALL = relation("all", source=Node, target=None, invariant=lambda old, new, context: True)

@derivation("seal", revision=1, normalizer=seal, relations=[ALL])
class Seal(DerivationPass[Program, Sealed]):
    pass
"""
    calc.write("sealed.py", SEALED + lowering)

    calc.gate("bp::check::transaction").stdout.fnmatch_lines(["check raised AssertionError"])


def test_a_recording_pins_behaviour_until_the_revision_is_raised(documented):
    recorded, recording = (
        "bp::fold-constants::recorded",
        documented.path / "docs/passes/recordings/fold-constants.json",
    )
    before = recording.read_bytes()
    documented.edit(
        "calc.py", "isinstance(rhs, Const):", "isinstance(rhs, Const) and node.op != 'add':"
    )

    documented.gate(recorded, "--bp-update").stdout.fnmatch_lines(
        ["*behaves differently*raise its revision*"]
    )
    assert recording.read_bytes() == before

    documented.edit("calc.py", '"fold-constants", revision=1', '"fold-constants", revision=2')
    documented.gate(recorded).stdout.fnmatch_lines(["*no recording of revision 2*"])
    documented.gate(recorded, "--bp-update").assert_outcomes(passed=1)
    documented.gate(recorded).assert_outcomes(passed=1)

    documented.edit("calc.py", "normalizer=fold,", "normalizer=fold, superlinear=True,")
    documented.gate(recorded).stdout.fnmatch_lines(["*has another contract*"])
