"""The one class that a user writes for an IR of theirs."""

from typing import TypeVar

from blueprinting.fuzzing.toolkit.space import SearchSpace
from blueprinting.ir.adapter import IRAdapter

T = TypeVar("T")


class Adapter(IRAdapter[T], SearchSpace[T]):
    """A foreign IR. Only `ir_type`, `schema_name`, `encode`, `decode` and `show` are required.

    `IRAdapter` has what a transaction needs, and `SearchSpace` what the fuzzer needs.
    """
