"""Writing random `arith` operations into a block."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

from xdsl.ir import Attribute, Block, Operation, SSAValue

from blueprinting.adapters.xdsl.evaluation.arithmetic import (
    DIVISIONS,
    EXTENDED,
    FLOAT_BINARY,
    INTEGER_BINARY,
    WRAPPING,
)
from blueprinting.adapters.xdsl.evaluation.scalars import (
    BOOL,
    FLOATS,
    INDEX,
    Float,
    Integer,
    Scalar,
    scalar_of,
)
from blueprinting.adapters.xdsl.generation.editing import arith_op, constant, is_used, type_of
from blueprinting.adapters.xdsl.ir.encoding import attribute_from
from blueprinting.fuzzing.toolkit.style import Habits


def _has_constants(scalar: Scalar) -> bool:
    try:
        return bool(str(constant(scalar, 1)))
    except NotImplementedError:  # bf16, in older releases
        return False


_INTEGERS = [Integer(f"i{width}", width) for width in (1, 8, 8, 16, 32, 32, 32, 64, 64, 3, 33, 128)]
_FLOATS = filter(_has_constants, (*FLOATS, *FLOATS[2:] * 3))
_TYPES: list[Scalar] = [*_INTEGERS, *[INDEX] * 5, *_FLOATS]
_FAST_MATH = ("reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
_ARGUMENT_NAMES = "abcde"


def _scalar(type: Attribute) -> Scalar:
    scalar = scalar_of(type)
    assert scalar is not None, "a scope holds only scalars"
    return scalar


def scalar_in(value: SSAValue) -> Scalar:
    return _scalar(value.type)


class Style(Habits):
    """What one module is made of."""

    def __init__(self, random: Random) -> None:
        super().__init__(random)
        self.types = random.choices(_TYPES, k=random.choice((1, 1, 2, 2, 3)))
        self.integer_ops = self.some([*INTEGER_BINARY, *EXTENDED, *["addi", "muli"] * 4, "subi"])
        self.float_ops = self.some([*FLOAT_BINARY, "negf", *["addf", "mulf", "divf", "subf"] * 2])
        self.constants = self.one_of(0.1, 0.3, 0.3, 0.4, 0.6, 0.95)
        self.extreme = self.one_of(0.0, 0.1, 0.3, 0.7)
        self.flags = self.one_of(0.0, 0.0, 0.0, 0.3, 0.9, 1.0)
        self.fast_math = random.sample(_FAST_MATH, random.choice((1, 2, 4, 7, 7)))
        self.invariance = self.one_of(0.0, 0.2, 0.6)
        self.switches = self.one_of(0.1, 0.5, 0.9)
        self.hoisting = self.one_of(0.0, 0.8, 1.0, 1.0)

    def shares(self, budget: int, count: int) -> list[int]:
        owners = self.random.choices(range(count), k=budget)
        return [owners.count(owner) for owner in range(count)]

    def counter_type(self) -> Integer:
        integers = [t for t in self.types if isinstance(t, Integer) and 8 <= t.width <= 64]
        return self.random.choice([INDEX, *integers * 3])

    def cases(self, scalar: Integer) -> list[int]:
        count = self.random.choice((0, 1, 1, 2, 2, 3, 4))
        drawn = (scalar.sample(self.random, self.extreme / 2) for _ in range(count))
        return list(dict.fromkeys(drawn))

    def properties(self, name: str) -> dict[str, Attribute]:
        """A predicate and flags, where the operation has them."""
        random, properties = self.random, {}
        if name in ("cmpi", "cmpf"):
            properties["predicate"] = f"{random.randrange(10 if name == 'cmpi' else 16)} : i64"
        if self.chance(self.flags):
            if name in WRAPPING and self.chance(0.5):
                flags = random.choice(("nsw", "nuw", "nsw, nuw"))
                properties["overflowFlags"] = f"#arith.overflow<{flags}>"
            elif name in FLOAT_BINARY or name in ("cmpf", "negf"):
                chosen = ",".join(f for f in sorted(self.fast_math) if self.chance(0.85))
                properties["fastmath"] = f"#arith.fastmath<{chosen or 'none'}>"
        return {key: attribute_from(text) for key, text in properties.items()}


@dataclass
class Scope:
    """The end of a block, and the values that dominate it."""

    style: Style
    block: Block
    values: list[SSAValue]
    entry: Block
    """The function's first block, to which constants may be hoisted."""
    inherited: int = 0
    """How many of the values come from outside the region."""

    def inside(self, types: Sequence[Attribute] = ()) -> Scope:
        """The entry of a new region."""
        block = Block(arg_types=types)
        values = [*self.values, *block.args]
        return Scope(self.style, block, values, self.entry, len(self.values))

    def add(self, op: Operation) -> Operation:
        self.block.add_op(op)
        self.values += op.results
        return op

    def arith(self, name: str, operands: Sequence[SSAValue], *scalars: Scalar) -> SSAValue:
        types = [type_of(scalar) for scalar in scalars]
        return self.add(arith_op(name, operands, types, self.style.properties(name))).results[0]

    def number(self, scalar: Scalar, value: float) -> SSAValue:
        op = constant(scalar, value)
        if not self.style.chance(self.style.hoisting):
            self.block.add_op(op)
        elif self.entry.first_op:
            self.entry.insert_op_before(op, self.entry.first_op)
        else:
            self.entry.add_op(op)
        if self.style.chance(0.3):  # most have one use, lest they crowd out the computed values
            self.values.insert(self.inherited, op.results[0])
        return op.results[0]

    def unused(self) -> list[SSAValue]:
        return [value for value in self.values[self.inherited :] if not is_used(value)]

    def any_type(self) -> Scalar:
        """Often that of a recent value, so that operations form chains."""
        random = self.style.random
        if self.values and self.style.chance(0.6):
            scalar = scalar_in(random.choice(self.values[-3:]))
            if scalar != BOOL or self.style.chance(0.3):
                return scalar
        return random.choice(self.style.types)

    def some_types(self, counts: Sequence[int]) -> list[Attribute]:
        return [type_of(self.any_type()) for _ in range(self.style.random.choice(counts))]

    def new_argument(self, scalar: Scalar) -> SSAValue | None:
        """One more for the function, if that is still being written."""
        count = len(self.entry.args)
        if self.entry.parent is None or count == len(_ARGUMENT_NAMES):
            return None
        argument = self.entry.insert_arg(type_of(scalar), count)
        argument.name_hint = _ARGUMENT_NAMES[count]
        return argument

    def existing(self, scalar: Scalar) -> SSAValue | None:
        """Mostly a value that nothing uses yet, else a recent one, else any."""
        style = self.style
        candidates = [v for v in (*self.entry.args, *self.values) if scalar_in(v) == scalar]
        if not candidates:
            return self.new_argument(scalar) if style.chance(1 - style.constants) else None
        if style.chance(0.75) and (idle := [v for v in candidates if not is_used(v)]):
            return idle[-1] if style.chance(0.6) else style.random.choice(idle)
        return style.random.choice(candidates[-style.random.choice((2, 99)) :])

    def operand(self, scalar: Scalar) -> SSAValue:
        if not self.style.chance(self.style.constants) and (value := self.existing(scalar)):
            return value
        return self.literal(scalar)

    def literal(self, scalar: Scalar) -> SSAValue:
        return self.number(scalar, scalar.sample(self.style.random, self.style.extreme))

    def result(self, scalar: Scalar) -> SSAValue:
        """A value to pass on, which keeps as much as it can alive."""
        return (self.style.chance(0.9) and self.existing(scalar)) or self.literal(scalar)

    def results(self, types: Sequence[Attribute]) -> list[SSAValue]:
        """A value of each type. If the last operation gives just those, they are often it."""
        last = self.block.last_op
        if last and list(last.result_types) == list(types) and self.style.chance(0.8):
            return list(last.results)
        return [self.result(_scalar(type)) for type in types]

    def pair(self, scalar: Scalar) -> list[SSAValue]:
        """Two operands. At times both are from outside the region, so that a pass may hoist."""
        style = self.style
        if self.inherited and style.chance(style.invariance):
            outer = [value for value in self.values[: self.inherited] if scalar_in(value) == scalar]
            if outer := outer + [value for value in self.entry.args if scalar_in(value) == scalar]:
                return style.random.choices(outer, k=2)
        first = self.operand(scalar) if style.chance(style.constants) else self.result(scalar)
        if style.chance(0.08):
            return [first, first]
        second = self.operand(scalar)
        if second is first:
            second = self.operand(scalar)
        return [second, first] if style.chance(0.25) else [first, second]

    def condition(self) -> SSAValue:
        style = self.style
        if style.chance(style.constants / 3):
            return self.literal(BOOL)
        return (style.chance(0.4) and self.existing(BOOL)) or comparison(self)


def binary(scope: Scope) -> SSAValue:
    style, scalar = scope.style, scope.any_type()
    name = style.random.choice(style.float_ops if isinstance(scalar, Float) else style.integer_ops)
    if name == "negf":
        return scope.arith(name, [scope.operand(scalar)], scalar)
    if name in EXTENDED and scalar is not INDEX:
        high = BOOL if name == "addui_extended" else scalar
        return scope.arith(name, scope.pair(scalar), scalar, high)
    if (name in DIVISIONS or name.startswith("sh")) and style.chance(0.4):
        # Left to chance, most divisions and shifts would be undefined.
        amount = scope.number(scalar, style.random.randint(1, min(scalar.width, 9)))
        return scope.arith(name, [scope.operand(scalar), amount], scalar)
    return scope.arith("addi" if name in EXTENDED else name, scope.pair(scalar), scalar)


def comparison(scope: Scope) -> SSAValue:
    scalar = scope.any_type()
    return scope.arith("cmpf" if isinstance(scalar, Float) else "cmpi", scope.pair(scalar), BOOL)


def selection(scope: Scope) -> SSAValue:
    condition, scalar = scope.condition(), scope.any_type()
    test = condition.owner
    if (
        isinstance(test, Operation)
        and test.name.startswith("arith.cmp")
        and scope.style.chance(0.4)
    ):
        arms = scope.style.random.sample(list(test.operands), 2)
    else:
        arms = scope.pair(BOOL if scope.style.chance(0.15) else scalar)
    return scope.add(arith_op("select", [condition, *arms], [arms[0].type])).results[0]


def conversion(scope: Scope) -> SSAValue:
    style, source = scope.style, scope.any_type()
    target = style.random.choice(style.types if style.chance(0.7) else _TYPES)
    while not (names := _casts(source, target)):
        target = style.random.choice(_TYPES)
    return scope.arith(style.random.choice(names), [scope.operand(source)], target)


def _casts(source: Scalar, target: Scalar) -> list[str]:
    from_float, to_float = isinstance(source, Float), isinstance(target, Float)
    if INDEX in (source, target):
        return [] if from_float or to_float or source == target else ["index_cast"]
    bitcast = ["bitcast"] if source.width == target.width and source != target else []
    if from_float != to_float:
        return bitcast + (["fptosi", "fptoui"] if from_float else ["sitofp", "uitofp"])
    if source.width < target.width:
        return ["extf"] if from_float else ["extsi", "extui"]
    return bitcast if source.width == target.width else ["truncf" if from_float else "trunci"]


def repetition(scope: Scope) -> SSAValue:
    """An earlier operation again, regions and all: the same, or different in one respect."""
    style = scope.style
    earlier = [value.owner for value in scope.values[-8:] if isinstance(value.owner, Operation)]
    earlier = [op for op in earlier if all(scalar_of(type) for type in op.result_types)]
    if not earlier:
        return binary(scope)
    op = style.random.choice(earlier).clone()
    if style.chance(0.5):
        vary(style.random.choice(list(op.walk())), style)
    return scope.add(op).results[0]


def vary(op: Operation, style: Style) -> None:
    """Swap the operands of an `arith` operation, or draw its constant, predicate or flags anew."""
    dialect, _, name = op.name.partition(".")
    if dialect != "arith" or not (scalar := scalar_of(op.results[0].type)):
        return
    if name == "constant":
        op.properties.update(constant(scalar, scalar.sample(style.random, 0.3)).properties)
    elif (properties := style.properties(name)) and style.chance(0.7):
        op.properties.update(properties)
    elif len(op.operands) >= 2:
        op.operands = [*op.operands[:-2], op.operands[-1], op.operands[-2]]


EXPRESSIONS: list[Callable[[Scope], object]] = [
    *[binary] * 4,
    *[selection, comparison] * 2,
    conversion,
    repetition,
]
