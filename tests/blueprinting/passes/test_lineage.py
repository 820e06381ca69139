"""Every row of the relation table and every lineage rule, accepted and rejected."""

import math
import re
from contextlib import nullcontext

import pytest

from blueprinting import (
    IR,
    ContractError,
    Entity,
    FrozenMap,
    PassError,
    PassManager,
    Ref,
    Step,
    claim,
    relation,
    replace,
)
from tests.blueprinting.passes.making import make_pass


class Item(Entity):
    weight: float = 1.0
    uses: tuple[Ref["Item"], ...] = ()


class Tally(Entity):
    counts: FrozenMap[Ref[Item], int]


class Box(Entity):
    label: str = ""
    items: tuple["Item | Box", ...] = ()


class Store(IR):
    schema_name = "test.store"
    schema_version = 1

    items: tuple[Item | Box | Tally, ...]
    spare: tuple[Item, ...] = ()
    favourite: Ref[Item] | None = None


class Van(IR):
    schema_name = "test.van"
    schema_version = 1

    load: tuple[Item, ...]


def store(*items, **fields):
    return Store(items=items, **fields)


def weight(side):
    parts = side.items if isinstance(side, Store) else side if isinstance(side, tuple) else [side]
    return sum(part.weight for part in parts if isinstance(part, Item))


def conserves(old, new, context):
    return weight(old) == weight(new)


Items = tuple[Item, ...]
ONE = relation("one", source=Item, target=Item, invariant=conserves)
SPLIT = relation("split", source=Item, target=Items, invariant=conserves)
FUSED = relation("fused", source=Items, target=Item, invariant=conserves)
MIXED = relation("mixed", source=Items, target=Items, invariant=conserves)
MADE = relation("made", source=None, target=Item, invariant=conserves)
GONE = relation("gone", source=Item, target=None, invariant=conserves)
WHOLE = relation("whole", source=Store, target=Store, invariant=conserves)
BOXED = relation("boxed", source=Box, target=Box, invariant=lambda old, new, c: True)
BINNED = relation("binned", source=Entity, target=None, invariant=lambda o, n, c: o.label == "bin")

A, B, ZERO = Item(id="a"), Item(id="b"), Item(id="z", weight=0.0)
USER = Item(id="u", uses=("a",))


def item(id, weight, tag, *uses):
    return Item(id=id, weight=weight, lineage=tag, uses=uses)


def run(before, after, *relations):
    pass_ = make_pass(lambda ir, context: after, Store, type(after), relations=relations)
    return PassManager().run(pass_, before)


def edges(derived):
    return [tuple(edge) for edge in derived.checkpoints[0].lineage]


TABLE = {
    "one to one": (ONE, [A], lambda w: [item("x", w, ONE.of(A))], "a", "x"),
    "decomposition": (SPLIT, [A], lambda w: [item(i, w / 2, SPLIT.of(A)) for i in "xy"], "a", "xy"),
    "fusion": (FUSED, [A, B], lambda w: [item("x", 2 * w, FUSED.of(A, B))], "ab", "x"),
    "many to many": (
        MIXED,
        [A, B],
        lambda w: [item("x", w, MIXED.of(A, B)), item("y", w, MIXED.of(B, A))],
        "ab",
        "xy",
    ),
    "generated": (MADE, [A], lambda w: [A, item("x", w - 1, MADE.of())], "", "x"),
    "erased": (GONE, [A, ZERO], lambda w: [A] if w == 1 else [], "z", ""),
}


@pytest.mark.parametrize("row", TABLE)
def test_each_row_of_the_table_accepts_and_rejects(row):
    declared, sources, outputs, cited, made = TABLE[row]

    derived = run(store(*sources), store(*outputs(1.0)), declared)
    assert edges(derived) == [(declared.name, tuple(cited), tuple(made))]
    with pytest.raises(
        PassError, match=f"broke the invariant conserves of {declared.name}"
    ) as caught:
        run(store(*sources), store(*outputs(3.0)), declared)
    assert caught.value.step is Step.INVARIANTS
    assert caught.value.entities


def test_the_root_row_accepts_and_rejects():
    assert run(store(A, B), store(B, A), WHOLE).ir == store(B, A)
    with pytest.raises(PassError, match="conserves of whole"):
        run(store(A, B), store(A, spare=(B,)), WHOLE)


X = item("x", 1.0, ONE.of(A))
MERGED = item("a", 2.0, FUSED.of(A, B))
USES_B = Item(id="u", uses=("b",))
BIN = Box(id="box", label="bin", items=(A, Box(id="inner", items=(B,))))
BOX = Box(id="box", items=(A, ZERO))

ACCEPTED = {
    "an equal copy is kept": (store(A), store(replace(A))),
    "references follow one to one": (store(A, USER), store(X, replace(USER, uses=("x",))), ONE),
    "references follow fusion": (store(A, B, USES_B), store(MERGED, USER), FUSED),
    "the root follows too": (store(A, favourite="a"), store(X, favourite="x"), ONE),
    "a clone leaves a choice": (
        store(A, Item(id="u", uses=("a", "a"))),
        store(A, X, Item(id="u", uses=("a", "x"))),
        ONE,
    ),
    "a part may take the id of the whole": (
        store(A, USER),
        store(item("x", 0.5, SPLIT.of(A)), item("a", 0.5, SPLIT.of(A)), USER),
        SPLIT,
    ),
    "a container is kept whatever happens in it": (
        store(BOX),
        store(replace(BOX, items=(A,))),
        GONE,
    ),
    "children stay in a renamed container": (
        store(BOX),
        store(replace(BOX, id="new", lineage=BOXED.of(BOX))),
        BOXED,
    ),
    "erasing covers what is nested": (store(BIN), store(), BINNED),
    "any erasing relation may accept": (store(BIN, ZERO), store(), BINNED, GONE),
    "a root relation allows a move": (
        store(BOX, B),
        store(B, replace(BOX, items=(ZERO, A))),
        WHOLE,
    ),
    "a root relation allows a root field": (store(A), store(A, favourite="a"), WHOLE),
    "another IR may reorder what it keeps": (store(A, B), Van(load=(B, A))),
}

REJECTED = {
    "x is new, but has no lineage": (store(A), store(A, Item(id="x"))),
    "z changed weight from 0.0 to -0.0": (store(ZERO), store(replace(ZERO, weight=-0.0))),
    "a changed from Item to Box": (store(A), store(Box(id="a"))),
    "box changed label": (store(BOX), store(replace(BOX, label="new"))),
    "u changed uses from (a) to (b)": (store(A, B, USER), store(A, B, USES_B)),
    "u changed uses from (b) to (z)": (
        store(A, B, ZERO, USES_B),
        store(MERGED, ZERO, replace(USER, uses=("z",))),
        FUSED,
    ),
    "u changed uses from (a) to (y)": (
        store(A, USER),
        store(*(item(id, 0.5, SPLIT.of(A)) for id in "xy"), replace(USER, uses=("y",))),
        SPLIT,
    ),
    "u still has uses=(a), though another entity took that id": (
        store(A, B, USER),
        store(item("b", 1.0, ONE.of(A)), item("a", 1.0, ONE.of(B)), USER),
        ONE,
    ),
    "u still has uses=(a), though": (
        store(A, B, USER),
        store(item("a", 1.0, ONE.of(B)), USER),
        ONE,
        GONE,
    ),
    "t changed counts": (
        store(A, B, Tally(id="t", counts=FrozenMap({"a": 1, "b": 2}))),
        store(MERGED, Tally(id="t", counts=FrozenMap({"a": 2}))),
        FUSED,
    ),
    "the Item b vanished": (store(A, B), store(A)),
    "the Item a vanished": (store(A), store(item("a", 0.0, MADE.of())), MADE),
    "the Item z vanished": (
        store(BOX),
        store(replace(BOX, items=(A,), lineage=BOXED.of(BOX))),
        BOXED,
    ),
    "the Box box vanished": (store(BOX), store(), GONE),
    "was reordered": (store(A, B), store(B, A)),
    "b was moved": (store(A, B), store(A, spare=(B,))),
    "z was moved": (store(BOX), store(replace(BOX, items=(A,)), ZERO)),
    "the root changed favourite": (store(A), store(A, favourite="a")),
    "x is new": (store(A), store(A, Item(id="x", weight=0.0)), WHOLE),
    "add that to relations": (store(A), store(X)),
    "one cites 'b', which is not in the input": (
        store(A),
        store(A, item("x", 1.0, ONE.of(B))),
        ONE,
    ),
    "one takes exactly one source": (store(A, B), store(item("x", 2.0, ONE.of(A, B))), ONE),
    "fused takes at least one source": (store(), store(item("x", 0.0, FUSED.of())), FUSED),
    "made takes no source": (store(A), store(item("x", 0.0, MADE.of(A))), MADE),
    "one made 2 entities from a": (store(A), store(X, replace(X, id="y")), ONE),
    "one made the Box x": (store(A), store(Box(id="x", lineage=ONE.of(A))), ONE),
    "one cites the Box e": (store(Box(id="e")), store(item("x", 0.0, ONE.of(Box(id="e")))), ONE),
    "gone has no target entities": (store(A), store(item("x", 1.0, GONE.of(A))), GONE),
}


@pytest.mark.parametrize("rule", ACCEPTED)
def test_lineage_that_is_complete_is_accepted(rule):
    before, after, *relations = ACCEPTED[rule]

    assert run(before, after, *relations).records[0].pass_name == "made"


@pytest.mark.parametrize("message", REJECTED)
def test_lineage_that_is_not_is_rejected(message):
    with pytest.raises(PassError, match=re.escape(message)) as caught:
        run(*REJECTED[message])

    assert caught.value.step is Step.LINEAGE


def judged_by(invariant, claims=()):
    judged = relation("one", source=Item, target=Item, invariant=invariant, claims=claims)
    return run(store(A, B), store(A, replace(X, lineage=judged.of(A)), B), judged)


def test_a_claim_is_named_and_an_exception_rejects():
    with pytest.raises(PassError, match="the claim is-heavy of one on a -> x"):
        judged_by(conserves, [claim("is-heavy", lambda old, new, c: new.weight > 5)])
    with pytest.raises(PassError, match="which raised KeyError"):
        judged_by(lambda old, new, c: c.source_index["nothing"])


@pytest.mark.parametrize("verdict", [None, 1, 0, "yes"])
def test_anything_but_true_or_false_is_a_contract_error(verdict):
    with pytest.raises(PassError, match="must return True or False") as caught:
        judged_by(lambda old, new, context: verdict)

    assert isinstance(caught.value.cause, ContractError)


@pytest.mark.parametrize(
    ("value", "is_steady"), [(math.nan, True), (math.inf, False), (0.0, False)]
)
def test_only_the_sign_of_a_nan_may_differ_between_two_evaluations(value, is_steady):
    weights = iter([value, -value])
    anything = relation("one", source=Item, target=Item, invariant=lambda old, new, c: True)
    pass_ = make_pass(
        lambda ir, c: store(item("x", next(weights), anything.of(A))), Store, relations=[anything]
    )

    with nullcontext() if is_steady else pytest.raises(PassError, match="a second run gave"):
        assert math.isnan(PassManager().run(pass_, store(A)).ir.items[0].weight)


def test_targets_are_what_a_source_became():
    seen = {}

    def look(old, new, context):
        seen.update({id: [e.id for e in context.targets(id)] for id in context.source_index})
        return True

    judged_by(look)

    assert seen == {"a": ["a", "x"], "b": ["b"]}
