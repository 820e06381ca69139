"""Bytecode for a machine with 32-bit registers.

Each activation has its own registers and stack slots. Arguments arrive in the first registers, and
the rest start at zero, as do the slots. Memory is an array of words that all routines share.
Arithmetic wraps. Division by zero and an address outside memory trap.
"""

from __future__ import annotations

import operator
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive, Link, Ref

Word = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Register = Annotated[int, Meta(ge=0, le=255)]
Slot = Annotated[int, Meta(ge=0, le=255)]
Count = Annotated[int, Meta(ge=0, le=256)]
Offset = Annotated[int, Meta(ge=-128, le=127)]
Op = Literal["add", "sub", "mul", "div", "rem", "and", "or", "xor", "shl", "shr"]
Condition = Literal["eq", "ne", "lt", "le", "gt", "ge"]
FUEL = 3000


class Instruction(Entity):
    def problems(self, index):
        routine = index.parent(self.id)
        for register in (*reads(self), *writes(self)):
            if register >= routine.registers:
                yield f"the routine has no register {register}"
        match self:
            case Spill() | Reload() if self.slot >= routine.slots:
                yield f"the routine has no slot {self.slot}"
            case Jump() | Branch() if index.parent(self.target) is not routine:
                yield f"{self.target} is in another routine"
            case Call() if len(self.args) != index[self.callee].params:
                yield "wrong number of arguments"


class Label(Instruction):
    pass


class Const(Instruction):
    dst: Register
    value: Word


class Move(Instruction):
    dst: Register
    src: Register


class Arith(Instruction):
    op: Op
    dst: Register
    a: Register
    b: Register


class ArithImm(Instruction):
    op: Op
    dst: Register
    a: Register
    value: Word


class Load(Instruction):
    dst: Register
    base: Register
    offset: Offset


class Store(Instruction):
    src: Register
    base: Register
    offset: Offset


class Reload(Instruction):
    dst: Register
    slot: Slot


class Spill(Instruction):
    src: Register
    slot: Slot


class Call(Instruction):
    dst: Register
    callee: Link[Routine]
    args: tuple[Register, ...]


class Out(Instruction):
    src: Register


class Jump(Instruction):
    target: Link[Label]


class Branch(Instruction):
    """Jumps if the comparison holds, and otherwise falls through."""

    condition: Condition
    a: Register
    b: Register
    target: Link[Label]


class Return(Instruction):
    src: Register


class Trap(Instruction):
    pass


Transfer = Jump | Branch | Return | Trap
Access = Load | Store | Reload | Spill
Code = Label | Const | Move | Arith | ArithImm | Access | Call | Out | Transfer


class Routine(Entity):
    params: Count
    registers: Count
    slots: Count
    code: Annotated[tuple[Code, ...], Meta(min_length=1)]

    def problems(self, index):
        if self.params > self.registers:
            yield "more parameters than registers"
        if falls_through(self.code[-1]):
            yield "control runs off the end"


class Program(IR):
    schema_name = "zoo.register_vm"
    schema_version = 1

    memory: Annotated[int, Meta(ge=1, le=1024)]
    routines: tuple[Routine, ...]
    entry: Ref[Routine]

    def evaluate(self, seed):
        """What the entry returns and all the output, for arguments and memory from the seed."""
        return execute(self, Random(seed))


READS = {
    **dict.fromkeys((Move, Spill, Out, Return), ("src",)),
    **dict.fromkeys((Arith, Branch), ("a", "b")),
    ArithImm: ("a",),
    Load: ("base",),
    Store: ("src", "base"),
}


def reads(inst):
    if isinstance(inst, Call):
        return inst.args
    return tuple(getattr(inst, field) for field in READS.get(type(inst), ()))


def writes(inst):
    return (inst.dst,) if hasattr(inst, "dst") else ()


def falls_through(inst):
    return not isinstance(inst, Jump | Return | Trap)


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATIONS = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": quotient,
    "rem": lambda a, b: a - b * quotient(a, b),
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "shl": lambda a, b: a << (b & 31),
    "shr": lambda a, b: a >> (b & 31),
}


def compute(op, a, b):
    if op in ("div", "rem") and b == 0:
        raise Inconclusive("trap: division by zero")
    return (OPERATIONS[op](a, b) + 2**31) % 2**32 - 2**31


def holds(condition, a, b):
    return getattr(operator, condition)(a, b)


def execute(program, random):
    routines = {routine.id: routine for routine in program.routines}
    position = {inst.id: n for routine in program.routines for n, inst in enumerate(routine.code)}

    def enter(routine, args):
        return routine.code, 0, args + [0] * (routine.registers - len(args)), [0] * routine.slots

    def address(inst):
        if not 0 <= (at := regs[inst.base] + inst.offset) < program.memory:
            raise Inconclusive("trap: address outside memory")
        return at

    entry = routines[program.entry]
    code, pc, regs, slots = enter(entry, [random.randint(-3, 9) for _ in range(entry.params)])
    memory = [random.randint(-3, 9) for _ in range(program.memory)]
    callers, output, fuel = [], [], FUEL
    while fuel:
        inst, pc = code[pc], pc + 1
        # Labels are free, so moving a jump from one to another cannot exhaust the fuel.
        fuel -= not isinstance(inst, Label)
        match inst:
            case Const():
                regs[inst.dst] = inst.value
            case Move():
                regs[inst.dst] = regs[inst.src]
            case Arith():
                regs[inst.dst] = compute(inst.op, regs[inst.a], regs[inst.b])
            case ArithImm():
                regs[inst.dst] = compute(inst.op, regs[inst.a], inst.value)
            case Load():
                regs[inst.dst] = memory[address(inst)]
            case Store():
                memory[address(inst)] = regs[inst.src]
            case Reload():
                regs[inst.dst] = slots[inst.slot]
            case Spill():
                slots[inst.slot] = regs[inst.src]
            case Out():
                output.append(regs[inst.src])
            case Jump():
                pc = position[inst.target]
            case Branch() if holds(inst.condition, regs[inst.a], regs[inst.b]):
                pc = position[inst.target]
            case Call():
                callers.append((code, pc, regs, slots))
                code, pc, regs, slots = enter(routines[inst.callee], [regs[r] for r in inst.args])
            case Return():
                value = regs[inst.src]
                if not callers:
                    return value, tuple(output)
                code, pc, regs, slots = callers.pop()
                regs[code[pc - 1].dst] = value
            case Trap():
                raise Inconclusive("trap")
    raise Inconclusive("out of fuel")
