import pickle

import numpy as np
import pytest
from calc import LIVE, Binary, Const, FindLive, FoldConstants, Frame, Input, Node, Program
from msgspec.structs import force_setattr

from blueprinting import (
    IR,
    AnalysisKey,
    PassError,
    PassManager,
    PassResult,
    Session,
    Snapshot,
    Step,
    Tag,
    relation,
    replace,
)
from tests.blueprinting.passes.making import make_pass

X, A, B = Input(id="x", slot=0), Const(id="a", value=2), Const(id="b", value=3)
S = Binary(id="s", op="add", lhs="a", rhs="b")


def program(*nodes):
    return Program(nodes=(*nodes,), result=nodes[-1].id)


def user(lhs, rhs):
    return Binary(id="r", op="mul", lhs=lhs, rhs=rhs)


def lax(name, source, target):
    return relation(name, source=source, target=target, invariant=lambda old, new, context: True)


FUSED, SPLIT = lax("fused", tuple[Node, ...], Node), lax("split", Node, tuple[Node, ...])


def refusal(before, after, *relations, **options):
    """The error, if a pass that makes `after` of `before` is refused."""
    pass_ = make_pass(lambda ir, context: after, relations=relations)
    try:
        PassManager(**options).run(pass_, before)
    except PassError as error:
        return error
    return None


def test_a_tag_is_not_checked_by_another_relation_of_its_name():
    strict = relation("folded", source=Binary, target=Const, invariant=lambda o, n, c: False)
    folded = program(A, B, Const(id="s", value=9, lineage=strict.of(S)))

    error = refusal(program(A, B, S), folded, lax("folded", Binary, Const))

    assert "declares another of that name" in str(error)
    assert pickle.loads(pickle.dumps(strict.of(S))) == Tag("folded", ("s",))


@pytest.mark.parametrize(
    ("old", "id", "new", "is_sound"),
    [
        ("s", "s", "s", True),
        ("s", "f", "f", True),
        ("s", "a", "a", True),
        ("a", "s", "s", False),
        ("a", "a", "a", False),
    ],
)
def test_a_fused_entity_does_not_stand_for_an_operand_that_it_swallowed(old, id, new, is_sound):
    fused = Const(id=id, value=5, lineage=FUSED.of(S, A, B))

    error = refusal(program(X, A, B, S, user("x", old)), program(X, fused, user("x", new)), FUSED)

    assert error is None if is_sound else error.step is Step.LINEAGE


def test_a_survivor_stands_for_what_was_built_on_it_but_not_for_a_leaf():
    one = Const(id="one", value=1)
    once = Binary(id="p", op="mul", lhs="x", rhs="one")
    twice = Binary(id="q", op="mul", lhs="p", rhs="one")
    after = program(replace(X, lineage=FUSED.of(X, one, once, twice)), user("x", "x"))

    assert refusal(program(X, one, once, twice, user("p", "q")), after, FUSED) is None
    assert refusal(program(X, one, once, twice, user("one", "q")), after, FUSED)


def computes_the_same(olds, new, context):
    nodes = context.source.nodes
    return len({Program(nodes=nodes, result=e.id).evaluate(0) for e in (olds[-1], new)}) == 1


@pytest.mark.parametrize(
    ("first", "second", "k", "is_sound"),
    [
        ("mul", "mul", 1, True),
        ("add", "sub", 0, True),
        ("add", "sub", 5, False),
        ("mul", "mul", 2**32 - 1, False),  # two alike that cancel, as in -(-x)
    ],
)
@pytest.mark.parametrize("follower", ["r", "the root", None])
def test_a_survivor_stands_for_an_inner_source_only_if_the_invariant_says_so(
    first, second, k, is_sound, follower
):
    undone = relation("undone", source=tuple[Node, ...], target=Node, invariant=computes_the_same)
    constant = Const(id="k", value=k)
    inner = Binary(id="p", op=first, lhs="x", rhs="k")
    outer = Binary(id="q", op=second, lhs="p", rhs="k")
    before = program(X, constant, inner, outer, user("p" if follower == "r" else "x", "q"))
    after = program(replace(X, lineage=undone.of(X, inner, outer)), constant, user("x", "x"))
    if follower == "the root":
        before, after = replace(before, result="p"), replace(after, result="x")

    error = refusal(before, after, undone)

    if is_sound or not follower:
        assert error is None
    else:
        assert f"{follower} uses x in place of p" in str(error)


@pytest.mark.parametrize(
    ("parts", "is_sound"),
    [
        ([Const(id="h", value=0), S], True),
        ([S, Const(id="h", value=0)], True),
        ([Const(id="s", value=0), replace(S, id="s2")], False),
        ([replace(S, rhs="a"), Binary(id="s2", op="add", lhs="s", rhs="b")], False),
    ],
)
def test_users_of_a_decomposed_entity_do_not_stay_with_a_helper(parts, is_sound):
    parts = [replace(part, lineage=SPLIT.of(S)) for part in parts]

    error = refusal(program(A, B, S, user("a", "s")), program(A, B, *parts, user("a", "s")), SPLIT)

    assert error is None if is_sound else error.step is Step.LINEAGE


def values(index):
    return {id: node.value for id, node in index.items() if isinstance(node, Const)}


def test_a_pass_s_edit_of_the_cache_reaches_neither_its_invariant_nor_the_snapshot():
    def adds(old, new, context):
        known = context.source_index.cache(values)
        return new.value == known.pop(old.lhs) + known[old.rhs]

    folded = relation("folded", source=Binary, target=Const, invariant=adds)

    def fold(ir, context):
        context.index.cache(values)["a"] = 100
        return program(A, B, Const(id="s", value=103, lineage=folded.of(S)))

    with pytest.raises(PassError) as caught:
        PassManager().run(make_pass(fold, relations=[folded]), program(A, B, S))

    assert caught.value.step is Step.INVARIANTS
    assert caught.value.last_good.index.cache(values) == {"a": 2, "b": 3}


@pytest.mark.parametrize(
    ("verdict", "commits"),
    [
        (None, True),
        (True, True),
        (12, True),
        (False, False),
        (np.False_, False),
        (0, False),
        ([], False),
    ],
)
def test_an_observer_rejects_with_anything_false_but_none(verdict, commits):
    error = refusal(program(A), program(A), observers=[lambda checkpoint: verdict])

    assert (error is None) is commits


def test_an_observer_may_not_edit_a_binding_that_the_pass_does_not_declare():
    session = Session(Frame())
    manager = PassManager(
        observers=[lambda c: force_setattr(c.session.get(Frame), "first_local", 9)]
    )

    with pytest.raises(PassError, match="edited a binding"):
        manager.run(FoldConstants(), program(A), session)

    assert session.get(Frame).first_local == 0


def test_nor_a_product():
    key, frame = AnalysisKey("frame", Frame), Frame()
    produce = make_pass(lambda ir, context: PassResult(ir, {key: frame}), produces=[key])
    manager = PassManager(observers=[lambda checkpoint: force_setattr(frame, "first_local", 9)])

    with pytest.raises(PassError, match="edited one of its products"):
        manager.run(produce, program(A))
    assert manager.run(FindLive(), program(A)).analysis(LIVE) == {"a"}


class Table(IR):
    schema_name, schema_version = "test.table", 1

    numbers: tuple[int, ...] = ()
    blob: bytes = b""


@pytest.mark.parametrize(("field", "kind"), [("numbers", tuple), ("blob", bytes)])
def test_data_that_spells_a_nan_is_not_taken_for_one(field, kind):
    start = (203, -1, -1) if kind is tuple else (203, 255, 255)
    outputs = iter([(*start, 1, 2, 3, 4, 5, 6), (*start, 6, 5, 4, 3, 2, 1)])
    unsteady = make_pass(
        lambda ir, context: Table(**{field: kind(next(outputs))}),
        Table,
        relations=[lax("any", Table, Table)],
    )

    with pytest.raises(PassError) as caught:
        PassManager().run(unsteady, Snapshot.of(Table()))

    assert caught.value.step is Step.NORMAL_FORM
