"""Quadruples: each function is a flat list of instructions over typed, reassignable variables."""

import operator
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive, Link, Record

Name = Annotated[str, Meta(min_length=1)]
Word = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Type = Literal["int", "bool", "array"]

FUEL = 1000
MAX_ARRAY = 256

# The types of each operator's operands and of its result.
SIGNATURES = {
    **dict.fromkeys(["neg", "add", "sub", "mul", "div", "rem"], ("int", "int")),
    **dict.fromkeys(["eq", "lt", "le"], ("int", "bool")),
    **dict.fromkeys(["not", "and", "or"], ("bool", "bool")),
}


class Assignment(Entity):
    dest: Name
    type: Type


class Const(Assignment):
    value: Word | bool


class Copy(Assignment):
    arg: Name


class Unary(Assignment):
    op: Literal["neg", "not"]
    arg: Name


class Binary(Assignment):
    op: Literal["add", "sub", "mul", "div", "rem", "eq", "lt", "le", "and", "or"]
    lhs: Name
    rhs: Name


class Alloc(Assignment):
    """A new array of zeros. Variables hold references, so a copy is an alias."""

    size: Name


class Load(Assignment):
    array: Name
    offset: Name


class Call(Assignment):
    callee: Link["Function"]
    args: tuple[Name, ...]


class Store(Entity):
    array: Name
    offset: Name
    arg: Name


class Print(Entity):
    arg: Name


class Label(Entity):
    name: Name


class Jump(Entity):
    target: Name


class Branch(Entity):
    cond: Name
    then: Name
    otherwise: Name


class Return(Entity):
    arg: Name


class Trap(Entity):
    pass


Value = Const | Copy | Unary | Binary | Alloc | Load | Call
Instruction = Value | Store | Print | Label | Jump | Branch | Return | Trap

OPERANDS = ("cond", "lhs", "rhs", "size", "array", "offset", "arg")


def uses(instruction):
    if isinstance(instruction, Call):
        return list(instruction.args)
    return [getattr(instruction, field) for field in OPERANDS if hasattr(instruction, field)]


def defines(instruction):
    return {instruction.dest} if isinstance(instruction, Assignment) else set()


def targets(instruction):
    match instruction:
        case Jump():
            return [instruction.target]
        case Branch():
            return [instruction.then, instruction.otherwise]
    return []


def falls_through(instruction):
    return not isinstance(instruction, Jump | Branch | Return | Trap)


def labels(body):
    return {each.name: at for at, each in enumerate(body) if isinstance(each, Label)}


def successors(body):
    """The positions that may follow each position. len(body) stands for falling off the end."""
    where = labels(body)
    return [
        [at + 1] if falls_through(each) else [where[name] for name in targets(each)]
        for at, each in enumerate(body)
    ]


def forward(body, transfer, entry=()):
    """The facts that hold on every path to each reachable position."""
    following = successors(body)
    before, work = {0: frozenset(entry)}, [0]
    while work:
        at = work.pop()
        if at == len(body):
            continue
        after = frozenset(transfer(body[at], before[at]))
        for to in following[at]:
            met = before[to] & after if to in before else after
            if met != before.get(to):
                before[to] = met
                work.append(to)
    return before


class Param(Record):
    name: Name
    type: Type


class Function(Entity):
    params: tuple[Param, ...]
    returns: Type
    body: tuple[Instruction, ...]

    def variables(self):
        """The type of each variable, parameters first."""
        types = {param.name: param.type for param in self.params}
        for each in self.body:
            if isinstance(each, Assignment):
                types.setdefault(each.dest, each.type)
        return types

    def signature(self, instruction, index):
        """The types of an instruction's operands, and of its result if it has one."""
        match instruction:
            case Const():
                return [], "bool" if isinstance(instruction.value, bool) else "int"
            case Copy():
                return [instruction.type], instruction.type
            case Unary() | Binary():
                operand, result = SIGNATURES[instruction.op]
                return [operand] * len(uses(instruction)), result
            case Alloc():
                return ["int"], "array"
            case Load():
                return ["array", "int"], "int"
            case Call():
                callee = index[instruction.callee]
                return [param.type for param in callee.params], callee.returns
            case Store():
                return ["array", "int", "int"], None
            case Print():
                return ["int or bool"], None
            case Branch():
                return ["bool"], None
            case Return():
                return [self.returns], None
        return [], None

    def problems(self, index):
        params, where = {param.name for param in self.params}, labels(self.body)
        if len(params) != len(self.params):
            yield "two parameters have the same name"
        if len(where) != sum(isinstance(each, Label) for each in self.body):
            yield "two labels have the same name"
        missing = {name for each in self.body for name in targets(each)} - where.keys()
        if missing:
            yield f"there is no label {min(missing)}"
            return
        types = self.variables()
        defined = forward(self.body, lambda each, names: names | defines(each), params)
        if len(self.body) in defined:
            yield "control falls off the end"
        for at, each in enumerate(self.body):
            operands, result = self.signature(each, index)
            if isinstance(each, Assignment) and not each.type == result == types[each.dest]:
                yield f"{each.id} gives {each.dest} the wrong type"
            if len(operands) != len(uses(each)):
                yield f"{each.id} has the wrong number of arguments"
            elif at in defined:  # Unreachable code may outlive the definitions of its operands.
                for name, wanted in zip(uses(each), operands, strict=True):
                    if name not in defined[at]:
                        yield f"{each.id} may use {name} before it is defined"
                    elif types[name] not in wanted.split(" or "):
                        yield f"{each.id} needs {name} to be {wanted}"


def quotient(a, b):
    if b == 0:
        raise Inconclusive("division by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS = {
    **{op: getattr(operator, op) for op in ["neg", "add", "sub", "mul", "eq", "lt", "le"]},
    **{op: getattr(operator, f"{op}_") for op in ["not", "and", "or"]},
    "div": quotient,
    "rem": lambda a, b: a - b * quotient(a, b),
}


def apply(op, *values):
    """Integers wrap at 32 bits, and division rounds towards zero."""
    result = OPERATORS[op](*values)
    return result if isinstance(result, bool) else (result + 2**31) % 2**32 - 2**31


class Program(IR):
    schema_name = "zoo.quads"
    schema_version = 1

    functions: tuple[Function, ...]
    main: Link[Function]

    def problems(self, index):
        main = index[self.main]
        if "array" in [main.returns, *(param.type for param in main.params)]:
            yield "main may not take or return an array"

    def evaluate(self, seed):
        """What main prints, and what it returns."""
        functions = {function.id: function for function in self.functions}
        where = {function.id: labels(function.body) for function in self.functions}
        random, function = Random(seed), functions[self.main]
        frame = {
            param.name: random.randint(-4, 9) if param.type == "int" else random.random() < 0.5
            for param in function.params
        }
        # Only calls and backward jumps burn fuel, so that moving code cannot exhaust it.
        at, fuel, stack, printed = 0, FUEL, [], []
        while fuel:
            step, at = function.body[at], at + 1
            values = [frame[name] for name in uses(step)]
            if isinstance(step, Load | Store) and not 0 <= values[1] < len(values[0]):
                raise Inconclusive("offset out of bounds")
            match step:
                case Const():
                    frame[step.dest] = step.value
                case Copy():
                    frame[step.dest] = values[0]
                case Unary() | Binary():
                    frame[step.dest] = apply(step.op, *values)
                case Alloc():
                    if not 0 <= values[0] <= MAX_ARRAY:
                        raise Inconclusive("bad array size")
                    frame[step.dest] = [0] * values[0]
                case Load():
                    frame[step.dest] = values[0][values[1]]
                case Store():
                    values[0][values[1]] = values[2]
                case Print():
                    printed.append(values[0])
                case Jump() | Branch():
                    taken = 1 if isinstance(step, Branch) and not values[0] else 0
                    to = where[function.id][targets(step)[taken]]
                    at, fuel = to, fuel - (to < at)
                case Call():
                    stack.append((function, at, frame, step.dest))
                    function, at, fuel = functions[step.callee], 0, fuel - 1
                    frame = {p.name: v for p, v in zip(function.params, values, strict=True)}
                case Return():
                    if not stack:
                        return tuple(printed), values[0]
                    function, at, frame, dest = stack.pop()
                    frame[dest] = values[0]
                case Trap():
                    raise Inconclusive("trap")
        raise Inconclusive("out of fuel")
