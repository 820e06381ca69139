"""Desugaring of `for` to `while`.

{ var next = start; var limit = stop;
  while (next < limit) { var i = next; next = next + 1; { body } } }
"""

from collections import Counter

from blueprinting import DerivationPass, derivation, relation

from .ir import Assign, Binary, Block, Declare, For, Num, Program, Stmt, Var, While
from .syntax import decline_if_deep, fresh_names, map_bodies, map_functions


def lower(program, context):
    names = fresh_names(program, "t")

    def block(body):
        return tuple(map(statement, body))

    def statement(stmt):
        if not isinstance(stmt, For):
            return map_bodies(stmt, block)

        def new(kind, **fields):
            return kind(id=context.fresh_id("for"), lineage=LOWERED.of(stmt), **fields)

        upcoming, limit = Var(name=next(names)), Var(name=next(names))
        first = new(Declare, name=upcoming.name, value=stmt.start)
        last = new(Declare, name=limit.name, value=stmt.stop)
        test = Binary(op="<", left=upcoming, right=limit)
        counter = new(Declare, name=stmt.name, value=upcoming)
        more = Binary(op="+", left=upcoming, right=Num(value=1))
        step = new(Assign, name=upcoming.name, value=more)
        body = new(Block, body=block(stmt.body))
        # The step comes before the body, where a `continue` cannot skip it.
        loop = new(While, test=test, body=(counter, step, body))
        return new(Block, body=(first, last, loop))

    decline_if_deep(program)
    return map_functions(program, lambda function: block(function.body))


def keeps_bounds_and_counter(old, new, context):
    declarations = [stmt for stmt in new if isinstance(stmt, Declare)]
    values = [stmt.value for stmt in declarations]
    return old.start in values and old.stop in values and declarations[-1].name == old.name


def trades_each_for_for_a_while(old, new, context):
    before = Counter(map(type, context.source_index.values()))
    after = Counter(map(type, context.target_index.values()))
    return not after[For] and after[While] == before[While] + before[For]


LOWERED = relation(
    "lowered", source=For, target=tuple[Stmt, ...], invariant=keeps_bounds_and_counter
)
RENESTED = relation(
    "renested", source=Program, target=Program, invariant=trades_each_for_for_a_while
)


@derivation("lower-for-loops", revision=1, normalizer=lower, relations=[LOWERED, RENESTED])
class LowerForLoops(DerivationPass[Program, Program]):
    """Rewrite every `for` as a `while`."""
