"""What a pass rewrote in one input. A missing precondition has no branch to cover, so the
search also seeks out each kind of entity, with each kind of operand, that the pass will touch."""

from __future__ import annotations

from typing import Any

from blueprinting.generation import outline
from blueprinting.schema.index import Index, places
from blueprinting.schema.records import Tag
from blueprinting.schema.shapes import OneOf, own_fields, reflected
from blueprinting.schema.traversal import has_nesting, nesting_fields, references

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


def situations(sites: list[Any], source: Index) -> set[Any]:
    def operands(site: Any) -> list[Any]:
        return [_kind(source[id], False) for id in references(site)[:2] if id in source]

    return {(_kind(site), *operands(site)) for site in sites}


def _kind(entity: Any, with_literal: bool = True) -> tuple[Any, ...]:
    cls = type(entity)
    literal = [repr(getattr(entity, name)) for name in outline.literal_fields(cls)[:with_literal]]
    return cls.__name__, *literal, *[type(getattr(entity, name)).__name__ for name in _unions(cls)]


@reflected
def _unions(cls: Any) -> list[str]:
    shapes = own_fields(cls).items()
    return [n for n, shape in shapes if isinstance(shape, OneOf) and n not in nesting_fields(cls)][
        :2
    ]
