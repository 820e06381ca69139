import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

import pytest
from msgspec import Meta

from blueprinting import (
    IR,
    Entity,
    FrozenMap,
    Index,
    InputError,
    InvalidIR,
    Link,
    Record,
    Ref,
    SchemaError,
    Snapshot,
    verify,
)


class Op(Entity):
    pass


class Number(Op):
    value: Annotated[int, Meta(ge=0, lt=10)] = 0
    scale: float = 1.0
    type: Literal["i8", "i16"] = "i8"
    label: Annotated[str, Meta(pattern="^[a-z]*$", max_length=3)] = ""


class Arm(Record):
    value: Ref[Op]


class Use(Op):
    args: tuple[Ref[Op], ...] = ()
    number: Ref[Number] | None = None
    arms: FrozenMap[str, Arm] = FrozenMap()
    jump: Link["Use"] | None = None

    def problems(self, index):
        if len(self.args) > 2:
            yield "too many operands"


class Loop(Op):
    body: tuple[Op, ...] = ()


class Region(Op):
    body: tuple[Op, ...]
    result: Ref[Op]


class Unit(IR):
    schema_name = "test.unit"
    schema_version = 1

    ops: tuple[Op, ...]

    def problems(self, index):
        if "forbidden" in index:
            yield "that id is reserved"


A = Number(id="a")


def unit(*ops):
    return Unit(ops=ops)


@pytest.mark.parametrize(
    "program",
    [
        unit(),
        unit(A, Use(id="u", args=("a", "a"), number="a", arms=FrozenMap({"k": Arm(value="a")}))),
        unit(Use(id="u", jump="v"), Use(id="v", jump="v")),
        unit(Region(id="r", body=(A,), result="a"), Use(id="u", args=("r", "a"))),
        unit(Loop(id="loop", body=(Use(id="counter", args=("loop",)),))),
    ],
)
def test_a_valid_program_verifies_and_survives_a_file(program, tmp_path):
    Snapshot.of(program).save(tmp_path / "unit.json")

    assert Snapshot.load(tmp_path / "unit.json").ir == program


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (unit(A, Number(id="b", value=10)), "b: Number.value must be under 10, but is the int 10"),
        (unit(Number(id="b", value=True)), "b: Number.value must be int, but is the bool True"),
        (unit(Number(id="b", scale=1)), "b: Number.scale must be float, but is the int 1"),
        (unit(Number(id="b", type="i9")), "b: Number.type must be 'i8' | 'i16'"),
        (unit(Number(id="b", label="A")), "must be a match of"),
        (unit(Number(id="b", label="abcd")), "must be of length 3 or less"),
        (unit(Number(id=1)), "Number.id must be str"),
        (
            unit(A, Use(id="u", args=["a"])),
            "u: Use.args must be tuple[Ref[Op], ...], but is the list",
        ),
        (unit(A, Use(id="u", args=(A,))), "u: Use.args must be Ref[Op], but is the Number"),
        (unit(Use(id="u", arms={})), "must be FrozenMap[str, Arm], but is the dict"),
        (
            unit(Loop(id="l", body=(A, Number(id="b", value=-1)))),
            "b: Number.value must be at least 0",
        ),
        (Unit(ops=(Arm(value="a"),)), "Unit.ops must be Op, but is the Arm"),
        (unit(A, Loop(id="l", body=(A,))), "a: 2 entities have this id"),
        (unit(Use(id="u", args=("x",))), "u: args[0] refers to 'x', which does not exist"),
        (
            unit(Use(id="u", args=("a",)), A),
            "u: args[0] refers to 'a', which is not defined before",
        ),
        (unit(Use(id="u", args=("u",))), "not defined before it"),
        (
            unit(Use(id="u"), Use(id="v", number="u")),
            "v: number refers to 'u', a Use, but is a Ref",
        ),
        (
            unit(Use(id="u", arms=FrozenMap({"k": Arm(value="x")}))),
            "arms['k'][1].value refers to 'x'",
        ),
        (unit(Use(id="u", jump="x")), "u: jump refers to 'x', which does not exist"),
        (unit(A, Use(id="u", jump="a")), "a Number, but is a Link[Use]"),
        (unit(Region(id="r", body=(Use(id="u", args=("r",)),), result="u")), "not defined before"),
        (unit(A, Use(id="u", args=("a",) * 3)), "u: too many operands"),
        (unit(Number(id="forbidden")), "that id is reserved"),
    ],
)
def test_an_invalid_program_is_refused_with_the_cause(program, message):
    with pytest.raises(InvalidIR, match=re.escape(message)):
        verify(program)


@pytest.mark.parametrize(
    ("annotation", "fix"),
    [
        (list[int], "use tuple[T, ...]"),
        (Sequence[int], "use tuple[T, ...]"),
        (tuple[set[int], ...], "use frozenset[T]"),
        (dict[str, int] | None, "FrozenMap[K, V]"),
        (Mapping[str, int], "FrozenMap[K, V]"),
        (bytearray, "use bytes"),
        (tuple, "with the type of its items"),
        (Any, "a scalar, bytes, an enum"),
        (Ref[Arm], "only an Entity can be referred to"),
        (tuple[Entity, ...], "name your own classes"),
        (Annotated[str, Meta(ge=0)], "does not suit str"),
        (Ref[Op] | str, "look alike"),
    ],
)
def test_a_mutable_or_unsupported_field_is_refused_with_the_fix(annotation, fix):
    with pytest.raises(SchemaError, match=r"Bad\.field: .*" + re.escape(fix)):

        class Bad(Record):
            field: annotation


def test_a_root_needs_a_schema_name():
    class Nameless(IR):
        value: int

    with pytest.raises(SchemaError, match="schema_name"):
        verify(Nameless(value=1))


def test_nesting_is_refused_past_its_limit_and_works_up_to_it(tmp_path):
    def nested(depth):
        op = A
        for level in range(depth):
            op = Loop(id=f"l{level}", body=(op,))
        return unit(op)

    Snapshot.of(nested(99)).save(tmp_path / "deep.json")
    assert Snapshot.load(tmp_path / "deep.json") == Snapshot.of(nested(99))
    with pytest.raises(InputError, match="nest more than 100 deep"):
        verify(nested(2000))


def test_the_index_knows_users_and_parents_and_caches():
    inner = Use(id="u", args=("a", "a"))
    index, calls = Index(unit(A, loop := Loop(id="l", body=(inner,)))), []

    def derive(index):
        calls.append(len(index))
        return list(index)

    assert (index.users("a"), index.users("u")) == ((inner,), ())
    assert (index.parent("u"), index.parent("a")) == (loop, None)
    assert index.cache(derive) == index.cache(derive) == ["a", "l", "u"]
    assert calls == [3]
    with pytest.raises(TypeError, match="read-only"):
        index["a"] = inner
