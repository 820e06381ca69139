"""Global constant propagation and folding."""

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import forward, map_code
from .ir import (
    Binary,
    Branch,
    Copy,
    Instruction,
    Jump,
    Program,
    compute,
    operands,
    reads,
    with_operands,
    written,
)


def substitute(inst, known):
    return with_operands(inst, [known.get(operand, operand) for operand in operands(inst)])


def simplified(inst):
    """The operand that an assignment amounts to, or None."""
    match inst:
        case Copy():
            return inst.src
        case Binary(op="div" | "rem", b=0):
            return None
        case Binary(a=int(), b=int()):
            return compute(inst.op, inst.a, inst.b)
        case Binary(op="add" | "sub", b=0) | Binary(op="mul" | "div", b=1):
            return inst.a
        case Binary(op="add", a=0) | Binary(op="mul", a=1):
            return inst.b
        case Binary(op="mul", a=0) | Binary(op="mul", b=0):
            return 0
    return None


def transfer(inst, known):
    value = simplified(substitute(inst, known))
    known = {name: constant for name, constant in known.items() if name != written(inst)}
    if isinstance(value, int):
        known[inst.dst] = value
    return known


def meet(old, new):
    return {name: constant for name, constant in old.items() if new.get(name) == constant}


def rewrite(function):
    before = forward(function.code, dict.fromkeys(function.locals, 0), transfer, meet)
    for old, known in zip(function.code, before, strict=True):
        new = substitute(old, known or {})
        if isinstance(new, Binary) and (value := simplified(new)) is not None:
            yield Copy(id=old.id, dst=old.dst, src=value, lineage=FOLDED.of(old))
        elif isinstance(new, Branch) and isinstance(new.a, int) and isinstance(new.b, int):
            if compute(new.op, new.a, new.b):
                yield Jump(id=old.id, target=old.target, lineage=ALWAYS_TAKEN.of(old))
        elif new != old:
            yield replace(new, lineage=SUBSTITUTED.of(old))
        else:
            yield old


def propagate_constants(program, context):
    return map_code(program, rewrite)


def only_variables_became_literals(old, new, context):
    pairs = zip(operands(old), operands(new), strict=True)
    changes = {(type(before), type(after)) for before, after in pairs if before != after}
    return changes == {(str, int)} and with_operands(new, operands(old)) == old


def copies_a_literal_or_an_operand(old, new, context):
    return new.dst == old.dst and (isinstance(new.src, int) or new.src in (old.a, old.b))


def can_go(branch, taken, context):
    """Literals must agree, and a variable must have some way of being a constant."""
    if reads(branch):
        function = context.source_index.parent(branch.id)
        computed = {inst.dst for inst in function.code if isinstance(inst, Copy | Binary)}
        return reads(branch) <= computed | set(function.locals)
    return bool(compute(branch.op, branch.a, branch.b)) == taken


def can_be_taken(old, new, context):
    return new.target == old.target and can_go(old, True, context)


def can_fall_through(old, new, context):
    return can_go(old, False, context)


SUBSTITUTED = relation(
    "substituted", source=Instruction, target=Instruction, invariant=only_variables_became_literals
)
FOLDED = relation("folded", source=Binary, target=Copy, invariant=copies_a_literal_or_an_operand)
ALWAYS_TAKEN = relation("always-taken", source=Branch, target=Jump, invariant=can_be_taken)
NEVER_TAKEN = relation("never-taken", source=Branch, target=None, invariant=can_fall_through)


@derivation(
    "tac-propagate-constants",
    revision=1,
    normalizer=propagate_constants,
    relations=[SUBSTITUTED, FOLDED, ALWAYS_TAKEN, NEVER_TAKEN],
    superlinear=True,
)
class PropagateConstants(DerivationPass[Program, Program]):
    """Replace variables of known value by literals, and fold what then has a known outcome."""
