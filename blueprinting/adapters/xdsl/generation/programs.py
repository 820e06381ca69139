"""Random modules: one public function, and at times a private one for it to call."""

from __future__ import annotations

from random import Random

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, Region

from blueprinting.adapters.xdsl.generation.branches import branches
from blueprinting.adapters.xdsl.generation.expressions import Scope, Style
from blueprinting.adapters.xdsl.generation.fairness import unfair_loops
from blueprinting.adapters.xdsl.generation.statements import Structure, Writer
from blueprinting.adapters.xdsl.generation.structured import (
    conditional,
    execute_region,
    for_loop,
    guarded,
    index_switch,
    while_loop,
)

STRUCTURES: list[Structure] = [
    *[for_loop, branches] * 4,
    *[conditional] * 3,
    while_loop,
    index_switch,
    execute_region,
    guarded,
]


def generate(random: Random, size: int) -> ModuleOp:
    while True:
        writer = Writer(Style(random), ModuleOp([]), STRUCTURES)
        budget = size // 2 + 1  # constants, terminators and declarations are the other half
        if budget > 4 and writer.style.chance(0.15):
            writer.helper = _function(writer, "helper", budget // 3, "private")
            budget -= budget // 3
        _function(writer, "main", budget, None)
        if not unfair_loops(writer.module):
            return writer.module


def _function(writer: Writer, name: str, budget: int, visibility: str | None) -> func.FuncOp:
    style, entry = writer.style, Block()
    body, scope = Region(entry), Scope(style, entry, [], entry)
    for scalar in style.random.choices(style.types, k=style.random.randint(0, 2)):
        scope.new_argument(scalar)
    writer.statements(scope, budget)
    results = [value for value in scope.unused() if value.owner is not entry and style.chance(0.93)]
    results = results or [scope.result(scope.any_type())]
    scope.add(func.ReturnOp(*results))
    outputs = [value.type for value in results]
    while writer.early_exits:
        early = writer.early_exits.pop()
        early.add(func.ReturnOp(*early.results(outputs)))
    function = func.FuncOp(
        name, ([argument.type for argument in entry.args], outputs), body, visibility
    )
    writer.module.body.block.add_op(function)
    return function
