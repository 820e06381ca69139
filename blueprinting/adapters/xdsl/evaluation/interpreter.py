"""Running `func`, `scf` and `cf`: what a call returns, and which effects it has on the way."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import product
from random import Random
from typing import Any, Literal, NamedTuple

from xdsl.dialects import cf, func, scf
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Block, Operation, Region

from blueprinting.adapters.xdsl.evaluation.arithmetic import Function, Undefined, Unknown, meaning
from blueprinting.adapters.xdsl.evaluation.scalars import BOOL, Integer, scalar_of
from blueprinting.adapters.xdsl.ir.encoding import name_of, text_of
from blueprinting.adapters.xdsl.verification.verifier import edges

FUEL = 10_000
"""The most operations that one call may execute."""
_CALL_DEPTH = 40
# xDSL's own test files make and consume their values with these.
_OBSERVED = (
    "test.op",
    "test.op_with_memwrite",
    *(f"printf.print_{what}" for what in ("format", "int", "char")),
)

Values = tuple[Any, ...]
Frame = dict[int, Any]
"""The values of one activation, by the `id` of their SSA value, whose own hash is slow."""
Step = tuple[Function, list[int], int | list[int]]


class Effect(NamedTuple):
    name: str
    arguments: Values
    results: Values


@dataclass
class Outcome:
    ending: Literal["returns", "aborts", "undefined", "endless", "unknown"] = "returns"
    reason: str = ""
    values: Values = ()
    effects: list[Effect] = field(default_factory=list)
    steps: int = 0
    is_only_answer: bool = True


class _Aborted(Exception):
    pass


class _OutOfFuel(Exception):
    pass


def sample(type: Attribute, random: Random, extreme: float) -> Any:
    """A value of any type. One that is not a scalar can only be passed on."""
    if (scalar := scalar_of(type)) is None:
        return f"<{text_of(type)} {random.getrandbits(16)}>"
    return scalar.sample(random, extreme)


def readable(values: Sequence[Any], types: Sequence[Attribute]) -> Values:
    """With False and True for the 0 and -1 of an i1."""
    return tuple(
        bool(value) if value is not None and scalar_of(type) == BOOL else value
        for value, type in zip(values, types, strict=True)
    )


class Interpreter:
    def __init__(self, module: ModuleOp) -> None:
        self.functions = {op.sym_name.data: op for op in module.ops if isinstance(op, func.FuncOp)}
        self.compiled: dict[int, tuple[list[int], list[Step], Operation | None]] = {}
        self.outcome, self.world, self.depth = Outcome(), "", 0
        self.frame: Frame = {}

    def run(self, body: Region, arguments: Values, world: str) -> Outcome:
        """`world` seeds what external functions return."""
        outcome = self.outcome = Outcome()
        self.world, self.frame, self.depth = world, {}, 0
        try:
            returned = self.region(body, arguments)
            if isinstance(body.parent, func.FuncOp):
                outcome.values = readable(returned, body.parent.function_type.outputs.data)
        except _Aborted:
            outcome.ending = "aborts"
        except _OutOfFuel:
            outcome.ending = "endless"
        except Undefined as error:
            outcome.ending, outcome.reason = "undefined", str(error)
        except KeyError:  # the verifier allows this outside functions
            outcome.ending, outcome.reason = "undefined", "a value is used before its definition"
        except (Unknown, RecursionError) as error:
            outcome.ending, outcome.reason = "unknown", str(error)
        return outcome

    def latitude(self) -> None:
        self.outcome.is_only_answer = False

    def region(self, region: Region, arguments: Values) -> Values:
        frame, outcome, block = self.frame, self.outcome, region.first_block
        while block is not None:
            parameters, steps, last = self.compiled.get(id(block)) or self.compile(block)
            outcome.steps += len(steps) + 1
            if outcome.steps > FUEL:
                raise _OutOfFuel
            frame.update(zip(parameters, arguments, strict=True))
            for function, operands, results in steps:
                value = function(*[frame[operand] for operand in operands])
                if isinstance(results, int):
                    frame[results] = value
                else:
                    frame.update(zip(results, value, strict=True))
            if last is None:
                break
            block, passed = self.destination(last) if last.successors else (None, last.operands)
            arguments = tuple([frame[id(value)] for value in passed])
        return arguments

    def compile(self, block: Block) -> tuple[list[int], list[Step], Operation | None]:
        ops = [op for op in block.ops if not isinstance(op, func.FuncOp)]
        last = None if isinstance(block.parent_op(), ModuleOp) or not ops else ops.pop()
        if last is not None and not last.name.startswith(("func.", "scf.", "cf.")):
            raise Unknown(name_of(last))
        compiled = list(map(id, block.args)), list(map(self.step, ops)), last
        self.compiled[id(block)] = compiled
        return compiled

    def step(self, op: Operation) -> Step:
        operands, results = list(map(id, op.operands)), list(map(id, op.results))
        if op.name.startswith(("arith.", "varith.")) and results:
            return meaning(op, self.latitude), operands, results if results[1:] else results[0]
        method = _METHODS.get(op.name)
        if method is None or (op.name in _OBSERVED and op.regions):
            raise Unknown(name_of(op))
        return lambda *values: method(self, op, values), operands, results

    def destination(self, op: Operation) -> tuple[Block | None, Sequence[Any]]:
        if isinstance(op, cf.BranchOp):
            return op.successor, op.operands
        flag = _defined(op, self.frame[id(op.operands[0])])
        if isinstance(op, cf.SwitchOp):
            return edges(op)[_case(op, op.case_values, flag)]
        return edges(op)[0 if flag else 1]

    def call(self, op: func.CallOp, arguments: Values) -> Values:
        name = op.callee.root_reference.data
        if (callee := self.functions.get(name)) is None:
            raise Unknown(f"a call of @{name}")
        if not callee.body.blocks:
            return self.effect(f"@{name}", op, arguments)
        if self.depth == _CALL_DEPTH:
            raise Unknown(f"calls nested over {_CALL_DEPTH} deep")
        caller, self.frame, self.depth = self.frame, {}, self.depth + 1
        results = self.region(callee.body, arguments)
        self.frame, self.depth = caller, self.depth - 1
        return results

    def observe(self, op: Operation, arguments: Values) -> Values:
        return self.effect(op.name, op, arguments)

    def effect(self, name: str, op: Operation, arguments: Values) -> Values:
        effects, results = self.outcome.effects, []
        if op.results:
            random = Random(f"{self.world} {len(effects)}")
            results = [sample(type, random, 0.2) for type in op.result_types]
        shown = readable(arguments, op.operand_types), readable(results, op.result_types)
        effects.append(Effect(name, *shown))
        return tuple(results)

    def assertion(self, op: cf.AssertOp, arguments: Values) -> Values:
        if not _defined(op, arguments[0]):
            raise _Aborted
        return ()

    def conditional(self, op: scf.IfOp, arguments: Values) -> Values:
        return self.region(op.regions[0 if _defined(op, arguments[0]) else 1], ())

    def index_switch(self, op: scf.IndexSwitchOp, arguments: Values) -> Values:
        return self.region(op.regions[_case(op, op.cases, _defined(op, arguments[0]))], ())

    def execute_region(self, op: Operation, arguments: Values) -> Values:
        return self.region(op.regions[0], ())

    def while_loop(self, op: scf.WhileOp, carried: Values) -> Values:
        while True:
            condition, *passed = self.region(op.before_region, carried)
            if not _defined(op, condition):
                return tuple(passed)
            carried = self.region(op.after_region, tuple(passed))

    def for_loop(self, op: scf.ForOp, arguments: Values) -> Values:
        carried = arguments[3:]
        for counter in self.counters(op, *arguments[:3]):
            carried = self.iteration(op.body, (counter, *carried))
        return carried

    def parallel(self, op: scf.ParallelOp, arguments: Values) -> Values:
        rank, effects = len(op.step), len(self.outcome.effects)
        ranges = [self.counters(op, *arguments[axis : 3 * rank : rank]) for axis in range(rank)]
        totals, reductions = arguments[3 * rank :], getattr(op.body.block.last_op, "regions", ())
        for counters in product(*ranges):
            parts = zip(reductions, totals, self.iteration(op.body, counters), strict=True)
            totals = tuple(self.iteration(region, tuple(pair))[0] for region, *pair in parts)
        # The iterations may run in any order.
        if len(self.outcome.effects) > effects or any(isinstance(x, float) for x in totals):
            self.latitude()
        return totals

    def counters(self, op: Operation, *bounds: int | None) -> range:
        lower, upper, step = (_defined(op, bound) for bound in bounds)
        if step <= 0:
            raise Undefined(f"{op.name} with step {step}")
        trips, type = -((lower - upper) // step), scalar_of(op.operands[0].type)
        if trips > FUEL or not isinstance(type, Integer) or "unsignedCmp" in op.attributes:
            raise Unknown(f"an {op.name} of {trips} iterations")
        if trips > 0 and lower + trips * step >= -type.lowest:
            self.latitude()  # the last increment overflows, and a lowering need not guard it
        return range(lower, upper, step)

    def iteration(self, body: Region, arguments: Values) -> Values:
        try:
            return self.region(body, arguments)
        except _OutOfFuel:  # a counted loop does end, and a pass may have hoisted it
            raise Unknown(f"over {FUEL} operations") from None


_METHODS: dict[str, Callable[[Interpreter, Any, Values], Values]] = {
    "func.call": Interpreter.call,
    "cf.assert": Interpreter.assertion,
    "scf.if": Interpreter.conditional,
    "scf.index_switch": Interpreter.index_switch,
    "scf.execute_region": Interpreter.execute_region,
    "scf.while": Interpreter.while_loop,
    "scf.for": Interpreter.for_loop,
    "scf.parallel": Interpreter.parallel,
    **dict.fromkeys(_OBSERVED, Interpreter.observe),
}


def _defined(op: Operation, value: Any) -> int:
    # A branch on poison is undefined in LLVM, but MLIR lets an scf.if be speculated all the same.
    if not isinstance(value, int):
        raise Unknown(f"{op.name} on {value or 'poison'}")
    return value


def _case(op: Operation, cases: Any, flag: int) -> int:
    """Which successor or region a switch takes, where the default is 0."""
    type = scalar_of(op.operands[0].type)
    assert isinstance(type, Integer)
    values = [] if cases is None else [type.wrap(value) for value in cases.get_values()]
    return values.index(flag) + 1 if flag in values else 0
