"""What the generator knows of a value."""

from __future__ import annotations

from functools import cache
from math import prod
from typing import Any, NamedTuple

from numpy.typing import NDArray
from onnx import TypeProto, ValueInfoProto, helper

from blueprinting.adapters.onnx.generation.drafting.style import DType
from blueprinting.adapters.onnx.ir.graphs import Shape, shape_of


class MisfitError(Exception):
    """The operator does not go with this operand, opset or type."""


def require(condition: object) -> None:
    if not condition:
        raise MisfitError


class Value(NamedTuple):
    """A tensor, or a sequence of tensors of this type."""

    name: str
    dtype: DType
    shape: Shape
    type: TypeProto
    data: NDArray[Any] | None = None

    @staticmethod
    def of(name: str, dtype: DType, shape: Shape, data: NDArray[Any] | None = None) -> Value:
        return Value(name, dtype, shape, _tensor_type(dtype, shape), data)

    @staticmethod
    def typed(name: str, type_: TypeProto) -> Value:
        is_sequence = type_.HasField("sequence_type")
        tensor = type_.sequence_type.elem_type if is_sequence else type_
        shape = shape_of(tensor)
        require(tensor.tensor_type.elem_type and (is_sequence or shape is not None))
        dtype = helper.tensor_dtype_to_np_dtype(tensor.tensor_type.elem_type)
        require(dtype.kind in "fiubO" and _suits_an_array(shape or ()))
        return Value(name, dtype, shape or (), type_)

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def is_tensor(self) -> bool:
        return bool(self.type.HasField("tensor_type"))

    @property
    def is_numeric(self) -> bool:
        return self.is_tensor and self.dtype.kind != "O"

    @property
    def info(self) -> ValueInfoProto:
        return ValueInfoProto(name=self.name, type=self.type)

    def size(self, axis: int) -> int:
        """The size of an axis, which must be known and not zero."""
        size = self.shape[axis]
        if not isinstance(size, int) or not size:
            raise MisfitError
        return size


def _suits_an_array(shape: Shape) -> bool:
    """The checker accepts negative sizes, more axes than NumPy has, and more than memory holds."""
    sizes = [size or 1 for size in shape if isinstance(size, int)]
    return len(shape) <= 32 and min(sizes, default=1) > 0 and prod(sizes) <= 2**24


@cache
def _tensor_type(dtype: DType, shape: Shape) -> TypeProto:
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(dtype), shape)
