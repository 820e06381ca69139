"""Global copy propagation."""

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import agreed, forward, map_code
from .ir import Copy, Instruction, Program, operands, with_operands, written


def transfer(inst, copies):
    changed = written(inst)
    copies = {dst: src for dst, src in copies.items() if changed not in (dst, src)}
    if isinstance(inst, Copy) and isinstance(inst.src, str) and inst.src != inst.dst:
        copies[inst.dst] = inst.src
    return copies


def original(operand, copies):
    for _ in copies:  # No chain of copies is longer than this.
        operand = copies.get(operand, operand)
    return operand


def rewrite(function):
    before = forward(function.code, {}, transfer, agreed)
    for old, copies in zip(function.code, before, strict=True):
        new = with_operands(old, [original(operand, copies or {}) for operand in operands(old)])
        yield old if new == old else replace(new, lineage=FORWARDED.of(old))


def propagate_copies(program, context):
    return map_code(program, rewrite)


def reads_the_source_of_a_copy(old, new, context):
    copies = [inst for inst in context.source_index.parent(old.id).code if isinstance(inst, Copy)]
    dsts, srcs = {copy.dst for copy in copies}, {copy.src for copy in copies}
    pairs = zip(operands(old), operands(new), strict=True)
    return with_operands(new, operands(old)) == old and all(
        before == after or (before in dsts and after in srcs) for before, after in pairs
    )


FORWARDED = relation(
    "forwarded", source=Instruction, target=Instruction, invariant=reads_the_source_of_a_copy
)


@derivation(
    "tac-propagate-copies",
    revision=1,
    normalizer=propagate_copies,
    relations=[FORWARDED],
    superlinear=True,
)
class PropagateCopies(DerivationPass[Program, Program]):
    """After `x = y`, read y for x wherever neither can have changed."""
