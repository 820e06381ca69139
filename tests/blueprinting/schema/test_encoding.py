import enum
import math
import os
import struct
import subprocess
import sys
from typing import Literal

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from blueprinting import IR, Entity, FrozenMap, InvalidIR, Record, Snapshot, digest


class Colour(enum.Enum):
    RED = "red"
    BLUE = "blue"


class Corner(enum.Enum):
    TOP = (0, 1)
    BOTTOM = (0, 0)


class Point(Record):
    x: float
    y: int | bool


class Size(Record):
    x: float
    y: int | bool


Atom = bool | int | float | str | bytes | Colour | Corner | None
Value = (
    Atom
    | Point
    | Size
    | tuple[Atom, ...]
    | frozenset[Atom]
    | frozenset[Point | Size]
    | FrozenMap[str | int, Atom]
)


class Cell(Entity):
    value: Value


class Sheet(IR):
    schema_name = "test.sheet"
    schema_version = 1

    cells: tuple[Cell, ...]


class Plain(IR):
    """Only types that take the quick way through the encoder."""

    schema_name = "test.plain"
    schema_version = 1

    values: tuple[bool | int | float | str | bytes | Point | Size | None, ...]
    mode: Literal[0, 1, True] = 0


SEEDED = settings(derandomize=True, max_examples=150, deadline=None)
floats = st.floats() | st.sampled_from([0.0, -0.0, 1.0, math.nan, -math.nan, math.inf])
integers = st.integers(-2, 2) | st.integers() | st.sampled_from([2**64, -(2**63) - 1, 7**999])
scalars = (
    st.none() | st.booleans() | integers | floats | st.text(max_size=3) | st.binary(max_size=3)
)
atoms = scalars | st.sampled_from([*Colour, *Corner, "red", "TOP"])
records = st.one_of(st.builds(cls, x=floats, y=integers | st.booleans()) for cls in (Point, Size))
values = st.one_of(
    atoms,
    records,
    st.lists(atoms, max_size=3).map(tuple),
    st.frozensets(atoms, max_size=3),
    st.frozensets(records, max_size=3),
    st.dictionaries(st.sampled_from(["a", "@", "id", 1, "1"]), atoms, max_size=3).map(FrozenMap),
)


def sheet(value):
    return Sheet(cells=(Cell(id="c", value=value),))


programs = values.map(sheet) | st.builds(Plain, values=st.lists(scalars | records).map(tuple))


def exactly(value):
    """An account of a value that shares no code with the encoder."""
    if isinstance(value, Record):
        return type(value), *(exactly(getattr(value, f)) for f in value.__struct_fields__)
    if isinstance(value, FrozenMap):
        return FrozenMap, frozenset(map(exactly, value.items()))
    if isinstance(value, frozenset):
        return frozenset, frozenset(map(exactly, value)), len(value)
    if isinstance(value, tuple):
        return tuple, *map(exactly, value)
    return type(value), struct.pack("d", value) if isinstance(value, float) else value


@SEEDED
@given(programs)
@example(sheet(-(10**4000)))
@example(sheet(struct.unpack(">d", bytes.fromhex("7ff8000000000123"))[0]))
def test_saving_then_loading_is_the_identity(tmp_path_factory, program):
    path = tmp_path_factory.getbasetemp() / "program.json"
    saved = Snapshot.of(program)
    saved.save(path)
    loaded = Snapshot.load(path)

    assert exactly(loaded.ir) == exactly(program)
    assert loaded.digest == saved.digest
    assert exactly(saved.copy_of_ir()) == exactly(program)


@SEEDED
@given(st.lists(programs, min_size=2, max_size=12))
def test_digests_are_equal_exactly_when_values_are(programs):
    pairs = {(exactly(program), Snapshot.of(program).digest) for program in programs}

    assert len(pairs) == len({value for value, _ in pairs}) == len({d for _, d in pairs})


def test_values_that_python_confuses_have_different_digests():
    point, size = Point(x=0.0, y=1), Size(x=0.0, y=1)
    confusable = [0, 0.0, -0.0, False, None, 1, 1.0, True, "1", b"1", math.nan, -math.nan]
    confusable += [math.inf, -math.inf, 2**64, 2**64 + 1, float(2**64), -(2**64), "red", Colour.RED]
    confusable += [point, size, Point(x=-0.0, y=1), Point(x=0.0, y=True), ("Point", 0.0, 1)]
    confusable += [(), frozenset(), FrozenMap(), frozenset([point]), frozenset([size])]
    confusable += [frozenset([point, size]), frozenset([Point(x=-0.0, y=1)])]

    assert len({Snapshot.of(sheet(value)).digest for value in confusable}) == len(confusable)


def test_the_digest_is_pinned_and_the_same_in_every_process():
    # Stored snapshots and recordings rest on this value.
    code = (
        f"import runpy; globals().update(runpy.run_path({__file__!r}));"
        "print(digest(sheet(frozenset([Point(x=-0.0, y=2**70), Size(x=1.5, y=True)]))),"
        "Snapshot.of(sheet(frozenset('abcdef'))).digest)"
    )
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": s}
        )
        for s in "12"
    }

    assert [[digest[:16] for digest in output.split()] for output in outputs] == [
        [b"68779ed30b712371", b"86cab1e2ad9cdffc"]
    ]


def test_a_map_does_not_remember_its_insertion_order():
    forwards, backwards = FrozenMap({"a": 1, "b": 2}), FrozenMap({"b": 2, "a": 1})

    assert list(forwards) == list(backwards)
    assert digest(sheet(forwards)) == digest(sheet(backwards))


def test_a_lone_surrogate_is_refused_by_name():
    with pytest.raises(InvalidIR, match="not valid Unicode"):
        Snapshot.of(sheet("\ud800"))
