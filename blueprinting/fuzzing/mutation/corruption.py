"""Plausible but wrong outputs, made from real ones, for an invariant to reject."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from random import Random
from typing import Any, NamedTuple

from msgspec.structs import replace

from blueprinting.fuzzing.drafting.building import DeadEnd, changed
from blueprinting.fuzzing.drafting.drafter import Drafter
from blueprinting.fuzzing.drafting.mix import Mix
from blueprinting.fuzzing.drafting.variation import varied
from blueprinting.passes.lineage import Matches
from blueprinting.passes.relations import Cardinality
from blueprinting.schema.index import Index
from blueprinting.schema.records import IR, Tag, rank
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.text import show_value
from blueprinting.schema.traversal import map_entities, nesting_fields, nests, references
from blueprinting.schema.typecheck import fits


class Corruption(NamedTuple):
    aspect: str
    """What was tampered with, such as `Const.value` or `order`."""
    description: str
    old: Any
    new: Any
    target: IR
    tags: dict[str, Tag]


class _Edit(NamedTuple):
    aspect: str
    description: str
    replacements: dict[str, Sequence[Any]]


def corruptions(
    matches: Matches, source: Index, target: Index, tags: dict[str, Tag], random: Random
) -> Iterator[Corruption]:
    """A few corruptions of one instance of a relation."""
    at = random.randrange(len(matches.olds))
    relation, old, new = matches.relation, matches.olds[at], matches.news[at]
    if relation.cardinality is Cardinality.ERASED:
        kept = [
            e
            for e in source.entities
            if issubclass(type(e), relation.source) and e.id in target and e.id not in tags
        ]
        for entity in random.sample(kept, min(len(kept), 3)):
            without = _edited(target.root, {entity.id: ()})
            description = f"the kept {type(entity).__name__} {entity.id}, offered as erased"
            yield Corruption(
                f"kept {type(entity).__name__}", description, entity, None, without, tags
            )
        return

    is_root = relation.cardinality is Cardinality.ROOT
    parts = list(target.entities) if is_root else list(new) if isinstance(new, tuple) else [new]
    edits = [
        e
        for part in random.sample(parts, min(len(parts), 3))
        for e in _field_edits(part, target, random)
    ]
    if parts and (is_root or isinstance(new, tuple)):
        edits += _sequence_edits(parts, random)
    elif parts:
        for _, children in nests(new):
            edits += _sequence_edits(children, random) if children else ()
    for edit in edits:
        root = _edited(target.root, edit.replacements)
        made = {e.id: tags[id] for id, es in edit.replacements.items() for e in es if id in tags}
        now_tags = {
            id: tag
            for id, tag in (tags | made).items()
            if id not in edit.replacements or id in made
        }
        if is_root:
            corrupted: Any = root
        else:
            ids = {e.id for part in parts for e in edit.replacements.get(part.id, (part,))}
            corrupted = tuple(e for e in Index(root).entities if e.id in ids)
            if not corrupted:
                continue
            corrupted = corrupted if isinstance(new, tuple) else corrupted[0]
        yield Corruption(edit.aspect, edit.description, old, corrupted, root, now_tags)
    for edit in _field_edits(new, target, random) if is_root else ():
        (root,) = edit.replacements[""]
        yield Corruption(edit.aspect, edit.description, old, root, root, tags)


def _edited(root: Any, replacements: dict[str, Sequence[Any]]) -> Any:
    return map_entities(
        root, lambda es: [e for old in es for e in replacements.get(old.id, (old,))]
    )


def _field_edits(record: Any, target: Index, random: Random) -> Iterator[_Edit]:
    """Another valid value for each field in turn. For a reference, that is another entity."""
    cls, id = type(record), getattr(record, "id", "")
    drafter = Drafter(type(target.root), random, Mix(liveness=0, reach=1))
    drafter.choose_link = lambda shape: random.choice(
        [e.id for e in target.entities if issubclass(type(e), shape.targets)] or [id]
    )
    position = next((at for at, e in enumerate(target.entities) if e.id == id), len(target))
    for entity in target.entities[max(0, position - 24) : position] if references(record) else ():
        drafter.scope.add(entity)
    for name, shape in own_fields(cls).items():
        value = getattr(record, name)
        for _ in range(4 * (name not in nesting_fields(cls))):
            with suppress(DeadEnd):
                other = varied(drafter, shape, value)
                if rank(other) != rank(value) and fits(shape, other):
                    text = f"{name}={show_value(other):.40} in place of {show_value(value):.40}"
                    yield _Edit(
                        f"{cls.__name__}.{name}", text, {id: [changed(record, {name: other})]}
                    )
                    break


def _sequence_edits(parts: Sequence[Any], random: Random) -> Iterator[_Edit]:
    part, other = random.choice(parts), random.choice(parts)
    name = type(part).__name__
    yield _Edit("a dropped part", f"without the {name} {part.id}", {part.id: ()})
    if not nesting_fields(type(part)):
        twice = part, replace(part, id=f"{part.id}'")
        yield _Edit("a repeated part", f"with the {name} {part.id} twice", {part.id: twice})
        if other is not part and not nesting_fields(type(other)):
            swapped = {part.id: [other], other.id: [part]}
            yield _Edit("order", f"with {part.id} and {other.id} swapped", {**swapped})
