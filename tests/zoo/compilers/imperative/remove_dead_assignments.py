"""Backward liveness over the tree. A variable is known by the entity that declares it."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import (
    Assign,
    Block,
    Break,
    Continue,
    Declare,
    Discard,
    For,
    If,
    Program,
    Return,
    While,
    expressions,
)
from .syntax import all_expressions, callees, map_functions, may_trap, reads


def remove_dead(program, context):
    outermost = {variable.name: (variable.id, variable.name) for variable in program.globals}
    shared = frozenset(outermost.values())

    def uses(exprs, scope):
        direct = {scope[name] for name in reads(*exprs) if name in scope}
        return direct | shared if callees(*exprs) else direct

    def block(body, scope, live, at_head):
        """The new body, and what is live before it. `at_head` is of the innermost loop."""
        scopes, result = [], []
        for stmt in body:
            scopes.append(scope)
            if isinstance(stmt, Declare):
                scope = {**scope, stmt.name: (stmt.id, stmt.name)}
        for stmt, scope in zip(reversed(body), reversed(scopes), strict=True):
            match stmt:
                case Assign() if scope[stmt.name] in live:
                    live = live - {scope[stmt.name]}
                case Assign() if may_trap(stmt.value):
                    stmt = Discard(id=stmt.id, value=stmt.value, lineage=DISCARDED.of(stmt))
                case Assign():
                    continue
                case Return():
                    live = shared
                case Break() | Continue():
                    live = at_head
                case Block():
                    inner, live = block(stmt.body, scope, live, at_head)
                    stmt = replace(stmt, body=inner)
                case If():
                    then, live_then = block(stmt.then, scope, live, at_head)
                    otherwise, live_otherwise = block(stmt.otherwise, scope, live, at_head)
                    stmt = replace(stmt, then=then, otherwise=otherwise)
                    live = live_then | live_otherwise
                case While() | For():
                    # Taking all that the loop reads as live at its head saves a fixpoint.
                    live = live | shared | uses(all_expressions([stmt]), scope)
                    if isinstance(stmt, For):
                        inside = {**scope, stmt.name: (stmt.id, stmt.name)}
                    else:
                        inside = scope
                    stmt = replace(stmt, body=block(stmt.body, inside, live, live)[0])
            live = live | uses(expressions(stmt), scope)
            result.append(stmt)
        return tuple(reversed(result)), live

    def new_body(function):
        params = {name: (function.id, name) for name in function.params}
        return block(function.body, outermost | params, shared, None)[0]

    return map_functions(program, new_body)


def calls_nothing(old, new, context):
    return not callees(old.value)


def keeps_the_expression(old, new, context):
    return old.value == new.value


DEAD = relation("dead", source=Assign, target=None, invariant=calls_nothing)
DISCARDED = relation("discarded", source=Assign, target=Discard, invariant=keeps_the_expression)


@derivation(
    "remove-dead-assignments",
    revision=1,
    normalizer=remove_dead,
    relations=[DEAD, DISCARDED],
    superlinear=True,
)
class RemoveDeadAssignments(DerivationPass[Program, Program]):
    """Drop an assignment whose value is never read, keeping the effects of computing it."""
