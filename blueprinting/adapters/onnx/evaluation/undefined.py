"""Where ONNX leaves a result open, or where rounding alone can change it beyond recognition."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto

from blueprinting.adapters.onnx.evaluation.rounding import (
    COPYING,
    EXACT,
    ORDERING,
    SELECTING,
    is_float,
    operators,
)
from blueprinting.adapters.onnx.ir.graphs import attributes

RANDOM = "it draws random numbers"

_DRAWING = operators(
    "RandomUniform RandomNormal RandomUniformLike RandomNormalLike Bernoulli Multinomial"
)
# IEEE 754 says what these make of an infinity or a NaN.
_IEEE = EXACT | operators(
    """Add Sub Mul Div Reciprocal Sqrt Exp Log Floor Ceil Round Equal Less LessOrEqual Greater
    GreaterOrEqual IsNaN IsInf Where Pad Trilu Dropout"""
)
_INTEGER_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "Add": np.add,
    "Sub": np.subtract,
    "Mul": np.multiply,
    "Neg": np.negative,
    "Abs": np.abs,
    "Pow": np.power,
}
_INTEGER_TOTALS = operators("ReduceSum ReduceProd ReduceL1 ReduceSumSquare MatMul Gemm CumSum")
_FRACTIONAL = operators("ReduceMean ReduceL2 ReduceLogSum ReduceLogSumExp Resize")


def why_undefined(node: NodeProto, operands: Sequence[Any], result: Any) -> str | None:
    """The reason not to rely on `result`, the first output of `node`, if there is one."""
    op = node.op_type
    if op in _DRAWING or (op == "Dropout" and _is_training(operands)):
        return RANDOM
    arrays = [value for value in operands if isinstance(value, np.ndarray)]
    if op in COPYING or not arrays or not isinstance(result, np.ndarray):
        return None
    if op in ("Cast", "CastLike"):
        return _in_cast(arrays[0], result)
    if arrays[0].size == 0 and result.size and op != "Pad":
        return f"{op} of an empty tensor"
    if op == "InstanceNormalization" and result.size == np.prod(result.shape[:2]):
        return f"{op} of single elements only magnifies rounding"
    if (op == "Conv" or op.endswith("Pool")) and _pads_negatively(node, arrays):
        return f"{op} with SAME padding strides past its window"
    if op == "TopK" and not attributes(node).get("sorted", 1):
        return "TopK without an order"
    if op.startswith("Scatter") and _writes_twice(node, arrays[0], arrays[1]):
        return f"{op} writes an element twice"
    if arrays[0].dtype.kind in "iu" and result.dtype.kind in "iu":
        return _in_integers(op, arrays, result)
    return _in_floats(op, [array for array in arrays if is_float(array)], result)


def _is_training(operands: Sequence[Any]) -> bool:
    _, ratio, training = [*operands, None, None][:3]
    return bool(training) and (ratio is None or bool(ratio))


def _pads_negatively(node: NodeProto, arrays: Sequence[NDArray[Any]]) -> bool:
    """Some implementations then crop the input, and others do not."""
    given = attributes(node)
    kernel = arrays[1].shape[2:] if node.op_type == "Conv" else given.get("kernel_shape", ())
    windows = zip(given.get("strides", ()), kernel, strict=False)
    is_same = given.get("auto_pad", b"") in (b"SAME_UPPER", b"SAME_LOWER")
    return is_same and any(stride > size for stride, size in windows)


def _in_cast(source: NDArray[Any], result: NDArray[Any]) -> str | None:
    if result.dtype.kind == "O" and source.dtype.kind != "O":
        return "a number is cast to a string"
    if is_float(source) and result.dtype.kind in "iu" and not _fits(np.trunc(source), result.dtype):
        return "a float is cast to an integer type that cannot hold it"
    return None


def _fits(values: NDArray[Any], dtype: np.dtype[Any]) -> bool:
    limits, wide = np.iinfo(dtype), np.asarray(values, float)
    return bool(np.all((wide >= limits.min) & (wide < limits.max + 1.0)))


def _writes_twice(node: NodeProto, data: NDArray[Any], indices: NDArray[Any]) -> bool:
    given = attributes(node)
    if given.get("reduction", b"none") != b"none" or not indices.size:
        return False
    if node.op_type == "ScatterND":
        depth = indices.shape[-1]
        places = indices.reshape(-1, depth) % data.shape[:depth]
        return len(np.unique(places, axis=0)) < len(places)
    axis = given.get("axis", 0)
    return bool((np.diff(np.sort(indices % data.shape[axis], axis), axis=axis) == 0).any())


def _in_integers(op: str, arrays: Sequence[NDArray[Any]], result: NDArray[Any]) -> str | None:
    wide = [array.astype(float) for array in arrays if array.dtype.kind in "iuf"]
    if op in _FRACTIONAL or (op == "Pow" and (is_float(arrays[1]) or (wide[1] < 0).any())):
        return f"{op} of integers has a fraction to round"
    if op in ("Div", "Mod") and not arrays[1].all():
        return "an integer is divided by zero"
    if op in _INTEGER_ARITHMETIC and not _fits(_INTEGER_ARITHMETIC[op](*wide), result.dtype):
        return f"{op} overflows"
    if op in _INTEGER_TOTALS or op == "Pow":
        # Runtimes work these out in floats, or saturate, so large numbers come out differently.
        largest = max(np.abs(values).max(initial=0) for values in (*wide, result.astype(float)))
        if largest > min(2**15, np.iinfo(result.dtype).max ** 0.5):
            return f"{op} may overflow"
    return None


def _in_floats(op: str, floats: Sequence[NDArray[Any]], result: NDArray[Any]) -> str | None:
    if not all(np.isfinite(array).all() for array in floats):
        has_nan = any(np.isnan(array).any() for array in floats)
        if op not in _IEEE and (has_nan or op not in ORDERING):
            return f"{op} is given {'a NaN' if has_nan else 'an infinity'}"
    if not is_float(result) or op in EXACT | SELECTING or op == "Log":
        return None
    if op not in _IEEE and op != "Pow":
        return None if np.isfinite(result).all() else f"{op} has no finite result"
    ordinary = np.ones(result.shape, bool)
    for array in floats:
        ordinary &= np.isfinite(array) & (array != 0)
    if (ordinary & np.isinf(result)).any():
        return f"{op} overflows"
    if op not in ("Add", "Sub") and (ordinary & (result == 0)).any():
        return f"{op} underflows"
    return None


def distance_to_a_jump(node: NodeProto, operands: Sequence[Any], result: Any) -> Any:
    """For an operator that treats one exact value specially, how far its operand is from that.

    Random errors step over such a point, but a rewrite may land on it.
    """
    op = node.op_type
    if op == "Div" and is_float(operands[1]):
        return operands[1]
    if not operands or not is_float(operands[0]):
        return None
    if op == "Equal":
        return operands[0].astype(float) - operands[1]
    is_test = op in ("Cast", "CastLike") and result.dtype.kind == "b"
    return operands[0] if is_test or op in ("Reciprocal", "Log", "Pow", "Sign", "NonZero") else None
