"""Global constant propagation."""

from blueprinting import DerivationPass, derivation, relation

from .common import map_bodies, may_trap
from .ir import (
    Assignment,
    Binary,
    Branch,
    Const,
    Copy,
    Jump,
    Program,
    Unary,
    apply,
    forward,
    uses,
)


def value_of(instruction, known):
    """The constant that an instruction assigns, or None."""
    values = [known.get(name) for name in uses(instruction)]
    if None in values:
        return None
    match instruction:
        case Const():
            return instruction.value
        case Copy():
            return values[0]
        case Unary() | Binary() if not (may_trap(instruction) and values[1] == 0):
            return apply(instruction.op, *values)
    return None


def transfer(instruction, facts):
    known = dict(facts)
    if isinstance(instruction, Assignment):
        value = value_of(instruction, known)
        known.pop(instruction.dest, None)
        if value is not None:
            known[instruction.dest] = value
    return known.items()


def fold(function):
    before = forward(function.body, transfer)
    for at, old in enumerate(function.body):
        known = dict(before.get(at, ()))
        if isinstance(old, Branch) and old.cond in known:
            target = old.then if known[old.cond] else old.otherwise
            yield Jump(id=old.id, target=target, lineage=DECIDED.of(old))
        elif not isinstance(old, Const) and (value := value_of(old, known)) is not None:
            yield Const(
                id=old.id, dest=old.dest, type=old.type, value=value, lineage=FOLDED.of(old)
            )
        else:
            yield old


def propagate(program, context):
    return map_bodies(program, fold)


def has_constant_operands(old, new, context):
    body = context.target_index.parent(new.id).body
    constants = {each.dest for each in body if isinstance(each, Const)}
    return (old.dest, old.type) == (new.dest, new.type) and constants >= set(uses(old))


def takes_one_of_its_arms(old, new, context):
    return new.target in (old.then, old.otherwise)


FOLDED = relation(
    "folded", source=Copy | Unary | Binary, target=Const, invariant=has_constant_operands
)
DECIDED = relation("decided", source=Branch, target=Jump, invariant=takes_one_of_its_arms)


@derivation(
    "quads-propagate-constants",
    revision=1,
    normalizer=propagate,
    relations=[FOLDED, DECIDED],
    superlinear=True,
)
class PropagateConstants(DerivationPass[Program, Program]):
    """Fold the operations and branches whose operands are constant on every path."""
