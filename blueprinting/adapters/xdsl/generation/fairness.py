"""Fair loops: a pass that unrolls a made-up one must not seem to hang, or meet a step of 0."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import arith, func, scf
from xdsl.dialects.builtin import IntegerAttr, ModuleOp
from xdsl.ir import Block, Operation, SSAValue

_MOST_TRIPS = 24
_LOOK_BACK = 4


def _literal(value: SSAValue) -> int | None:
    owner = value.owner
    if isinstance(owner, arith.ConstantOp) and isinstance(owner.value, IntegerAttr):
        return owner.value.value.data
    return None


def has_illegal_step(op: Operation) -> bool:
    """MLIR requires a positive step, so no pass needs to cope with another constant."""
    return isinstance(op, scf.ForOp) and (step := _literal(op.step)) is not None and step <= 0


def _is_opaque(value: SSAValue, depth: int = _LOOK_BACK) -> bool:
    """Whether it comes from a public function's argument, and so cannot become a constant."""
    owner = value.owner
    if isinstance(owner, Block):
        function = owner.parent_op()
        is_public = isinstance(function, func.FuncOp) and function.sym_visibility is None
        return is_public and owner.prev_block is None
    if depth == 0 or owner.name not in ("arith.addi", "arith.subi", "arith.index_cast"):
        return False
    return sum(_is_opaque(operand, depth - 1) for operand in owner.operands) == 1


def _interval(value: SSAValue, depth: int = _LOOK_BACK) -> tuple[int, int] | None:
    """The least and the greatest value of a constant, or of the counter of a loop."""
    if (number := _literal(value)) is not None:
        return number, number
    loop = value.owner.parent_op()
    if depth and isinstance(loop, scf.ForOp) and value is loop.body.block.args[0]:
        lower, upper = _interval(loop.lb, depth - 1), _interval(loop.ub, depth - 1)
        return (lower[0], upper[1]) if lower and upper else None
    return None


def are_fair(bounds: Sequence[SSAValue]) -> bool:
    lower, upper, step = map(_interval, bounds)
    if not (step[0] > 0 if step else _is_opaque(bounds[2])):
        return False
    if lower and upper and step:
        return upper[1] - lower[0] <= _MOST_TRIPS * step[0]
    return any(map(_is_opaque, bounds))


def unfair_loops(module: ModuleOp) -> int:
    return sum(isinstance(op, scf.ForOp) and not are_fair(op.operands[:3]) for op in module.walk())
