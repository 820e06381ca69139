"""A strict ML-like language as a syntax tree, after its types have been erased.

Variables are names in lexical scope, and may be shadowed. A value is a 32-bit integer that wraps,
a function or a mutable cell. Evaluation goes from left to right. A division by zero traps, and so
does a value of the wrong kind or a call with the wrong number of arguments. A program that traps
has no result, so a pass may remove a trap but must never add one.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive

Word = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Name = Annotated[str, Meta(min_length=1)]
Primitive = Literal["add", "sub", "mul", "div", "mod", "lt", "eq", "ref", "get", "set", "print"]

ARITHMETIC = ("add", "sub", "mul", "div", "mod", "lt", "eq")
ARITY = {**dict.fromkeys(ARITHMETIC, 2), "ref": 1, "get": 1, "set": 2, "print": 1}

# Only calls burn fuel, so that no pass makes a program need more of it.
FUEL = 500


def compute(op, a, b):
    """Division rounds down, as in Standard ML, and raises ZeroDivisionError."""
    exact = getattr(operator, "floordiv" if op == "div" else op)(a, b)
    return (exact + 2**31) % 2**32 - 2**31


class Int(Entity):
    value: Word


class Var(Entity):
    name: Name


class Prim(Entity):
    """`ref` makes a cell, `get` reads one, and `set` and `print` give 0."""

    op: Primitive
    args: tuple[Expr, ...]

    def problems(self, index):
        if len(self.args) != ARITY[self.op]:
            yield f"{self.op} takes {ARITY[self.op]} arguments, not {len(self.args)}"


class If(Entity):
    """Any integer but 0 is true."""

    test: Expr
    then: Expr
    otherwise: Expr


class Lambda(Entity):
    params: tuple[Name, ...]
    body: Expr


class Apply(Entity):
    function: Expr
    args: tuple[Expr, ...]


class Val(Entity):
    """The name is not in scope in its own value."""

    name: Name
    value: Expr


class Fun(Entity):
    """A function whose name is in scope in its own body, unless a parameter shadows it."""

    name: Name
    params: tuple[Name, ...]
    body: Expr


class Let(Entity):
    """Each binding is in scope in those after it, and in the body."""

    bindings: tuple[Val | Fun, ...]
    body: Expr


Expr = Int | Var | Prim | If | Lambda | Apply | Let
Node = Expr | Val | Fun


def children(node):
    """In the order of evaluation."""
    match node:
        case Prim():
            return node.args
        case If():
            return node.test, node.then, node.otherwise
        case Apply():
            return node.function, *node.args
        case Let():
            return *node.bindings, node.body
        case Lambda() | Fun():
            return (node.body,)
        case Val():
            return (node.value,)
    return ()


def walk(node):
    stack = [node]
    while stack:
        node = stack.pop()
        yield node
        stack += reversed(children(node))


def free_variables(node):
    match node:
        case Var():
            return {node.name}
        case Lambda():
            return free_variables(node.body) - set(node.params)
        case Fun():
            return free_variables(node.body) - {node.name, *node.params}
        case Let():
            free = free_variables(node.body)
            for binding in reversed(node.bindings):
                free.discard(binding.name)
                free |= free_variables(binding)
            return free
    return set().union(*map(free_variables, children(node)))


class Program(IR):
    schema_name = "zoo.functional"
    schema_version = 1

    inputs: tuple[Name, ...]
    body: Expr

    def problems(self, index):
        if len(set(self.inputs)) != len(self.inputs):
            yield "an input is repeated"
        for node in index.values():
            if isinstance(node, Lambda | Fun) and len(set(node.params)) != len(node.params):
                yield f"{node.id} repeats a parameter"
        for name in sorted(free_variables(self.body) - set(self.inputs)):
            yield f"{name} is not in scope"

    def evaluate(self, seed):
        """The body's value and what is printed, for integer inputs made from the seed."""
        machine, random = Machine(), Random(seed)
        value = machine.run(self.body, {name: random.randint(-4, 9) for name in self.inputs})
        return value if isinstance(value, int) else type(value).__name__, tuple(machine.printed)


@dataclass(eq=False)
class Cell:
    content: object


@dataclass(eq=False)
class Closure:
    code: Lambda | Fun
    env: dict


def expect(kind, value):
    if not isinstance(value, kind):
        raise Inconclusive(f"trap: expected {kind.__name__}")
    return value


class Machine:
    def __init__(self):
        self.printed = []
        self.fuel = FUEL

    def run(self, expr, env):
        # The frames are generators, so that a program's recursion does not use Python's stack.
        frames, value = [self.frame(expr, env)], None
        while frames:
            try:
                frames.append(self.frame(*frames[-1].send(value)))
                value = None
            except StopIteration as finished:
                frames.pop()
                value = finished.value
        return value

    def frame(self, expr, env):
        """Yields each (expression, environment) whose value it needs."""
        match expr:
            case Int():
                return expr.value
            case Var():
                return env[expr.name]
            case Lambda() | Fun():
                return Closure(expr, dict(env))
            case If():
                test = expect(int, (yield expr.test, env))
                return (yield expr.then if test else expr.otherwise, env)
            case Let():
                env = dict(env)
                for binding in expr.bindings:
                    value = binding.value if isinstance(binding, Val) else binding
                    env[binding.name] = yield value, env
                return (yield expr.body, env)
        values = []
        for operand in children(expr):
            values.append((yield operand, env))
        if isinstance(expr, Prim):
            return self.primitive(expr.op, *values)
        return (yield self.enter(expect(Closure, values[0]), values[1:]))

    def enter(self, closure, args):
        self.fuel -= 1
        if self.fuel < 0:
            raise Inconclusive("out of fuel")
        code = closure.code
        if len(args) != len(code.params):
            raise Inconclusive("trap: wrong number of arguments")
        itself = {code.name: closure} if isinstance(code, Fun) else {}
        return code.body, closure.env | itself | dict(zip(code.params, args, strict=True))

    def primitive(self, op, a, b=None):
        match op:
            case "ref":
                return Cell(a)
            case "get":
                return expect(Cell, a).content
            case "set":
                expect(Cell, a).content = b
                return 0
            case "print":
                self.printed.append(expect(int, a))
                return 0
            case "div" | "mod" if b == 0:
                raise Inconclusive("trap: division by zero")
        return compute(op, expect(int, a), expect(int, b))
