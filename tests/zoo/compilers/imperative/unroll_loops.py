"""Full unrolling of short counted loops."""

from blueprinting import DerivationPass, derivation, relation

from .ir import Block, Break, Continue, Declare, For, Num, Program, Var
from .syntax import (
    COPIED,
    clone,
    decline_if_deep,
    map_bodies,
    map_expressions,
    map_functions,
    map_operands,
    size,
    walk,
)

MAX_TRIPS = 4
MAX_STATEMENTS = 64


def can_unroll(stmt):
    if not (isinstance(stmt, For) and isinstance(stmt.start, Num) and isinstance(stmt.stop, Num)):
        return False
    trips = stmt.stop.value - stmt.start.value
    jumps = any(isinstance(inner, Break | Continue) for inner in walk(stmt.body, into_loops=False))
    return not jumps and 0 < trips <= MAX_TRIPS and trips * size(stmt.body) <= MAX_STATEMENTS


def substitute(expr, values):
    if isinstance(expr, Var):
        return values.get(expr.name, expr)
    return map_operands(expr, lambda operand: substitute(operand, values))


def instantiate(body, values, context):
    """A copy of the body, with `values` for the variables that they name."""
    result = []
    for old in body:
        stmt = map_expressions(clone(old, context), lambda e, known=values: substitute(e, known))
        if isinstance(stmt, Declare):
            values = without(values, stmt.name)
        inside = without(values, stmt.name) if isinstance(stmt, For) else values
        result.append(map_bodies(stmt, lambda b, known=inside: instantiate(b, known, context)))
    return tuple(result)


def without(values, name):
    return {other: value for other, value in values.items() if other != name}


def unroll(program, context):
    def block(body):
        result = []
        for stmt in body:
            if not can_unroll(stmt):
                result.append(map_bodies(stmt, block))
                continue
            for count in range(stmt.start.value, stmt.stop.value):
                inner = instantiate(stmt.body, {stmt.name: Num(value=count)}, context)
                id = context.fresh_id("trip")
                result.append(Block(id=id, body=inner, lineage=UNROLLED.of(stmt)))
        return tuple(result)

    decline_if_deep(program)
    return map_functions(program, lambda function: block(function.body))


def has_a_body_for_each_trip(old, new, context):
    trips = old.stop.value - old.start.value
    return [size(trip.body) for trip in new] == [size(old.body)] * trips


UNROLLED = relation(
    "unrolled", source=For, target=tuple[Block, ...], invariant=has_a_body_for_each_trip
)


@derivation("unroll-loops", revision=1, normalizer=unroll, relations=[UNROLLED, COPIED])
class UnrollLoops(DerivationPass[Program, Program]):
    """Replace a loop of a few known trips by a copy of its body for each."""
