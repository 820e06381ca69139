"""Products, convolutions, normalisations and reductions."""

from __future__ import annotations

from math import prod
from typing import Any

import numpy as np

from blueprinting.adapters.onnx.generation.drafting.scope import Scope
from blueprinting.adapters.onnx.generation.drafting.style import FLOAT, UINT8
from blueprinting.adapters.onnx.generation.drafting.values import Value, require
from blueprinting.adapters.onnx.generation.recipes.catalogue import recipe
from blueprinting.adapters.onnx.generation.recipes.elementwise import about, either_way, narrower
from blueprinting.adapters.onnx.generation.recipes.shapes import factors

_EPSILONS = (1e-5, 1e-3, 0.1)


def _optional_outputs(s: Scope, count: int) -> list[bool]:
    return [True, *(s.chance(0.5) for _ in range(s.pick((0, count, count, min(1, count)))))]


@recipe("MatMul", "matrices matrices", rank=2)
def matmul(s: Scope, op: str, x: Value) -> Value:
    require(x.rank and 0 not in x.shape)
    other, batch = s.random.randint(1, 4), narrower(s, x.shape[:-2])
    if s.chance(0.2):
        return s.add(op, s.operand(x.dtype, (*batch, other, x.shape[-2:][0])), x)
    inner = x.shape[-1]
    return s.add(
        op, x, s.operand(x.dtype, s.pick([(inner, other)] * 3 + [(*batch, inner, other), (inner,)]))
    )


@recipe("Gemm", "matrices", rank=2)
def gemm(s: Scope, op: str, x: Value) -> Value:
    require(x.rank == 2 and 0 not in x.shape)
    trans_a, trans_b, columns = s.maybe(0, 1), s.maybe(0, 1), s.random.randint(1, 4)
    rows, inner = x.shape[::-1] if trans_a else x.shape
    b = s.operand(x.dtype, (columns, inner) if trans_b else (inner, columns))
    c = (
        s.operand(x.dtype, s.pick([(columns,), narrower(s, (rows, columns))]))
        if s.chance(0.7)
        else None
    )
    scales = {name: s.maybe(1.0, 1.0, 0.5, 2.0) for name in ("alpha", "beta")}
    return s.add(op, x, b, c, transA=trans_a, transB=trans_b, **scales)


@recipe("MatMul Gemm", "matrices idioms", rank=3)
def product_between_reshapes(s: Scope, op: str, x: Value) -> Value:
    require(x.rank >= 2)
    *batch, inner = (x.size(axis) for axis in range(x.rank))
    columns = s.random.randint(1, 4)
    leading = [prod(batch)] if op == "Gemm" or s.chance(0.5) else factors(s, prod(batch))
    flat, b = s.add("Reshape", x, shape=[*leading, inner]), s.operand(x.dtype, (inner, columns))
    if op == "Gemm":
        bias, one = s.operand(x.dtype, narrower(s, (*leading, columns))), s.maybe(1.0)
        product = s.add(
            op, flat, b, bias, alpha=one, beta=one, transB=s.maybe(0, int(inner == columns))
        )
    else:
        if s.chance(0.5):
            source = s.operand(x.dtype, s.pick([b.shape, tuple(factors(s, inner * columns))]))
            b = s.add("Reshape", source, shape=s.pick([[inner, columns], [1, inner, columns]]))
        product = s.add(op, flat, b)
    return s.add("Reshape", product, shape=[*batch, columns])


@recipe("Einsum", "matrices", rank=2)
def einsum(s: Scope, op: str, x: Value) -> Value:
    require(x.rank == 2 and 0 not in x.shape)
    if s.chance(0.5):
        return s.add(op, x, equation=s.pick(("ij->ji", "ij->i", "ij->ij")))
    return s.add(op, x, s.operand(x.dtype, (x.shape[1], 2)), equation="ij,jk->ik")


def _window(s: Scope, x: Value) -> tuple[list[int], dict[str, Any]]:
    """The size of a sliding window, and the attributes that move it."""
    require(x.rank in (3, 4) and 0 not in x.shape)
    room = [size if isinstance(size, int) else 1 for size in x.shape[2:]]
    kernel = [s.random.randint(1, min(size, 3)) for size in room]
    if s.chance(0.25):
        kernel = [1] * len(room)
    how: dict[str, Any] = {"strides": s.maybe([s.pick((1, 1, 2)) for _ in room])}
    if s.chance(0.25):
        how["auto_pad"] = s.pick(("NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"))
    else:
        how["pads"] = s.maybe([s.random.randint(0, min(1, k - 1)) for k in kernel * 2])
        spaced = [
            s.pick((1, 2)) if 2 * k - 1 <= n else 1 for k, n in zip(kernel, room, strict=True)
        ]
        how["dilations"] = s.maybe(spaced)
    return kernel, how


@recipe("Conv Conv ConvTranspose", "convolution convolution", rank=4)
@recipe("ConvInteger", "convolution", rank=4)
def convolution(s: Scope, op: str, x: Value) -> Value:
    kernel, how = _window(s, x)
    channels = x.size(1)
    groups = s.pick([1, 1, *(n for n in (2, 3, channels) if channels % n == 0)])
    each = s.random.randint(1, 3)
    how |= {"group": groups if groups > 1 else s.maybe(1), "kernel_shape": s.maybe(kernel)}
    if op == "ConvInteger":
        if x.dtype != UINT8:
            x = s.input(UINT8, x.shape)
            x = s.grow(s, x) if s.chance(0.5) else x
        zeros = [s.weights(UINT8, ()) if s.chance(0.5) else None for _ in range(2)]
        return s.add(
            op, x, s.weights(UINT8, (groups * each, channels // groups, *kernel)), *zeros, **how
        )
    leading = (groups * each, channels // groups) if op == "Conv" else (channels, each)
    w = s.operand(x.dtype, (*leading, *kernel))
    return s.add(op, x, w, s.operand(x.dtype, (groups * each,)) if s.chance(0.6) else None, **how)


@recipe("MaxPool AveragePool", "convolution reductions", rank=4)
def pool(s: Scope, op: str, x: Value) -> Value:
    kernel, how = _window(s, x)
    outputs = _optional_outputs(s, 1) if op == "MaxPool" else [True]
    return s.add_many(op, outputs, x, kernel_shape=kernel, count_include_pad=s.maybe(0, 1), **how)[
        0
    ]


@recipe("GlobalAveragePool GlobalMaxPool", "reductions", rank=4)
def global_pool(s: Scope, op: str, x: Value) -> Value:
    require(x.rank >= 3 and 0 not in x.shape)
    return s.add(op, x)


@recipe("Resize", "reductions", rank=4)
def resize(s: Scope, op: str, x: Value) -> Value:
    require(x.rank == 4 and 0 not in x.shape and s.style.opset >= 13)
    scales = np.array([1, 1, s.pick((1, 2)), s.pick((1, 2))], FLOAT)
    return s.add(op, x, scales=scales, mode=s.maybe("nearest", "linear"))


@recipe("BatchNormalization", "convolution convolution matrices norms", rank=4)
def batch_norm(s: Scope, op: str, x: Value) -> Value:
    require(x.rank >= 2 and x.dtype.kind == "f" and 0 not in x.shape)
    channels = x.size(1)
    scale, bias, mean = (s.operand(x.dtype, (channels,)) for _ in range(3))
    variance = s.constant([s.pick((0.01, 0.25, 1, 2, 4)) for _ in range(channels)], x.dtype)
    training = s.pick((None,) * 5 + (0, 1)) if s.style.opset >= 14 else None
    outputs = [True] * (3 if training else 1)
    how = {"epsilon": s.maybe(*_EPSILONS), "training_mode": training}
    return s.add_many(op, outputs, x, scale, bias, mean, variance, **how)[0]


@recipe("InstanceNormalization", "norms", rank=3)
def instance_norm(s: Scope, op: str, x: Value) -> Value:
    require(x.rank >= 3 and 0 not in x.shape)
    scale, bias = (s.operand(x.dtype, (x.size(1),)) for _ in range(2))
    return s.add(op, x, scale, bias, epsilon=s.maybe(*_EPSILONS))


@recipe("LayerNormalization LayerNormalization RMSNormalization", "norms")
def layer_norm(s: Scope, op: str, x: Value) -> Value:
    require(x.rank and 0 not in x.shape)
    axis, is_centred = s.maybe(s.axis(x.rank)), op == "LayerNormalization"
    shape = x.shape[-1 if axis is None else axis :]
    operands = [s.operand(x.dtype, shape) for _ in range(1 + (is_centred and s.chance(0.5)))]
    outputs = _optional_outputs(s, 2 * is_centred)
    return s.add_many(op, outputs, x, *operands, axis=axis, epsilon=s.maybe(*_EPSILONS))[0]


@recipe("ReduceMean", "norms idioms")
def spelled_out_norm(s: Scope, op: str, x: Value) -> Value:
    axes = [-1] if s.chance(0.8) else s.axes(x.rank)
    require(x.rank and 0 not in x.shape)
    if s.chance(0.5):
        x = s.add("Sub", x, s.add(op, x, axes=axes, keepdims=1))
    square = s.add("Mul", x, x) if s.chance(0.4) else s.add("Pow", x, about(s, 2, x))
    mean = s.add(op, square, axes=axes, keepdims=1, noop_with_empty_axes=s.maybe(0))
    root = s.add("Sqrt", s.add("Add", mean, about(s, s.pick(_EPSILONS), x)))
    normal = s.add("Div", x, root) if s.chance(0.5) else s.add("Mul", x, s.add("Reciprocal", root))
    return either_way(
        s, "Mul", normal, s.operand(x.dtype, s.pick([x.shape[-1:], narrower(s, x.shape)]))
    )


@recipe("Softmax LogSoftmax", "norms activations")
@recipe("ArgMax ArgMin", "reductions")
def along_an_axis(s: Scope, op: str, x: Value) -> Value:
    require(0 not in x.shape)
    axis = s.axis(x.rank) if x.rank < 2 or s.chance(0.7) else None
    return s.add(op, x, axis=axis, keepdims=s.maybe(0, 1), select_last_index=s.maybe(0, 1))


@recipe("ReduceSum ReduceMean", "reductions norms")
@recipe("ReduceMax ReduceMin ReduceProd ReduceL1 ReduceL2 ReduceSumSquare", "reductions")
def reduction(s: Scope, op: str, x: Value) -> Value:
    require(0 not in x.shape)
    axes = s.axes(x.rank) if s.chance(0.75) else None
    return s.add(op, x, axes=axes, keepdims=s.maybe(0, 1), noop_with_empty_axes=s.maybe(0, 0, 1))


@recipe("CumSum", "reductions")
def running_sum(s: Scope, op: str, x: Value) -> Value:
    return s.add(op, x, axis=s.axis(x.rank), exclusive=s.maybe(0, 1), reverse=s.maybe(0, 1))


@recipe("TopK", "reductions")
def top_k(s: Scope, op: str, x: Value) -> Value:
    axis = s.axis(x.rank)
    count = [s.random.randint(1, x.size(axis))]
    return s.pick(s.add_many(op, [True, True], x, K=count, axis=axis, largest=s.maybe(0, 1)))
