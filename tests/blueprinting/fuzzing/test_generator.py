from collections import Counter
from random import Random

import pytest
from calc import Binary, Const, Program

from blueprinting import BlueprintingError, Hints, Index, Session, Snapshot, verify
from blueprinting.cases import Case
from blueprinting.fuzzing.drafting.liveness import dead_ids
from blueprinting.fuzzing.reducer import reduce
from blueprinting.fuzzing.spaces import search_space
from blueprinting.ir.lookup import adapter_for
from tests.blueprinting.fuzzing import schemas
from tests.zoo.cfg import Module, Op
from tests.zoo.flow import Flow
from tests.zoo.query import Query

KINDS = {
    Program: 5,
    Flow: 13,
    Module: 16,
    Query: 6,
    schemas.Tensors: 4,
    schemas.Blocks: 6,
    schemas.Stack: 5,
    schemas.Grammar: 1,
    schemas.Loops: 3,
    schemas.Routines: 4,
}


def sample(ir_type, count=100, size=20):
    return [
        search_space(adapter_for(ir_type)).generate(Random(seed), size) for seed in range(count)
    ]


def kind(entity):
    return type(entity).__name__, getattr(entity, "op", getattr(entity, "opcode", None))


@pytest.mark.parametrize("ir_type", KINDS)
def test_programs_are_valid_sizeable_and_have_every_variant(ir_type):
    programs = sample(ir_type)
    counts = Counter(kind(entity) for program in programs for entity in Index(program).entities)

    for program in programs:
        verify(program)
    assert len({Snapshot.of(program) for program in programs}) > 85
    assert counts.total() / len(programs) > (2 if ir_type is schemas.Grammar else 7)
    assert len(counts) == KINDS[ir_type]
    assert min(counts.values()) > counts.total() / len(counts) / 8, counts


@pytest.mark.parametrize("ir_type", KINDS)
def test_most_mutations_give_another_valid_program(ir_type):
    adapter, random, varied = adapter_for(ir_type), Random(0), 0
    for program in sample(ir_type, 60, 10):
        before = Snapshot.of(program)
        if (mutant := search_space(adapter).mutate(program, random, Hints())) is not None:
            varied += not list(adapter.problems(mutant)) and Snapshot.of(mutant) != before
        assert before.is_intact()

    assert varied > 24


def test_the_same_seed_gives_the_same_program():
    assert sample(Module, 10) == sample(Module, 10)


def test_most_entities_are_live_and_some_repeat():
    programs = sample(Program)
    nodes = [node for program in programs for node in program.nodes]
    values = {node.value for node in nodes if isinstance(node, Const)}

    def has_twins(program):
        sums = [(n.op, n.lhs, n.rhs) for n in program.nodes if isinstance(n, Binary)]
        return len(set(sums)) < len(sums)

    assert sum(len(dead_ids(Index(program))) for program in programs) < 0.4 * len(nodes)
    assert 10 < sum(map(has_twins, programs)) < 90
    assert any(isinstance(node, Binary) and node.lhs == node.rhs for node in nodes)
    assert values > {0, 1, 2, 2**32 - 1}
    assert len(values) > 30


def test_when_it_cannot_it_names_the_rule_and_what_to_supply():
    with pytest.raises(
        BlueprintingError, match=r"Impossible: the checksum .* is wrong.*--bp-corpus"
    ):
        sample(schemas.Impossible, 1)


@pytest.mark.parametrize("seed", range(5))
def test_reduction_reaches_the_smallest_program(seed):
    def divides(program):
        return any(isinstance(e, Op) and e.opcode == "div" for e in Index(program).entities)

    program = [p for p in sample(Module, 40, 30) if divides(p)][seed]
    case = reduce(Case(Snapshot.of(program), Session(seed=9)), lambda c: divides(c.snapshot.ir))

    assert len(case.snapshot.index) == 5  # a function, its block and exit, an operand, and the div
    assert case.session.seed == 0
