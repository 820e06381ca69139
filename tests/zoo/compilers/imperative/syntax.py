"""Questions about the tree, and ways to rebuild it, that several passes share."""

from itertools import count

from blueprinting import Unsupported, relation, replace

from .ir import (
    BODIES,
    EXPRESSIONS,
    OPERANDS,
    Assign,
    Binary,
    Call,
    Declare,
    Element,
    For,
    Loop,
    Num,
    Stmt,
    Var,
    bodies,
    expressions,
    operands,
    subexpressions,
)

MAX_DEPTH = 30  # records may nest 100 deep, and a pass at most triples the depth


def walk(body, into_loops=True):
    """Every statement, however deeply nested, in source order."""
    pending = list(reversed(body))
    while pending:
        yield (stmt := pending.pop())
        if into_loops or not isinstance(stmt, Loop):
            for inner in reversed(bodies(stmt)):
                pending += reversed(inner)


def size(body):
    return sum(1 for _ in walk(body))


def all_expressions(body):
    return [expr for stmt in walk(body) for expr in expressions(stmt)]


def reads(*exprs):
    return {expr.name for expr in subexpressions(*exprs) if isinstance(expr, Var)}


def callees(*exprs):
    return [expr.callee for expr in subexpressions(*exprs) if isinstance(expr, Call)]


def may_trap(expr):
    for part in subexpressions(expr):
        divides = isinstance(part, Binary) and part.op in ("/", "%")
        if divides and not (isinstance(part.right, Num) and part.right.value):
            return True
        if isinstance(part, Element | Call):
            return True
    return False


def assigned(body):
    return {stmt.name for stmt in walk(body) if isinstance(stmt, Assign)}


def declared(body):
    return {stmt.name for stmt in walk(body) if isinstance(stmt, Declare | For)}


def fresh_names(program, prefix):
    """Names that no variable of the program has."""
    taken = {variable.name for variable in program.globals}
    for function in program.functions:
        taken |= {*function.params, *declared(function.body)}
    return (name for number in count() if (name := f"{prefix}{number}") not in taken)


def decline_if_deep(program):
    level = [stmt for function in program.functions for stmt in function.body]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for node in level
            for children in (*bodies(node), expressions(node), operands(node))
            for child in children
        ]
    if level:
        raise Unsupported(f"the program nests more than {MAX_DEPTH} deep")


def map_fields(node, fields, change):
    return replace(node, **{name: change(getattr(node, name)) for name in fields})


def map_operands(expr, change):
    if isinstance(expr, Call):
        return replace(expr, args=tuple(map(change, expr.args)))
    return map_fields(expr, OPERANDS.get(type(expr), ()), change)


def map_expressions(stmt, change):
    return map_fields(stmt, EXPRESSIONS.get(type(stmt), ()), change)


def map_bodies(stmt, change):
    return map_fields(stmt, BODIES.get(type(stmt), ()), change)


def map_functions(program, new_body):
    functions = tuple(replace(function, body=new_body(function)) for function in program.functions)
    return replace(program, functions=functions)


def clone(stmt, context):
    """The statement under a new id. What is nested in it is left to the caller."""
    return replace(stmt, id=context.fresh_id("copy"), lineage=COPIED.of(stmt))


def are_of_its_kind(old, new, context):
    name = getattr(old, "name", None)
    return all(type(copy) is type(old) and getattr(copy, "name", None) == name for copy in new)


COPIED = relation("copied", source=Stmt, target=tuple[Stmt, ...], invariant=are_of_its_kind)
