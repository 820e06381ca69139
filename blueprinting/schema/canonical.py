"""The one canonical encoding, and its digest.

It is MessagePack: a record is an array of its class name and its fields, floats keep all 64 bits,
and sets and maps are sorted. So equal bytes mean the same value, which `==` does not promise.
"""

import math
import re
from contextlib import suppress
from hashlib import sha256
from typing import Any

import msgspec

from blueprinting.errors import InvalidIR, Problem
from blueprinting.schema.data import from_data, is_own_wire_data, to_data
from blueprinting.schema.records import Record
from blueprinting.schema.reflection import record_shape
from blueprinting.schema.shapes import Shape
from blueprinting.schema.typecheck import check_type

NAN_PATTERN = re.compile(rb"\xcb[\x7f\xff](?!\xf0\x00{6})[\xf0-\xff].{6}", re.DOTALL)
_pack = msgspec.msgpack.Encoder().encode


def encode(shape: Shape, value: Any) -> bytes:
    """The canonical bytes of a well-typed value."""
    try:
        if is_own_wire_data(shape):
            with suppress(OverflowError):  # an integer past 64 bits needs its escape
                return _pack(value)
        return _pack(to_data(shape, value, wire=True))
    except UnicodeEncodeError as error:
        raise InvalidIR(Problem(None, f"{error.object!r} is not valid Unicode text")) from None


def comparable(data: bytes) -> bytes:
    """Bytes in which all NaNs are alike, for comparing two evaluations of a pass.

    Which NaN comes of an operation on two depends on how warm the interpreter is.
    """
    # Integers and bytes can spell the same pattern, so it only tells when to look closer.
    if not NAN_PATTERN.search(data):
        return data
    return _pack(_with_one_nan(msgspec.msgpack.decode(data)))


def _with_one_nan(data: Any) -> Any:
    if type(data) is list:
        return list(map(_with_one_nan, data))
    if type(data) is dict:
        return {key: _with_one_nan(value) for key, value in data.items()}
    return math.nan if type(data) is float and math.isnan(data) else data


def encode_record(record: Record) -> bytes:
    return encode(record_shape(type(record)), record)


def decode(shape: Shape, data: bytes) -> Any:
    return from_data(shape, msgspec.msgpack.decode(data))


def digest(record: Record) -> str:
    """The SHA-256 of a record's canonical encoding, in hexadecimal."""
    check_type(record_shape(type(record)), record)
    return sha256(encode_record(record)).hexdigest()
