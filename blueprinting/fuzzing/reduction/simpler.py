"""Simpler versions of a native program, for reduction. They need not be valid."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import pairwise
from typing import Any

from msgspec.structs import replace

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.liveness import dead_ids
from blueprinting.fuzzing.drafting.outline import lengths
from blueprinting.fuzzing.drafting.scalars import simpler_scalars
from blueprinting.fuzzing.toolkit.halving import halvings
from blueprinting.schema.index import Index
from blueprinting.schema.records import Entity, FrozenMap, Record, in_order
from blueprinting.schema.reflection import concrete, holds_entities, own_fields, record_shape
from blueprinting.schema.shapes import Choice, Many, OneOf, Records, Reference, Row, Scalar, Shape
from blueprinting.schema.traversal import (
    Use,
    contents,
    descendants,
    is_entity_list,
    map_entities,
    nesting_fields,
    nests,
    references,
    rewire,
)
from blueprinting.schema.typecheck import fits, option_for

Edit = Callable[[], Any]

_NEIGHBOURS = 5


def simpler_programs(root: Any) -> Iterator[Any]:
    """The boldest cuts first. Each is simpler by one measure, so that reduction ends."""
    index = Index(root)
    for edit in _edits(index):
        with suppress(TypeError, ValueError, AssertionError):  # refused by a __post_init__
            yield edit()


def _edits(index: Index) -> Iterator[Edit]:
    root, entities = index.root, index.entities
    yield lambda: _without(index, [index[id] for id in sorted(dead_ids(index))])
    for piece in halvings(len(entities), shortest=2):
        run = [entity for entity in entities[piece] if not nesting_fields(type(entity))]
        yield partial(_without, index, run)
    for entity in reversed(entities):
        yield from removals(index, entity)
    for record in (root, *reversed(entities)):
        yield from _rewirings(index, record)
    for entity in reversed(entities):
        yield from _substitutions(index, entity)
    for record in (*entities, root):
        yield from simplifications(index, record)


def removals(index: Index, entity: Any) -> Iterator[Edit]:
    """Drop `entity`. Its users go to one of its operands or neighbours, or go with it."""
    is_used = bool(index.users(entity.id)) or entity.id in references(index.root)
    yield lambda: _without(index, [entity])
    if is_used:
        near_users = [
            id for user in index.users(entity.id)[:1] for id in _values_before(index, user)
        ]
        for heir in dict.fromkeys((*references(entity), *_neighbours(index, entity), *near_users)):
            yield lambda heir=heir: _without(index, [entity], heir)  # type: ignore[misc]
        yield lambda: _without(index, _with_users(index, entity))
    for _, inner in nests(entity):
        if inner:
            yield lambda inner=inner: _hoisted(index, entity, inner)  # type: ignore[misc]
    if nesting_fields(type(entity)):
        yield from _merges(index, entity)


def simplifications(index: Index, record: Any) -> Iterator[Edit]:
    for simpler in simpler_records(record):
        yield lambda simpler=simpler: _swapped(index, record, simpler)  # type: ignore[misc]


def _positions(index: Index) -> dict[str, int]:
    return {id: at for at, id in enumerate(index)}


def _neighbours(index: Index, entity: Any) -> list[str]:
    at, entities = index.cache(_positions)[entity.id], index.entities
    near = (*reversed(entities[max(0, at - _NEIGHBOURS) : at]), *entities[at + 1 : at + 3])
    alike = [e for e in entities[max(0, at - 40) : at + 40] if type(e) is type(entity)]
    return [e.id for e in (*near, *alike[:3], *entities[:2]) if e is not entity]


def _values_before(index: Index, user: Any) -> list[str]:
    at, values = index.cache(_positions)[user.id], outline.referable(type(index.root))
    return [e.id for e in index.entities[max(0, at - 20) : at] if issubclass(type(e), values)][-4:]


def _with_users(index: Index, entity: Any) -> list[Any]:
    doomed = {entity.id: entity}
    for each in index.entities:
        if not doomed.keys().isdisjoint(references(each)):
            doomed[each.id] = each
    return list(doomed.values())


def _without(index: Index, doomed: Sequence[Any], heir: str | None = None) -> Any:
    gone = {e.id for entity in doomed for e in (entity, *descendants(entity))}
    heirs: dict[str, str] = {}
    latest: dict[type, str] = {}
    for entity in index.entities:  # in order, so that an operand's heir is known by now
        if entity.id not in gone:
            latest[type(entity)] = latest[Entity] = entity.id
            continue
        operands = [heirs.get(id, id) for id in references(entity)]
        choices = (heir, *operands, latest.get(type(entity)), latest.get(Entity))
        heirs[entity.id] = next((id for id in choices if id and id not in gone), entity.id)
    return _rebuilt(index, lambda entities: [e for e in entities if e.id not in gone], heirs)


def _rebuilt(
    index: Index, edit: Callable[[Sequence[Any]], Sequence[Any]], heirs: dict[str, str]
) -> Any:
    def follow(record: Any) -> Any:
        if heirs.keys().isdisjoint(references(record)):
            return record
        return rewire(record, lambda id: heirs.get(id, id))

    return follow(map_entities(index.root, lambda entities: list(map(follow, edit(entities)))))


def _hoisted(index: Index, entity: Any, inner: Sequence[Any]) -> Any:
    def edit(entities: Sequence[Any]) -> list[Any]:
        return [e for each in entities for e in (inner if each.id == entity.id else (each,))]

    return _rebuilt(index, edit, {entity.id: inner[-1].id})


def _merges(index: Index, entity: Any) -> Iterator[Edit]:
    """Pour a container into the like one before it, as when two blocks become one."""
    owner = index.parent(entity.id) or index.root
    for _, siblings in nests(owner):
        for before, each in pairwise(siblings):
            if each is entity and type(before) is type(entity):
                for base in (entity, before):
                    yield lambda before=before, base=base: _merged(index, before, entity, base)  # type: ignore[misc]


def _merged(index: Index, first: Any, second: Any, base: Any) -> Any:
    lists = {
        name: getattr(first, name) + getattr(second, name)
        for name in nesting_fields(type(first))
        if type(getattr(first, name)) is tuple
    }
    merged = replace(base, id=first.id, **lists)

    def edit(entities: Sequence[Any]) -> list[Any]:
        return [merged if e.id == first.id else e for e in entities if e.id != second.id]

    return _rebuilt(index, edit, {second.id: first.id})


def _swapped(index: Index, record: Any, new: Any) -> Any:
    if record is index.root:
        return new
    return map_entities(index.root, lambda es: [new if e.id == record.id else e for e in es])


def _rewirings(index: Index, record: Any) -> Iterator[Edit]:
    """Point one reference at something earlier, which may leave its former target unused."""
    uses = [use for use in contents(record) if isinstance(use, Use)]
    position = index.cache(_positions)
    for use in uses[:8]:
        if use.id not in index:
            continue
        near = (*references(index[use.id]), *references(record), *_neighbours(index, index[use.id]))
        for id in dict.fromkeys(near):
            if position.get(id, len(position)) < position[use.id] and isinstance(
                index[id], use.shape.targets
            ):
                ids = [id if other is use else other.id for other in uses]
                yield lambda ids=ids: _swapped(index, record, rewire(record, lambda _: ids.pop(0)))  # type: ignore[misc]


def _substitutions(index: Index, entity: Any) -> Iterator[Edit]:
    """Put a class with fewer references in its place, as a constant for an expression."""
    count = len(references(entity)) + len(descendants(entity))
    owner = index.parent(entity.id) or index.root
    classes = [
        cls
        for shape in nesting_fields(type(owner)).values()
        if type(entity) in (held := outline.child_variants(shape))
        for cls in held
    ]
    for cls in dict.fromkeys(classes) if count else ():
        examples = [e for e in index.entities[:50] if type(e) is cls][:2]
        for new in (*_plain_instances(cls, entity, index), *examples):
            is_plain = not nesting_fields(cls) and fits(record_shape(cls), new)
            if is_plain and len(references(new)) < count:
                yield lambda new=new: _swapped(index, entity, replace(new, id=entity.id))  # type: ignore[misc]


def _plain_instances(cls: type[Any], like: Any, index: Index) -> Iterator[Any]:
    operands = [
        *references(like),
        *(_neighbours(index, like) if outline.has_links(type(like)) else ()),
    ]
    for variation in range(max(3, min(len(operands), 6))):
        values = {}
        for name, shape in own_fields(cls).items():
            own = getattr(like, name, None)
            if isinstance(shape, Reference):
                values[name] = operands[variation % len(operands)] if operands else ""
            elif hasattr(like, name) and fits(shape, own) and not isinstance(shape, Many):
                values[name] = own
            else:
                plain = _plain_values(shape) or [None]
                values[name] = plain[variation % len(plain)]
        with suppress(TypeError, ValueError, AssertionError):
            yield cls(id=like.id, **values)


def _plain_values(shape: Shape) -> list[Any]:
    match shape:
        case Scalar(kind) if kind is bool:
            return [False, True]
        case Scalar(kind):
            far = {int: 2**70, float: 1e300, str: "zz", bytes: b"zz"}.get(kind)
            return [None] if far is None else simpler_scalars(shape, far)[:3]
        case Choice(values):
            return list(values[:3])
        case Many(kind):
            return [kind()]
        case Row(parts):
            return list(zip(*map(_plain_values, parts), strict=False))
        case Records() if not holds_entities(shape):
            return [built for cls in concrete(shape)[:1] for built in _plain_records(cls)]
        case OneOf(parts):
            return [value for part in parts for value in _plain_values(part)[:2]]
    return []


def _plain_records(cls: type[Any]) -> Iterator[Any]:
    shapes = own_fields(cls)
    if not any(map(outline.grows, shapes.values())):
        for values in zip(*map(_plain_values, shapes.values()), strict=False):
            with suppress(TypeError, ValueError, AssertionError):
                yield cls(**dict(zip(shapes, values, strict=True)))


def simpler_records(record: Any) -> Iterator[Any]:
    """`record` with one field simpler. Nested entities stay as they are."""
    for name, shape in own_fields(type(record)).items():
        for value in _simpler_values(shape, getattr(record, name)):
            with suppress(TypeError, ValueError, AssertionError):
                yield replace(record, **{name: value})


def _simpler_values(shape: Shape, value: Any) -> Iterator[Any]:
    if isinstance(value, Entity):
        return
    match shape:
        case Scalar():
            yield from simpler_scalars(shape, value)
        case Choice(values):
            yield from values[: min(3, values.index(value))] if value in values else ()
        case OneOf():
            if value is not None and fits(shape, None):
                yield None
            yield from _simpler_values(option_for(shape, value), value)
        case Row(parts):
            for at, part in enumerate(parts):
                for cell in _simpler_values(part, value[at]):
                    yield (*value[:at], cell, *value[at + 1 :])
        case Many() if not is_entity_list(shape):
            yield from _simpler_collections(shape, value)
        case Records():
            parts_of_it = (getattr(value, name) for name in own_fields(type(value)))
            yield from (
                p for p in parts_of_it if isinstance(p, Record) and type(p) in concrete(shape)
            )
            yield from simpler_records(value)


def _simpler_collections(shape: Many, value: Any) -> Iterator[Any]:
    members = list(value.items()) if shape.type is FrozenMap else list(value)
    members = in_order(members) if shape.type is frozenset else members
    if len(members) > lengths(shape)[0]:
        yield shape.type(members[: max(len(members) // 2, lengths(shape)[0])])
        for at in range(min(len(members), 16)):
            yield shape.type(members[:at] + members[at + 1 :])
    for at, member in enumerate(members[:16]):
        for simpler in _simpler_values(shape.item, member):
            yield shape.type([*members[:at], simpler, *members[at + 1 :]])
