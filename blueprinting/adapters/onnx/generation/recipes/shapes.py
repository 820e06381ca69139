"""Operators that change a shape, or compute with one."""

from __future__ import annotations

from math import prod

from onnx import numpy_helper

from blueprinting.adapters.onnx.generation.drafting.scope import Scope
from blueprinting.adapters.onnx.generation.drafting.style import DTYPES, INT64
from blueprinting.adapters.onnx.generation.drafting.values import Value, require
from blueprinting.adapters.onnx.generation.recipes.catalogue import recipe
from blueprinting.adapters.onnx.generation.recipes.elementwise import either_way, narrower, partner
from blueprinting.adapters.onnx.ir.graphs import Shape


def factors(s: Scope, count: int) -> list[int]:
    """A shape with `count` elements."""
    sizes = []
    for _ in range(s.random.randint(0, 3)):
        sizes.append(s.pick([n for n in range(1, 9) if count % n == 0]))
        count //= sizes[-1]
    return s.random.sample([*sizes, count], len(sizes) + 1)


@recipe("Reshape", "layout layout matrices copies sizes")
def reshape(s: Scope, op: str, x: Value) -> Value:
    kept = s.pick((0, 0, x.rank, s.random.randint(0, x.rank)))
    target = [size if isinstance(size, int) and s.chance(0.6) else 0 for size in x.shape[:kept]]
    rest = [size for size in x.shape[kept:] if isinstance(size, int)]
    if kept + len(rest) < x.rank:
        target += [-1, *s.pick([[], [1], rest[-1:]])]
    elif rest:
        target += factors(s, prod(rest))
    if target and -1 not in target and 0 not in x.shape and s.chance(0.4):
        target[s.random.randrange(len(target))] = -1
    copies_a_size = any(n == 0 and (i >= x.rank or x.shape[i] != 0) for i, n in enumerate(target))
    allowzero = s.maybe(0) if copies_a_size and 0 not in x.shape else s.maybe(0, 1)
    return s.add(op, x, shape=target, allowzero=allowzero)


@recipe("Flatten", "layout matrices")
def flatten(s: Scope, op: str, x: Value) -> Value:
    return s.add(op, x, axis=s.maybe(0, x.rank, s.axis(x.rank), s.axis(x.rank)))


@recipe("Transpose", "layout layout matrices copies")
def transpose(s: Scope, op: str, x: Value) -> Value:
    require(x.rank)
    order = s.random.sample(range(x.rank), x.rank)
    last_two = [*range(x.rank - 2), *reversed(range(x.rank)[-2:])]
    return s.add(op, x, perm=s.pick((None, order, order, order, last_two, sorted(order))))


@recipe("Squeeze", "layout sizes")
def squeeze(s: Scope, op: str, x: Value) -> Value:
    if all(isinstance(size, int) for size in x.shape) and s.chance(0.3):
        return s.add(op, x)
    if 1 not in x.shape:
        x = unsqueeze(s, "Unsqueeze", x)
    ones = [s.from_either_end(axis, x.rank) for axis, size in enumerate(x.shape) if size == 1]
    require(ones)
    return s.add(op, x, axes=s.random.sample(ones, s.random.randint(1, len(ones))))


@recipe("Unsqueeze", "layout sizes")
def unsqueeze(s: Scope, op: str, x: Value) -> Value:
    count = s.pick((1, 1, 1, 2))
    rank = x.rank + count
    return s.add(
        op, x, axes=[s.from_either_end(a, rank) for a in s.random.sample(range(rank), count)]
    )


@recipe("Expand", "layout copies sizes arithmetic")
def expand(s: Scope, op: str, x: Value) -> Value:
    target = [
        s.pick((1, 2, 3)) if size == 1 else size if isinstance(size, int) else 1
        for size in s.pick([x.shape, x.shape, (1, *x.shape), narrower(s, x.shape)])
    ]
    return s.add(op, x, shape=target)


@recipe("Expand", "idioms sizes")
def explicit_broadcast(s: Scope, op: str, x: Value) -> Value:
    small = s.operand(x.dtype, narrower(s, x.shape))
    large = s.add(op, small, sizes_of(s, x), result=x.shape)
    other = x if s.chance(0.5) else partner(s, x)
    return either_way(s, s.pick(("Add", "Mul", "Sub", "Less", "Max")), large, other)


@recipe("Tile", "layout")
def tile(s: Scope, op: str, x: Value) -> Value:
    require(x.rank)
    return s.add(op, x, repeats=[s.pick((1, 1, 2)) for _ in x.shape])


@recipe("DepthToSpace SpaceToDepth", "layout", rank=4)
def blocks(s: Scope, op: str, x: Value) -> Value:
    require(x.rank == 4)
    is_whole = x.size(1) % 4 == 0 if op == "DepthToSpace" else x.size(2) % 2 == x.size(3) % 2 == 0
    mode = s.maybe("DCR", "CRD") if op == "DepthToSpace" else None
    return s.add(op, x, blocksize=2 if is_whole else 1, mode=mode)


@recipe("Shape Size", "sizes")
def measure(s: Scope, op: str, x: Value) -> Value:
    ends = range(-x.rank - 1, x.rank + 2)
    return s.add(op, x, start=s.maybe(*ends), end=s.maybe(*ends))


def size_of(s: Scope, x: Value, axis: int) -> Value:
    """One size as a tensor of one element, in any of the ways that exporters get it."""
    size, index = x.shape[axis], s.from_either_end(axis, x.rank)
    way = s.pick(("constant", "gather", "scalar", "slice", "range"))
    if way == "constant" and isinstance(size, int):
        return s.constant([size])
    if way == "range" and s.style.opset >= 15:
        return s.add("Shape", x, start=index, end=axis + 1)
    shape = s.add("Shape", x)
    if way == "slice":
        return s.add("Slice", shape, starts=[index], ends=[axis + 1])
    if way == "scalar":
        return s.add("Unsqueeze", s.add("Gather", shape, indices=index, axis=s.maybe(0)), axes=[0])
    return s.add("Gather", shape, indices=[index], axis=s.maybe(0))


def sizes_of(s: Scope, x: Value) -> Value:
    if not x.rank or s.chance(0.6):
        return s.add("Shape", x)
    return s.add("Concat", *(size_of(s, x, axis) for axis in range(x.rank)), axis=0)


@recipe("Shape", "sizes")
def size_arithmetic(s: Scope, op: str, x: Value) -> Value:
    size = size_of(s, x, s.pick(range(x.rank)))
    for _ in range(s.random.randint(1, 3)):
        step = s.pick(("Add", "Add", "Sub", "Mul", "Abs", "Neg", "Max", "Cast"))
        if step in ("Abs", "Neg", "Cast"):
            size = s.add(step, size, to=7)
        else:
            other = size_of(s, x, s.pick(range(x.rank))) if s.chance(0.4) else s.weights(INT64, [1])
            size = either_way(s, step, size, other)
    return size


@recipe("Reshape", "sizes layout idioms")
def computed_reshape(s: Scope, op: str, x: Value) -> Value:
    """To a shape that is worked out from the operand's own."""
    require(x.rank and 0 not in x.shape)
    if s.chance(0.3):
        flat = s.add(op, x, shape=[-1]) if s.chance(0.5) else x
        return s.add(op, flat, sizes_of(s, x), allowzero=s.maybe(0, 1), result=x.shape)
    axes = s.random.sample(range(x.rank), s.random.randint(1, x.rank))
    parts = [(size_of(s, x, axis), x.shape[axis]) for axis in axes]
    if len(axes) < x.rank or s.chance(0.3):
        rest = [size for axis, size in enumerate(x.shape) if axis not in axes]
        known = [size for size in rest if isinstance(size, int)]
        last = prod(known) if len(known) == len(rest) else None
        parts.insert(s.random.randint(0, len(parts)), (s.constant([-1]), last))
    target = s.add("Concat", *(part for part, _ in parts), axis=0)
    result: Shape = tuple(size for _, size in parts)
    return s.add(op, x, target, allowzero=s.maybe(0, 1), result=result)


@recipe("ConstantOfShape", "sizes casts arithmetic")
def filled(s: Scope, op: str, x: Value) -> Value:
    fill = s.style.numbers(s.pick((x.dtype, x.dtype, s.pick(DTYPES))), [1])
    static = [size for size in x.shape if isinstance(size, int)]
    shape = s.constant(static) if len(static) == x.rank and s.chance(0.5) else sizes_of(s, x)
    value = numpy_helper.from_array(fill) if s.chance(0.85) else None
    return s.add(op, shape, value=value, result=x.shape)


@recipe("Range", "sizes")
def counted(s: Scope, op: str, x: Value) -> Value:
    if x.rank and s.chance(0.5):
        axis = s.axis(x.rank)
        limit = s.add("Gather", s.add("Shape", x), indices=axis, axis=s.maybe(0))
        return s.add(op, s.constant(0), limit, s.constant(1), result=(x.shape[axis],))
    require(x.dtype.kind in "if")
    bounds = s.pick([(0, 4, 1), (1, 6, 2), (3, -1, -1), (0, 1, 1)])
    return s.add(op, *(s.constant(bound, x.dtype) for bound in bounds))
