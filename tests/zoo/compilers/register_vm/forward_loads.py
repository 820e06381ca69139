"""Redundant load elimination, along code that no label interrupts.

A place is (base register, offset) in memory, or (None, slot) in the frame.
"""

from blueprinting import DerivationPass, derivation, relation

from .flow import map_code
from .ir import Access, Call, Label, Load, Move, Program, Reload, Spill, Store, writes


def place_of(inst):
    return (inst.base, inst.offset) if isinstance(inst, Load | Store) else (None, inst.slot)


def survives(place, holder, inst):
    """Whether `holder` still has the value at `place` after the instruction."""
    base, offset = place
    if holder in writes(inst) or base in writes(inst):
        return False
    if isinstance(inst, Store) and base is not None:
        return base == inst.base and offset != inst.offset
    if isinstance(inst, Call):
        return base is None
    return not isinstance(inst, Label)


def rewrite(routine):
    held = {}
    for inst in routine.code:
        if isinstance(inst, Load | Reload) and place_of(inst) in held:
            yield Move(
                id=inst.id, dst=inst.dst, src=held[place_of(inst)], lineage=FORWARDED.of(inst)
            )
        else:
            yield inst
        held = {place: holder for place, holder in held.items() if survives(place, holder, inst)}
        match inst:
            case Store() | Spill():
                held[place_of(inst)] = inst.src
            case Reload():
                held[place_of(inst)] = inst.dst
            case Load() if inst.dst != inst.base:
                held[place_of(inst)] = inst.dst


def forward(program, context):
    return map_code(program, rewrite)


def accesses(index):
    return {
        (index.parent(inst.id).id, place_of(inst), *(writes(inst) or [inst.src]))
        for inst in index.values()
        if isinstance(inst, Access)
    }


def copies_a_register_that_held_it(old, new, context):
    access = context.source_index.parent(old.id).id, place_of(old), new.src
    return new.dst == old.dst and access in context.source_index.cache(accesses)


FORWARDED = relation(
    "forwarded", source=Load | Reload, target=Move, invariant=copies_a_register_that_held_it
)


@derivation(
    "forward-loads", revision=1, normalizer=forward, relations=[FORWARDED], superlinear=True
)
class ForwardLoads(DerivationPass[Program, Program]):
    """Replace a load of a value that a register already has by a move."""
