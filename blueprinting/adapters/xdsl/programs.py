"""Writing random modules: functions, calls, structured control flow and branches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from random import Random

from xdsl.dialects import cf, func, scf
from xdsl.dialects.builtin import DenseArrayBase, ModuleOp, i64
from xdsl.ir import Attribute, Block, Operation, Region, SSAValue

from blueprinting.adapters.xdsl.editing import (
    Edge,
    arith_op,
    is_used,
    switch,
    type_of,
    wild_loops,
)
from blueprinting.adapters.xdsl.encoding import attribute_from, text_of
from blueprinting.adapters.xdsl.expressions import EXPRESSIONS, Scope, Style, binary
from blueprinting.adapters.xdsl.scalars import BOOL, INDEX, Integer, Scalar, scalar_of

_DEEPEST = 3
_I32 = Integer("i32", 32)


def generate(random: Random, size: int) -> ModuleOp:
    while True:
        writer = Writer(Style(random), ModuleOp([]))
        budget = size // 2 + 1  # constants, terminators and declarations are the other half
        if budget > 4 and writer.style.chance(0.15):
            writer.function("helper", budget // 3, "private")
            budget -= budget // 3
        writer.function("main", budget, None)
        if not wild_loops(writer.module):
            return writer.module


class Writer:
    """Writes functions into a module. A budget counts statements, at any depth."""

    def __init__(self, style: Style, module: ModuleOp) -> None:
        self.style, self.random, self.module = style, style.random, module
        self.depth = 0
        self.helpers: list[func.FuncOp] = []
        self.early_exits: list[Scope] = []
        self.expressions = [binary, *style.some(EXPRESSIONS)]
        structures = [self.conditional, self.for_loop, self.for_loop, self.branches] * 2
        structures += [self.while_loop, self.index_switch, self.execute_region]
        self.structures: list[Callable[[Scope, int], None]] = style.some(structures)
        self.structured = self.random.choice((0.0, 0.15, 0.3, 0.5, 0.8))
        self.effects = self.random.choice((0.0, 0.0, 0.1, 0.25))

    def function(self, name: str, budget: int, visibility: str | None) -> None:
        style = self.style
        scalars = self.random.choices([*style.types * 3, BOOL], k=self.random.randint(0, 3))
        entry = Block(arg_types=map(type_of, scalars))
        body, scope = Region(entry), Scope(style, entry, list(entry.args), entry)
        self.statements(scope, budget)
        results = [v for v in scope.unused() if v.owner is not entry and style.chance(0.93)]
        results = results or [scope.result(scope.any_type())]
        scope.add(func.ReturnOp(*results))
        types = [value.type for value in results]
        while self.early_exits:
            exit = self.early_exits.pop()
            exit.add(func.ReturnOp(*_results(exit, types)))
        if style.chance(0.1):  # a block may stand before one that dominates it
            for block in list(body.blocks)[:0:-1]:
                body.add_block(body.detach_block(block))
        function = func.FuncOp(name, ([arg.type for arg in entry.args], types), body, visibility)
        self.module.body.block.add_op(function)
        self.helpers.append(function)

    def statements(self, scope: Scope, budget: int) -> None:
        style = self.style
        while budget > 0:
            spent = 1
            if budget > 1 and self.depth < _DEEPEST and style.chance(self.structured):
                spent = budget if style.chance(0.35) else self.random.randint(2, budget)
                self.depth += 1
                self.random.choice(self.structures)(scope, spent - 1)
                self.depth -= 1
            elif self.helpers and style.chance(0.2):
                self.call(scope, self.random.choice(self.helpers))
            elif style.chance(self.effects):
                self.effect(scope)
            else:
                self.random.choice(self.expressions)(scope)
            budget -= spent

    # Calls and effects

    def call(self, scope: Scope, callee: func.FuncOp, arguments: Sequence[SSAValue] = ()) -> None:
        type = callee.function_type
        arguments = arguments or _results(scope, type.inputs.data)
        scope.add(func.CallOp(callee.sym_name.data, arguments, type.outputs.data))

    def external(self, name: str, inputs: list[Attribute], outputs: list[Attribute]) -> func.FuncOp:
        name = f"{name}_{text_of((inputs or outputs)[0])}"
        for op in self.module.ops:
            if isinstance(op, func.FuncOp) and op.sym_name.data == name:
                return op
        self.module.body.block.add_op(declaration := func.FuncOp.external(name, inputs, outputs))
        return declaration

    def effect(self, scope: Scope) -> None:
        type = type_of(scope.any_type())
        if self.style.chance(0.1):
            scope.add(cf.AssertOp(scope.condition(), "holds"))
        elif self.style.chance(0.4):
            self.call(scope, self.external("read", [], [type]))
        else:
            self.call(scope, self.external("write", [type], []))

    def keep_alive(self, scope: Scope, passed: list[SSAValue]) -> None:
        """Let most of what a block has computed reach `passed`, or else an effect."""
        for value in [result for op in scope.block.ops for result in op.results]:
            if value in passed or is_used(value) or value.owner.name == "arith.constant":
                continue
            scalar = _scalar(value.type)
            fitting = [i for i, other in enumerate(passed) if other.type == value.type]
            if fitting and self.style.chance(0.8):
                name = self.random.choice(
                    ("addi", "xori") if isinstance(scalar, Integer) else ("addf",)
                )
                passed[fitting[0]] = scope.arith(name, [passed[fitting[0]], value], scalar)
            elif self.style.chance(0.9 if self.effects or not passed else 0.3):
                self.call(scope, self.external("write", [value.type], []), [value])

    # Structured control flow

    def carried(self, scope: Scope) -> list[SSAValue]:
        """The first values of a loop's variables."""
        return [
            scope.result(scope.any_type()) for _ in range(self.random.choice((0, 1, 1, 1, 2, 3)))
        ]

    def arm(self, scope: Scope, budget: int, types: Sequence[Attribute]) -> Region:
        """Finish a region that yields `types`."""
        self.statements(scope, budget)
        passed = _results(scope, types)
        self.keep_alive(scope, passed)
        scope.add(scf.YieldOp(*passed))
        return scope.block.parent or Region(scope.block)

    def arms(self, scope: Scope, budget: int, count: int) -> tuple[list[Attribute], list[Region]]:
        types = [type_of(scope.any_type()) for _ in range(self.random.choice((0, 1, 1, 1, 2)))]
        return types, [self.arm(scope.inside(), n, types) for n in self.shares(budget, count)]

    def shares(self, budget: int, count: int) -> list[int]:
        owners = self.random.choices(range(count), k=budget)
        return [owners.count(owner) for owner in range(count)]

    def conditional(self, scope: Scope, budget: int) -> None:
        condition = scope.condition()
        if self.style.chance(0.15):
            scope.add(scf.IfOp(condition, [], self.arm(scope.inside(), budget, [])))
        else:
            types, (then, otherwise) = self.arms(scope, budget, 2)
            scope.add(scf.IfOp(condition, types, then, otherwise))

    def cases(self, scalar: Integer) -> list[int]:
        count = self.random.choice((0, 1, 1, 2, 2, 3))
        drawn = (scalar.sample(self.random, self.style.extreme / 2) for _ in range(count))
        return list(dict.fromkeys(drawn))

    def index_switch(self, scope: Scope, budget: int) -> None:
        flag, cases = scope.operand(INDEX), self.cases(INDEX)
        types, (default, *regions) = self.arms(scope, budget, len(cases) + 1)
        values = DenseArrayBase.from_list(i64, cases)
        scope.add(scf.IndexSwitchOp(flag, values, default, regions, types))

    def execute_region(self, scope: Scope, budget: int) -> None:
        inner, types = scope.inside(), [type_of(scope.any_type())]
        Region(inner.block)  # a block that has a region may branch
        scope.add(scf.ExecuteRegionOp(types, self.arm(inner, budget, types)))

    def counter_type(self) -> Integer:
        integers = [t for t in self.style.types if isinstance(t, Integer) and 8 <= t.width <= 64]
        return self.random.choice([INDEX, *integers * 3])

    def for_loop(self, scope: Scope, budget: int) -> None:
        scalar, carried = self.counter_type(), self.carried(scope)
        if self.style.chance(0.4):
            carried.append(scope.result(scalar))
        self.loop_nest(scope, budget, self.bounds(scope, scalar, None), carried, [])

    def bounds(self, scope: Scope, scalar: Integer, tile: SSAValue | None) -> list[SSAValue]:
        """Mostly constants, for a few iterations. An inner loop may span the outer one's step."""
        style, random = self.style, self.random
        start = random.choice((0, 0, 0, 0, 1, scalar.sample(random, style.extreme / 2)))
        stride = random.choice((1, 1, 1, 2, 2, 3, 4, 8))
        span = stride * random.choice((0, 1, 1, 2, 2, 3, 4))
        span += random.choice((1, 1, -1, -3)) if style.chance(0.3) else 0
        lower, upper, step = (
            (style.chance(variable) and scope.existing(scalar)) or scope.number(scalar, value)
            for value, variable in ((start, 0.1), (start + span, 0.2), (stride, 0.06))
        )
        return [lower, tile if tile and style.chance(0.4) else upper, step]

    def loop_nest(
        self,
        scope: Scope,
        budget: int,
        bounds: list[SSAValue],
        carried: Sequence[SSAValue],
        outer_counters: list[SSAValue],
    ) -> None:
        style, scalar, types = self.style, _scalar(bounds[0].type), [v.type for v in carried]
        assert isinstance(scalar, Integer)
        body = scope.inside([bounds[0].type, *types])
        counter, *variables = body.block.args
        counters = [*outer_counters, counter]
        if len(counters) < _DEEPEST and style.chance(0.3 / len(counters)):
            inner = self.bounds(scope if style.chance(0.8) else body, scalar, bounds[2])
            self.loop_nest(body, budget, inner, variables, counters)
            budget = 0 if style.chance(0.8) else 1
        elif style.chance(0.6):
            _subscript(body, counters, scalar)
        elif style.chance(0.5):
            body.values = [value for value in body.values if value not in counters]
        scope.add(
            scf.ForOp(bounds[0], bounds[1], bounds[2], carried, self.arm(body, budget, types))
        )

    def count_up(self, scope: Scope, counter: SSAValue) -> tuple[SSAValue, SSAValue]:
        """The next value of a loop's counter, and whether the loop goes on."""
        scalar = _scalar(counter.type)
        one, limit = scope.number(scalar, 1), scope.number(scalar, self.random.randint(1, 4))
        following = scope.add(arith_op("addi", [counter, one], [counter.type])).results[0]
        less = {"predicate": attribute_from("2 : i64")}
        test = scope.add(arith_op("cmpi", [following, limit], [type_of(BOOL)], less))
        return following, test.results[0]

    def while_loop(self, scope: Scope, budget: int) -> None:
        carried = [scope.number(self.counter_type(), 0), *self.carried(scope)]
        before, (first, second) = scope.inside([v.type for v in carried]), self.shares(budget, 2)
        self.statements(before, first)
        counter, going_on = self.count_up(before, before.block.args[0])
        if self.style.chance(0.3):
            going_on = before.arith("andi", [going_on, before.condition()], BOOL)
        passed = self.carried(before)
        self.keep_alive(before, passed)
        before.add(scf.ConditionOp(going_on, counter, *passed))
        types = [value.type for value in (counter, *passed)]
        after = self.arm(scope.inside(types), second, [value.type for value in carried[1:]]).block
        assert after.last_op is not None and after.parent is not None
        after.last_op.operands = [after.args[0], *after.last_op.operands]
        scope.add(scf.WhileOp(carried, types, Region(before.block), after.parent))

    # Branches

    def branches(self, scope: Scope, budget: int) -> None:
        """A graph of blocks, after which `scope` is the last. Only counted loops branch back."""
        region, style, random = scope.block.parent, self.style, self.random
        if region is None:
            self.execute_region(scope, budget) if style.chance(0.3) else self.conditional(
                scope, budget
            )
            return
        count = random.randint(1, min(2 + budget // 2, 6))
        heads = {i for i in range(count - 1) if style.chance(0.15)}
        blocks = [
            Block(
                arg_types=[type_of(_I32)] * (i in heads)
                + [type_of(scope.any_type()) for _ in range(random.choice((0, 0, 1, 1, 2)))]
            )
            for i in range(count)
        ]
        graph, start = _Graph(self, [blocks[i] for i in sorted(heads)]), list(scope.values)
        graph.terminate(scope, blocks)
        for position, (block, share) in enumerate(
            zip(blocks, self.shares(budget, count), strict=True)
        ):
            scope.block, scope.values = block, [*graph.visible.get(block, start), *block.args]
            region.add_block(block)
            self.statements(scope, share if style.chance(0.6) else 0)
            if later := blocks[position + 1 :]:
                graph.terminate(scope, later)


class _Graph:
    """The edges among some blocks, written in order, and what dominates each block so far."""

    def __init__(self, writer: Writer, heads: list[Block]) -> None:
        self.writer, self.heads = writer, heads
        self.visible: dict[Block, list[SSAValue]] = {}
        self.flag: SSAValue | None = None

    def edge(self, scope: Scope, target: Block, counter: SSAValue | None = None) -> Edge:
        if target not in self.heads:
            return target, _results(scope, [arg.type for arg in target.args])
        rest = _results(scope, [arg.type for arg in target.args[1:]])
        return target, [counter or scope.number(_I32, 0), *rest]

    def terminate(self, scope: Scope, later: list[Block]) -> None:
        writer, style, random = self.writer, scope.style, scope.style.random

        def forward() -> Edge:
            region = scope.block.parent
            if region is None or region is not scope.entry.parent or style.chance(0.93):
                return self.edge(scope, random.choice(later))
            region.add_block(exit := Block())
            writer.early_exits.append(Scope(style, exit, list(scope.values), scope.entry))
            return exit, []

        unreached = [block for block in later if block not in self.visible]
        target = unreached[0] if unreached and style.chance(0.95) else random.choice(later)
        first = target, list(self.edge(scope, target)[1])
        if scope.block in self.visible and target not in self.heads:
            writer.keep_alive(scope, first[1])
        open_loops = [head for head in self.heads if head.args[0] in scope.values]
        op: Operation
        if open_loops and style.chance(0.6):
            head = random.choice(open_loops)
            counter, going_on = writer.count_up(scope, head.args[0])
            op = cf.ConditionalBranchOp(going_on, *self.edge(scope, head, counter), *first)
        elif style.chance(0.3):
            op = cf.BranchOp(first[0], *first[1])
        else:
            op = self.choice(scope, first, forward)
        scope.block.add_op(op)
        for target in op.successors:
            if target in later:
                known = set(self.visible.get(target, scope.values))
                self.visible[target] = [value for value in scope.values if value in known]

    def choice(self, scope: Scope, first: Edge, forward: Callable[[], Edge]) -> Operation:
        """A conditional branch or a switch, often on the same value as the one before."""
        style, writer = scope.style, self.writer
        if self.flag is None or self.flag not in scope.values or style.chance(0.5):
            integer = writer.counter_type()
            is_switch, integer = style.chance(0.4), _I32 if integer is INDEX else integer
            self.flag = scope.operand(integer) if is_switch else scope.condition()
        scalar = _scalar(self.flag.type)
        assert isinstance(scalar, Integer)
        cases = [0] if scalar == BOOL else writer.cases(scalar)
        edges = [first, *(first if style.chance(0.1) else forward() for _ in cases)]
        style.random.shuffle(edges)
        if scalar == BOOL:
            return cf.ConditionalBranchOp(self.flag, *edges[0], *edges[1])
        return switch(self.flag, edges[0], dict(zip(cases, edges[1:], strict=True)))


def _subscript(scope: Scope, counters: list[SSAValue], scalar: Integer) -> None:
    """Sums and products of loop counters and other values, as in indexing an array."""
    style, (value, *terms) = scope.style, counters
    scope.values = [v for v in scope.values if v not in counters or style.chance(0.2)]
    terms += [scope.operand(scalar) for _ in range(style.random.choice((0, 1, 1, 2)))]
    for term in terms:
        name = style.random.choice(("addi", "addi", "addi", "muli", "muli", "subi"))
        value = scope.arith(name, style.random.sample([value, term], 2), scalar)
    if not terms:
        scope.values.append(value)


def _scalar(type: Attribute) -> Scalar:
    scalar = scalar_of(type)
    assert scalar is not None
    return scalar


def _results(scope: Scope, types: Sequence[Attribute]) -> list[SSAValue]:
    """A value of each type. If the last operation gives just those, they are often handed on."""
    last = scope.block.last_op
    if last and [r.type for r in last.results] == list(types) and scope.style.chance(0.8):
        return list(last.results)
    return [scope.result(_scalar(type)) for type in types]
