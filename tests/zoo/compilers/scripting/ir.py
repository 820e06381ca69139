"""A scripting language of integers, in which zero is false.

Every list of statements is a scope. A declaration lasts to the end of its list, and may shadow any
name, also one from the same list. Functions nest, share the variables' namespace, see themselves
and what was declared before them, and are not values. Operands are evaluated from left to right.
"""

from __future__ import annotations

import operator
from dataclasses import dataclass
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive, Record

Name = Annotated[str, Meta(pattern=r"^[A-Za-z_][A-Za-z0-9_]*\Z")]

FUEL = 1000


class Number(Record):
    value: Annotated[int, Meta(ge=-(2**31), lt=2**31)]


class Variable(Record):
    name: Name


class Unary(Record):
    op: Literal["-", "not"]
    operand: Expression


class Binary(Record):
    """As in Lua, `and` and `or` give the operand that decides, and may skip the right one."""

    op: Literal["+", "-", "*", "/", "%", "<", "<=", "==", "!=", "and", "or"]
    left: Expression
    right: Expression


class Call(Record):
    name: Name
    args: tuple[Expression, ...]


Expression = Number | Variable | Unary | Binary | Call


class Let(Entity):
    name: Name
    value: Expression


class Assign(Entity):
    name: Name
    value: Expression


class Print(Entity):
    value: Expression


class Discard(Entity):
    value: Expression


class Return(Entity):
    value: Expression


class Break(Entity):
    pass


class Trap(Entity):
    pass


class Block(Entity):
    body: tuple[Statement, ...]


class If(Entity):
    value: Expression
    body: tuple[Statement, ...]
    otherwise: tuple[Statement, ...]


class While(Entity):
    value: Expression
    body: tuple[Statement, ...]


class Function(Entity):
    """One that ends without a return gives zero."""

    name: Name
    params: tuple[Name, ...]
    body: tuple[Statement, ...]


Statement = Let | Assign | Print | Discard | Return | Break | Trap | Block | If | While | Function


def operands(expression):
    match expression:
        case Unary():
            return (expression.operand,)
        case Binary():
            return expression.left, expression.right
        case Call():
            return expression.args
    return ()


def parts(expression):
    yield expression
    for operand in operands(expression):
        yield from parts(operand)


def expressions(statement):
    """The expressions of a statement at any depth, without those of nested statements."""
    return list(parts(statement.value)) if hasattr(statement, "value") else []


def bodies(statement):
    return {f: getattr(statement, f) for f in ("body", "otherwise") if hasattr(statement, f)}


def walk(body):
    for statement in body:
        yield statement
        for inner in bodies(statement).values():
            yield from walk(inner)


@dataclass(eq=False, repr=False)
class Binding:
    """A declared name. With the chain of those before it, it is also a scope."""

    name: str | None = None
    outer: Binding | None = None
    function: Function | None = None  # None for a variable.
    owner: str | None = None  # The id of the function that declares it.
    value: int = 0  # Only the interpreter sets it.

    def lookup(self, name):
        binding = self
        while binding and binding.name != name:
            binding = binding.outer
        return binding


class Scopes:
    """By statement id: its scope, the binding that it declares, and the function around it."""

    def __init__(self, script):
        self.at, self.declared, self.owner, self.in_loop = {}, {}, {}, set()
        self.enter(script.params, script.body, Binding(), None)

    def enter(self, params, body, scope, owner):
        for name in params:
            scope = Binding(name, scope, owner=owner)
        self.visit(body, scope, owner, in_loop=False)

    def visit(self, body, scope, owner, in_loop):
        for each in body:
            self.at[each.id], self.owner[each.id] = scope, owner
            if in_loop:
                self.in_loop.add(each.id)
            if isinstance(each, Let):
                scope = self.declared[each.id] = Binding(each.name, scope, owner=owner)
            elif isinstance(each, Function):
                scope = self.declared[each.id] = Binding(each.name, scope, each, owner)
                self.enter(each.params, each.body, scope, each.id)
            else:
                for inner in bodies(each).values():
                    self.visit(inner, scope, owner, in_loop or isinstance(each, While))

    def resolve(self, statement, name):
        return self.at[statement.id].lookup(name)


def mentions(statement):
    """The nodes by which a statement itself reads, calls or assigns a name."""
    nodes = (statement, *expressions(statement))
    return [node for node in nodes if isinstance(node, Variable | Call | Assign)]


OPERATORS = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "%": operator.mod,
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
}


def binary(op, left, right):
    """Integers wrap at 32 bits, and division rounds down."""
    if op in ("/", "%") and right == 0:
        raise Inconclusive("division by zero")
    return (OPERATORS[op](left, right) + 2**31) % 2**32 - 2**31


def unary(op, operand):
    return binary("-" if op == "-" else "==", 0, operand)


BREAK = object()


class Interpreter:
    """Its generators yield each call to `run`, so deep recursion does not use Python's stack."""

    def __init__(self):
        self.fuel, self.printed = FUEL, []

    def burn(self):
        # Only calls and iterations burn fuel, so that moving code cannot exhaust it.
        self.fuel -= 1
        if self.fuel < 0:
            raise Inconclusive("out of fuel")

    def run(self, script, args):
        stack, result = [self.call(script, args, Binding())], None
        while stack:
            try:
                stack.append(stack[-1].send(result))
                result = None
            except StopIteration as stop:
                stack.pop()
                result = stop.value
        return result

    def call(self, function, args, scope):
        self.burn()
        for name, value in zip(function.params, args, strict=True):
            scope = Binding(name, scope, value=value)
        return (yield from self.execute(function.body, scope)) or 0

    def value(self, node, scope):
        match node:
            case Number():
                return node.value
            case Variable():
                return scope.lookup(node.name).value
            case Unary():
                return unary(node.op, (yield from self.value(node.operand, scope)))
            case Binary(op="and" | "or"):
                left = yield from self.value(node.left, scope)
                if bool(left) == (node.op == "or"):
                    return left
                return (yield from self.value(node.right, scope))
        values = []
        for operand in operands(node):
            values.append((yield from self.value(operand, scope)))
        if isinstance(node, Binary):
            return binary(node.op, *values)
        callee = scope.lookup(node.name)
        return (yield self.call(callee.function, values, callee))

    def execute(self, body, scope):
        """Gives the value of a return, BREAK, or None at the end of the list."""
        for each in body:
            outcome = None
            value = (yield from self.value(each.value, scope)) if hasattr(each, "value") else None
            match each:
                case Let():
                    scope = Binding(each.name, scope, value=value)
                case Function():
                    scope = Binding(each.name, scope, each)
                case Assign():
                    scope.lookup(each.name).value = value
                case Print():
                    self.printed.append(value)
                case Return():
                    return value
                case Break():
                    return BREAK
                case Trap():
                    raise Inconclusive("trap")
                case Block():
                    outcome = yield from self.execute(each.body, scope)
                case If():
                    outcome = yield from self.execute(each.body if value else each.otherwise, scope)
                case While():
                    while (
                        value and (outcome := (yield from self.execute(each.body, scope))) is None
                    ):
                        self.burn()
                        value = yield from self.value(each.value, scope)
                    outcome = None if outcome is BREAK else outcome
            if outcome is not None:
                return outcome
        return None


class Script(IR):
    schema_name = "zoo.scripting"
    schema_version = 1

    params: tuple[Name, ...]
    body: tuple[Statement, ...]

    def problems(self, index):
        scopes = Scopes(self)
        if len(set(self.params)) != len(self.params):
            yield "two parameters of the script have the same name"
        for each in walk(self.body):
            if isinstance(each, Function) and len(set(each.params)) != len(each.params):
                yield f"two parameters of {each.id} have the same name"
            if isinstance(each, Break) and each.id not in scopes.in_loop:
                yield f"{each.id} breaks outside a loop"
            for node in mentions(each):
                binding = scopes.resolve(each, node.name)
                if binding is None:
                    yield f"{each.id} uses {node.name}, which is not declared"
                elif isinstance(node, Call) != (binding.function is not None):
                    yield f"{each.id} confuses a function and a variable: {node.name}"
                elif isinstance(node, Call) and len(node.args) != len(binding.function.params):
                    yield f"{each.id} calls {node.name} with the wrong number of arguments"

    def evaluate(self, seed):
        """What the script prints, and what it returns."""
        random, interpreter = Random(seed), Interpreter()
        result = interpreter.run(self, [random.randint(-4, 9) for _ in self.params])
        return tuple(interpreter.printed), result
