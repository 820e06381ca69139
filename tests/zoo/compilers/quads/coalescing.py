"""Sharing of variables, by greedy colouring of the interference graph."""

from collections import defaultdict

from blueprinting import DerivationPass, derivation, relation, replace

from .common import liveness, map_bodies, with_uses
from .ir import Assignment, Copy, Instruction, Program, defines, uses


def interference(body):
    _, live = liveness(body)
    neighbours = defaultdict(set)
    for at, each in enumerate(body):
        if isinstance(each, Assignment):
            # The two sides of a copy hold the same value, so they may share a variable.
            alike = {each.arg} if isinstance(each, Copy) else set()
            for other in live[at] - alike - {each.dest}:
                neighbours[each.dest].add(other)
                neighbours[other].add(each.dest)
    return neighbours


def colour(function):
    """A new name for each variable. Parameters keep theirs."""
    types, neighbours = function.variables(), interference(function.body)
    names = {param.name: param.name for param in function.params}
    for name, type in types.items():
        if name not in names:
            taken = {names[other] for other in neighbours[name] if other in names}
            free = [each for each in names.values() if types[each] == type and each not in taken]
            names[name] = free[0] if free else name
    return names


def rename(function):
    names = colour(function)
    for old in function.body:
        new = with_uses(old, names)
        if isinstance(old, Assignment):
            new = replace(new, dest=names[old.dest])
        yield old if new == old else replace(new, lineage=RENAMED.of(old))


def coalesce(program, context):
    return map_bodies(program, rename)


def keeps_the_types_of_its_variables(old, new, context):
    types = context.source_index.parent(old.id).variables()
    before, after = ([types.get(name) for name in (*defines(x), *uses(x))] for x in (old, new))
    return type(old) is type(new) and before == after


RENAMED = relation(
    "renamed", source=Instruction, target=Instruction, invariant=keeps_the_types_of_its_variables
)


@derivation(
    "quads-coalesce-variables",
    revision=1,
    normalizer=coalesce,
    relations=[RENAMED],
    superlinear=True,
)
class CoalesceVariables(DerivationPass[Program, Program]):
    """Give one name to variables of one type that never need different values at once."""
