"""A flat, dynamically typed dataflow graph with an effect. It has no rules of its own."""

import operator
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive, Ref


class Arg(Entity):
    slot: Literal[0, 1, 2]


class Const(Entity):
    value: bool | Annotated[int, Meta(ge=-(2**31), lt=2**31)] | float


class Unary(Entity):
    op: Literal["neg", "abs", "not"]
    arg: Ref["Value"]


class Binary(Entity):
    op: Literal["add", "sub", "mul", "div", "max", "lt"]
    lhs: Ref["Value"]
    rhs: Ref["Value"]


class Select(Entity):
    test: Ref["Value"]
    yes: Ref["Value"]
    no: Ref["Value"]


class Print(Entity):
    arg: Ref["Value"]


Value = Arg | Const | Unary | Binary | Select
Node = Value | Print

OPERATORS = {
    "neg": operator.neg,
    "abs": abs,
    "not": operator.not_,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "div": lambda a, b: a / b if b else 0.0,
    "max": lambda a, b: b if a < b else a,
    "lt": operator.lt,
}
OPERANDS = {Unary: ("arg",), Print: ("arg",), Binary: ("lhs", "rhs"), Select: ("test", "yes", "no")}


def operands(node):
    return [getattr(node, field) for field in OPERANDS.get(type(node), ())]


def compute(op, *values):
    result = OPERATORS[op](*values)
    return (result + 2**31) % 2**32 - 2**31 if type(result) is int else result


class Flow(IR):
    schema_name = "zoo.flow"
    schema_version = 1

    nodes: tuple[Node, ...]
    result: Ref[Value]

    def evaluate(self, seed):
        if len(self.nodes) > 1000:
            raise Inconclusive("too large")
        random = Random(seed)
        arguments = random.randint(-3, 9), random.choice((0.0, 1.5, -2.0)), random.random() < 0.5
        values, printed = {}, []
        for node in self.nodes:
            inputs = [values[id] for id in operands(node)]
            match node:
                case Arg():
                    values[node.id] = arguments[node.slot]
                case Const():
                    values[node.id] = node.value
                case Select():
                    values[node.id] = inputs[1] if inputs[0] else inputs[2]
                case Print():
                    printed += inputs
                case _:
                    values[node.id] = compute(node.op, *inputs)
        return values[self.result], printed
