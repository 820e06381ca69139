"""The values that a model is run on.

They follow from the seed and from an input's position, so renaming changes none of them.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import IntEnum
from functools import lru_cache
from math import prod
from typing import Any
from zlib import crc32

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, TypeProto, helper

from blueprinting.adapters.onnx.ir.graphs import shape_of
from blueprinting.errors import Inconclusive

MAX_ELEMENTS = 2**24
_EDGES = (0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 2.5, 3.0, -3.0, 6.0, 1e-4, -1e-4, 50.0, -50.0)


class Trial(IntEnum):
    """The kinds of run that each seed gets."""

    ORDINARY = 0
    POSITIVE = 1
    ZEROS = 2
    EDGES = 3
    NEGATIVE = 4
    LARGE = 5
    OVERRIDES = 6
    """Ordinary values, and new ones for the inputs that have a default."""


class Signature:
    """What a graph asks of its caller."""

    def __init__(self, graph: GraphProto) -> None:
        defaults = {tensor.name: tensor for tensor in graph.initializer}
        self.required = [(i.name, *_kind(i.type)) for i in graph.input if i.name not in defaults]
        optional = [defaults[i.name] for i in graph.input if i.name in defaults]
        dtypes = [helper.tensor_dtype_to_np_dtype(tensor.data_type) for tensor in optional]
        # Integers are left alone: they are shapes and axes, which the declared types rely on.
        self.optional = {
            tensor.name: (dtype, tuple(tensor.dims))
            for tensor, dtype in zip(optional, dtypes, strict=True)
            if dtype.kind in "fb"
        }

    def feeds(self, seed: int, trial: Trial) -> dict[str, Any]:
        sizes: dict[Hashable, int] = {}
        feeds: dict[str, Any] = {}
        for position, (name, dtype, dims, is_sequence) in enumerate(self.required):
            shape = tuple(
                dim
                if isinstance(dim, int)
                else sizes.setdefault(dim or (position, axis), _size(seed, trial, len(sizes)))
                for axis, dim in enumerate(dims)
            )
            array = _values(dtype, shape, seed, trial, position)
            feeds[name] = (
                [array, _values(dtype, shape, seed + 1, trial, position)] if is_sequence else array
            )
        if trial is Trial.OVERRIDES:
            for name, (dtype, shape) in self.optional.items():
                kind = Trial.ORDINARY if dtype.kind == "b" else Trial.POSITIVE
                feeds[name] = _values(dtype, shape, seed, kind, crc32(name.encode()))
        return feeds


def _kind(type_: TypeProto) -> tuple[np.dtype[Any], tuple[int | str | None, ...], bool]:
    if type_.HasField("optional_type"):
        return _kind(type_.optional_type.elem_type)
    is_sequence = type_.HasField("sequence_type")
    tensor = type_.sequence_type.elem_type if is_sequence else type_
    if not tensor.tensor_type.elem_type:
        raise Inconclusive("an input is neither a tensor nor a sequence of tensors")
    shape = shape_of(tensor)
    dims = (None,) if shape is None else tuple(None if d == -1 else d for d in shape)
    return helper.tensor_dtype_to_np_dtype(tensor.tensor_type.elem_type), dims, is_sequence


def _size(seed: int, trial: Trial, order: int) -> int:
    """For a symbolic dimension. Equal sizes fit most models, unequal ones show more faults."""
    if trial is Trial.ZEROS:
        return 1
    if trial is Trial.ORDINARY:
        return (2, 3, 1, 4)[(seed + order) % 4]
    if trial is Trial.EDGES:
        return (1, 3)[(seed + order) % 2]
    return 2 + seed % 3


@lru_cache(maxsize=256)
def _values(
    dtype: np.dtype[Any], shape: tuple[int, ...], seed: int, trial: Trial, position: int
) -> NDArray[Any]:
    if prod(shape) > MAX_ELEMENTS:
        raise Inconclusive(f"an input has over {MAX_ELEMENTS} elements")
    try:
        np.empty(shape)
    except ValueError:  # the checker accepts negative sizes, and any number of axes
        raise Inconclusive(f"no array has the shape of an input, {list(shape)}") from None
    random = np.random.default_rng([seed % 2**64, trial, position])
    values: NDArray[Any]
    if trial is Trial.ZEROS:
        values = np.zeros(shape)
    elif trial is Trial.POSITIVE:
        values = random.integers(10, 300, shape) / 100
    elif trial is Trial.NEGATIVE:
        values = random.integers(-800, -10, shape) / 100
    elif trial is Trial.LARGE:
        signs = np.resize([1, -1], shape)
        values = signs * random.integers(70, 600, shape) / 10
    elif trial is Trial.EDGES:
        values = np.asarray(random.choice(_EDGES, shape))
    else:
        values = np.round(random.normal(0, 2.5, shape), 2)
    if dtype.kind == "b":
        values = values > 0
    elif dtype.kind in "iu":
        # Small, since they may be sizes or counts of iterations.
        values = np.clip(np.ceil(np.abs(values) if dtype.kind == "u" else values), -8, 8)
    elif dtype.kind == "O":
        values = np.asarray(values).astype(str)
    return np.asarray(values).astype(dtype)
