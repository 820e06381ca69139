"""Filling a block with expressions, calls, effects and nested control flow."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from xdsl.dialects import cf, func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, SSAValue

from blueprinting.adapters.xdsl.evaluation.scalars import Integer
from blueprinting.adapters.xdsl.generation.editing import is_used, type_of
from blueprinting.adapters.xdsl.generation.expressions import (
    EXPRESSIONS,
    Scope,
    Style,
    binary,
    scalar_in,
)
from blueprinting.adapters.xdsl.ir.encoding import text_of

Structure = Callable[["Writer", Scope, int], None]
"""Writes control flow that holds so many statements."""

_DEEPEST = 3


class Writer:
    def __init__(self, style: Style, module: ModuleOp, structures: Sequence[Structure]) -> None:
        self.style, self.module = style, module
        self.expressions = [binary, *style.some(EXPRESSIONS)]
        self.structures = style.some(structures)
        self.structured = style.random.choice((0.0, 0.15, 0.3, 0.5, 0.8))
        self.effects = style.random.choice((0.0, 0.0, 0.1, 0.25))
        self.depth = 0
        self.helper: func.FuncOp | None = None
        self.early_exits: list[Scope] = []
        """Blocks that will return, once the function's result types are known."""

    def statements(self, scope: Scope, budget: int) -> None:
        style, random = self.style, self.style.random
        while budget > 0:
            spent = 1
            if budget > 1 and self.depth < _DEEPEST and style.chance(self.structured):
                spent = budget if style.chance(0.35) else random.randint(2, budget)
                self.depth += 1
                random.choice(self.structures)(self, scope, spent - 1)
                self.depth -= 1
            elif self.helper and style.chance(0.2):
                _call(scope, self.helper, scope.results(self.helper.function_type.inputs.data))
            elif style.chance(self.effects):
                self.effect(scope)
            else:
                random.choice(self.expressions)(scope)
            budget -= spent

    def effect(self, scope: Scope) -> None:
        scalar = scope.any_type()
        if self.style.chance(0.1):
            scope.add(cf.AssertOp(scope.condition(), "holds"))
        elif self.style.chance(0.4):
            _call(scope, self.external("read", [], [type_of(scalar)]), [])
        else:
            self.write(scope, scope.result(scalar))

    def write(self, scope: Scope, value: SSAValue) -> None:
        _call(scope, self.external("write", [value.type], []), [value])

    def external(self, verb: str, inputs: list[Attribute], outputs: list[Attribute]) -> func.FuncOp:
        name = f"{verb}_{text_of((inputs or outputs)[0])}"
        for op in self.module.ops:
            if isinstance(op, func.FuncOp) and op.sym_name.data == name:
                return op
        self.module.body.block.add_op(declaration := func.FuncOp.external(name, inputs, outputs))
        return declaration

    def keep_alive(self, scope: Scope, passed: list[SSAValue]) -> None:
        """Let most of what a block has computed reach `passed`, or else an effect."""
        for value in [result for op in scope.block.ops for result in op.results]:
            if value in passed or is_used(value) or value.op.name == "arith.constant":
                continue
            scalar = scalar_in(value)
            fitting = [i for i, other in enumerate(passed) if other.type == value.type]
            if fitting and self.style.chance(0.8):
                names = ("addi", "xori") if isinstance(scalar, Integer) else ("addf",)
                operands = [passed[fitting[0]], value]
                passed[fitting[0]] = scope.arith(self.style.random.choice(names), operands, scalar)
            elif self.style.chance(0.9 if self.effects or not passed else 0.3):
                self.write(scope, value)


def _call(scope: Scope, callee: func.FuncOp, arguments: Sequence[SSAValue]) -> None:
    scope.add(func.CallOp(callee.sym_name.data, arguments, callee.function_type.outputs.data))
