"""Field types and bounds, checked a column at a time so that the loops run in C."""

from __future__ import annotations

import operator
import re
import reprlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from math import isclose, isfinite
from types import NoneType
from typing import Any, TypeVar

from msgspec import Meta
from msgspec.structs import astuple

from blueprinting.errors import InvalidIR, LimitError, Problem
from blueprinting.schema.records import Entity, FrozenMap, Tag
from blueprinting.schema.reflection import fields, reflected
from blueprinting.schema.shapes import Choice, Many, OneOf, Records, Reference, Row, Scalar, Shape

T = TypeVar("T")

# Records inside records. Work on nested values recurses, and must fit Python's default stack.
MAX_NESTING = 100

_COMPARISONS = {
    "ge": (operator.ge, "at least"),
    "gt": (operator.gt, "over"),
    "le": (operator.le, "at most"),
    "lt": (operator.lt, "under"),
}


@dataclass
class _Mismatch:
    value: Any
    expected: str
    field: str = ""
    entity: str | None = None


def check_type(shape: Shape, value: Any) -> None:
    """Raise InvalidIR unless `value` has exactly the types and the bounds of `shape`."""
    if wrong := _mismatch(shape, (value,), 0):
        found = f"{type(wrong.value).__name__} {_brief(wrong.value)}"
        message = f"{wrong.field or 'the value'} must be {wrong.expected}, but is the {found}"
        raise InvalidIR(Problem(wrong.entity, message))


def fits(shape: Shape, value: Any) -> bool:
    return _mismatch(shape, (value,), 0) is None


def option_for(shape: OneOf, value: Any) -> Shape:
    """The member of a union that a well-typed value belongs to."""
    *others, last = _candidates(shape, type(value))
    if not others:
        return last
    return next((option for option in others if fits(option, value)), last)


def by_class(values: Sequence[T]) -> dict[type, Sequence[T]]:
    """Group values by their exact class, in order of first appearance."""
    kinds = dict.fromkeys(map(type, values))
    if len(kinds) == 1:
        return dict.fromkeys(kinds, values)
    groups: dict[type, Any] = {kind: [] for kind in kinds}
    for value in values:
        groups[type(value)].append(value)
    return groups


def _brief(value: Any) -> str:
    if isinstance(value, int) and value.bit_length() > 256:
        return f"of {value.bit_length()} bits"  # Python refuses to print the very long ones
    return reprlib.repr(value)


def _mismatch(shape: Shape, column: Sequence[Any], depth: int) -> _Mismatch | None:
    return _CHECKS[type(shape)](shape, column, depth) if column else None


def _first(column: Iterable[Any], good: Callable[[Any], object], expected: str) -> _Mismatch | None:
    return next((_Mismatch(value, expected) for value in column if not good(value)), None)


def _other_type(column: Sequence[Any], kind: type, shape: Shape) -> _Mismatch | None:
    if operator.countOf(map(type, column), kind) == len(column):
        return None
    return _first(column, lambda value: type(value) is kind, spell(shape))


def _scalars(shape: Scalar, column: Sequence[Any], depth: int) -> _Mismatch | None:
    if shape.type is Tag:
        if all(issubclass(kind, Tag | NoneType) for kind in set(map(type, column))):
            return None
        return _first(column, lambda tag: isinstance(tag, Tag | None), "RELATION.of(...)")
    return _other_type(column, shape.type, shape) or _out_of_bounds(shape.bounds, column)


def _out_of_bounds(bounds: Meta | None, column: Sequence[Any]) -> _Mismatch | None:
    if bounds is None or column[0] is None:
        return None
    for good, expected in _limits(bounds):
        if not all(map(good, column)):
            return _first(column, good, expected)
    return None


@reflected
def _limits(bounds: Meta) -> list[tuple[Callable[[Any], object], str]]:
    limits: list[tuple[Callable[[Any], object], str]] = []
    for name, (holds, words) in _COMPARISONS.items():
        if (limit := getattr(bounds, name)) is not None:
            limits.append((lambda v, holds=holds, limit=limit: holds(v, limit), f"{words} {limit}"))  # type: ignore[misc]
    if (step := bounds.multiple_of) is not None:
        limits.append(
            (
                lambda v: (
                    v % step == 0
                    or (
                        type(v) is float
                        and isfinite(v / step)
                        and isclose(v / step, round(v / step))
                    )
                ),
                f"a multiple of {step}",
            )
        )
    if (shortest := bounds.min_length) is not None:
        limits.append((lambda value: len(value) >= shortest, f"of length {shortest} or more"))
    if (longest := bounds.max_length) is not None:
        limits.append((lambda value: len(value) <= longest, f"of length {longest} or less"))
    if bounds.pattern is not None:
        limits.append((re.compile(bounds.pattern).search, f"a match of {bounds.pattern}"))
    return limits


def _choices(shape: Choice, column: Sequence[Any], depth: int) -> _Mismatch | None:
    kinds = set(map(type, shape.values))
    if shape.enum and len(shape.values) == len(shape.enum):  # flags combine into further members
        return _other_type(column, shape.enum, shape)
    if len(kinds) == 1 and set(map(type, column)) == kinds and set(column).issubset(shape.values):
        return None
    allowed = [(type(value), value) for value in shape.values]
    return _first(column, lambda value: (type(value), value) in allowed, spell(shape))


def _references(shape: Reference, column: Sequence[Any], depth: int) -> _Mismatch | None:
    return _other_type(column, str, shape)


def _collections(shape: Many, column: Sequence[Any], depth: int) -> _Mismatch | None:
    if wrong := _other_type(column, shape.type, shape) or _out_of_bounds(shape.bounds, column):
        return wrong
    contents = map(FrozenMap.items, column) if shape.type is FrozenMap else column
    return _mismatch(shape.item, list(chain.from_iterable(contents)), depth)


def _rows(shape: Row, column: Sequence[Any], depth: int) -> _Mismatch | None:
    width = len(shape.items)
    if wrong := _first(column, lambda row: type(row) is tuple and len(row) == width, spell(shape)):
        return wrong
    cells = list(chain.from_iterable(column))
    mismatches = (_mismatch(item, cells[at::width], depth) for at, item in enumerate(shape.items))
    return next(filter(None, mismatches), None)


def _records(shape: Records, column: Sequence[Any], depth: int) -> _Mismatch | None:
    if depth > MAX_NESTING:
        raise LimitError(
            f"records nest more than {MAX_NESTING} deep; list entities flat and join them with Ref"
        )
    for cls, records in by_class(column).items():
        if not issubclass(cls, shape.declared):
            return _Mismatch(records[0], spell(shape))
        shapes = fields(cls)
        cells = list(chain.from_iterable(map(astuple, records)))
        for at, (name, field) in enumerate(shapes.items()):
            if wrong := _CHECKS[type(field)](field, cells[at :: len(shapes)], depth + 1):
                wrong.field = wrong.field or f"{cls.__name__}.{name}"
                if wrong.entity is None and issubclass(cls, Entity):
                    wrong.entity = _culprit(records, name, field, wrong.value)
                return wrong
    return None


def _culprit(entities: Sequence[Any], name: str, field: Shape, value: Any) -> str:
    """The id of the entity whose field gave the mismatch about `value`."""
    return next(
        str(entity.id)
        for entity in entities
        if (own := _mismatch(field, (getattr(entity, name),), 0))
        and (own.value is value or not isinstance(field, Scalar | Choice | Reference))
    )


def _unions(shape: OneOf, column: Sequence[Any], depth: int) -> _Mismatch | None:
    for kind, values in by_class(column).items():
        candidates = _candidates(shape, kind)
        if len(candidates) == 1:
            wrong = _mismatch(candidates[0], values, depth)
        else:
            wrong = _first(
                values,
                lambda value, among=candidates: (
                    not all(  # type: ignore[misc]
                        _mismatch(option, (value,), depth) for option in among
                    )
                ),
                spell(shape),
            )
        if wrong:
            return wrong
    return None


@reflected
def _candidates(shape: OneOf, kind: type) -> list[Shape]:
    def admits(option: Any) -> bool:
        match option:
            case Choice(values):
                return kind in map(type, values)
            case Records(declared):
                return issubclass(kind, declared)
            case Reference() | Row():
                return kind is (str if isinstance(option, Reference) else tuple)
        return kind is option.type

    return list(filter(admits, shape.options))


@reflected
def spell(shape: Shape) -> str:
    """A shape as it would be annotated."""
    match shape:
        case Scalar(kind):
            return "None" if kind is NoneType else kind.__name__
        case Choice(values, enum):
            return enum.__name__ if enum else " | ".join(map(repr, values))
        case Reference(targets, ordered):
            return f"{'Ref' if ordered else 'Link'}[{' | '.join(c.__name__ for c in targets)}]"
        case Many(kind, item):
            inside = ", ".join(map(spell, item.items)) if kind is FrozenMap else spell(item)  # type: ignore[union-attr]
            return f"{kind.__name__}[{inside}{', ...' if kind is tuple else ''}]"
        case Row(parts):
            return f"tuple[{', '.join(map(spell, parts))}]"
        case Records(declared):
            return " | ".join(cls.__name__ for cls in declared)
        case OneOf(parts):
            return " | ".join(map(spell, parts))


_CHECKS: dict[type, Callable[[Any, Sequence[Any], int], _Mismatch | None]] = {
    Scalar: _scalars,
    Choice: _choices,
    Reference: _references,
    Many: _collections,
    Row: _rows,
    Records: _records,
    OneOf: _unions,
}
