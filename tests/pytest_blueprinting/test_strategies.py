from random import Random

import pytest
from calc import Binary, Frame, Program
from hypothesis import find, given, settings

from blueprinting import verify
from pytest_blueprinting.strategies import from_schema
from tests.zoo.cfg import Module

SEEDED = settings(derandomize=True, deadline=None, database=None)


@settings(SEEDED, max_examples=30)
@given(from_schema(Module), from_schema(Frame))
def test_values_are_valid(module, frame):
    verify(module)
    assert 0 <= frame.first_local <= 255


@pytest.mark.parametrize("seed", range(3))
def test_a_failing_program_shrinks(seed):
    def has_a_nested_difference(program):
        differences = {n.id: n for n in program.nodes if isinstance(n, Binary) and n.op == "sub"}
        return any(node.rhs in differences for node in differences.values())

    found = find(
        from_schema(Program), has_a_nested_difference, settings=SEEDED, random=Random(seed)
    )

    assert len(found.nodes) <= 4


def test_bp_case_runs_many_inputs_and_reduces_the_one_that_fails(calc):
    calc.write(
        "test_own.py",
        """
import pytest
from calc import EmitBytecode, RemoveDead

@pytest.mark.bp(RemoveDead)
def test_nothing_is_dead(bp_case):
    assert bp_case.run().ir == bp_case.ir

@pytest.mark.bp(EmitBytecode)
@pytest.mark.parametrize("least", [2])
def test_has_code(bp_case, least, tmp_path):
    assert len(bp_case.run().ir.code) >= least

def test_unmarked(bp_case):
    pass
""",
    )
    result = calc.run()

    result.assert_outcomes(passed=1, failed=1, errors=1)
    result.stdout.re_match_lines(
        [
            r".*bp_case needs the marker",
            r"E +bp_case, reduced.*",
            r"E +\w+ ",
            r"E +\w+ ",
            r"E +result=",
        ]
    )
