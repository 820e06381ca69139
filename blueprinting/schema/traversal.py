"""Finding and replacing the references and the nested entities of a record."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

from msgspec.structs import replace

from blueprinting.schema.records import Entity, FrozenMap, Record, in_order
from blueprinting.schema.reflection import (
    holds_entities,
    holds_references,
    own_fields,
    reachable,
    reflected,
)
from blueprinting.schema.shapes import Many, OneOf, Records, Reference, Row, Shape
from blueprinting.schema.typecheck import option_for

R = TypeVar("R", bound=Record)

_MEMBERS: dict[type, Callable[[Any], Any]] = {
    tuple: tuple,
    frozenset: in_order,
    FrozenMap: FrozenMap.items,
}


class Use(NamedTuple):
    """One reference, in the field at `path`."""

    path: str
    shape: Reference
    id: str


class Nest(NamedTuple):
    """Entities held directly by the field at `path`."""

    path: str
    entities: Sequence[Entity]


def contents(owner: Record) -> list[Use | Nest]:
    """The references and directly nested entities of `owner`, in field order."""
    found: list[Use | Nest] = []
    for name, shape in _structural_fields(type(owner)).items():
        _collect(shape, getattr(owner, name), name, found)
    return found


def _collect(shape: Shape, value: Any, path: str, found: list[Use | Nest]) -> None:
    if isinstance(shape, Reference):
        found.append(Use(path, shape, value))
    elif is_entity_list(shape):
        found.append(Nest(path, value))
    elif isinstance(shape, OneOf):
        _collect(option_for(shape, value), value, path, found)
    elif isinstance(value, Entity):
        found.append(Nest(path, (value,)))
    elif isinstance(value, Record):
        for name, field in _structural_fields(type(value)).items():
            _collect(field, getattr(value, name), f"{path}.{name}", found)
    elif isinstance(shape, Row):
        for at, part in enumerate(shape.items):
            _collect(part, value[at], f"{path}[{at}]", found)
    elif isinstance(shape, Many) and is_structural(shape):
        members = _MEMBERS[shape.type](value)
        for at, member in enumerate(members):
            key = member[0] if shape.type is FrozenMap else at
            _collect(shape.item, member, f"{path}[{key!r}]", found)


def is_structural(shape: Shape) -> bool:
    return holds_references(shape) or holds_entities(shape)


@reflected
def is_entity_list(shape: Shape) -> bool:
    return (
        isinstance(shape, Many)
        and isinstance(shape.item, Records)
        and all(issubclass(cls, Entity) for cls in shape.item.declared)
    )


@reflected
def _structural_fields(cls: type[Record]) -> dict[str, Shape]:
    return {name: shape for name, shape in own_fields(cls).items() if is_structural(shape)}


@reflected
def nesting_fields(cls: type[Record]) -> dict[str, Shape]:
    return {name: shape for name, shape in own_fields(cls).items() if holds_entities(shape)}


@reflected
def referring_fields(cls: type[Record]) -> dict[str, Shape]:
    return {name: shape for name, shape in own_fields(cls).items() if holds_references(shape)}


def nests(owner: Record) -> Iterator[Nest]:
    found: list[Any] = []
    for name, shape in nesting_fields(type(owner)).items():
        _collect(shape, getattr(owner, name), name, found)
    return (each for each in found if type(each) is Nest)


def has_nesting(entities: Sequence[Entity]) -> bool:
    return any(map(nesting_fields, set(map(type, entities))))


def descendants(owner: Record) -> list[Entity]:
    """Every entity inside `owner`, in field order, each before those nested in it."""
    found: list[Entity] = []
    for nest in nests(owner):
        if has_nesting(nest.entities):
            for entity in nest.entities:
                found.append(entity)
                if nesting_fields(type(entity)):
                    found += descendants(entity)
        else:
            found += nest.entities
    return found


Reader = Callable[[Any], Sequence[str]]
Wanted = Callable[[Reference], bool] | None


@reflected
def reference_reader(cls: type[Record], wanted: Wanted = None) -> Reader:
    """A function for the ids that an instance refers to. Common layouts need no Python call."""
    shapes = {name: s for name, s in referring_fields(cls).items() if _holds_wanted(s, wanted)}
    if not shapes:
        return lambda record: ()
    read: Callable[[Any], Any] = attrgetter(*shapes)
    readers = [_value_reader(shape, wanted) for shape in shapes.values()]
    if len(readers) == 1:
        return read if readers == [tuple] else lambda record: readers[0](read(record))
    if all(type(shape) is Reference for shape in shapes.values()):
        return read

    def read_each(record: Record) -> list[str]:
        ids: list[str] = []
        for read_value, value in zip(readers, read(record), strict=True):
            ids += read_value(value)
        return ids

    return read_each


def _holds_wanted(shape: Shape, wanted: Wanted) -> bool:
    inside = reachable(shape, enter_entities=False)
    return any(type(s) is Reference and (wanted is None or wanted(s)) for s in inside)


def _value_reader(shape: Shape, wanted: Wanted) -> Reader:
    if not _holds_wanted(shape, wanted):
        return lambda value: ()
    match shape:
        case Reference():
            return lambda id: (id,)
        case Many(kind, Reference()):
            return tuple if kind is tuple else in_order
        case Many(kind, item):
            read, members = _value_reader(item, wanted), _MEMBERS[kind]
            return lambda value: [id for member in members(value) for id in read(member)]
        case Row(parts):
            cells = [_value_reader(part, wanted) for part in parts]
            return lambda row: [id for at, read in enumerate(cells) for id in read(row[at])]
        case OneOf(parts):
            by_option = {part: _value_reader(part, wanted) for part in parts}
            return lambda value: by_option[option_for(shape, value)](value)
    return lambda r: () if isinstance(r, Entity) else reference_reader(type(r), wanted)(r)


def references(record: Record) -> Sequence[str]:
    """The ids that `record` itself refers to, in field order."""
    return reference_reader(type(record))(record)


def is_ordered(shape: Reference) -> bool:
    return shape.ordered


def operands_of(record: Record) -> Sequence[str]:
    """The ids in the record's own `Ref`s, without those in its `Link`s."""
    return reference_reader(type(record), is_ordered)(record)


def rewire(record: R, new_id: Callable[[str], str]) -> R:
    """`record` with each of its own references passed through `new_id`, in field order."""
    changes = {
        name: _rewired(shape, getattr(record, name), new_id)
        for name, shape in referring_fields(type(record)).items()
    }
    return replace(record, **changes) if changes else record


def _rewired(shape: Shape, value: Any, new_id: Callable[[str], str]) -> Any:
    if type(shape) is Reference:
        return new_id(value)
    if not holds_references(shape) or isinstance(value, Entity):
        return value
    if isinstance(shape, OneOf):
        return _rewired(option_for(shape, value), value, new_id)
    if isinstance(shape, Row):
        return tuple(_rewired(part, value[at], new_id) for at, part in enumerate(shape.items))
    if isinstance(shape, Many):
        members = _MEMBERS[shape.type](value)
        if type(shape.item) is Reference:
            return shape.type(map(new_id, members))
        return shape.type([_rewired(shape.item, member, new_id) for member in members])
    return rewire(value, new_id)


ChildEdit = Callable[[Sequence[Any]], Sequence[Any]]
_GONE: Any = object()


def map_children(owner: R, edit: ChildEdit) -> R:
    """`owner` with each run of directly nested entities replaced by `edit(run)`.

    A field for exactly one entity takes the last that is returned, or None.
    """
    changes = {}
    for name, shape in nesting_fields(type(owner)).items():
        changes[name] = with_children(shape, getattr(owner, name), edit)
    return replace(owner, **changes) if changes else owner


def with_children(shape: Shape, value: Any, edit: ChildEdit) -> Any:
    """`map_children` for the value of one field."""
    value = _with_children(shape, value, edit)
    return None if value is _GONE else value


def _with_children(shape: Shape, value: Any, edit: ChildEdit) -> Any:
    if is_entity_list(shape):
        return tuple(edit(value))
    if not holds_entities(shape):
        return value
    if isinstance(value, Entity):
        return (_GONE, *edit((value,)))[-1]
    if isinstance(shape, OneOf):
        return _with_children(option_for(shape, value), value, edit)
    if isinstance(shape, Row):
        cells = [_with_children(part, value[at], edit) for at, part in enumerate(shape.items)]
        return _GONE if any(cell is _GONE for cell in cells) else tuple(cells)
    if isinstance(shape, Many):
        members = [
            _with_children(shape.item, member, edit) for member in _MEMBERS[shape.type](value)
        ]
        return shape.type(member for member in members if member is not _GONE)
    return map_children(value, edit)


def map_entities(owner: R, edit: ChildEdit) -> R:
    """Like `map_children`, at every depth, innermost first."""

    def edit_deeply(entities: Sequence[Entity]) -> Sequence[Entity]:
        if has_nesting(entities):
            entities = [map_entities(entity, edit) for entity in entities]
        return edit(entities)

    return map_children(owner, edit_deeply)


def shell(record: R) -> R:
    """`record` without the entities nested in it. The result may be ill-typed."""
    return map_children(record, lambda entities: ())
