"""Large valid programs, by repeating a part of a small one.

Drafting a large program fails where the rules are strict: one wrong width in a chain of thousands
breaks it. But if a part of a valid program can be repeated three times, it can nearly always be
repeated any number of times. So each function here tries parts on a small scale, where verifying is
cheap, and then pumps the first that works.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count, islice
from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd, changed
from blueprinting.fuzzing.drafting.liveness import dead_ids
from blueprinting.schema.index import Index
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.shapes import Records, Shape
from blueprinting.schema.traversal import (
    Use,
    contents,
    descendants,
    map_entities,
    nesting_fields,
    rewire,
)

Pump = Callable[[int], Any]
"""From a number of entities to add, to a program that may or may not be valid."""

_PARTS_TRIED, _FULL_SCALE_TRIES = 300, 3
_TRIAL_SIZE = 40


def pumped(pumps: Iterator[Pump], size: int, valid: Callable[[Any], Any]) -> Any:
    """The first valid program of about `size` entities that one of `pumps` gives, or None."""

    def attempt(pump: Pump, size: int) -> Any:
        try:
            return valid(pump(size))
        except DeadEnd:
            return None

    promising = (pump for pump in islice(pumps, _PARTS_TRIED) if attempt(pump, _TRIAL_SIZE))
    attempts = (attempt(pump, size) for pump in islice(promising, _FULL_SCALE_TRIES))
    return next(filter(None, attempts), None)


def chains(programs: Sequence[Any], cls: type[Any]) -> Iterator[Pump]:
    """An operation, applied to its own result again and again."""
    for index in map(Index, programs):
        dead = dead_ids(index)
        for entity in index.entities:
            if type(entity) is cls and entity.id not in dead:
                uses = [use for use in contents(entity) if isinstance(use, Use)]
                for slot, use in enumerate(uses):
                    if use.shape.ordered and isinstance(entity, use.shape.targets):
                        yield partial(_chained, index.root, entity, slot)


def _chained(root: Any, entity: Any, slot: int, size: int) -> Any:
    """The last link keeps the id, so that the entity's users depend on the whole chain."""
    fresh = map(str, count())
    links = [_renamed(entity, next(fresh))]
    for _ in range(size // (1 + len(descendants(entity)))):
        link, slots = _renamed(entity, next(fresh)), count()
        links.append(rewire(link, lambda id: links[-1].id if next(slots) == slot else id))  # noqa: B023
    links[-1] = changed(links[-1], {"id": entity.id})
    return _with(root, entity, links)


def repetitions(programs: Sequence[Any], site: Shape) -> Iterator[Pump]:
    """A run of the members of a list, several times in a row. Longer runs come first."""
    lists = [
        (index.root, getattr(owner, name))
        for index in map(Index, programs)
        for owner in (index.root, *index.entities)
        for name, shape in own_fields(type(owner)).items()
        if shape is site
    ]
    for length in (8, 4, 2, 1):
        runs = (
            partial(_repeated, root, members[start : start + length])
            for root, members in lists
            for start in range(len(members) - length + 1)
        )
        yield from islice(runs, _PARTS_TRIED // 4)


def _repeated(root: Any, run: Sequence[Any], size: int) -> Any:
    inside = {e.id for member in run for e in (member, *descendants(member))}
    copies = [
        _renamed(member, str(number), inside)
        for number in range(size // len(inside) + 1)
        for member in run
    ]
    return _with(root, run[-1], [run[-1], *copies])


def forks(programs: Sequence[Any]) -> Iterator[Pump]:
    """In a tree, a node with two children, each of which becomes a copy of that node."""
    for index in map(Index, programs):
        for entity in index.entities:
            fields = [
                name
                for name, shape in nesting_fields(type(entity)).items()
                if isinstance(shape, Records) and type(entity) in outline.child_variants(shape)
            ]
            if len(fields) > 1:
                yield partial(_forked, index.root, entity, fields)


def _forked(root: Any, entity: Any, fields: list[str], size: int) -> Any:
    marks, own = map(str, count()), 1 + len(descendants(entity))

    def tree(size: int) -> Any:
        node = _renamed(entity, next(marks))
        if size < 2 * own:
            return node
        return changed(node, {name: tree(size // len(fields)) for name in fields})

    return _with(root, entity, [changed(tree(size), {"id": entity.id})])


def _renamed(entity: Any, mark: str, inside: set[str] | None = None) -> Any:
    """A copy with new ids, whose references to what is `inside` lead to the copies of that."""
    ids = inside or {entity.id, *(inner.id for inner in descendants(entity))}

    def new_id(id: str) -> str:
        return f"{id}~{mark}" if id in ids else id

    def copies(entities: Sequence[Any]) -> list[Any]:
        return [changed(rewire(each, new_id), {"id": new_id(each.id)}) for each in entities]

    return copies([map_entities(entity, copies)])[0]


def _with(root: Any, old: Any, new: Sequence[Any]) -> Any:
    return map_entities(
        root, lambda es: [e for each in es for e in (new if each.id == old.id else [each])]
    )
