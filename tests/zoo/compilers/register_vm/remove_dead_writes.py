"""Elimination of writes to registers, slots and memory that nothing reads."""

from blueprinting import DerivationPass, derivation, relation

from .flow import liveness, map_code, may_trap
from .ir import (
    Arith,
    ArithImm,
    Call,
    Const,
    Load,
    Move,
    Program,
    Reload,
    Spill,
    Store,
    Transfer,
    reads,
    writes,
)


def uses(inst):
    return [("slot", inst.slot)] if isinstance(inst, Reload) else reads(inst)


def defines(inst):
    return [("slot", inst.slot)] if isinstance(inst, Spill) else writes(inst)


def overwritten_stores(code):
    """The ids of the stores whose address is stored to again before anything can read it."""
    dead, later = set(), set()
    for inst in reversed(code):
        if isinstance(inst, Load | Call | Transfer):
            later = set()
        later = {(base, offset) for base, offset in later if base not in writes(inst)}
        if isinstance(inst, Store):
            if (inst.base, inst.offset) in later:
                dead.add(inst.id)
            later.add((inst.base, inst.offset))
    return dead


def rewrite(routine):
    _, live_after = liveness(routine.code, uses, defines)
    overwritten = overwritten_stores(routine.code)
    for inst, live in zip(routine.code, live_after, strict=True):
        unread = defines(inst) and live.isdisjoint(defines(inst)) and not may_trap(inst)
        if not unread and inst.id not in overwritten:
            yield inst


def remove_dead(program, context):
    return map_code(program, rewrite)


def is_not_read_next(old, new, context):
    code = context.source_index.parent(old.id).code
    following = code[code.index(old) + 1]
    return set(defines(old)).isdisjoint(uses(following))


def is_stored_to_again(old, new, context):
    code = context.source_index.parent(old.id).code
    stores = (inst for inst in code[code.index(old) + 1 :] if isinstance(inst, Store))
    return any((inst.base, inst.offset) == (old.base, old.offset) for inst in stores)


UNREAD = relation(
    "unread",
    source=Const | Move | Arith | ArithImm | Reload | Spill,
    target=None,
    invariant=is_not_read_next,
)
OVERWRITTEN = relation("overwritten", source=Store, target=None, invariant=is_stored_to_again)


@derivation(
    "remove-dead-writes",
    revision=1,
    normalizer=remove_dead,
    relations=[UNREAD, OVERWRITTEN],
    superlinear=True,
)
class RemoveDeadWrites(DerivationPass[Program, Program]):
    """Drop an instruction whose only effect is a write that is never read."""
