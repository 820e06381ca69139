"""The history of one step: which entities became which."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from blueprinting.passes.relations import Cardinality, Relation
from blueprinting.schema.records import Entity


class Edge(NamedTuple):
    """One instance of a relation, by ids. One side is empty for generated or erased entities."""

    relation: str
    sources: tuple[str, ...]
    targets: tuple[str, ...]


class Matches(NamedTuple):
    """Every instance of one relation, as the `old` and `new` that its invariant receives."""

    relation: Relation
    olds: Sequence[Any]
    news: Sequence[Any]


@dataclass(frozen=True)
class Lineage:
    """Iterates over its edges. An entity that is in none of them was kept."""

    matches: tuple[Matches, ...] = ()

    def __iter__(self) -> Iterator[Edge]:
        for relation, olds, news in self.matches:
            if relation.cardinality is not Cardinality.ROOT:
                for old, new in zip(olds, news, strict=True):
                    yield Edge(relation.name, ids_of(old), ids_of(new))


def ids_of(side: Any) -> tuple[str, ...]:
    """The ids on one side of a match: an entity, a tuple of them, None or a root."""
    if isinstance(side, tuple):
        return tuple(entity.id for entity in side)
    return (side.id,) if isinstance(side, Entity) else ()
