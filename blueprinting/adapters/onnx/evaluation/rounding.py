"""How far another correct implementation of an operator may stray.

Operators fall into classes by the error that they may make. Those that copy or select make none.
A sum is off in proportion to its terms, so its operands are nudged, which lets a cancellation
magnify the error as it really would. A product or quotient is off by a few units in its last
place. Any other function is taken to be an approximation, whose error does not shrink near zero.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto


def operators(names: str) -> frozenset[str]:
    return frozenset(names.split())


COPYING = operators(
    """Constant ConstantOfShape Identity Reshape Flatten Squeeze Unsqueeze Transpose Concat Split
    Slice Gather GatherElements GatherND Expand Tile Shape Size DepthToSpace SpaceToDepth Compress
    ReverseSequence SequenceConstruct SequenceAt SequenceInsert SequenceErase SequenceEmpty
    SequenceLength SplitToSequence ConcatFromSequence Optional OptionalGetElement
    OptionalHasElement EyeLike"""
)
ORDERING = operators("Min Max Clip Relu ReduceMin ReduceMax ArgMin ArgMax TopK Sign")
# These give an exact result, though a zero may come out with either sign.
SELECTING = ORDERING | operators(
    """Where Pad Trilu Dropout MaxPool GlobalMaxPool Floor Ceil Round Mod OneHot ScatterND
    ScatterElements"""
)
# These give an exact result. A cast rounds, but in just one way, and that is its purpose.
EXACT = COPYING | operators("Neg Abs Cast CastLike")
# The error of a sum is in proportion to its terms, which may be far larger than the sum.
_SUMMING = operators(
    """Add Sub Sum Mean MatMul Gemm Einsum Conv ConvTranspose CumSum ReduceSum ReduceMean ReduceL1
    AveragePool GlobalAveragePool BatchNormalization"""
)
# An error in one factor moves each term, which spares the weights of a large model.
_PRODUCTS = operators("MatMul Gemm Conv ConvTranspose")
_SCALING = operators("Mul Div Reciprocal Sqrt")
# Any other function is taken to be approximated, with an error near zero as large as near one.
_ACCURATE = _SUMMING | _SCALING | operators("Exp Pow LeakyRelu PRelu ReduceProd ReduceSumSquare")

_ULPS = {np.dtype(np.float16): 2, np.dtype(np.float32): 8, np.dtype(np.float64): 8}


def is_float(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype in _ULPS


class Noise:
    """Random errors of the size that rounding could cause in one node."""

    def __init__(self, node: NodeProto, random: np.random.Generator) -> None:
        self.op, self.random = node.op_type, random
        reduces = self.op.startswith("Scatter") and any(
            a.name == "reduction" for a in node.attribute
        )
        self.rounds = reduces or self.op not in EXACT | SELECTING
        # Float attributes, and the constants inside approximations, have single precision.
        self.at_most_single = self.op not in _SUMMING | _SCALING or any(
            attribute.type == AttributeProto.FLOAT for attribute in node.attribute
        )

    def operand(self, position: int, value: Any) -> Any:
        is_term = self.op in _SUMMING and not (position == 1 and self.op in _PRODUCTS)
        if self.rounds and is_float(value) and (position == 0 or is_term):
            return self._nudged(value, np.abs(value))
        return value

    def result(self, value: Any) -> Any:
        if not is_float(value) or self.op in EXACT:
            return value
        if self.rounds:
            size = np.abs(value)
            if self.op not in _ACCURATE:
                size = np.maximum(size, 1)
            smallest_normal = np.finfo(value.dtype).tiny
            value = self._nudged(value, np.where(size == 0, 0, np.maximum(size, smallest_normal)))
        if self.op in _SCALING or value.all():
            return value
        # Dropping x + 0 can turn 0 into -0, yet optimisers take it for sound.
        flips = (value == 0) & (self.random.random(value.shape) < 0.5)
        return np.where(flips, -value, value)

    def _nudged(self, value: NDArray[Any], size: NDArray[Any]) -> NDArray[Any]:
        step = float(np.finfo(value.dtype).eps)
        if self.at_most_single:
            step = max(step, float(np.finfo(np.float32).eps))
        error = self.random.uniform(-1, 1, value.shape) * (_ULPS[value.dtype] * step) * size
        moves = np.isfinite(value) & (size != 0)
        return np.where(moves, (value + error).astype(value.dtype), value)
