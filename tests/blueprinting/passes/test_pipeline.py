import pytest
from calc import (
    Binary,
    Bytecode,
    Const,
    EmitBytecode,
    FindLive,
    FoldConstants,
    Program,
    RemoveDead,
    emit,
)

from blueprinting import ContractError, Fixpoint, PassError, PassManager, Pipeline, adopt, replace
from tests.blueprinting.passes.making import make_pass

PASSES = [FoldConstants(), FindLive(), RemoveDead(), EmitBytecode()]
PROGRAM = Program(
    nodes=(Const(id="a", value=3), Binary(id="b", op="add", lhs="a", rhs="a")), result="b"
)


def test_passes_that_do_not_fit_are_refused_when_composed():
    with pytest.raises(ContractError, match="fold-constants takes a Program, but emit-bytecode"):
        Pipeline(EmitBytecode(), Pipeline(FoldConstants()))
    with pytest.raises(ContractError, match=r"write FindLive\(\)"):
        Pipeline(FindLive)


def test_a_plan_adds_the_producers_of_analyses():
    lower = make_pass(emit, Program, Bytecode, name="lower", requires=RemoveDead.contract.requires)

    assert str(Pipeline.plan(Program, Bytecode, PASSES)) == "emit-bytecode"
    assert str(Pipeline.plan(Program, Bytecode, [*PASSES[:3], lower])) == "find-live,lower"


def test_a_producer_is_added_only_where_the_analysis_is_stale():
    pipeline = Pipeline(RemoveDead(), RemoveDead(), FoldConstants(), RemoveDead())

    assert str(pipeline.with_producers(PASSES)) == (
        "find-live,remove-dead,remove-dead,fold-constants,find-live,remove-dead"
    )


def test_a_plan_that_is_impossible_or_ambiguous_is_explained():
    with pytest.raises(ContractError, match="no passes lead from Bytecode to Program"):
        Pipeline.plan(Bytecode, Program, PASSES)
    with pytest.raises(ContractError, match="emit-bytecode or made"):
        Pipeline.plan(Program, Bytecode, [*PASSES, make_pass(emit, Program, Bytecode)])
    with pytest.raises(ContractError, match="live is required, but no pass over Program"):
        Pipeline(RemoveDead()).with_producers([])


def test_a_fixpoint_runs_until_nothing_changes_and_fails_at_its_limit():
    def halve(program):
        first = program.nodes[0]
        return replace(program, nodes=(replace(first, value=first.value // 2), *program.nodes[1:]))

    halving = adopt(halve, ir=Program)

    assert [r.changed for r in PassManager().run(Fixpoint(halving), PROGRAM).records] == [
        True,
        True,
        False,
    ]
    with pytest.raises(PassError, match=r"fixpoint\[2\]\(halve\) still changed the program"):
        PassManager().run(Fixpoint(halving, limit=2), PROGRAM)
