"""Generating and checking inputs, against what one would write by hand with Hypothesis."""

import sys
import tempfile
from pathlib import Path
from random import Random

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from blueprinting import PassManager
from blueprinting.discovery.settings import Settings
from blueprinting.fuzzing.spaces import search_space
from blueprinting.gate.checks import CHECKS
from blueprinting.gate.in_process import Here
from blueprinting.gate.search_loop import Plan, search
from blueprinting.ir.lookup import adapter_for
from pytest_blueprinting.strategies import from_schema
from tests.benchmarks.timing import cpu_seconds

CALC = Path(__file__).parents[2] / "docs" / "examples" / "calc"
sys.path.insert(0, str(CALC))

from calc import Binary, Const, FoldConstants, Input, Program  # noqa: E402

EXAMPLES = 600


@st.composite
def programs(draw, sizes):
    nodes = []
    for number in range(draw(sizes)):
        id, kind = f"n{number}", draw(st.integers(0, 3 if nodes else 1))
        if kind == 0:
            nodes.append(Input(id=id, slot=draw(st.integers(0, 3))))
        elif kind == 1:
            nodes.append(Const(id=id, value=draw(st.integers(0, 2**32 - 1))))
        else:
            lhs, rhs = (f"n{draw(st.integers(0, number - 1))}" for _ in range(2))
            op = draw(st.sampled_from(["add", "sub", "mul"]))
            nodes.append(Binary(id=id, op=op, lhs=lhs, rhs=rhs))
    return Program(nodes=tuple(nodes), result=nodes[-1].id)


def rates(strategy, check=lambda program: None):
    """Inputs and entities a second, through a Hypothesis test."""
    sizes = []

    @seed(0)
    @settings(
        max_examples=EXAMPLES, database=None, deadline=None, suppress_health_check=list(HealthCheck)
    )
    @given(strategy)
    def test(program):
        sizes.append(len(program.nodes))
        check(program)

    seconds = cpu_seconds(lambda _: test(), sizes.clear)
    return len(sizes) / seconds, sum(sizes) / seconds


def folds_rightly(program):
    folded = PassManager(replay=True).run(FoldConstants(), program).ir
    assert all(folded.evaluate(seed) == program.evaluate(seed) for seed in range(3))


def gate_rate():
    """Every check that judges inputs, with coverage guidance, in this process."""
    with tempfile.TemporaryDirectory() as folder:
        here = Here(Settings(CALC, modules=("calc",)), Path(folder))
        subject = here.subject("fold-constants")
        plan = Plan([test for check in CHECKS for test in check.tests(subject.pass_)])
        return search(subject, plan)[0].tried / cpu_seconds(lambda _: search(subject, plan))


def rows():
    by_hand = rates(programs(st.just(50)))[1]
    generate = search_space(adapter_for(Program)).generate
    direct = (
        50 * EXAMPLES / cpu_seconds(lambda _: [generate(Random(n), 50) for n in range(EXAMPLES)])
    )
    through_hypothesis = rates(from_schema(Program, min_size=50, max_size=50))[1]
    for what, rate in (("by the gate", direct), ("through `from_schema`", through_hypothesis)):
        theirs = f"a composite strategy {by_hand:,.0f}"
        yield (
            f"entities generated {what}",
            f"{rate:,.0f} a second",
            theirs,
            f"{rate / by_hand:.1f}×",
            "5×",
        )

    # The gate's fresh inputs have 2 to 40 entities, and 12 on average.
    by_hand, rate = rates(programs(st.integers(2, 22)), folds_rightly)[0], gate_rate()
    theirs = f"a Hypothesis test {by_hand:,.0f}"
    yield (
        "inputs checked by the gate",
        f"{rate:,.0f} a second",
        theirs,
        f"{rate / by_hand:.1f}×",
        "3×",
    )
