"""The rules of a well-typed IR: unique ids, references that resolve, and its own `problems`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any

from blueprinting.errors import BrokenRule, Problem, SchemaError, describe
from blueprinting.schema.index import Index
from blueprinting.schema.records import IR, Entity, Record
from blueprinting.schema.reflection import reachable, reflected
from blueprinting.schema.shapes import Reference
from blueprinting.schema.traversal import (
    Use,
    contents,
    is_ordered,
    nesting_fields,
    reference_reader,
    referring_fields,
)
from blueprinting.schema.typecheck import by_class, spell


def find_problems(index: Index) -> list[Problem]:
    """The problems of the first layer that has any, so that each may rely on those before it.

    A rule may well trip over an entity that another rule refuses. But if it raises on a program to
    which nothing objects, the rule is at fault, and this raises BrokenRule.
    """
    groups = by_class(index.entities)
    if problems := reference_problems(index, groups):
        return problems
    ruled = [entity for cls, entities in groups.items() if has_rules(cls) for entity in entities]
    crashes = []
    for layer in (ruled, [index.root]):
        for record in layer:
            try:
                for message in ask(record, index):
                    problems.append(Problem(record.id if layer is ruled else None, message))
            except SchemaError:
                raise
            except Exception as error:  # noqa: BLE001 - raised below, unless a rule objects
                crashes.append((type(record).__name__, error))
        if problems:
            return problems
    for name, crash in crashes:
        raise BrokenRule(f"{name}.problems raised {describe(crash)}") from crash
    return []


def has_rules(cls: Any) -> bool:
    return cls.problems not in (Entity.problems, IR.problems)


def ask(record: Any, index: Index) -> Sequence[str]:
    """The messages of one entity's, or the root's, `problems`."""
    messages = record.problems(index)
    if isinstance(messages, str | bool):
        raise SchemaError(f"{type(record).__name__}.problems must yield messages, not return one")
    return tuple(messages) if messages else ()


def reference_problems(index: Index, groups: dict[type, Sequence[Any]]) -> list[Problem]:
    if len(index) != len(index.entities):
        counts = Counter(entity.id for entity in index.entities)
        return [Problem(id, f"{n} entities have this id") for id, n in counts.items() if n > 1]
    readers = {cls: reference_reader(cls, is_ordered) for cls in groups if not nesting_fields(cls)}
    problems: list[Problem] = []
    _check_order(index.root, index, set(), readers, problems)
    return problems or list(_misdirected(index, {**groups, type(index.root): (index.root,)}))


def _check_order(
    owner: Record,
    index: Index,
    defined: set[str],
    readers: dict[type, Callable[[Any], Sequence[str]]],
    problems: list[Problem],
) -> None:
    """Walk in field order. An entity is defined after its last Ref, so Refs form no cycle."""
    parts = contents(owner)
    waiting = sum(type(part) is Use and part.shape.ordered for part in parts)
    for part in parts:
        if isinstance(part, Use):
            waiting -= part.shape.ordered
            if part.shape.ordered and part.id not in defined:
                problems.append(_problem(owner, part, index))
            continue
        if not waiting and isinstance(owner, Entity):
            defined.add(owner.id)
        for entity in part.entities:
            read = readers.get(type(entity))
            if read is None or not defined.issuperset(read(entity)):
                _check_order(entity, index, defined, readers, problems)
            defined.add(entity.id)


def _misdirected(index: Index, groups: dict[type, Sequence[Any]]) -> Iterator[Problem]:
    """Links to nothing, and references to an entity of the wrong type."""
    present = [cls for cls in groups if issubclass(cls, Entity)]
    for cls, records in groups.items():
        for shape, read in _readers_by_shape(cls):
            if shape.ordered and all(issubclass(kind, shape.targets) for kind in present):
                continue
            kinds = set(map(type, map(index.get, chain.from_iterable(map(read, records)))))
            if not all(issubclass(kind, shape.targets) for kind in kinds):
                yield from (
                    _problem(record, use, index)
                    for record in records
                    for use in contents(record)
                    if isinstance(use, Use)
                    and use.shape is shape
                    and not isinstance(index.get(use.id), shape.targets)
                )


@reflected
def _readers_by_shape(cls: type[Record]) -> list[tuple[Reference, Callable[[Any], Sequence[str]]]]:
    return [
        (shape, reference_reader(cls, _is(shape)))
        for field in referring_fields(cls).values()
        for shape in reachable(field, enter_entities=False)
        if isinstance(shape, Reference)
    ]


def _is(shape: Reference) -> Callable[[Reference], bool]:
    return lambda other: other is shape


def _problem(owner: Record, use: Use, index: Index) -> Problem:
    if use.id not in index:
        cause = "which does not exist"
    elif not isinstance(index[use.id], use.shape.targets):
        cause = f"a {type(index[use.id]).__name__}, but is a {spell(use.shape)}"
    else:
        cause = "which is not defined before it (only a Link may point anywhere)"
    subject = owner.id if isinstance(owner, Entity) else None
    return Problem(subject, f"{use.path} refers to {use.id!r}, {cause}")
