"""Three-address code: flat lists of instructions with labels, and variables that are reassigned.

Every value is a 32-bit integer that wraps. Arrays are global, and start as zeros, as locals do. A
division by zero or an index out of bounds traps. A program that traps has no result, so a pass may
remove a trap but must never add one.
"""

from __future__ import annotations

import operator
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive, Link, Ref, replace

Word = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Variable = Annotated[str, Meta(min_length=1)]
Operand = Variable | Word
Comparison = Literal["eq", "ne", "lt", "le", "gt", "ge"]
Arithmetic = Literal["add", "sub", "mul", "div", "rem"]

# Only calls and backward jumps burn fuel, so that no pass makes a program need more of it.
FUEL = 500
MAX_CALL_DEPTH = 50


def compute(op, a, b):
    """Division truncates, as in C, and raises ZeroDivisionError."""
    if op in ("div", "rem"):
        quotient = abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)
        exact = quotient if op == "div" else a - quotient * b
    else:
        exact = getattr(operator, op)(a, b)
    return (exact + 2**31) % 2**32 - 2**31


class Array(Entity):
    length: Annotated[int, Meta(ge=1, le=256)]


class Copy(Entity):
    dst: Variable
    src: Operand


class Binary(Entity):
    dst: Variable
    op: Arithmetic | Comparison
    a: Operand
    b: Operand


class Load(Entity):
    dst: Variable
    array: Ref[Array]
    offset: Operand


class Store(Entity):
    array: Ref[Array]
    offset: Operand
    src: Operand


class Call(Entity):
    dst: Variable | None
    callee: Link[Function]
    args: tuple[Operand, ...]

    def problems(self, index):
        wanted = len(index[self.callee].params)
        if len(self.args) != wanted:
            yield f"{self.callee} takes {wanted} arguments, not {len(self.args)}"


class Print(Entity):
    src: Operand


class Label(Entity):
    pass


class Jump(Entity):
    target: Link[Label]


class Branch(Entity):
    """Jump if the comparison holds, or else go on to the next instruction."""

    op: Comparison
    a: Operand
    b: Operand
    target: Link[Label]


class Return(Entity):
    src: Operand


Instruction = Copy | Binary | Load | Store | Call | Print | Label | Jump | Branch | Return


class Function(Entity):
    """Arguments are passed by value. Running off the end of the code returns 0."""

    params: tuple[Variable, ...]
    locals: tuple[Variable, ...]
    code: tuple[Instruction, ...]

    def problems(self, index):
        declared = {*self.params, *self.locals}
        if len(declared) != len(self.params) + len(self.locals):
            yield "a variable is declared twice"
        labels = {inst.id for inst in self.code if isinstance(inst, Label)}
        for inst in self.code:
            for name in sorted((reads(inst) | {written(inst)}) - declared - {None}):
                yield f"{inst.id} uses {name}, which is not declared"
            if isinstance(inst, Jump | Branch) and inst.target not in labels:
                yield f"{inst.id} jumps into another function"


class Program(IR):
    schema_name = "zoo.three-address"
    schema_version = 1

    arrays: tuple[Array, ...]
    functions: tuple[Function, ...]
    main: Ref[Function]

    def evaluate(self, seed):
        """What main returns and what is printed, for arguments made from the seed."""
        machine, random = Machine(self), Random(seed)
        args = [random.randint(-4, 9) for _ in machine.functions[self.main].params]
        return machine.call(self.main, args, 0), tuple(machine.printed)


class Machine:
    def __init__(self, program):
        self.functions = {function.id: function for function in program.functions}
        self.labels = {f.id: label_positions(f.code) for f in program.functions}
        self.memory = {array.id: [0] * array.length for array in program.arrays}
        self.printed = []
        self.fuel = FUEL

    def burn(self):
        self.fuel -= 1
        if self.fuel < 0:
            raise Inconclusive("out of fuel")

    def cells(self, array, offset):
        if not 0 <= offset < len(self.memory[array]):
            raise Inconclusive("trap: index out of bounds")
        return self.memory[array]

    def call(self, callee, args, depth):
        self.burn()
        if depth > MAX_CALL_DEPTH:
            raise Inconclusive("out of stack")
        function, labels = self.functions[callee], self.labels[callee]
        frame = dict.fromkeys(function.locals, 0) | dict(zip(function.params, args, strict=True))
        position = 0
        while position < len(function.code):
            inst = function.code[position]
            position += 1
            values = [frame[x] if isinstance(x, str) else x for x in operands(inst)]
            match inst:
                case Copy():
                    frame[inst.dst] = values[0]
                case Binary():
                    if inst.op in ("div", "rem") and values[1] == 0:
                        raise Inconclusive("trap: division by zero")
                    frame[inst.dst] = compute(inst.op, *values)
                case Load():
                    frame[inst.dst] = self.cells(inst.array, values[0])[values[0]]
                case Store():
                    self.cells(inst.array, values[0])[values[0]] = values[1]
                case Call():
                    result = self.call(inst.callee, values, depth + 1)
                    if inst.dst is not None:
                        frame[inst.dst] = result
                case Print():
                    self.printed.append(values[0])
                case Jump() | Branch() if isinstance(inst, Jump) or compute(inst.op, *values):
                    if labels[inst.target] < position:
                        self.burn()
                    position = labels[inst.target]
                case Return():
                    return values[0]
        return 0


OPERAND_FIELDS = {
    Copy: ("src",),
    Binary: ("a", "b"),
    Load: ("offset",),
    Store: ("offset", "src"),
    Print: ("src",),
    Branch: ("a", "b"),
    Return: ("src",),
}


def operands(inst):
    if isinstance(inst, Call):
        return inst.args
    return tuple(getattr(inst, field) for field in OPERAND_FIELDS.get(type(inst), ()))


def with_operands(inst, values):
    if isinstance(inst, Call):
        return replace(inst, args=tuple(values))
    return replace(inst, **dict(zip(OPERAND_FIELDS.get(type(inst), ()), values, strict=True)))


def reads(inst):
    return {operand for operand in operands(inst) if isinstance(operand, str)}


def written(inst):
    return getattr(inst, "dst", None)


def label_positions(code):
    return {inst.id: position for position, inst in enumerate(code) if isinstance(inst, Label)}
