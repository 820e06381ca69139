"""Shapes: the types of fields, in the one form that everything else works from."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum
from typing import (
    Any,
)

from msgspec import Meta

from blueprinting.schema.records import (
    Entity,
    Record,
)


@dataclass(frozen=True, eq=False)
class Scalar:
    type: type
    bounds: Meta | None = None


@dataclass(frozen=True, eq=False)
class Choice:
    """The values of a `Literal`, or members of one enum."""

    values: tuple[Any, ...]
    enum: type[Enum] | None = None


@dataclass(frozen=True, eq=False)
class Reference:
    targets: tuple[type[Entity], ...]
    ordered: bool


@dataclass(frozen=True, eq=False)
class Many:
    """A tuple of any length, a frozenset, or a FrozenMap, whose items are rows of two."""

    type: type
    item: Shape
    bounds: Meta | None = None


@dataclass(frozen=True, eq=False)
class Row:
    items: tuple[Shape, ...]


@dataclass(frozen=True, eq=False)
class Records:
    """An instance of one of these classes, or of a subclass."""

    declared: tuple[type[Record], ...]


@dataclass(frozen=True, eq=False)
class OneOf:
    options: tuple[Shape, ...]


Shape = Scalar | Choice | Reference | Many | Row | Records | OneOf


def options(shape: Shape) -> tuple[Shape, ...]:
    return shape.options if isinstance(shape, OneOf) else (shape,)
