"""The gate's generator as a Hypothesis strategy, for your own property tests."""

from __future__ import annotations

from functools import partial
from random import Random
from typing import Any, TypeVar

from hypothesis import reject
from hypothesis import strategies as st

from blueprinting import IR, Record
from blueprinting.fuzzing.from_bytes import BYTES_AN_ENTITY, program_from_bytes
from blueprinting.fuzzing.generator import generate_record
from blueprinting.ir.lookup import adapter_for

__all__ = ["from_schema"]

T = TypeVar("T")

_SEEDS = st.binary(min_size=8, max_size=8)


def from_schema(
    value_type: type[T], *, min_size: int = 1, max_size: int = 30
) -> st.SearchStrategy[T]:
    """Valid values of an IR class, with roughly so many entities, or of any other record."""
    if issubclass(value_type, Record) and not issubclass(value_type, IR):
        return _SEEDS.map(lambda seed: generate_record(value_type, Random(seed)))
    length = BYTES_AN_ENTITY * max_size
    edits = st.binary(min_size=length, max_size=length)
    program = partial(_program, adapter_for(value_type), min_size)
    return st.builds(program, st.integers(min_size, max_size), _SEEDS, edits)


def _program(*arguments: Any) -> Any:
    program = program_from_bytes(*arguments)
    return reject() if program is None else program
