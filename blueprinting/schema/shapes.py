"""Reflection: annotations become shapes, once a class, for everything else to work from."""

from __future__ import annotations

import sys
from collections import abc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import Enum
from functools import cache
from inspect import isfunction, signature
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    ForwardRef,
    Literal,
    TypeVar,
    Union,
    cast,
    get_args,
    get_origin,
    get_type_hints,
)

import msgspec
from msgspec import Meta

from blueprinting.errors import SchemaError
from blueprinting.schema.records import (
    IR,
    Entity,
    FrozenMap,
    Record,
    ReferenceMarker,
    Tag,
    on_definition,
)

F = TypeVar("F", bound=Callable[..., Any])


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

_SCALARS = (NoneType, bool, int, float, str, bytes)
_INSTEAD: dict[Any, str] = {
    **dict.fromkeys([list, abc.Sequence, abc.Iterable], "tuple[T, ...]"),
    **dict.fromkeys([set, abc.Set], "frozenset[T]"),
    **dict.fromkeys([dict, abc.Mapping], "blueprinting.FrozenMap[K, V]"),
    bytearray: "bytes",
    tuple: "tuple[T, ...], with the type of its items",
    frozenset: "frozenset[T], with the type of its items",
    FrozenMap: "FrozenMap[K, V], with the types of its keys and values",
}
_ALLOWED = "a scalar, bytes, an enum, a Literal, a union, tuple, frozenset, FrozenMap or Record"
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


def shape_of(
    annotation: Any, names: dict[str, Any], bounds: Meta | None = None, *, in_union: bool = False
) -> Shape:
    """The shape of an annotation, whose forward references are looked up in `names`."""
    annotation = _resolved(annotation, names)
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        for extra in arguments[1:]:
            if isinstance(extra, ReferenceMarker):
                return _reference(extra, names)
            if isinstance(extra, Meta):
                bounds = _both(bounds, extra)
        return shape_of(arguments[0], names, bounds)
    if annotation in _SCALARS:
        return Scalar(annotation, _suitable(bounds, annotation, in_union))
    if origin is Literal:
        return _union(
            [
                Choice((value,), type(value) if isinstance(value, Enum) else None)
                for value in arguments
            ]
        )
    if origin in (Union, UnionType):
        return _union([shape_of(argument, names, bounds, in_union=True) for argument in arguments])
    if origin is tuple and arguments[1:] != (...,):
        return Row(tuple(shape_of(argument, names) for argument in arguments))
    if origin in (tuple, frozenset) and arguments:
        return Many(origin, shape_of(arguments[0], names), bounds)
    if origin is FrozenMap:
        return Many(FrozenMap, Row(tuple(shape_of(part, names) for part in arguments)), bounds)
    if origin is None and isinstance(annotation, type):
        if issubclass(annotation, Enum):
            return Choice(tuple(annotation), annotation)
        if issubclass(annotation, Record):
            return Records((annotation,))
    instead = _INSTEAD.get(origin or annotation, _ALLOWED)
    raise SchemaError(f"{_spelled(annotation)} is mutable or unsupported; use {instead}")


def _resolved(annotation: Any, names: dict[str, Any]) -> Any:
    if isinstance(annotation, str | ForwardRef):
        holder = SimpleNamespace(__annotations__={"field": annotation})
        return _resolved(get_type_hints(holder, names, include_extras=True)["field"], names)
    for attribute in ("__value__", "__supertype__"):  # a `type` statement, a NewType
        if hasattr(annotation, attribute):
            return _resolved(getattr(annotation, attribute), names)
    return NoneType if annotation is None else annotation


def _spelled(annotation: Any) -> str:
    return annotation.__name__ if type(annotation) is type else str(annotation)


def _both(outer: Meta | None, inner: Meta) -> Meta:
    limits = ("gt", "ge", "lt", "le", "multiple_of", "pattern", "min_length", "max_length")
    given = {name: getattr(meta, name) for meta in (inner, outer) if meta for name in limits
             if getattr(meta, name) is not None}  # fmt: skip
    return Meta(**given)


def _suitable(bounds: Meta | None, kind: type, in_union: bool) -> Meta | None:
    if bounds is None or (in_union and kind is NoneType):
        return None
    try:
        msgspec.json.Decoder(Annotated[kind, bounds])
    except TypeError as error:
        raise SchemaError(f"{bounds} does not suit {kind.__name__}: {error}") from None
    except ValueError:
        pass  # a bound past 64 bits, which only msgspec's own decoder cannot take
    return bounds


def _reference(marker: ReferenceMarker, names: dict[str, Any]) -> Reference:
    target = shape_of(marker.target, names)
    if not isinstance(target, Records) or not all(issubclass(c, Entity) for c in target.declared):
        raise SchemaError(f"only an Entity can be referred to, not {_spelled(marker.target)}")
    return Reference(cast(tuple[type[Entity], ...], target.declared), marker.ordered)


def _union(members: list[Shape]) -> Shape:
    """Merge the members of one kind, and put literals first so that they win over `str`."""
    merged: dict[object, Shape] = {}
    for member in (option for shape in members for option in options(shape)):
        match member, merged.get(key := _merge_key(member)):
            case Records(), Records(declared):
                member = Records(tuple(dict.fromkeys(declared + member.declared)))
            case Choice(), Choice(values):
                member = Choice(values + member.values, member.enum)
            case Reference(), Reference(targets, ordered):
                if ordered != member.ordered:
                    raise SchemaError("a Ref and a Link look alike in a union; use Link alone")
                member = Reference(targets + member.targets, ordered)
        merged[key] = member
    if Reference in merged and any(isinstance(m, Scalar) and m.type is str for m in merged):
        raise SchemaError("a reference and a str look alike in a union; wrap one in a Record")
    ordered_options = sorted(merged.values(), key=lambda option: not isinstance(option, Choice))
    return OneOf(tuple(ordered_options)) if len(merged) > 1 else ordered_options[0]


def _merge_key(shape: Shape) -> object:
    if isinstance(shape, Choice):
        return shape.enum
    return type(shape) if isinstance(shape, Records | Reference) else shape


def options(shape: Shape) -> tuple[Shape, ...]:
    return shape.options if isinstance(shape, OneOf) else (shape,)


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
