"""Tensor types. A tensor's axes are letters, as in an einsum, and one table gives their sizes."""

from __future__ import annotations

from math import prod
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import Record

MAX_SIZE = 2**24
Size = Annotated[int, Meta(ge=1, le=MAX_SIZE)]
Axes = Annotated[str, Meta(max_length=10)]
DType = Literal["float16", "float32", "int32", "bool"]

WIDTH: dict[DType, int] = {"float16": 2, "float32": 4, "int32": 4, "bool": 1}
AXES = {
    "b": "batch",
    "s": "sequence",
    "t": "sequence",  # Attention needs the sequence twice: s for queries, t for keys.
    "h": "hidden",
    "n": "kv_heads",
    "g": "group",
    "d": "head_dim",
    "f": "ffn",
    "v": "vocab",
    "p": "positions",
    "m": "moments",
}


class Sizes(Record):
    """The length of each axis. There are `group` query heads for each key-value head."""

    batch: Size
    sequence: Size
    hidden: Size
    kv_heads: Size
    group: Size
    head_dim: Size
    ffn: Size
    vocab: Size
    positions: Size

    @property
    def moments(self) -> int:
        """Adam's state holds a master copy and two moments for each element of a parameter."""
        return 3

    def of(self, axis: str) -> int:
        size: int = getattr(self, AXES[axis])
        return size

    def elements(self, axes: str) -> int:
        return prod(map(self.of, axes))


def are_axes(axes: str) -> bool:
    """Whether these are known letters, none of them twice."""
    return len(AXES.keys() & set(axes)) == len(axes)


def are_parameter_axes(axes: str) -> bool:
    """A parameter is the same for every sample and every token."""
    return are_axes(axes) and not set(axes) & set("bstm")
