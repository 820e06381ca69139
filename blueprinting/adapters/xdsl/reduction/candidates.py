"""Simpler modules, for reducing a failing one. Each is one edit of a copy."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice, product

from xdsl.dialects import func
from xdsl.dialects.builtin import FunctionType, ModuleOp
from xdsl.ir import Attribute, Block, BlockArgument, Operation, SSAValue
from xdsl.traits import IsTerminator

from blueprinting.adapters.xdsl.evaluation.arithmetic import Undefined, Unknown, flags_of, meaning
from blueprinting.adapters.xdsl.evaluation.scalars import Integer, scalar_of
from blueprinting.adapters.xdsl.generation.editing import (
    Edit,
    constant,
    insert_before,
    is_used,
    redirect,
    replace,
    values_before,
)
from blueprinting.adapters.xdsl.generation.fairness import unfair_loops
from blueprinting.adapters.xdsl.ir.encoding import decode, encode
from blueprinting.adapters.xdsl.ir.text import parse, show
from blueprinting.adapters.xdsl.reduction.unnesting import drop_operand, inlinings, narrowings
from blueprinting.adapters.xdsl.verification.verifier import reverse_postorder
from blueprinting.errors import InputError
from blueprinting.fuzzing.toolkit.halving import halvings

Edits = Callable[[Operation], Iterator[Edit]]
"""Lists what could be done to an operation, without doing it."""

_STAND_INS = 3
_UNUSUAL_TYPE = re.compile(r"(?<=[ (])(?:i(?!(?:1|8|32)\b)\d+|b?f16)\b")


def smaller(module: ModuleOp) -> Iterator[ModuleOp]:
    data, unfair = encode(module), unfair_loops(module)
    ops, swept = list(module.walk()), decode(data)
    _sweep(swept)
    # If something unused has survived this first offer, then the fault needs it.
    if has_unused := encode(swept) != data:
        yield swept
    # Outer operations first, and among equals the later, whose removal leaves more unused.
    positions = sorted(range(len(ops)), key=lambda position: (_depth(ops[position]), -position))
    for then_sweep, edits in product((False,) if has_unused else (True, False), _STAGES):
        for position in positions:
            for number, _ in enumerate(edits(ops[position])):
                copy = decode(data)
                twin = next(islice(copy.walk(), position, None))
                next(islice(edits(twin), number, None))()
                if then_sweep:
                    _sweep(copy)
                if unfair_loops(copy) <= unfair:
                    yield copy
    yield from _retyped(module)


def _retyped(module: ModuleOp) -> Iterator[ModuleOp]:
    """With an everyday type for an unusual one, which a reader would take for part of the fault."""
    text = show(module)
    for name in dict.fromkeys(_UNUSUAL_TYPE.findall(text)):
        everyday = "i32" if name[0] == "i" else "f32"
        with suppress(InputError):  # a constant may not fit
            yield parse(re.sub(rf"(?<![^\W_]){name}\b", everyday, text))


def _depth(op: Operation) -> int:
    parent = op.parent_op()
    return 0 if parent is None else 1 + _depth(parent)


def _sweep(module: Operation) -> None:
    """Remove unreachable blocks, and then unused arithmetic and declarations."""
    for region in [region for op in module.walk() for region in op.regions if region.blocks]:
        reached = set(reverse_postorder(region.blocks[0]))
        for block in [block for block in region.blocks if block not in reached]:
            region.erase_block(block, safe_erase=False)
    called = {op.callee.root_reference.data for op in module.walk() if isinstance(op, func.CallOp)}
    for op in reversed(list(module.walk())):
        if isinstance(op, func.FuncOp):
            if not op.body.blocks and op.sym_name.data not in called:
                replace(op)
        elif op.name.startswith("arith.") and not any(map(is_used, op.results)):
            replace(op)


# Removing operations


def _runs(op: Operation) -> Iterator[Edit]:
    """Halves, quarters and so on of a long block, so that a large file shrinks in few steps."""
    for block in (block for region in op.regions for block in region.blocks):
        ops = [inner for inner in block.ops if not _is_terminator(inner)]
        for piece in halvings(len(ops), shortest=4):
            yield partial(_remove, ops[piece])


def _remove(ops: Sequence[Operation], number: float = 1) -> None:
    """Any use that remains gets a constant."""
    for op in reversed(ops):
        for result in filter(is_used, op.results):
            if scalar := scalar_of(result.type):
                redirect(result, insert_before(op, constant(scalar, number)).results[0])
        replace(op)


def _is_terminator(op: Operation) -> bool:
    return op.next_op is None and op.has_trait(IsTerminator)


def _removals(op: Operation) -> Iterator[Edit]:
    if op.parent is None or _is_terminator(op):
        return
    used = [result for result in op.results if is_used(result)]
    if not used:
        yield partial(replace, op)
        return
    for stand_ins in zip(*(_stand_ins(op, result) for result in used), strict=False):
        yield partial(_bypass, op, used, stand_ins)
    if op.name == "arith.constant":
        if op.next_op and op.next_op.name == op.name and op.next_op.result_types == op.result_types:
            yield partial(replace, op, op.next_op.results)
    else:
        yield from (partial(_remove, [op], number) for number in (0, 1))
        yield from _folded(op)
        if len(used) == 1 and (function := _uncalled_function(op)):
            yield partial(_make_argument, function, op, used[0])


def _stand_ins(op: Operation, result: SSAValue) -> list[SSAValue]:
    """Operands, and then the values that were defined first."""
    earlier = list(islice(values_before(op), 200))
    fitting = [v for v in dict.fromkeys((*op.operands, *earlier[::-1])) if v.type == result.type]
    if op.name == "arith.constant":
        fitting.sort(key=partial(_has_properties, op.properties), reverse=True)
    return fitting[:_STAND_INS]


def _has_properties(properties: dict[str, Attribute], value: SSAValue) -> bool:
    return isinstance(value.owner, Operation) and value.owner.properties == properties


def _bypass(op: Operation, results: Sequence[SSAValue], stand_ins: Sequence[SSAValue]) -> None:
    for result, stand_in in zip(results, stand_ins, strict=True):
        redirect(result, stand_in)
    replace(op)


def _value_of(value: SSAValue) -> float | None:
    """What `arith` computes for a value from the constants just before it."""
    op = value.owner
    if not isinstance(op, Operation) or not op.name.startswith("arith.") or op.results[1:]:
        return None
    if any(getattr(operand.owner, "name", "") != "arith.constant" for operand in op.operands):
        return None
    try:
        result: float | None = meaning(op, lambda: None)(*map(_value_of, op.operands))
    except (Undefined, Unknown):
        return None
    return result


def _folded(op: Operation) -> Iterator[Edit]:
    if (value := _value_of(op.results[0])) is not None:
        yield partial(_remove, [op], value)


def _uncalled_function(op: Operation | None) -> func.FuncOp | None:
    """The function that `op` is or is in, if its signature is free to change."""
    while op is not None and not isinstance(op, func.FuncOp):
        op = op.parent_op()
    if op is None or (module := op.parent_op()) is None or not op.body.blocks:
        return None
    calls = (inner for inner in module.walk() if isinstance(inner, func.CallOp))
    return None if any(call.callee.root_reference == op.sym_name for call in calls) else op


def _make_argument(function: func.FuncOp, op: Operation, result: SSAValue) -> None:
    entry = function.body.blocks[0]
    _bypass(op, [result], [entry.insert_arg(result.type, len(entry.args))])
    _update_signature(function)


def _returns(function: func.FuncOp) -> list[Operation]:
    return [b.last_op for b in function.body.blocks if isinstance(b.last_op, func.ReturnOp)]


def _update_signature(function: func.FuncOp) -> None:
    outputs = [value.type for op in _returns(function)[:1] for value in op.operands]
    inputs = [argument.type for argument in function.body.blocks[0].args]
    function.properties["function_type"] = FunctionType.from_lists(inputs, outputs)
    function.arg_attrs = function.res_attrs = None


# Signatures


def _signatures(op: Operation) -> Iterator[Edit]:
    if not isinstance(op, func.FuncOp) or not _uncalled_function(op):
        return
    entry, returns = op.body.blocks[0], _returns(op)

    def edit(change: Callable[..., object], *arguments: object) -> Edit:
        def both() -> None:
            change(*arguments)
            _update_signature(op)

        return both

    for position in range(len(returns[0].operands) if returns else 0):
        yield edit(drop_operand, returns, position)
        source = returns[0].operands[position].owner
        if len(returns) == 1 and isinstance(source, Operation):
            for operand in source.operands:
                yield edit(returns[0].operands.__setitem__, position, operand)
    for argument in entry.args:
        if not is_used(argument):
            yield edit(entry.erase_arg, argument)
    # An unused argument may stay only because it decides which values the others are given.
    if not all(map(is_used, entry.args)):
        for argument in filter(is_used, entry.args):
            if isinstance(scalar := scalar_of(argument.type), Integer):
                for number in (0, 1, -1, 2, scalar.lowest, -scalar.lowest - 1):
                    yield edit(_fix_argument, entry, argument, constant(scalar, number))


def _fix_argument(entry: Block, argument: BlockArgument, literal: Operation) -> None:
    redirect(argument, insert_before(next(iter(entry.ops)), literal).results[0])
    entry.erase_arg(argument)


def _attributes(op: Operation) -> Iterator[Edit]:
    if op.name == "arith.constant" and (scalar := scalar_of(op.results[0].type)):
        if (value := _value_of(op.results[0])) is not None:
            simple: list[float] = [0, 1, -1, 2, 3, 4]
            ranks = [repr(n if isinstance(scalar, Integer) else float(n)) for n in simple]
            for number in simple[: ranks.index(repr(value)) if repr(value) in ranks else None]:
                yield partial(op.properties.update, constant(scalar, number).properties)
    elif op.name.startswith("arith.") and flags_of(op):
        plain = type(op).create().properties
        yield partial(op.properties.update, plain)
    if isinstance(op, func.FuncOp) and op.body.blocks and op.sym_visibility:
        yield partial(op.properties.pop, "sym_visibility")
    yield from (partial(op.attributes.pop, name) for name in op.attributes if name != "op_name__")


def _operands(op: Operation) -> Iterator[Edit]:
    """Read, in place of what an operation computed, one of the values that it computed it from."""
    for position, operand in enumerate(op.operands):
        if isinstance(operand.owner, Operation):
            for source in dict.fromkeys(operand.owner.operands):
                if source.type == operand.type:
                    yield partial(op.operands.__setitem__, position, source)


_STAGES: list[Edits] = [
    _runs,
    _signatures,
    inlinings,
    _removals,
    narrowings,
    _operands,
    _attributes,
]
