"""Loop-invariant code motion, for expressions."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import (
    Binary,
    Declare,
    Logical,
    Loop,
    Program,
    Stmt,
    Unary,
    Var,
    While,
    expressions,
    operands,
)
from .syntax import (
    all_expressions,
    assigned,
    callees,
    declared,
    fresh_names,
    map_bodies,
    map_expressions,
    map_functions,
    map_operands,
    may_trap,
    reads,
)


def hoist_from(loop, program, names, context):
    """Declarations of temporaries, and then the loop that uses them."""
    varying = assigned(loop.body) | declared([loop])
    if callees(*all_expressions([loop])):
        varying |= {variable.name for variable in program.globals}
    temporaries = {}

    def expression(expr):
        # The loop may never evaluate it, so evaluating it must be harmless.
        movable = isinstance(expr, Unary | Binary | Logical) and not may_trap(expr)
        if not movable or reads(expr) & varying:
            return map_operands(expr, expression)
        if expr not in temporaries:
            id, origin = context.fresh_id("hoisted"), HOISTED.of(loop)
            temporaries[expr] = Declare(id=id, name=next(names), value=expr, lineage=origin)
        return Var(name=temporaries[expr].name)

    def statement(old):
        stmt = old
        if old is not loop or isinstance(loop, While):  # the bounds of a `for` are evaluated once
            stmt = map_expressions(old, expression)
        if stmt != old:
            stmt = replace(stmt, lineage=REWRITTEN.of(old))
        return map_bodies(stmt, lambda body: tuple(map(statement, body)))

    new_loop = statement(loop)
    return [*temporaries.values(), new_loop]


def hoist(program, context):
    names = fresh_names(program, "t")

    def block(body):
        result = []
        for stmt in body:
            moved = hoist_from(stmt, program, names, context) if isinstance(stmt, Loop) else []
            # An inner loop has its turn once nothing can leave the outer one.
            result += moved if len(moved) > 1 else [map_bodies(stmt, block)]
        return tuple(result)

    return map_functions(program, lambda function: block(function.body))


def are_pure_and_beside_the_loop(old, new, context):
    parent = context.target_index.parent
    return all(parent(stmt.id) is parent(old.id) and not callees(stmt.value) for stmt in new)


def declarations(index):
    return {(stmt.name, stmt.value) for stmt in index.values() if isinstance(stmt, Declare)}


def expands_to_the_original(old, new, context):
    definitions = context.target_index.cache(declarations)

    def matches(before, after):
        if isinstance(after, Var) and before != after:
            return (after.name, before) in definitions
        shells = [map_operands(expr, lambda operand: Var(name="_")) for expr in (before, after)]
        return shells[0] == shells[1] and all(map(matches, operands(before), operands(after)))

    return type(old) is type(new) and all(map(matches, expressions(old), expressions(new)))


HOISTED = relation(
    "hoisted", source=Loop, target=tuple[Declare, ...], invariant=are_pure_and_beside_the_loop
)
REWRITTEN = relation("rewritten", source=Stmt, target=Stmt, invariant=expands_to_the_original)


@derivation(
    "hoist-invariants",
    revision=1,
    normalizer=hoist,
    relations=[HOISTED, REWRITTEN],
    superlinear=True,
)
class HoistInvariants(DerivationPass[Program, Program]):
    """Compute before a loop the expressions that have the same value on every trip."""
