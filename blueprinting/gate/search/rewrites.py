"""What a pass rewrote in one input. A missing precondition has no branch to cover, so the
search also seeks out each kind of entity, with each kind of operand, that the pass will touch."""

from __future__ import annotations

from typing import Any, NamedTuple

from msgspec.structs import astuple

from blueprinting.fuzzing.drafting import outline
from blueprinting.schema.index import Index, places
from blueprinting.schema.records import Tag
from blueprinting.schema.reflection import own_fields, reflected
from blueprinting.schema.shapes import OneOf, Reference, Scalar
from blueprinting.schema.traversal import has_nesting, nests, references

_MOST_SITES = 24


def rewritten(source: Index, target: Index, tags: dict[str, Tag]) -> list[Any]:
    """Source entities that were cited, erased or moved."""
    ids = dict.fromkeys(id for tag in tags.values() for id in tag.sources)
    ids |= dict.fromkeys(id for id in source if id not in target)
    if not ids and has_nesting(source.entities):
        before, after = source.cache(places), target.cache(places)
        ids = {
            id: None
            for id in source
            if getattr(before[id][0], "id", "") != getattr(after[id][0], "id", "")
        }
    return [source[id] for id in list(ids)[-_MOST_SITES:] if id in source]


class Situation(NamedTuple):
    site: tuple[Any, ...]
    operands: tuple[Any, ...]
    is_degenerate: bool
    """Whether it uses one operand twice."""
    has_numbers: bool
    """Whether it or an operand holds a number, on which a fault may turn."""


def situation(site: Any, source: Index) -> Situation:
    ids = references(site)
    operands = [source[id] for id in ids[:2] if id in source]
    operands += [held[0] for _, held in nests(site) if len(held) == 1 and not operands][:1]
    literals = [repr(getattr(site, name)) for name in outline.literal_fields(type(site))[:2]]
    return Situation(
        (*_kind(site), *literals),
        tuple(map(_kind, operands)),
        len(set(ids)) < len(ids),
        any(
            type(value) in (int, float) or _is_numbers(value)
            for e in (site, *operands)
            for value in astuple(e)
        ),
    )


def _is_numbers(value: Any) -> bool:
    return type(value) is tuple and bool(value) and type(value[0]) is int


def _kind(entity: Any) -> tuple[Any, ...]:
    cls = type(entity)
    types = [type(getattr(entity, name)).__name__ for name in _unions(cls)]
    # Shapes and permutations are trivial when they are short.
    lists = [v for v in astuple(entity) if _is_numbers(v) and len(v) > 2][:1]
    return cls.__name__, *types, *[set(each) == set(range(len(each))) for each in lists]


@reflected
def _unions(cls: Any) -> list[str]:
    """The fields that hold one of several scalars, or an optional one or reference."""
    return [
        name
        for name, shape in own_fields(cls).items()
        if isinstance(shape, OneOf)
        and all(isinstance(o, Scalar | Reference) for o in shape.options)
    ][:2]
