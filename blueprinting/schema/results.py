"""The default comparison of what two programs compute."""

import dataclasses
from collections.abc import Mapping
from math import copysign, isnan
from typing import Any

from msgspec import Struct
from msgspec.structs import astuple


def identical(a: Any, b: Any) -> bool:
    """Like `==`, but 1 is not True, 0.0 is not -0.0, and NaN is NaN."""
    pending = [(a, b)]  # results may nest as deeply as a program is long
    while pending:
        a, b = pending.pop()
        if type(a) is not type(b):
            return False
        if isinstance(a, float):
            if not ((isnan(a) and isnan(b)) or (a == b and copysign(1, a) == copysign(1, b))):
                return False
        elif isinstance(a, list | tuple):
            if len(a) != len(b):
                return False
            pending += zip(a, b, strict=True)
        elif isinstance(a, Mapping):
            if a.keys() != b.keys():
                return False
            pending += ((a[key], b[key]) for key in a)
        elif (parts := _parts(a)) is not None:
            pending.append((parts, _parts(b)))
        elif a != b:
            return False
    return True


def _parts(value: Any) -> tuple[Any, ...] | None:
    if isinstance(value, complex):
        return value.real, value.imag
    if isinstance(value, Struct):
        return astuple(value)
    if dataclasses.is_dataclass(value):
        return tuple(getattr(value, field.name) for field in dataclasses.fields(value))
    if hasattr(value, "dtype") and hasattr(value, "tolist"):  # an array, without importing NumPy
        return str(value.dtype), tuple(value.shape), value.tolist()
    return None
