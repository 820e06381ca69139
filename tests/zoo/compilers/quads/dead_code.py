"""Removal of unreachable code, dead assignments and overwritten stores."""

from blueprinting import DerivationPass, derivation, relation

from .common import liveness, map_bodies, may_trap
from .ir import (
    Assignment,
    Call,
    Instruction,
    Load,
    Program,
    Store,
    defines,
    falls_through,
    forward,
    successors,
    uses,
)


def is_overwritten(body, at):
    """Whether straight-line code stores to the same place again before anything can read it."""
    store = body[at]
    for later in body[at + 1 :]:
        if isinstance(later, Store) and (later.array, later.offset) == (store.array, store.offset):
            return True
        if isinstance(later, Load | Call) or not falls_through(later):
            return False
        if defines(later) & {store.array, store.offset}:
            return False
    return False


def sweep(function):
    body = function.body
    reachable = forward(body, lambda instruction, facts: facts)
    _, live = liveness(body)
    for at, each in enumerate(body):
        unused = isinstance(each, Assignment) and each.dest not in live[at] and not may_trap(each)
        overwritten = isinstance(each, Store) and is_overwritten(body, at)
        if at in reachable and not unused and not overwritten:
            yield each


def remove(program, context):
    return map_bodies(program, sweep)


def is_never_observed(old, new, context):
    body = context.source_index.parent(old.id).body
    following, position = successors(body), [each.id for each in body].index(old.id)

    def reached(starts, stops=lambda instruction: False):
        seen, work = set(), list(starts)
        while work:
            if (at := work.pop()) not in seen:
                seen.add(at)
                work += [] if stops(body[at]) else following[at]
        return [body[at] for at in seen]

    if all(each.id != old.id for each in reached([0])):
        return True
    if isinstance(old, Store):
        later = reached(following[position])
        return any(isinstance(each, Store) and each.array == old.array for each in later)
    if isinstance(old, Assignment):
        later = reached(following[position], lambda each: old.dest in defines(each))
        return not any(old.dest in uses(each) for each in later)
    return False


DEAD = relation("dead", source=Instruction, target=None, invariant=is_never_observed)


@derivation(
    "quads-remove-dead-code", revision=1, normalizer=remove, relations=[DEAD], superlinear=True
)
class RemoveDeadCode(DerivationPass[Program, Program]):
    """Drop the instructions that never run, or whose result nothing reads."""
