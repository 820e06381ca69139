"""Large modules of a given size, for the `scale` check."""

from __future__ import annotations

from collections.abc import Callable

from xdsl.dialects import arith, cf, func, scf
from xdsl.dialects.builtin import ModuleOp, i32
from xdsl.ir import Block, Operation, Region, SSAValue

from blueprinting.adapters.xdsl.evaluation.scalars import I32
from blueprinting.adapters.xdsl.generation.editing import arith_op, constant


def _add(block: Block, op: Operation) -> SSAValue:
    block.add_op(op)
    return op.results[0]


def _step(block: Block, value: SSAValue, number: int) -> SSAValue:
    """Two operations, of which some fold and some repeat."""
    literal = _add(block, constant(I32, number % 5))
    return _add(block, arith_op(("addi", "xori", "subi")[number % 3], [value, literal], [i32]))


def _function(name: str, blocks: list[Block], result: SSAValue) -> func.FuncOp:
    blocks[-1].add_op(func.ReturnOp(result))
    return func.FuncOp(name, ([i32], [i32]), Region(blocks))


def deep(size: int) -> ModuleOp:
    """One long chain of arithmetic."""
    block = Block(arg_types=[i32])
    value: SSAValue = block.args[0]
    for number in range(size // 2):
        value = _step(block, value, number)
    return ModuleOp([_function("main", [block], value)])


def wide(size: int) -> ModuleOp:
    """Many small functions, each with a loop."""
    functions = []
    for number in range(max(size // 9, 1)):
        block, body = Block(arg_types=[i32]), Block(arg_types=[i32, i32])
        lower, upper, step = (_add(block, constant(I32, bound)) for bound in (0, 2, 1))
        body.add_op(scf.YieldOp(_step(body, body.args[1], number)))
        result = _add(block, scf.ForOp(lower, upper, step, block.args, body))
        functions.append(_function(f"f{number}", [block], result))
    return ModuleOp(functions)


def branching(size: int) -> ModuleOp:
    """A long row of blocks, each of which may skip the next."""
    blocks = [Block(arg_types=[i32]) for _ in range(size // 4 + 2)]
    for number, block in enumerate(blocks[:-1]):
        value = _step(block, block.args[0], number)
        test = _add(block, arith.CmpiOp(value, blocks[0].args[0], "slt"))
        further = blocks[min(number + 2, len(blocks) - 1)]
        block.add_op(cf.ConditionalBranchOp(test, blocks[number + 1], [value], further, block.args))
    return ModuleOp([_function("main", blocks, blocks[-1].args[0])])


FAMILIES: dict[str, Callable[[int], ModuleOp]] = {
    "deep": deep,
    "wide": wide,
    "branching": branching,
}
