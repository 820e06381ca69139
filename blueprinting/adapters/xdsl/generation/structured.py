"""The operations of `scf`, with random bodies."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects import scf
from xdsl.dialects.builtin import DenseArrayBase, i64
from xdsl.ir import Attribute, Block, Region, SSAValue

from blueprinting.adapters.xdsl.evaluation.arithmetic import DIVISIONS
from blueprinting.adapters.xdsl.evaluation.scalars import BOOL, INDEX, Integer
from blueprinting.adapters.xdsl.generation.editing import arith_op, type_of
from blueprinting.adapters.xdsl.generation.expressions import Scope, scalar_in
from blueprinting.adapters.xdsl.generation.statements import Writer
from blueprinting.adapters.xdsl.ir.encoding import attribute_from

_DEEPEST_NEST = 3
_UNEQUAL, _SIGNED_LESS = ({"predicate": attribute_from(f"{n} : i64")} for n in (1, 2))


def _arm(writer: Writer, scope: Scope, budget: int, types: Sequence[Attribute]) -> Region:
    """Finish a region that yields `types`."""
    writer.statements(scope, budget)
    passed = scope.results(types)
    writer.keep_alive(scope, passed)
    scope.add(scf.YieldOp(*passed))
    return scope.block.parent or Region(scope.block)


def _arms(
    writer: Writer, scope: Scope, budget: int, count: int
) -> tuple[list[Attribute], list[Region]]:
    types = scope.some_types((0, 1, 1, 1, 2))
    shares = scope.style.shares(budget, count)
    return types, [_arm(writer, scope.inside(), share, types) for share in shares]


def conditional(writer: Writer, scope: Scope, budget: int) -> None:
    condition = scope.condition()
    if scope.style.chance(0.15):
        scope.add(scf.IfOp(condition, [], _arm(writer, scope.inside(), budget, [])))
    else:
        types, (then, otherwise) = _arms(writer, scope, budget, 2)
        scope.add(scf.IfOp(condition, types, then, otherwise))


def index_switch(writer: Writer, scope: Scope, budget: int) -> None:
    flag, cases = scope.operand(INDEX), scope.style.cases(INDEX)
    types, (default, *regions) = _arms(writer, scope, budget, len(cases) + 1)
    scope.add(
        scf.IndexSwitchOp(flag, DenseArrayBase.from_list(i64, cases), default, regions, types)
    )


def execute_region(writer: Writer, scope: Scope, budget: int) -> None:
    if hasattr(scf, "ExecuteRegionOp"):  # older releases lack it
        inner, types = scope.inside(), scope.some_types((1, 1, 2))
        Region(inner.block)  # a block that has a region may branch
        scope.add(scf.ExecuteRegionOp(types, _arm(writer, inner, budget, types)))


def for_loop(writer: Writer, scope: Scope, budget: int) -> None:
    scalar, carried = scope.style.counter_type(), scope.results(scope.some_types((0, 0, 1, 1, 2)))
    if scope.style.chance(0.5):
        carried.append(scope.result(scalar))
    _nest(writer, scope, budget, _bounds(scope, scalar), carried, [])


def guarded(writer: Writer, scope: Scope, budget: int) -> None:
    """A division that is defined only where it stands: under a test, or in a loop that far."""
    style, scalar = scope.style, scope.style.counter_type()
    divisor, zero, types = scope.result(scalar), scope.number(scalar, 0), [type_of(scalar)]
    operands, is_loop = [scope.operand(scalar), divisor], style.chance(0.5)
    inner = scope.inside(types * 2 * is_loop)
    inner.arith(style.random.choice(list(DIVISIONS)), operands, scalar)
    body = _arm(writer, inner, budget - 1, types)
    if is_loop:
        scope.add(scf.ForOp(zero, divisor, scope.number(scalar, 1), [zero], body))
    else:
        test = scope.add(arith_op("cmpi", [divisor, zero], [type_of(BOOL)], _UNEQUAL))
        scope.add(scf.IfOp(test, types, body, _arm(writer, scope.inside(), 0, types)))


def _bounds(scope: Scope, scalar: Integer) -> list[SSAValue]:
    """Mostly constants, for a few iterations. Else arguments, or the counters of outer loops."""
    style, random = scope.style, scope.style.random
    start = random.choice((0, 0, 0, 0, 1, 2, scalar.sample(random, style.extreme / 2)))
    stride = random.choice((1, 1, 1, 2, 2, 3, 4, 8))
    span = stride * random.choice((0, 1, 1, 2, 2, 3, 4))
    span += random.choice((1, 1, -1, -3)) if style.chance(0.3) else 0

    def bound(number: int, variable: float) -> SSAValue:
        value = scope.existing(scalar) if style.chance(variable) else None
        if value and (isinstance(value.owner, Block) or style.chance(0.2)):
            return value
        return scope.number(scalar, number)

    return [bound(start, 0.15), bound(start + span, 0.3), bound(stride, 0.08)]


def _nest(
    writer: Writer,
    scope: Scope,
    budget: int,
    bounds: list[SSAValue],
    carried: Sequence[SSAValue],
    outer_counters: list[SSAValue],
) -> None:
    """A loop, and at times another directly inside it, to which it hands its variables."""
    style, scalar, types = scope.style, scalar_in(bounds[0]), [value.type for value in carried]
    assert isinstance(scalar, Integer)
    body = scope.inside([bounds[0].type, *types])
    counter, *variables = body.block.args
    counters = [*outer_counters, counter]
    if len(counters) < _DEEPEST_NEST and style.chance(0.35 / len(counters)):
        inner = _bounds(scope if style.chance(0.8) else body, scalar)
        if style.chance(0.4):  # as after tiling
            inner[1] = bounds[2]
        _nest(writer, body, budget, inner, variables, counters)
        budget = 0 if style.chance(0.8) else 1
    elif style.chance(0.8):
        body.values = [value for value in body.values if value not in counters or style.chance(0.1)]
        if style.chance(0.55):
            _subscript(body, counters, scalar)
    lower, upper, step = bounds
    scope.add(scf.ForOp(lower, upper, step, carried, _arm(writer, body, budget, types)))


def _subscript(scope: Scope, counters: list[SSAValue], scalar: Integer) -> None:
    """Sums and products of loop counters and other values, as in indexing an array."""
    random, (value, *terms) = scope.style.random, counters
    terms += [scope.operand(scalar) for _ in range(random.choice((0, 0, 1)) + (not terms))]
    for term in terms:
        name = random.choice(("addi", "addi", "addi", "muli", "muli", "subi"))
        value = scope.arith(name, random.sample([value, term], 2), scalar)


def count_up(scope: Scope, counter: SSAValue) -> tuple[SSAValue, SSAValue]:
    """The next value of a loop's counter, and whether the loop goes on."""
    one, limit = (
        scope.number(scalar_in(counter), n) for n in (1, scope.style.random.randint(1, 4))
    )
    following = scope.add(arith_op("addi", [counter, one], [counter.type])).results[0]
    test = scope.add(arith_op("cmpi", [following, limit], [type_of(BOOL)], _SIGNED_LESS))
    return following, test.results[0]


def while_loop(writer: Writer, scope: Scope, budget: int) -> None:
    style, types = scope.style, scope.some_types((0, 1, 1, 2))
    carried = [scope.number(style.counter_type(), 0), *scope.results(types)]
    before, (first, second) = scope.inside([v.type for v in carried]), style.shares(budget, 2)
    writer.statements(before, first)
    counter, going_on = count_up(before, before.block.args[0])
    if style.chance(0.3):
        going_on = before.arith("andi", [going_on, before.condition()], BOOL)
    passed = before.results(types if style.chance(0.6) else before.some_types((0, 1, 2)))
    writer.keep_alive(before, passed)
    before.add(scf.ConditionOp(going_on, counter, *passed))
    results = [value.type for value in (counter, *passed)]
    after = _arm(writer, scope.inside(results), second, types)
    *_, end = after.block.ops
    end.operands = [after.block.args[0], *end.operands]
    scope.add(scf.WhileOp(carried, results, Region(before.block), after))
