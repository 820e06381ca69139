"""Loop unswitching: a test that cannot change in a loop is made once, before it."""

from blueprinting import DerivationPass, derivation, relation

from .ir import Block, If, Loop, Program
from .syntax import (
    COPIED,
    all_expressions,
    assigned,
    callees,
    clone,
    declared,
    decline_if_deep,
    map_bodies,
    map_functions,
    may_trap,
    reads,
    size,
    walk,
)

MAX_STATEMENTS = 40


def find_switch(loop, program):
    """The first `if` in the loop whose test can be made before it, or None."""
    if size(loop.body) > MAX_STATEMENTS:
        return None
    varying = assigned(loop.body) | declared([loop])
    if callees(*all_expressions([loop])):
        varying |= {variable.name for variable in program.globals}
    for stmt in walk(loop.body):
        # The loop may never reach the test, so making it must be harmless.
        if isinstance(stmt, If) and not may_trap(stmt.test) and not reads(stmt.test) & varying:
            return stmt
    return None


def specialize(body, switch, taken, context):
    """A copy of the body in which `switch` has gone one way."""

    def block(inner):
        return tuple(map(statement, inner))

    def statement(stmt):
        if stmt is switch:
            arm = block(stmt.then if taken else stmt.otherwise)
            return Block(id=context.fresh_id("arm"), body=arm, lineage=UNSWITCHED.of(switch))
        return map_bodies(clone(stmt, context), block)

    return block(body)


def unswitch(program, context):
    def block(body):
        return tuple(map(statement, body))

    def statement(stmt):
        switch = find_switch(stmt, program) if isinstance(stmt, Loop) else None
        if switch is None:
            return map_bodies(stmt, block)
        return If(
            id=context.fresh_id("switch"),
            test=switch.test,
            then=specialize([stmt], switch, True, context),
            otherwise=specialize([stmt], switch, False, context),
            lineage=UNSWITCHED.of(switch),
        )

    decline_if_deep(program)
    return map_functions(program, lambda function: block(function.body))


def selects_its_arms(old, new, context):
    outer, then, otherwise = new
    return (
        outer.test == old.test
        and then in walk(outer.then)
        and otherwise in walk(outer.otherwise)
        and (size(then.body), size(otherwise.body)) == (size(old.then), size(old.otherwise))
    )


UNSWITCHED = relation(
    "unswitched", source=If, target=tuple[If | Block, ...], invariant=selects_its_arms
)


@derivation(
    "unswitch-loops",
    revision=1,
    normalizer=unswitch,
    relations=[UNSWITCHED, COPIED],
    superlinear=True,
)
class UnswitchLoops(DerivationPass[Program, Program]):
    """Replace a loop with an invariant `if` by an `if` with two loops."""
