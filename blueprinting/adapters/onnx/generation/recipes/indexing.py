"""Operators that take tensors apart and put them together."""

from __future__ import annotations

from itertools import pairwise

import numpy as np

from blueprinting.adapters.onnx.generation.drafting.scope import Scope
from blueprinting.adapters.onnx.generation.drafting.style import FLOAT, INT32, INT64
from blueprinting.adapters.onnx.generation.drafting.values import Value, require
from blueprinting.adapters.onnx.generation.recipes.catalogue import recipe

TO_THE_END = 2**63 - 1


@recipe("Slice", "pieces pieces copies layout")
def slice_(s: Scope, op: str, x: Value) -> Value:
    axes = s.axes(x.rank)
    starts, ends, steps = [], [], []
    for axis in axes:
        size = known if isinstance(known := x.shape[axis], int) else 2
        step = s.pick((1, 1, 1, 1, 1, 2, -1))
        start = s.pick((0, 0, 0, 1, -1, size // 2, -size, -size - 1))
        end = s.pick((size, size, TO_THE_END, TO_THE_END, size + 1, -1, size // 2, 1))
        starts.append(start if step > 0 else s.pick((-1, size, size - 1)))
        ends.append(end if step > 0 else s.pick((0, -size - 1, -TO_THE_END)))
        steps.append(step)
    is_default = axes == list(range(len(axes))) and s.chance(0.3)
    return s.add(
        op,
        x,
        starts=starts,
        ends=ends,
        axes=None if is_default else axes,
        steps=None if set(steps) == {1} and s.chance(0.5) else steps,
    )


def _cuts(s: Scope, size: int) -> list[int]:
    """The bounds of pieces, equal or not, that cover an axis."""
    count = min(size, s.pick((1, 2, 2, 2, 3)))
    if s.chance(0.6):
        return [size * n // count for n in range(count + 1)]
    return [0, *sorted(s.random.sample(range(1, size), count - 1)), size]


@recipe("Slice", "pieces idioms")
def chunks(s: Scope, op: str, x: Value) -> Value:
    """A split written as slices, and perhaps joined again."""
    axis, steps = s.axis(x.rank), s.maybe([1])
    pieces = [
        s.add(op, x, starts=[start], ends=[end], axes=[axis], steps=steps)
        for start, end in pairwise(_cuts(s, x.size(axis)))
    ]
    return _joined(s, pieces, axis)


def _joined(s: Scope, pieces: list[Value], axis: int) -> Value:
    if s.chance(0.65):
        return s.pick(pieces)
    return s.add("Concat", *(pieces if s.chance(0.5) else pieces[::-1]), axis=axis)


@recipe("Split", "pieces")
def split(s: Scope, op: str, x: Value) -> Value:
    axis = s.axis(x.rank)
    sizes = [end - start for start, end in pairwise(_cuts(s, x.size(axis)))]
    count, can_count = len(sizes), s.style.opset >= 18
    is_implied = (len(set(sizes)) == 1 or (can_count and count == 2)) and s.chance(0.5)
    how = {"num_outputs": count} if is_implied else {"split": sizes}
    return _joined(s, s.add_many(op, [True] * count, x, axis=axis or s.maybe(0), **how), axis)


@recipe("Concat", "pieces copies layout")
def concat(s: Scope, op: str, x: Value) -> Value:
    axis, operands = s.axis(x.rank), [x]
    for _ in range(s.pick((0, 1, 1, 1, 2))):
        shape = list(x.shape)
        shape[axis] = s.pick((shape[axis], shape[axis], 1, 2, 0))
        operands.insert(s.random.randint(0, len(operands)), s.operand(x.dtype, tuple(shape)))
    return s.add(op, *operands, axis=axis)


@recipe("Pad", "pieces convolution copies")
def pad(s: Scope, op: str, x: Value) -> Value:
    require(x.rank and 0 not in x.shape)
    axes = s.axes(x.rank) if s.style.opset >= 18 and s.chance(0.3) else None
    mode = s.pick((None, None, None, "constant", "constant", "edge", "reflect"))
    amounts, skipped = (
        s.pick([(0,), (0, 1), (0, 1), (1,), (0, 1, 2), (0, 1, -1)]),
        s.pick((0, 2, 2)),
    )
    padded = [axis % x.rank for axis in axes] if axes else range(x.rank)
    pads = [s.pick(amounts) * (x.rank < 3 or axis >= skipped) for axis in (*padded, *padded)]
    if mode in ("edge", "reflect"):
        pads = [
            max(0, min(n, x.size(a) - 1)) for n, a in zip(pads, (*padded, *padded), strict=True)
        ]
    fill = s.operand(x.dtype, ()) if s.chance(0.4) else None
    return s.add(op, x, pads=pads, constant_value=fill, axes=axes, mode=mode)


def _indices(s: Scope, size: int, shape: tuple[int, ...]) -> Value:
    chosen = [s.from_either_end(s.random.randrange(size), size) for _ in np.ndindex(shape)]
    return s.constant(np.array(chosen, s.pick((INT64, INT64, INT32))).reshape(shape))


@recipe("Gather", "pieces sizes")
def gather(s: Scope, op: str, x: Value) -> Value:
    axis = s.axis(x.rank)
    size = x.size(axis) if isinstance(x.shape[axis], int) else 1
    in_order = s.chance(0.15)
    indices = (
        s.constant([*range(size)])
        if in_order
        else _indices(s, size, s.pick([(), (1,), (2,), (2, 2)]))
    )
    return s.add(op, x, indices, axis=axis or s.maybe(0))


@recipe("GatherElements ScatterElements", "scatters")
def by_element(s: Scope, op: str, x: Value) -> Value:
    axis = s.axis(x.rank)
    shape = [x.size(n) for n in range(x.rank)]
    shape[axis] = s.pick((1, shape[axis])) if op == "GatherElements" else 1
    indices = _indices(s, x.size(axis), tuple(shape))
    if op == "GatherElements":
        return s.add(op, x, indices, axis=axis)
    updates = s.operand(x.dtype, indices.shape)
    return s.add(op, x, indices, updates, axis=axis, reduction=_reduction(s))


def _reduction(s: Scope) -> str | None:
    return s.maybe("none", "add", "mul", *(("max", "min") if s.style.opset >= 18 else ()))


@recipe("GatherND ScatterND ScatterND", "scatters pieces")
def by_row(s: Scope, op: str, x: Value) -> Value:
    require(x.rank)
    if s.chance(0.3):
        limit = s.add("Gather", s.add("Shape", x, start=s.maybe(0)), indices=0, axis=0)
        every = s.add("Range", s.constant(0), limit, s.constant(1), result=x.shape[:1])
        indices = s.add("Unsqueeze", every, axes=[-1])
    else:
        size = x.size(0)
        rows = s.pick([range(size), s.random.sample(range(size), s.random.randint(1, size))])
        indices = s.constant([[row] for row in rows])
    if op == "GatherND":
        return s.add(op, x, indices)
    updates = s.operand(x.dtype, (indices.shape[0], *x.shape[1:]))
    return s.add(op, x, indices, updates, reduction=_reduction(s))


@recipe("Gather", "copies")
def words(s: Scope, op: str, x: Value) -> Value:
    """Look-ups in tables of strings, beside the rest of the model."""
    for _ in range(2):
        table = np.array(s.random.choices(("", "a", "ab", "b", "é"), k=2), object)
        s.add(op, s.constant(table), s.pick([s.constant(0), s.constant([1, 0])]))
    return x


@recipe("Trilu", "scatters", rank=2)
def triangle(s: Scope, op: str, x: Value) -> Value:
    return s.add(op, x, k=s.maybe(0, 1, -1), upper=s.maybe(0, 1))


@recipe("OneHot", "scatters")
def one_hot(s: Scope, op: str, x: Value) -> Value:
    index = s.add("ArgMax", x, axis=s.axis(x.rank))
    return s.add(op, index, s.constant(4), s.weights(FLOAT, [2]), axis=s.maybe(0, -1))


@recipe("NonZero", "scatters")
def non_zero(s: Scope, op: str, x: Value) -> Value:
    require(x.rank)
    return s.add(op, x)


@recipe("SplitToSequence SequenceConstruct", "sequences")
def through_a_sequence(s: Scope, op: str, x: Value) -> Value:
    require(0 not in x.shape)
    shape, axis, is_even = list(x.shape), s.axis(x.rank), True
    if op == "SequenceConstruct":
        items = [x, *(s.operand(x.dtype, x.shape) for _ in range(s.random.randint(0, 2)))]
        sequence, count = s.add(op, *items), len(items)
        if s.chance(0.2):
            sequence, count = (
                s.add("SequenceInsert", sequence, x, position=s.maybe(0, -1)),
                count + 1,
            )
    else:
        size, keepdims = x.size(axis), s.maybe(0, 1)
        sizes = [end - start for start, end in pairwise(_cuts(s, size))]
        how: int | list[int] | None = s.pick((None, 1, 2, size, sizes, sizes))
        sequence = s.add(op, x, split=how, axis=axis or s.maybe(0), keepdims=keepdims)
        count = len(how) if isinstance(how, list) else -(-size // (how or 1))
        is_even, shape[axis] = how in (None, 1), None
        if how is None and keepdims == 0:
            del shape[axis]
    reader = s.pick(
        ("SequenceAt", "SequenceAt", "ConcatFromSequence", "ConcatFromSequence", "SequenceLength")
    )
    if reader == "SequenceAt":
        position = s.from_either_end(s.random.randrange(count), count)
        return s.add(reader, sequence, position=position, result=tuple(shape))
    if reader == "SequenceLength":
        return s.add(reader, sequence)
    new_axis = s.maybe(0, 1) if is_even else None
    rank = len(shape) + bool(new_axis)
    return s.add(
        reader,
        sequence,
        axis=s.axis(rank) if is_even else axis,
        new_axis=new_axis,
        result=(None,) * rank,
    )
