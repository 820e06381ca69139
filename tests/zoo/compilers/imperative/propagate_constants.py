"""Forward constant propagation and folding.

The facts are a list of scopes, globals first. Each maps a name to its value, or to None if unknown.
"""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import (
    Assign,
    Binary,
    Block,
    Break,
    Call,
    Continue,
    Declare,
    For,
    If,
    Logical,
    Num,
    Program,
    Return,
    Stmt,
    Unary,
    Var,
    While,
    binary,
    expressions,
    scope_of,
    unary,
)
from .syntax import (
    all_expressions,
    assigned,
    callees,
    map_expressions,
    map_functions,
    map_operands,
    may_trap,
    reads,
)


def constant(expr):
    return expr.value if isinstance(expr, Num) else None


def simplify(expr):
    match expr:
        case Unary(operand=Num(value=a)):
            return Num(value=unary(expr.op, a))
        case Binary(left=Num(value=a), right=Num(value=b)) if not may_trap(expr):
            return Num(value=binary(expr.op, a, b))
        case Binary(op="+" | "-", right=Num(value=0)) | Binary(op="*" | "/", right=Num(value=1)):
            return expr.left
        case Binary(op="*", right=Num(value=0)) if not may_trap(expr.left):
            return expr.right
        case Logical(left=Num(value=a)):
            if bool(a) == (expr.op == "||"):
                return Num(value=int(bool(a)))
            return simplify(Binary(op="!=", left=expr.right, right=Num(value=0)))
    return expr


def fold(expr, facts):
    if isinstance(expr, Var):
        value = scope_of(expr.name, facts)[expr.name]
        return expr if value is None else Num(value=value)
    expr = map_operands(expr, lambda operand: fold(operand, facts))
    if isinstance(expr, Call):
        forget_globals(facts)
    return simplify(expr)


def forget_globals(facts):
    facts[0].update(dict.fromkeys(facts[0]))


def forget_changes(loop, facts):
    """Leave only what holds on every trip, and so after the loop too."""
    for name in assigned(loop.body):
        scope_of(name, facts)[name] = None
    if callees(*all_expressions([loop])):
        forget_globals(facts)


def copy(facts):
    return [dict(scope) for scope in facts]


def join(facts, others):
    for scope, other in zip(facts, others, strict=True):
        scope.update({name: None for name in scope if scope[name] != other[name]})


def falls_through(body):
    return not any(isinstance(stmt, Break | Continue | Return) for stmt in body)


def block(body, outer):
    facts, result = [*outer, {}], []
    for old in body:
        if isinstance(old, While):
            forget_changes(old, facts)
        stmt = map_expressions(old, lambda expr: fold(expr, facts))
        if stmt != old:
            stmt = replace(stmt, lineage=FOLDED.of(old))
        match stmt:
            case Declare():
                facts[-1][stmt.name] = constant(stmt.value)
            case Assign():
                scope_of(stmt.name, facts)[stmt.name] = constant(stmt.value)
            case Block():
                stmt = replace(stmt, body=block(stmt.body, facts))
            case If():
                after_then = copy(facts)
                then, otherwise = block(stmt.then, after_then), block(stmt.otherwise, facts)
                stmt = replace(stmt, then=then, otherwise=otherwise)
                if falls_through(then):
                    join(facts, after_then)
            case While():
                stmt = replace(stmt, body=block(stmt.body, copy(facts)))
            case For():
                forget_changes(stmt, facts)
                stmt = replace(stmt, body=block(stmt.body, [*copy(facts), {stmt.name: None}]))
        result.append(stmt)
    return tuple(result)


def propagate(program, context):
    def new_body(function):
        unknown = dict.fromkeys(variable.name for variable in program.globals)
        return block(function.body, [unknown, dict.fromkeys(function.params)])

    return map_functions(program, new_body)


def needs_nothing_new(old, new, context):
    before, after = expressions(old), expressions(new)
    return (
        type(old) is type(new)
        and reads(*after) <= reads(*before)
        and set(callees(*after)) <= set(callees(*before))
    )


FOLDED = relation("folded", source=Stmt, target=Stmt, invariant=needs_nothing_new)


@derivation(
    "propagate-constants", revision=1, normalizer=propagate, relations=[FOLDED], superlinear=True
)
class PropagateConstants(DerivationPass[Program, Program]):
    """Replace variables whose value is known, and fold operations on constants."""
