"""What a device file says of an accelerator and its links."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta

from blueprinting import FrozenMap, Record

Amount = Annotated[float, Meta(ge=1, le=1e30)]
Fraction = Annotated[float, Meta(ge=1e-6, le=1)]
Threshold = Annotated[float, Meta(ge=0)]


class FlopsEfficiency(Record):
    min_op_flops: Threshold
    fraction: Fraction


class BytesEfficiency(Record):
    min_op_bytes: Threshold
    fraction: Fraction


class Unit(Record):
    peak_flops_per_s: Amount
    efficiency: Annotated[tuple[FlopsEfficiency, ...], Meta(min_length=1)]

    def seconds(self, flops: int) -> float:
        rows = ((row.min_op_flops, row.fraction) for row in self.efficiency)
        return flops / (self.peak_flops_per_s * _fraction(rows, flops))


class Memory(Record):
    capacity_bytes: Amount
    bandwidth_bytes_per_s: Amount
    efficiency: Annotated[tuple[BytesEfficiency, ...], Meta(min_length=1)]

    def seconds(self, size: int) -> float:
        rows = ((row.min_op_bytes, row.fraction) for row in self.efficiency)
        return size / (self.bandwidth_bytes_per_s * _fraction(rows, size))


def _fraction(rows: Iterable[tuple[float, float]], amount: int) -> float:
    """Of the highest threshold that the amount reaches, or else of the lowest."""
    ascending = sorted(rows)
    return next((f for least, f in reversed(ascending) if amount >= least), ascending[0][1])


class Volume(Record):
    """A message of S bytes among n ranks takes as long as S x scale x (1 + offset / n) bytes."""

    scale: Annotated[float, Meta(ge=0, le=1e6)]
    offset: Annotated[float, Meta(ge=-1, le=1e6)]


class Volumes(Record):
    p2p: Volume
    reduce_scatter: Volume
    all_gather: Volume
    all_reduce: Volume


class Network(Record):
    """Joins each block of `max_ranks` consecutive devices."""

    name: str
    max_ranks: Annotated[int, Meta(ge=1)]
    bandwidth_bytes_per_s: Amount
    efficiency_fraction: Fraction
    latency_s: Annotated[float, Meta(ge=0, le=1e3)]
    ops: Volumes
    compute_usage_fraction: Annotated[float, Meta(ge=0, le=0.99)] = 0.0
    must_be_filled: bool = False  # Describes the hardware; a plan may use part of any link.


class Device(Record):
    """An accelerator and its links. `source` and `semantics` are notes for people."""

    matrix_float16: Unit
    vector_float16: Unit
    hbm: Memory
    links: tuple[Network, ...]
    compute_and_memory_overlap: bool = False
    source: FrozenMap[str, str] | None = None
    semantics: FrozenMap[str, str] | None = None
