"""Global copy propagation, by available copies."""

from blueprinting import DerivationPass, derivation, relation, replace

from .common import map_bodies, with_uses
from .ir import Assignment, Copy, Instruction, Program, defines, forward, uses


def transfer(instruction, copies):
    if isinstance(instruction, Assignment):
        copies = {(to, source) for to, source in copies if instruction.dest not in (to, source)}
    if isinstance(instruction, Copy) and instruction.dest != instruction.arg:
        copies = copies | {(instruction.dest, instruction.arg)}
    return copies


def bypass(function):
    before = forward(function.body, transfer)
    for at, old in enumerate(function.body):
        new = with_uses(old, dict(before.get(at, ())))
        yield old if uses(new) == uses(old) else replace(new, lineage=BYPASSED.of(old))


def propagate(program, context):
    return map_bodies(program, bypass)


def reads_through_copies(old, new, context):
    body = context.source_index.parent(old.id).body
    copies = {(each.dest, each.arg) for each in body if isinstance(each, Copy)}
    operands = zip(uses(old), uses(new), strict=True)
    return defines(old) == defines(new) and all(a == b or (a, b) in copies for a, b in operands)


BYPASSED = relation(
    "bypassed", source=Instruction, target=Instruction, invariant=reads_through_copies
)


@derivation(
    "quads-propagate-copies",
    revision=1,
    normalizer=propagate,
    relations=[BYPASSED],
    superlinear=True,
)
class PropagateCopies(DerivationPass[Program, Program]):
    """Read the source of a copy instead of its destination."""
