"""The reducer's edits to control flow: fewer regions, blocks, cases and values passed along."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TypeVar

from xdsl.dialects import cf, func, scf
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Block, Operation, Region, SSAValue

from blueprinting.adapters.xdsl.evaluation.scalars import scalar_of
from blueprinting.adapters.xdsl.generation.editing import (
    Edge,
    Edit,
    constant,
    insert_before,
    is_used,
    redirect,
    replace,
    switch,
)
from blueprinting.adapters.xdsl.verification.verifier import edges

T = TypeVar("T")

_ARMED = ("scf.if", "scf.index_switch", "scf.execute_region")


def without(items: Sequence[T], position: int) -> list[T]:
    return [item for index, item in enumerate(items) if index != position]


def drop_operand(ops: Sequence[Operation | None], position: int) -> None:
    for op in filter(None, ops):
        op.operands = without(op.operands, position)


def inlinings(op: Operation) -> Iterator[Edit]:
    """Straight code in place of an operation that loops, calls or chooses."""
    if isinstance(op, scf.ForOp):
        yield partial(_inline, op, op.body, [op.lb, *op.iter_args])
    elif isinstance(op, scf.WhileOp):
        yield partial(_inline, op, op.before_region, op.operands[:])
        yield partial(_inline_both, op)
    elif op.name == "scf.execute_region" and len(op.regions[0].blocks) > 1:
        yield partial(_splice, op)
    elif op.name in _ARMED:
        yield from (partial(_inline, op, r, []) for r in op.regions if len(r.blocks) == 1)
    elif isinstance(op, func.CallOp):
        for callee in op.get_toplevel_object().walk():
            is_callee = (
                isinstance(callee, func.FuncOp) and callee.sym_name == op.callee.root_reference
            )
            if is_callee and len(callee.regions[0].blocks) == 1 and not callee.is_ancestor(op):
                yield partial(_inline, op, callee.regions[0], op.operands[:])
    for target, arguments in edges(op):
        if not isinstance(op, cf.BranchOp):
            yield partial(_swap, op, partial(cf.BranchOp, target, *arguments))
        elif len(list(target.uses)) == 1 and target is not op.parent:
            yield partial(_merge, op, target)


def _copy_before(op: Operation, region: Region, arguments: Sequence[SSAValue]) -> list[SSAValue]:
    """Copy a region's operations, and give what its terminator is given."""
    values: dict[SSAValue, SSAValue] = dict(zip(region.block.args, arguments, strict=False))
    *body, last = region.block.ops
    for inner in body:
        insert_before(op, inner.clone(values))
    passed = last.operands[1:] if isinstance(last, scf.ConditionOp) else last.operands
    return [values.get(value, value) for value in passed]


def _inline(op: Operation, region: Region, arguments: Sequence[SSAValue]) -> None:
    replace(op, _copy_before(op, region, arguments))


def _inline_both(op: scf.WhileOp) -> None:
    passed = _copy_before(op, op.before_region, op.operands[:])
    _inline(op, op.before_region, _copy_before(op, op.after_region, passed))


def _splice(op: Operation) -> None:
    """Put the blocks of a region among those around its operation."""
    block, (inner,) = op.parent, op.regions
    if block is None or block.parent is None or op.next_op is None:
        return
    rest = block.split_before(op.next_op, arg_types=op.result_types)
    for end in [inside.last_op for inside in inner.blocks]:
        if isinstance(end, scf.YieldOp):
            _swap(end, partial(cf.BranchOp, rest, *end.operands))
    block.add_op(cf.BranchOp(inner.blocks[0]))
    inner.move_blocks_before(rest)
    replace(op, rest.args)


def _swap(op: Operation, make: Callable[[], Operation]) -> None:
    insert_before(op, make())
    replace(op)


def _merge(branch: cf.BranchOp, target: Block) -> None:
    for parameter, argument in zip(target.args, branch.operands[:], strict=False):
        redirect(parameter, argument)
    for op in list(target.ops):
        insert_before(branch, target.detach_op(op))
    replace(branch)
    assert target.parent is not None
    target.parent.erase_block(target)


def narrowings(op: Operation) -> Iterator[Edit]:
    """One case, loop variable, result or block argument fewer."""
    if isinstance(op, cf.SwitchOp):
        default, *targets = edges(op)
        cases = list(zip(_case_values(op), targets, strict=True))
        for position in range(len(cases)):
            yield partial(
                _swap, op, partial(switch, op.flag, default, dict(without(cases, position)))
            )
    if isinstance(op, scf.IndexSwitchOp):
        yield from (partial(_drop_case, op, position) for position in range(len(op.case_regions)))
    if isinstance(op, scf.IfOp) and op.false_region.blocks and not op.results:
        yield partial(op.false_region.erase_block, op.false_region.block, safe_erase=False)
    if op.name in (*_ARMED, "scf.for", "scf.while"):
        yield from (partial(_drop_result, op, position) for position in range(len(op.results)))
    if isinstance(op, scf.WhileOp):
        yield from (partial(_drop_variable, op, position) for position in range(len(op.operands)))
    for block in (block for region in op.regions for block in list(region.blocks)[1:]):
        if block.parent and all(use.operation.parent is block for use in block.uses):
            yield partial(block.parent.erase_block, block, safe_erase=False)
        if block.first_op is not block.last_op:
            yield partial(_empty_into_entry, block)
        if all(edges(use.operation) for use in block.uses):
            yield from (partial(_drop_argument, block, i) for i in range(len(block.args)))


def _empty_into_entry(block: Block) -> None:
    if block.parent and (end := block.parent.blocks[0].last_op):
        for op in list(block.ops)[:-1]:
            insert_before(end, block.detach_op(op))


def _case_values(op: cf.SwitchOp) -> list[int]:
    return [] if op.case_values is None else [int(value) for value in op.case_values.get_values()]


def _drop_case(op: scf.IndexSwitchOp, position: int) -> None:
    op.properties["cases"] = DenseArrayBase.from_list(i64, without(op.cases.get_values(), position))
    op.detach_region(position + 1).drop_all_references()


def _retire(value: SSAValue, place: Operation | None) -> None:
    """Put a constant, defined before `place`, where `value` is used."""
    if is_used(value) and place and (scalar := scalar_of(value.type)):
        redirect(value, insert_before(place, constant(scalar, 1)).results[0])


def _erase_argument(block: Block, position: int) -> None:
    _retire(block.args[position], block.first_op)
    block.erase_arg(block.args[position], safe_erase=False)


def _drop_variable(op: scf.WhileOp, position: int) -> None:
    redirect(op.before_region.block.args[position], op.operands[position])
    _erase_argument(op.before_region.block, position)
    drop_operand([op, op.after_region.block.last_op], position)


def _drop_result(op: Operation, position: int) -> None:
    ends = [block.last_op for region in op.regions for block in region.blocks]
    if isinstance(op, scf.WhileOp):
        drop_operand(ends[:1], position + 1)
        _erase_argument(op.after_region.block, position)
    else:
        for end in [end for end in ends if isinstance(end, scf.YieldOp)]:
            source = end.operands[position]
            drop_operand([end], position)
            # A nest that hands its variables through stays one only if all its loops lose one.
            inner = source.owner
            if isinstance(inner, scf.ForOp) and inner.parent is end.parent and not is_used(source):
                _drop_result(inner, inner.results.index(source))
    if isinstance(op, scf.ForOp):
        redirect(op.body.block.args[position + 1], op.iter_args[position])
        _erase_argument(op.body.block, position + 1)
        drop_operand([op], position + 3)
    _retire(op.results[position], op)
    kept = without(op.results, position)
    new = type(op).create(
        operands=op.operands,
        result_types=[result.type for result in kept],
        properties=op.properties,
        attributes=op.attributes,
        regions=[op.detach_region(0) for _ in op.regions],
    )
    for old, result in zip(kept, insert_before(op, new).results, strict=True):
        redirect(old, result)
    replace(op)


def _drop_argument(block: Block, position: int) -> None:
    _erase_argument(block, position)
    for op in dict.fromkeys(use.operation for use in block.uses):
        first, *others = (
            (target, without(arguments, position) if target is block else arguments)
            for target, arguments in edges(op)
        )
        _swap(op, partial(_branch_like, op, first, others))


def _branch_like(op: Operation, first: Edge, others: list[Edge]) -> Operation:
    if isinstance(op, cf.SwitchOp):
        return switch(op.flag, first, dict(zip(_case_values(op), others, strict=True)))
    if isinstance(op, cf.ConditionalBranchOp):
        return cf.ConditionalBranchOp(op.cond, *first, *others[0])
    return cf.BranchOp(first[0], *first[1])
