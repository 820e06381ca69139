"""What is in a record class, worked out once a class."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from functools import cache
from inspect import isfunction, signature
from typing import (
    Any,
    TypeVar,
    cast,
)

from blueprinting.errors import SchemaError
from blueprinting.schema.annotations import shape_of
from blueprinting.schema.records import (
    IR,
    Entity,
    Record,
    Tag,
    on_definition,
)
from blueprinting.schema.shapes import Many, OneOf, Records, Reference, Row, Scalar, Shape

F = TypeVar("F", bound=Callable[..., Any])


_caches: list[Any] = []


def reflected(function: F) -> F:
    """Cache a fact about classes or shapes, until a new subclass may have outdated it."""
    _caches.append(cache(function))
    return cast(F, _caches[-1])


@cache
def fields(cls: type[Record]) -> dict[str, Shape]:
    """The shape of each field, in order."""
    try:
        return {name: _field(cls, name) for name in cls.__struct_fields__}
    except NameError as error:
        raise SchemaError(
            f"{cls.__name__} has an annotation that cannot be resolved ({error}); "
            f"define that name at the top level of {cls.__module__}"
        ) from error


@reflected
def own_fields(cls: type[Record]) -> dict[str, Shape]:
    """The fields without an entity's `id` and `lineage`."""
    return dict(list(fields(cls).items())[2 if issubclass(cls, Entity) else 0 :])


def _field(cls: type[Record], name: str) -> Shape:
    if issubclass(cls, Entity) and name == "lineage":
        return Scalar(Tag)
    owner = next(base for base in cls.__mro__ if name in getattr(base, "__annotations__", ()))
    module = sys.modules.get(owner.__module__)
    names = {**(vars(module) if module else {}), owner.__name__: owner}
    try:
        shape = shape_of(owner.__annotations__[name], names)
        if name == "id" and issubclass(cls, Entity) and getattr(shape, "type", None) is not str:
            raise SchemaError("every entity has an id of type str already; use another name")
        if _holds_any_record(shape):
            raise SchemaError("Record and Entity are too wide for a field; name your own classes")
        return shape
    except SchemaError as error:
        raise SchemaError(f"{cls.__name__}.{name}: {error}") from None


def _holds_any_record(shape: Shape) -> bool:
    match shape:
        case Records(declared):
            return not {Record, Entity, IR}.isdisjoint(declared)
        case Many(item=item):
            return _holds_any_record(item)
        case Row(parts) | OneOf(parts):
            return any(map(_holds_any_record, parts))
    return False


@reflected
def classes(shape: Records) -> dict[str, type[Record]]:
    """Every class that `shape` admits, by the name under which it is stored."""
    found: dict[str, type[Record]] = {}
    pending = list(reversed(shape.declared))
    while pending:
        cls = pending.pop()
        if found.setdefault(cls.__name__, cls) is not cls:
            raise SchemaError(f"one field admits two classes named {cls.__name__}; rename one")
        pending += reversed(cls.__subclasses__())
    return found


@reflected
def concrete(shape: Records) -> tuple[type[Any], ...]:
    """The classes worth instantiating: a base stands for its subclasses, unless named with one."""
    found: list[type[Any]] = []
    pending = list(reversed(shape.declared))
    while pending:
        cls = pending.pop()
        variants = [sub for sub in cls.__subclasses__() if not _is_of_another_ir(sub, cls)]
        if not variants or (cls in shape.declared and any(v in shape.declared for v in variants)):
            found.append(cls)
        pending += reversed(variants)
    return tuple(dict.fromkeys(found))


def _is_of_another_ir(subclass: type, base: type) -> bool:
    """A later stage may extend an earlier one's entities, in a module with a root of its own."""
    module = subclass.__module__
    return module != base.__module__ and any(r.__module__ == module for r in IR.__subclasses__())


@reflected
def record_shape(cls: type[Record]) -> Records:
    return Records((cls,))


def reachable(shape: Shape, *, enter_entities: bool) -> Iterator[Shape]:
    """`shape` and the shapes inside it."""
    pending, seen = [shape], set[type]()
    while pending:
        yield (shape := pending.pop())
        match shape:
            case Many(item=item):
                pending.append(item)
            case Row(parts) | OneOf(parts):
                pending += reversed(parts)
            case Records():
                for cls in classes(shape).values():
                    if cls not in seen and (enter_entities or not issubclass(cls, Entity)):
                        seen.add(cls)
                        pending += reversed(own_fields(cls).values())


@reflected
def holds_entities(shape: Shape) -> bool:
    return any(
        isinstance(inner, Records) and any(issubclass(cls, Entity) for cls in inner.declared)
        for inner in reachable(shape, enter_entities=False)
    )


@reflected
def holds_references(shape: Shape) -> bool:
    """Whether there are references outside any nested entity."""
    return any(isinstance(inner, Reference) for inner in reachable(shape, enter_entities=False))


@reflected
def check_schema(root: type[IR]) -> None:
    """Refuse an IR class that cannot be verified and stored."""
    name, version = vars(root).get("schema_name"), getattr(root, "schema_version", None)
    if not isinstance(name, str) or type(version) is not int:
        raise SchemaError(
            f'{root.__name__} needs `schema_name = "..."` and `schema_version = 1` in its body, '
            "without annotations"
        )
    for shape in reachable(record_shape(root), enter_entities=True):
        if isinstance(shape, Many) and shape.type is frozenset and holds_entities(shape):
            raise SchemaError(
                f"{root.__name__} holds entities in a frozenset, which has no order; use a tuple"
            )


def _admit_class(cls: type[Record]) -> None:
    for cached in _caches:
        cached.cache_clear()
    rules = vars(cls).get("problems") if issubclass(cls, (Entity, IR)) else None
    if isfunction(rules) and list(signature(rules).parameters) == ["self"]:
        raise SchemaError(f"{cls.__name__}.problems must take (self, index)")
    for name in cls.__struct_fields__:
        try:
            _field(cls, name)
        except NameError:
            continue  # names something defined further down: checked on first use


on_definition.append(_admit_class)
