"""Making and replacing operations, for the generator, the mutator and the reducer."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

from xdsl.dialects import cf
from xdsl.dialects.builtin import (
    DenseIntElementsAttr,
    FloatAttr,
    IntegerAttr,
    VectorType,
)
from xdsl.ir import Attribute, Block, Operation, SSAValue
from xdsl.traits import IsolatedFromAbove

from blueprinting.adapters.xdsl.evaluation.scalars import Integer, Scalar
from blueprinting.adapters.xdsl.ir.encoding import attribute_from, class_named

Edge = tuple[Block, Sequence[SSAValue]]
Edit = Callable[[], object]


def type_of(scalar: Scalar) -> Attribute:
    return attribute_from(scalar.name)


def arith_op(
    name: str,
    operands: Sequence[SSAValue],
    types: Sequence[Attribute],
    properties: Mapping[str, Attribute] = {},
) -> Operation:
    cls = class_named(f"arith.{name}")
    return cls.create(operands=operands, result_types=types, properties=properties)


def constant(scalar: Scalar, value: float) -> Operation:
    value = scalar.wrap(int(value)) if isinstance(scalar, Integer) else scalar.round(value)
    return arith_op("constant", (), [type_of(scalar)], {"value": _number(scalar, repr(value))})


@lru_cache(maxsize=10_000)
def _number(scalar: Scalar, value: str) -> Attribute:
    """Keyed by text, since 0.0 == -0.0."""
    type: Any = type_of(scalar)
    if isinstance(scalar, Integer):
        return IntegerAttr(int(value), type)
    return FloatAttr(float(value), type)


def switch(flag: SSAValue, default: Edge, cases: Mapping[int, Edge]) -> cf.SwitchOp:
    vector = VectorType(flag.type, [len(cases)])
    values = DenseIntElementsAttr.from_list(vector, list(cases)) if cases else None  # type: ignore[type-var]
    blocks, arguments = ([edge[part] for edge in cases.values()] for part in (0, 1))
    return cf.SwitchOp(flag, *default, values, blocks, arguments)  # type: ignore[arg-type]


def insert_before(op: Operation, new: Operation) -> Operation:
    assert op.parent is not None
    op.parent.insert_op_before(new, op)
    return new


def redirect(old: SSAValue, new: SSAValue) -> None:
    """Unlike xDSL's own, it moves no name, and is called the same in every release."""
    for use in list(old.uses):
        use.operation.operands[use.index] = new


def replace(op: Operation, values: Sequence[SSAValue] = ()) -> None:
    for result, value in zip(op.results, values, strict=False):
        redirect(result, value)
    assert op.parent is not None
    op.parent.erase_op(op, safe_erase=False)


def is_used(value: SSAValue) -> bool:
    return any(True for _ in value.uses)


def values_before(op: Operation) -> Iterator[SSAValue]:
    """Values that surely dominate `op`, the nearest first."""
    while (block := op.parent) and (region := block.parent) and region.parent:
        earlier = op.prev_op
        for source in dict.fromkeys((block, region.blocks[0])):
            earlier = earlier if source is block else source.last_op
            while earlier is not None:
                yield from earlier.results
                earlier = earlier.prev_op
            yield from source.args
        op = region.parent
        if op.has_trait(IsolatedFromAbove):
            return
