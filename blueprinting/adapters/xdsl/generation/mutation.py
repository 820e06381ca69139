"""Small random changes to a module, generated or a user's."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from itertools import islice
from random import Random

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Operation

from blueprinting.adapters.xdsl.evaluation.arithmetic import FLOAT_BINARY, INTEGER_BINARY
from blueprinting.adapters.xdsl.evaluation.scalars import Float, scalar_of
from blueprinting.adapters.xdsl.generation.editing import (
    arith_op,
    constant,
    insert_before,
    is_used,
    replace,
    values_before,
)
from blueprinting.adapters.xdsl.generation.expressions import Scope, Style, scalar_in, vary
from blueprinting.adapters.xdsl.generation.fairness import unfair_loops
from blueprinting.adapters.xdsl.generation.programs import STRUCTURES
from blueprinting.adapters.xdsl.generation.statements import Writer
from blueprinting.adapters.xdsl.ir.encoding import class_named, decode, encode
from blueprinting.fuzzing.toolkit.space import Hints

_NEAREST = 12
_TRIES = 8


def mutate(module: ModuleOp, random: Random, hints: Hints) -> ModuleOp | None:
    original = encode(module)
    copy, style = decode(original), Style(random)
    if style.chance(0.5):
        style.integer_ops = _mentioned(INTEGER_BINARY, hints) or style.integer_ops
        style.float_ops = _mentioned(FLOAT_BINARY, hints) or style.float_ops
    for _ in range(_TRIES):
        ops = [op for op in copy.walk() if op.operands or op.results]
        if not ops:
            return None
        random.choice(_EDITS)(random.choice(ops), style, hints)
        if style.chance(0.6) and encode(copy) != original:
            return copy if unfair_loops(copy) <= unfair_loops(module) else None
    return None


def _mentioned(names: Iterable[str], hints: Hints) -> list[str]:
    """The operations whose classes the pass's code names."""
    return [name for name in names if class_named(f"arith.{name}").__name__ in hints.constants]


def _use_constant(op: Operation, style: Style, hints: Hints) -> None:
    """Give an operand a literal: one that the pass mentions, one near it, or any."""
    random = style.random
    if op.operands:
        position = random.randrange(len(op.operands))
        if scalar := scalar_of(op.operands[position].type):
            numbers = [
                n for n in hints.constants if isinstance(n, int | float) and abs(n) < math.inf
            ]
            value = scalar.sample(random, 0.3)
            if numbers and style.chance(0.5):
                value = random.choice(numbers) + random.choice((0, 0, 0, 1, -1))
            # At the very start, it does not come between operations that a pattern looks for.
            place = op if style.chance(0.3) else _first_of_function(op)
            op.operands[position] = insert_before(place, constant(scalar, value)).results[0]


def _first_of_function(op: Operation) -> Operation:
    parent = op.parent_op()
    while parent is not None and parent.name.startswith("scf."):
        parent = parent.parent_op()
    return (isinstance(parent, func.FuncOp) and parent.body.blocks[0].first_op) or op


def _rewire(op: Operation, style: Style, hints: Hints) -> None:
    if op.operands:
        position = style.random.randrange(len(op.operands))
        fitting = (value for value in values_before(op) if value.type == op.operands[position].type)
        if nearest := list(islice(fitting, _NEAREST)):
            op.operands[position] = style.random.choice(nearest)


def _vary(op: Operation, style: Style, hints: Hints) -> None:
    style.flags = 0.5
    vary(op, style)


def _change_operator(op: Operation, style: Style, hints: Hints) -> None:
    """To another of its family, often one that a neighbour has or the pass mentions."""
    is_float = bool(op.results) and isinstance(scalar_of(op.results[0].type), Float)
    family = [f"arith.{name}" for name in (FLOAT_BINARY if is_float else INTEGER_BINARY)]
    if op.name in family:
        neighbours = [other.name for other in (op.prev_op, op.next_op) if other] * 5
        favoured = [f"arith.{name}" for name in (*style.integer_ops, *style.float_ops)] * 3
        choices = [name for name in (*family, *neighbours, *favoured) if name in family]
        name = style.random.choice(choices).removeprefix("arith.")
        new = arith_op(name, op.operands, op.result_types, op.properties if is_float else {})
        replace(op, insert_before(op, new).results)


def _bypass(op: Operation, style: Style, hints: Hints) -> None:
    stand_ins = [
        next((value for value in (*op.operands, *values_before(op)) if value.type == type), None)
        for type in op.result_types
    ]
    if op.next_op and (None not in stand_ins or not any(map(is_used, op.results))):
        replace(op, [value for value in stand_ins if value])


def _insert(op: Operation, style: Style, hints: Hints) -> None:
    """New statements just before `op`, which takes an operand from them if it can."""
    nearest = [*op.operands, *islice(values_before(op), _NEAREST)]
    values = [value for value in reversed(nearest) if scalar_of(value.type)]
    style.types = [scalar_in(value) for value in values] or style.types
    module, block = op.get_toplevel_object(), Block()
    assert isinstance(module, ModuleOp)
    scope = Scope(style, block, values, block, len(values))
    Writer(style, module, STRUCTURES).statements(scope, style.random.choice((1, 1, 2, 4)))
    for new in list(block.ops):
        insert_before(op, block.detach_op(new))
    for value in scope.unused():
        if fitting := [i for i, operand in enumerate(op.operands) if operand.type == value.type]:
            op.operands[style.random.choice(fitting)] = value


_EDITS: list[Callable[[Operation, Style, Hints], None]] = [
    *[_use_constant, _rewire, _insert] * 2,
    _vary,
    _change_operator,
    _bypass,
]
