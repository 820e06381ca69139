"""Values as plain data, in two dialects: JSON for files, and the one that is digested."""

from __future__ import annotations

import base64
import math
import re
import struct
from enum import Enum
from types import NoneType
from typing import Any

from msgspec.structs import astuple

from blueprinting.errors import InputError, LimitError, describe, suggest
from blueprinting.schema.records import Entity, FrozenMap, Record, in_order
from blueprinting.schema.reflection import classes, fields, own_fields, reachable, reflected
from blueprinting.schema.shapes import Choice, Many, OneOf, Records, Reference, Row, Scalar, Shape
from blueprinting.schema.typecheck import option_for, spell

_WIRE_INTEGERS = range(-(2**63), 2**64)  # what MessagePack holds
_JSON_INTEGER_BITS = 2000  # safely under the number of digits that Python agrees to convert
_NAMED_FLOATS = {struct.pack(">d", float(name)): name for name in ("inf", "-inf", "nan", "-nan")}


def to_data(shape: Shape, value: Any, *, wire: bool = False) -> Any:
    """A well-typed value as JSON data or, with `wire`, as data for the canonical encoding."""
    match shape:
        case Records():
            return _record_data(shape, value, wire)
        case Scalar() | Reference():
            return _scalar_data(value, wire)
        case Choice(enum=enum):
            return _scalar_data(_member_data(value) if enum else value, wire)
        case Row(parts):
            return [to_data(part, cell, wire=wire) for part, cell in zip(parts, value, strict=True)]
        case OneOf():
            option = option_for(shape, value)
            data = to_data(option, value, wire=wire)
            if option in _marked_options(shape):
                return {"@case": shape.options.index(option), "value": data}
            return data
        case Many(kind, item):
            if kind is FrozenMap:
                pairs = [to_data(item, pair, wire=wire) for pair in value.items()]
                readable = not wire and all(type(k) is str and k[:1] != "@" for k, _ in pairs)
                return dict(pairs) if readable else pairs
            ordered = in_order(value) if kind is frozenset else value
            if _is_text(item):
                return list(ordered)
            return [to_data(item, each, wire=wire) for each in ordered]


def _record_data(shape: Records, record: Record, wire: bool) -> Any:
    cls = type(record)
    cells = list(astuple(record))
    for at, field in _converted_fields(cls):
        cells[at] = to_data(field, cells[at], wire=wire)
    if wire:
        return [cls.__name__, *cells]
    data = {"@": cls.__name__, **dict(zip(cls.__struct_fields__, cells, strict=True))}
    if isinstance(record, Entity):
        del data["lineage"]
    elif len(classes(shape)) == 1:
        del data["@"]
    return data


def _scalar_data(value: Any, wire: bool) -> Any:
    kind = type(value)
    if kind is int:
        fits = value in _WIRE_INTEGERS if wire else value.bit_length() < _JSON_INTEGER_BITS
        return value if fits else {"@int": hex(value)}
    if kind is float and not wire and not math.isfinite(value):
        bits = struct.pack(">d", value)
        return {"@float": _NAMED_FLOATS.get(bits, bits.hex())}
    if kind is bytes and not wire:
        return {"@bytes": base64.b64encode(value).decode()}
    return value


def _member_data(member: Enum) -> Any:
    return member.value if _has_simple_values(type(member)) else member.name


@reflected
def _has_simple_values(enum: type[Enum]) -> bool:
    return all(type(member.value) in (str, int) for member in enum)


def _is_text(shape: Shape) -> bool:
    """Whether every value of this shape is a string or None, and so its own data."""
    match shape:
        case Scalar(kind):
            return kind in (str, NoneType)
        case Choice(values):
            return all(type(value) is str for value in values)
        case OneOf(parts):
            return all(map(_is_text, parts))
    return isinstance(shape, Reference)


@reflected
def _converted_fields(cls: type[Record]) -> list[tuple[int, Shape]]:
    return [
        (cls.__struct_fields__.index(name), shape)
        for name, shape in own_fields(cls).items()
        if not _is_text(shape)
    ]


@reflected
def _marked_options(shape: OneOf) -> list[Shape]:
    """The members of a union whose data could be taken for another member's."""
    arrays = [option for option in shape.options if isinstance(option, Many | Row | Records)]
    atoms = [option for option in shape.options if option not in arrays and spell(option) != "None"]
    marked: list[Shape] = [a for a in arrays if len(arrays) > 1 and not isinstance(a, Records)]
    return marked + [a for a in atoms if len(atoms) > 1 and isinstance(a, Choice) and a.enum]


@reflected
def is_own_wire_data(shape: Shape) -> bool:
    """Whether msgspec encodes such values as it would their wire data, huge integers aside."""
    return not any(
        (isinstance(inner, Many) and inner.type is not tuple)
        or (isinstance(inner, OneOf) and _marked_options(inner))
        or (isinstance(inner, Choice) and inner.enum and not _has_simple_values(inner.enum))
        for inner in reachable(shape, enter_entities=True)
    )


class _Misread(Exception):
    def __init__(self, message: str) -> None:
        self.message, self.path = message, ""


def from_data(shape: Shape, data: Any, place: str = "") -> Any:
    """Build a value from data of either dialect. Its scalars still need `check_type`."""
    try:
        return _build(shape, data)
    except _Misread as error:
        path = (place + error.path).lstrip(".")
        raise InputError(f"{path}: {error.message}" if path else error.message) from None
    except RecursionError:
        raise LimitError("the data nests too deeply") from None


def _build(shape: Shape, data: Any) -> Any:
    # The commonest two come first, and without a class pattern, which is slow.
    if type(shape) is Records:
        return _build_record(shape, data)
    if type(shape) is Scalar and type(data) is shape.type:
        return data
    match shape:
        case OneOf():
            return _build(*_select(shape, data))
        case Row(parts):
            if type(data) is not list or len(data) != len(parts):
                raise _Misread(f"expected a list of {len(parts)} items, for {spell(shape)}")
            return tuple(map(_build, parts, data))
        case Many():
            return _build_collection(shape, data)
        case Choice(values, enum) if enum:
            try:
                return enum(_build_scalar(data)) if _has_simple_values(enum) else enum[data]
            except (KeyError, TypeError, ValueError):
                known = suggest(data, (str(_member_data(member)) for member in values))
                raise _Misread(f"{data!r} is not a {enum.__name__}; {known}") from None
        case Scalar(kind) if kind is float and type(data) is int and abs(data) <= 2**53:
            return float(data)  # people and other tools write 1 for 1.0
    return _build_scalar(data)


def _build_scalar(data: Any) -> Any:
    if type(data) is not dict:
        return data
    try:
        match data:
            case {"@int": str(digits), **rest} if not rest:
                return int(digits, 16)
            case {"@bytes": str(text), **rest} if not rest:
                return base64.b64decode(text, validate=True)
            case {"@float": str(text), **rest} if not rest:
                named = text in _NAMED_FLOATS.values()
                return float(text) if named else struct.unpack(">d", bytes.fromhex(text))[0]
    except (ValueError, struct.error) as error:
        raise _Misread(f"malformed {next(iter(data))}: {error}") from None
    raise _Misread("expected a single value, but found an object")


def _build_collection(shape: Many, data: Any) -> Any:
    if shape.type is FrozenMap and type(data) is dict:
        data = list(map(list, data.items()))
    if type(data) is not list:
        raise _Misread(f"expected a list, for {spell(shape)}")
    built: list[Any] = []
    build, item = _build_record if type(shape.item) is Records else _build, shape.item
    try:
        for each in data:
            built.append(build(item, each))  # type: ignore[arg-type]
    except _Misread as error:
        error.path = f"[{len(built)}]{error.path}"
        raise
    try:
        collection = shape.type(built)
    except TypeError as error:
        raise _Misread(f"cannot make a {spell(shape)} of this: {error}") from None
    if len(collection) != len(built):
        raise _Misread(f"a {spell(shape)} lists the same item or key twice")
    return collection


def _build_record(shape: Records, data: Any) -> Record:
    values = data.copy() if type(data) is dict else _keyed(shape, data)
    try:
        cls, converted = _recipes(shape)[values.pop("@", None)]
    except (KeyError, TypeError):
        name = data.get("@") if type(data) is dict else data[0]
        cause = (
            'the class is missing, as in "@": NAME' if name is None else f"unknown class {name!r}"
        )
        raise _Misread(f"{cause}; {suggest(name, classes(shape))}") from None
    for key, field in converted:
        if key in values:
            try:
                values[key] = _build(field, values[key])
            except _Misread as error:
                error.path = f".{key}{error.path}"
                raise
    try:
        return cls(**values)
    except (TypeError, ValueError) as error:
        raise _Misread(_why_refused(cls, values, error)) from None


@reflected
def _recipes(shape: Records) -> dict[str | None, tuple[type[Record], list[tuple[str, Shape]]]]:
    """By stored name, each class and the fields to convert. A lone class needs no name."""
    known: dict[str | None, type[Record]] = dict(classes(shape).items())
    if len(shape.declared) == 1:
        known[None] = shape.declared[0]
    return {
        name: (cls, [(cls.__struct_fields__[at], field) for at, field in _converted_fields(cls)])
        for name, cls in known.items()
    }


def _keyed(shape: Records, data: Any) -> dict[str, Any]:
    """A record in the wire dialect, which is an array, as the object that JSON would have."""
    if type(data) is not list or not data or str(data[0]) not in classes(shape):
        raise _Misread(f"expected an object, for {spell(shape)}")
    return dict(zip(("@", *classes(shape)[data[0]].__struct_fields__), data, strict=False))


def _why_refused(cls: type[Record], values: dict[str, Any], error: Exception) -> str:
    for name in values.keys() - fields(cls).keys():
        return f"{cls.__name__} has no field {name!r}; {suggest(name, own_fields(cls))}"
    if missing := re.fullmatch("Missing required argument (.*)", str(error)):
        return f"{cls.__name__} needs the field {missing[1]}"
    return f"{cls.__name__}: {describe(error)}"


def _select(shape: OneOf, data: Any) -> tuple[Shape, Any]:
    """The member of a union that `data` describes, and the data without its mark."""
    if type(data) is dict and "@case" in data:
        if data["@case"] not in range(len(shape.options)) or data.keys() != {"@case", "value"}:
            raise _Misread(f'expected "@case" under {len(shape.options)}, and "value"')
        return shape.options[int(data["@case"])], data["value"]
    marked = _marked_options(shape)
    unmarked = [option for option in shape.options if option not in marked]
    is_escape = type(data) is dict and not {"@int", "@float", "@bytes"}.isdisjoint(data)
    if type(data) in (list, dict) and not is_escape:
        for option in unmarked:
            if isinstance(option, Many | Row | Records):
                return option, data
        raise _Misread(f"expected {spell(shape)}")
    for option in unmarked:
        if isinstance(option, Choice) and option.enum and data is not None:
            return option, data
    kinds = {o.type for o in unmarked if isinstance(o, Scalar)}
    kinds |= {type(value) for o in unmarked if isinstance(o, Choice) for value in o.values}
    return Scalar(float if float in kinds and int not in kinds else object), data
