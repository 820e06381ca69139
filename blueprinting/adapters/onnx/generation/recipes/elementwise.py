"""Operators that work element by element, with broadcasting."""

from __future__ import annotations

from math import prod

import numpy as np
from onnx import helper

from blueprinting.adapters.onnx.generation.drafting.scope import MAX_ELEMENTS, Scope
from blueprinting.adapters.onnx.generation.drafting.style import (
    BOOL,
    DTYPES,
    FLOAT,
    INT8,
    UINT8,
    DType,
)
from blueprinting.adapters.onnx.generation.drafting.values import Value, require
from blueprinting.adapters.onnx.generation.recipes.catalogue import recipe
from blueprinting.adapters.onnx.ir.graphs import Shape


def narrower(s: Scope, shape: Shape) -> Shape:
    """A shape that broadcasts to `shape`."""
    kept = shape[s.pick((0, 0, len(shape), s.random.randint(0, len(shape)))) :]
    return tuple(1 if size is None or s.chance(0.25) else size for size in kept)


def partner(s: Scope, x: Value, dtype: DType | None = None) -> Value:
    """An operand that broadcasts with `x`, and now and then makes the result larger."""
    dtype = x.dtype if dtype is None else dtype
    if s.chance(s.style.constant_operands * 0.7):
        return s.weights(dtype, s.pick([(), (), (), (), (1,), (1,) * x.rank, (1,) * (x.rank + 1)]))
    fitting = [v for v in s.tensors() if v.dtype == dtype and _broadcast(v.shape, x.shape)]
    if fitting and s.chance(0.5):
        return s.pick(fitting[-4:])
    shape = narrower(s, x.shape)
    if s.chance(0.2):
        shape = tuple(s.style.shape(1)[0] if size == 1 else size for size in (1, *x.shape))
    return s.operand(dtype, shape)


def _broadcast(a: Shape, b: Shape) -> bool:
    pairs = zip(reversed(a), reversed(b), strict=False)
    return all(
        m == n or 1 in (m, n) or (isinstance(m, str) and isinstance(n, str)) for m, n in pairs
    )


def either_way(s: Scope, op: str, a: Value, b: Value) -> Value:
    return s.add(op, a, b) if s.chance(0.7) else s.add(op, b, a)


def as_bool(s: Scope, x: Value) -> Value:
    return x if x.dtype == BOOL else comparison(s, s.pick(("Less", "Greater", "Equal")), x)


@recipe("Identity", "copies casts control layout sequences")
@recipe("Neg Abs Reciprocal Sqrt Exp Log", "arithmetic functions")
@recipe("Relu", "bounds convolution activations")
@recipe("Sigmoid Tanh Softplus Softsign HardSwish Mish Erf", "activations")
@recipe("Floor Ceil Round Sign Sin Cos Atan IsNaN", "functions")
@recipe("BitwiseNot", "logic")
def unary(s: Scope, op: str, x: Value) -> Value:
    return s.add(op, x)


@recipe("Constant", "copies")
def literal(s: Scope, op: str, x: Value) -> Value:
    shape = s.pick([(), (), (1,), [size if isinstance(size, int) else 2 for size in x.shape]])
    require(prod(shape) <= MAX_ELEMENTS)
    return s.constant_node(s.style.numbers(x.dtype, shape))


@recipe("LeakyRelu Elu Selu Celu ThresholdedRelu HardSigmoid Gelu", "activations")
def activation(s: Scope, op: str, x: Value) -> Value:
    alpha, beta = s.maybe(0.01, 0.2, 1 / 6, 0.5, 1.0, 2.0), s.maybe(0.5, 0.25, 0.0)
    return s.add(op, x, alpha=alpha, beta=beta, approximate=s.maybe("tanh", "none"))


@recipe("Add Mul", "arithmetic convolution matrices copies")
@recipe("Sub Div", "arithmetic functions")
@recipe("BitwiseAnd BitwiseOr", "logic")
def binary(s: Scope, op: str, x: Value) -> Value:
    if op == "Div" and x.dtype.kind != "f":  # the least integer over -1 would kill the process
        return s.add(
            op, x, s.constant(s.pick((1, 2, 3, -2 if x.dtype.kind == "i" else 4)), x.dtype)
        )
    return either_way(s, op, x, partner(s, x))


@recipe("Pow", "arithmetic functions")
def power(s: Scope, op: str, x: Value) -> Value:
    exponents = (0, 1, 2, 2, 3, 0.5, -1, -0.5) if x.dtype.kind == "f" else (0, 1, 2, 3)
    return s.add(op, x, s.constant(s.pick(exponents), x.dtype))


@recipe("Mod", "functions")
def remainder(s: Scope, op: str, x: Value) -> Value:
    require(x.dtype.kind in "if")
    fmod = 1 if x.dtype.kind == "f" else s.maybe(0, 1)
    return s.add(op, x, s.constant(s.pick((1, 2, 3, -3)), x.dtype), fmod=fmod)


@recipe("PRelu", "activations")
def sloped(s: Scope, op: str, x: Value) -> Value:
    return s.add(op, x, s.operand(x.dtype, narrower(s, x.shape)))


@recipe("Min Max", "bounds")
@recipe("Sum Mean", "arithmetic")
def variadic(s: Scope, op: str, x: Value) -> Value:
    operands = [x, *(partner(s, x) for _ in range(s.pick((0, 1, 1, 1, 1, 1, 2))))]
    if s.chance(0.2):
        s.random.shuffle(operands)
    return s.add(op, *operands)


@recipe("Clip", "bounds bounds activations")
def clip(s: Scope, op: str, x: Value) -> Value:
    bounds = [s.operand(x.dtype, ()) for _ in range(2)]
    if all(bound.data is not None for bound in bounds) and s.chance(0.85):
        bounds.sort(key=lambda bound: float(np.asarray(bound.data)))
    low, high = (bound if s.chance(0.8) else None for bound in bounds)
    return s.add(op, x, min=low, max=high)


@recipe("Equal Less Greater LessOrEqual GreaterOrEqual", "logic")
def comparison(s: Scope, op: str, x: Value) -> Value:
    return either_way(s, op, x, partner(s, x))


@recipe("Not Not And Or Xor", "logic")
def connective(s: Scope, op: str, x: Value) -> Value:
    x = as_bool(s, x)
    return s.add(op, x) if op == "Not" else either_way(s, op, x, partner(s, x))


@recipe("Where", "logic copies")
def where(s: Scope, op: str, x: Value) -> Value:
    if x.dtype == BOOL:
        return s.add(op, x, partner(s, x, s.style.dtype), partner(s, x, s.style.dtype))
    condition = as_bool(s, x) if s.chance(0.5) else partner(s, x, BOOL)
    return s.add(op, condition, *s.random.sample([x, partner(s, x)], 2))


@recipe("Cast", "casts casts copies logic sizes")
def cast(s: Scope, op: str, x: Value) -> Value:
    dtype = s.pick((x.dtype, s.style.dtype, *DTYPES))
    return s.add(op, x, to=helper.np_dtype_to_tensor_dtype(dtype))


@recipe("CastLike", "casts")
def cast_like(s: Scope, op: str, x: Value) -> Value:
    like = s.pick(s.tensors()) if s.chance(0.6) else s.operand(s.pick(DTYPES), ())
    return s.add(op, x, like)


@recipe("Dropout", "copies random")
def dropout(s: Scope, op: str, x: Value) -> Value:
    ratio = s.maybe(0.0, 0.25, 0.5)
    training = s.pick((None, None, False, False, True))
    return s.add_many(
        op,
        s.pick([[True], [True], [True, True]]),
        x,
        ratio=None if ratio is None else s.constant(ratio, FLOAT),
        training_mode=None if training is None else np.array(training),
    )[0]


@recipe("RandomUniformLike RandomNormalLike RandomUniform RandomNormal Bernoulli", "random")
def drawn(s: Scope, op: str, x: Value) -> Value:
    if op == "Bernoulli":
        return s.add(
            op, s.constant(np.full(16, 0.5, FLOAT)) if s.chance(0.5) else s.add("Sigmoid", x)
        )
    return s.add(op, x) if op.endswith("Like") else s.add(op, shape=[2, 3])


@recipe("QuantizeLinear", "casts")
def quantized(s: Scope, op: str, x: Value) -> Value:
    scale = s.constant(s.pick((0.1, 0.5, 1.0)), FLOAT)
    zero = s.constant(s.pick((0, 3)), s.pick((INT8, UINT8))) if s.chance(0.7) else None
    return s.add("DequantizeLinear", s.add(op, x, scale, zero), scale, zero)


def about(s: Scope, number: float, x: Value) -> Value:
    """The constant that an idiom calls for, or sometimes a near miss that must not be fused."""
    require(x.dtype.kind == "f")
    if s.chance(0.12):
        number = s.pick((number * 1.001, number * 1.00005, -number, s.style.number()))
    with np.errstate(over="ignore"):
        return s.constant(np.full(s.pick([()] * 8 + [(1,), (1,) * (x.rank + 1)]), number, x.dtype))


@recipe("HardSwish HardSigmoid", "activations idioms")
def spelled_out_hard_gate(s: Scope, op: str, x: Value) -> Value:
    if s.chance(0.3):
        alpha, beta = s.pick((1 / 6, 1 / 6, 0.1667, 0.2)), s.pick((0.5, 0.5, 0.4))
        return either_way(s, "Mul", s.add("HardSigmoid", x, alpha=alpha, beta=beta), x)
    shifted = either_way(s, "Add", x, about(s, 3, x))
    gate = s.add(
        "Clip", shifted, min=s.constant(0, x.dtype), max=s.constant(s.pick((6, 6, 5)), x.dtype)
    )
    gated = either_way(s, "Mul", gate, x) if op == "HardSwish" else gate
    return s.add("Div", gated, about(s, 6, x))


@recipe("Erf Sigmoid", "activations idioms")
def spelled_out_smooth_gate(s: Scope, op: str, x: Value) -> Value:
    if op == "Sigmoid":
        return either_way(s, "Mul", x, s.add(op, x))
    gate = either_way(s, "Add", s.add(op, s.add("Div", x, about(s, 2**0.5, x))), about(s, 1, x))
    return either_way(s, "Mul", either_way(s, "Mul", x, gate), about(s, 0.5, x))
