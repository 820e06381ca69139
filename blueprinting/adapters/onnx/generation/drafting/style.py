"""The style of one generated model."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import prod
from random import Random
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import NodeProto, helper

from blueprinting.adapters.onnx.evaluation.runtime import RuntimeRefusal, load_node
from blueprinting.adapters.onnx.ir.graphs import Shape
from blueprinting.fuzzing.toolkit.style import Habits

DType = np.dtype[Any]
FLOAT, DOUBLE, HALF, INT64, INT32, INT8, UINT8, BOOL = (
    np.dtype(name) for name in ("f4", "f8", "f2", "i8", "i4", "i1", "u1", "?")
)
DTYPES: Sequence[DType] = (FLOAT, FLOAT, DOUBLE, HALF, INT64, INT32, INT8, UINT8, BOOL)
OPSETS = (11, 12, 13, 13, 14, 15, 16, 17, 17, 18, 18, 18, 18, 19, 20, 20, 21, 21, 22, 23, 23)

_IDENTITIES = (0.0, 0.0, -0.0, 1.0, 1.0, -1.0)
_NEAR_IDENTITIES = (1e-12, 1e-9, -1e-9, 1e-6, 1e-5, 1e-3, 1.000001, 0.99999, 1.0001, 0.999)
_ROUND = (2.0, -2.0, 0.5, -0.5, 3.0, -3.0, 4.0, 6.0, 1.5, 10.0, 255.0)
_EXTREME = (np.inf, -np.inf, np.nan, 6e4, -6e4, 1e30)


class Style(Habits):
    def __init__(self, random: Random, opset: int | None = None) -> None:
        super().__init__(random)
        self.opset = opset or random.choice([n for n in OPSETS if _is_supported(n)])
        self.dtype = random.choice((FLOAT,) * 9 + (DOUBLE, HALF, INT64, INT64, INT32))
        self.rank = self.one_of(0, 1, 1, 2, 2, 2, 3, 3, 4, 4)
        self.sizes = random.choice(
            [(1, 2, 3, 4)] * 4
            + [(2,), (2, 3), (1, 2), (1, 1, 3), (2, 4, 6), (2, 3, 5, 16), (0, 1, 2, 3)]
        )
        # How often, from 0 to 1:
        self.symbolic = self.one_of(0, 0, 0, 0.3, 0.7)
        self.constant_operands = self.one_of(0.3, 0.8, 1, 1)
        self.constant_sources = self.one_of(0, 0, 0, 0.3, 0.8)
        self.constant_nodes = self.one_of(0, 0, 0.5, 1)
        self.short_constants = self.one_of(0, 0.5, 1)
        self.special_numbers = self.one_of(0.2, 0.7, 0.95)
        self.echoes = self.one_of(0, 0.3, 0.6)
        self.overridable = random.choice((0,) * 11 + (0.4,))
        self.twins = self.one_of(0, 0, 0.1, 0.4)
        self.dead = self.one_of(0, 0, 0, 0.4)
        self.exposed = self.one_of(0, 0, 0, 0.15, 0.5)
        self.declared = self.one_of(0, 0.5, 1, 1, 1)
        self.annotated = random.choice((0,) * 7 + (0.3,))
        self.clashing_names = self.one_of(0, 0, 0.4)
        self.prefix = self.one_of("v", "v", "val_")
        self._numbers: list[float] = []

    def shape(self, rank: int | None = None) -> Shape:
        random = self.random
        if rank is None:
            rank = self.rank if self.chance(0.6) else random.randint(0, 4)
        return tuple(
            random.choice(("N", "N", "M", "K", None))
            if self.chance(self.symbolic)
            else random.choice(self.sizes)
            for _ in range(rank)
        )

    def number(self) -> float:
        """Often one that the model has already, or its opposite."""
        if self._numbers and self.chance(self.echoes):
            return self.random.choice(self._numbers) * self.random.choice((1, -1))
        self._numbers.append(self._new_number())
        return self._numbers[-1]

    def _new_number(self) -> float:
        random = self.random
        if random.random() >= self.special_numbers:
            return round(random.gauss(0, 2), 2)
        (pool,) = random.choices((_IDENTITIES, _NEAR_IDENTITIES, _ROUND, _EXTREME), (9, 6, 9, 0.5))
        return random.choice(pool)

    def numbers(self, dtype: DType, shape: Sequence[int]) -> NDArray[Any]:
        random, count = self.random, prod(shape)
        if dtype == BOOL:
            values: Sequence[float] = [self.chance(0.5) for _ in range(count)]
        elif count == 1 or self.chance(self.special_numbers / 3):
            values = [self.number()] * count
        else:
            values = [random.randint(-12, 12) / 4 for _ in range(count)]
        return as_dtype(np.reshape(values, shape), dtype)


def as_dtype(values: Any, dtype: DType) -> NDArray[Any]:
    if dtype.kind in "iu":
        values = np.clip(np.nan_to_num(np.rint(values)), -127, 127)
        values = np.abs(values) if dtype.kind == "u" else values
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(dtype)


@cache
def _is_supported(opset: int) -> bool:
    """By the releases of onnx and onnxruntime that are installed."""
    node = NodeProto(op_type="Neg", input=["x"], output=["y"])
    try:
        load_node(node, {"x": helper.make_tensor_type_proto(1, None)}, (("", opset),))
    except RuntimeRefusal:
        return False
    return opset <= onnx.defs.onnx_opset_version()
