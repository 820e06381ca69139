"""Copy propagation over a whole routine, from the copies available at each instruction."""

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import map_code, map_reads, successors
from .ir import Code, Move, Program, reads, writes


def transfer(inst, copies):
    """`copies` maps a register to the one that it was copied from, while both are unchanged."""
    written = writes(inst)
    copies = {dst: src for dst, src in copies.items() if dst not in written and src not in written}
    if isinstance(inst, Move) and inst.dst != inst.src:
        copies[inst.dst] = inst.src
    return copies


def available_copies(code):
    """The copies before each instruction that can be reached."""
    following, before, pending = successors(code), {0: {}}, [0]
    while pending:
        n = pending.pop()
        after = transfer(code[n], before[n])
        for m in following[n]:
            known = before.get(m, after)
            met = {dst: src for dst, src in known.items() if after.get(dst) == src}
            if met != before.get(m):
                before[m] = met
                pending.append(m)
    return before


def rewrite(routine):
    before = available_copies(routine.code)
    for n, old in enumerate(routine.code):
        copies = before.get(n, {})
        inst = map_reads(old, lambda register, copies=copies: copies.get(register, register))
        yield old if inst == old else replace(inst, lineage=PROPAGATED.of(old))


def propagate(program, context):
    return map_code(program, rewrite)


def moves(index):
    found = (inst for inst in index.values() if isinstance(inst, Move))
    return {(index.parent(move.id).id, move.dst, move.src) for move in found}


def reads_the_sources_of_moves(old, new, context):
    routine, known = context.source_index.parent(old.id).id, context.source_index.cache(moves)
    pairs = zip(reads(old), reads(new), strict=True)
    return writes(old) == writes(new) and all(a == b or (routine, a, b) in known for a, b in pairs)


PROPAGATED = relation("propagated", source=Code, target=Code, invariant=reads_the_sources_of_moves)


@derivation(
    "propagate-copies", revision=1, normalizer=propagate, relations=[PROPAGATED], superlinear=True
)
class PropagateCopies(DerivationPass[Program, Program]):
    """Read the source of a move instead of its destination."""
