"""A C-like language of 32-bit integers, with block scopes, global variables and global arrays.

Operands and arguments are evaluated from left to right. Zero is false. Arithmetic wraps. Division
by zero and an index out of bounds trap.
"""

from __future__ import annotations

import operator
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive, Link, Record, Ref

Word = Annotated[int, Meta(ge=-(2**31), lt=2**31)]
Name = Annotated[str, Meta(pattern=r"^[a-z_][a-z0-9_]*$")]
FUEL = 500


class Global(Entity):
    name: Name
    value: Word


class Array(Entity):
    """Starts as all zeros."""

    length: Annotated[int, Meta(ge=1, le=256)]


class Num(Record):
    value: Word


class Var(Record):
    name: Name


class Element(Record):
    array: Ref[Array]
    index: Expr


class Unary(Record):
    op: Literal["-", "!"]
    operand: Expr


class Binary(Record):
    op: Literal["+", "-", "*", "/", "%", "<", "<=", "==", "!="]
    left: Expr
    right: Expr


class Logical(Record):
    """Gives 0 or 1, and evaluates `right` only if `left` does not decide."""

    op: Literal["&&", "||"]
    left: Expr
    right: Expr


class Call(Record):
    callee: Link[Function]
    args: tuple[Expr, ...]


Expr = Num | Var | Element | Unary | Binary | Logical | Call


class Declare(Entity):
    """The variable is in scope from the next statement to the end of the block."""

    name: Name
    value: Expr


class Assign(Entity):
    name: Name
    value: Expr


class Store(Entity):
    array: Ref[Array]
    index: Expr
    value: Expr


class Print(Entity):
    value: Expr


class Discard(Entity):
    """An expression evaluated for its effects."""

    value: Expr


class Return(Entity):
    value: Expr


class Break(Entity):
    pass


class Continue(Entity):
    pass


class Block(Entity):
    body: tuple[Stmt, ...]


class If(Entity):
    test: Expr
    then: tuple[Stmt, ...]
    otherwise: tuple[Stmt, ...] = ()


class While(Entity):
    test: Expr
    body: tuple[Stmt, ...]


class For(Entity):
    """Counts from `start` up to but excluding `stop`, both evaluated once, outside the loop.

    The counter is a new variable in a scope around the body, and cannot be assigned.
    """

    name: Name
    start: Expr
    stop: Expr
    body: tuple[Stmt, ...]


Loop = While | For
Stmt = Declare | Assign | Store | Print | Discard | Return | Break | Continue | Block | If | Loop


class Function(Entity):
    """Parameters are variables in a scope around the body. Falling off the end returns 0."""

    params: tuple[Name, ...]
    body: tuple[Stmt, ...]

    def problems(self, index):
        if len(set(self.params)) < len(self.params):
            yield "two parameters have the same name"
        outer = dict.fromkeys((*index.cache(global_names), *self.params), "variable")
        yield from check_block(self.body, [outer], False, index)


class Program(IR):
    schema_name = "zoo.imperative"
    schema_version = 1

    globals: tuple[Global, ...]
    arrays: tuple[Array, ...]
    functions: tuple[Function, ...]
    main: Ref[Function]

    def problems(self, index):
        if len(index.cache(global_names)) < len(self.globals):
            yield "two globals have the same name"

    def evaluate(self, seed):
        """What `main` returns and all that is printed, for arguments made from the seed."""
        random, interpreter = Random(seed), Interpreter(self)
        main = interpreter.functions[self.main]
        value = interpreter.run(main, [random.randint(-3, 9) for _ in main.params])
        return value, tuple(interpreter.printed)


# The shape of the tree. Fields are in the order of evaluation.

EXPRESSIONS = {
    **dict.fromkeys((Declare, Assign, Print, Discard, Return), ("value",)),
    **dict.fromkeys((If, While), ("test",)),
    Store: ("index", "value"),
    For: ("start", "stop"),
}
BODIES = {If: ("then", "otherwise"), Block: ("body",), While: ("body",), For: ("body",)}
OPERANDS = {
    Element: ("index",),
    Unary: ("operand",),
    Binary: ("left", "right"),
    Logical: ("left", "right"),
}


def expressions(stmt):
    return [getattr(stmt, field) for field in EXPRESSIONS.get(type(stmt), ())]


def bodies(stmt):
    return [getattr(stmt, field) for field in BODIES.get(type(stmt), ())]


def operands(expr):
    if isinstance(expr, Call):
        return expr.args
    return [getattr(expr, field) for field in OPERANDS.get(type(expr), ())]


def subexpressions(*exprs):
    pending = list(reversed(exprs))
    while pending:
        yield (expr := pending.pop())
        pending += reversed(operands(expr))


# The rules.


def global_names(index):
    return {variable.name for variable in index.root.globals}


def scope_of(name, scopes):
    """The innermost scope that has the name, or an empty one."""
    return next((scope for scope in reversed(scopes) if name in scope), {})


def check_block(body, outer, in_loop, index):
    scopes = [*outer, {}]
    for stmt in body:
        for expr in subexpressions(*expressions(stmt)):
            if isinstance(expr, Var) and not scope_of(expr.name, scopes):
                yield f"{stmt.id} reads {expr.name}, which is not in scope"
            if isinstance(expr, Call) and len(expr.args) != len(index[expr.callee].params):
                yield f"{stmt.id} calls {expr.callee} with the wrong number of arguments"
        match stmt:
            case Declare(name=name):
                if name in scopes[-1]:
                    yield f"{stmt.id} declares {name} again in the same block"
                scopes[-1][name] = "variable"
            case Assign(name=name) if scope_of(name, scopes).get(name) != "variable":
                yield f"{stmt.id} assigns {name}, which is a counter or not in scope"
            case Break() | Continue() if not in_loop:
                yield f"{stmt.id} is outside a loop"
        around = [*scopes, {stmt.name: "counter"}] if isinstance(stmt, For) else scopes
        for inner in bodies(stmt):
            yield from check_block(inner, around, in_loop or isinstance(stmt, Loop), index)


# The meaning.


def quotient(a, b):
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": quotient,
    "%": lambda a, b: a - b * quotient(a, b),
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}


def binary(op, a, b):
    if op in ("/", "%") and b == 0:
        raise Inconclusive("trap: division by zero")
    return (OPERATORS[op](a, b) + 2**31) % 2**32 - 2**31


def unary(op, a):
    return binary("-" if op == "-" else "==", 0, a)


class Interpreter:
    """An activation is a generator that yields its calls, so recursion needs no Python stack.

    Only calls and back edges burn fuel, so a pass that adds statements cannot exhaust it.
    """

    def __init__(self, program):
        self.functions = {function.id: function for function in program.functions}
        self.globals = {variable.name: variable.value for variable in program.globals}
        self.arrays = {array.id: [0] * array.length for array in program.arrays}
        self.printed, self.fuel = [], FUEL

    def burn(self):
        self.fuel -= 1
        if self.fuel < 0:
            raise Inconclusive("out of fuel")

    def run(self, function, args):
        stack, value = [self.activation(function, args)], None
        while stack:
            try:
                function, args = stack[-1].send(value)
            except StopIteration as finished:
                stack.pop()
                value = finished.value
            else:
                self.burn()
                stack.append(self.activation(function, args))
                value = None
        return value

    def activation(self, function, args):
        params = dict(zip(function.params, args, strict=True))
        outcome = yield from self.block(function.body, [self.globals, params])
        return outcome or 0

    def block(self, body, outer):
        """Gives None at the end, or else "break", "continue" or the value returned."""
        scopes = [*outer, {}]
        for stmt in body:
            values, outcome = [], None
            if not isinstance(stmt, While):
                for expr in expressions(stmt):
                    values.append((yield from self.value(expr, scopes)))
            match stmt:
                case Declare():
                    scopes[-1][stmt.name] = values[0]
                case Assign():
                    scope_of(stmt.name, scopes)[stmt.name] = values[0]
                case Store():
                    self.checked(stmt.array, values[0])[values[0]] = values[1]
                case Print():
                    self.printed.append(values[0])
                case Return():
                    return values[0]
                case Break():
                    return "break"
                case Continue():
                    return "continue"
                case Block():
                    outcome = yield from self.block(stmt.body, scopes)
                case If():
                    arm = stmt.then if values[0] else stmt.otherwise
                    outcome = yield from self.block(arm, scopes)
                case While() | For():
                    outcome = yield from self.loop(stmt, scopes, *values)
            if outcome is not None:
                return outcome
        return None

    def loop(self, loop, scopes, count=0, stop=0):
        counted = isinstance(loop, For)
        while count < stop if counted else (yield from self.value(loop.test, scopes)):
            around = [*scopes, {loop.name: count}] if counted else scopes
            outcome = yield from self.block(loop.body, around)
            if outcome not in (None, "continue"):
                return None if outcome == "break" else outcome
            self.burn()
            count += 1
        return None

    def value(self, expr, scopes):
        match expr:
            case Num():
                return expr.value
            case Var():
                return scope_of(expr.name, scopes)[expr.name]
            case Logical():
                truth = bool((yield from self.value(expr.left, scopes)))
                if truth == (expr.op == "&&"):
                    truth = bool((yield from self.value(expr.right, scopes)))
                return int(truth)
        values = []
        for operand in operands(expr):
            values.append((yield from self.value(operand, scopes)))
        match expr:
            case Element():
                return self.checked(expr.array, values[0])[values[0]]
            case Unary():
                return unary(expr.op, *values)
            case Binary():
                return binary(expr.op, *values)
            case Call():
                return (yield self.functions[expr.callee], values)

    def checked(self, array, position):
        if not 0 <= position < len(self.arrays[array]):
            raise Inconclusive("trap: index out of bounds")
        return self.arrays[array]
