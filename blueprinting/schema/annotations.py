"""From a field's annotation to its shape, refusing what cannot be verified and stored."""

from __future__ import annotations

from collections import abc
from enum import Enum
from types import NoneType, SimpleNamespace, UnionType
from typing import (
    Annotated,
    Any,
    ForwardRef,
    Literal,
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
    Entity,
    FrozenMap,
    Record,
    ReferenceMarker,
)
from blueprinting.schema.shapes import (
    Choice,
    Many,
    OneOf,
    Records,
    Reference,
    Row,
    Scalar,
    Shape,
    options,
)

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
