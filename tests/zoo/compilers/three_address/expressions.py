"""Common subexpression elimination by available expressions, with loads forwarded from stores."""

from typing import NamedTuple

from blueprinting import DerivationPass, derivation, relation

from .flow import agreed, forward, map_code
from .ir import Binary, Call, Copy, Load, Program, Store, written

COMMUTATIVE = ("add", "mul", "eq", "ne")


class Expression(NamedTuple):
    op: str
    operands: tuple
    array: str | None = None


def expression(inst):
    match inst:
        case Binary() if inst.op in COMMUTATIVE:
            return Expression(inst.op, tuple(sorted((inst.a, inst.b), key=repr)))
        case Binary():
            return Expression(inst.op, (inst.a, inst.b))
        case Load() | Store():
            return Expression("load", (inst.offset,), inst.array)
    return None


def may_alias(a, b):
    return a == b or isinstance(a, str) or isinstance(b, str)


def kills(inst, known, holder):
    if written(inst) in (holder, *known.operands):
        return True
    if isinstance(inst, Store):
        return known.array == inst.array and may_alias(known.operands[0], inst.offset)
    return isinstance(inst, Call) and known.op == "load"


def transfer(inst, available):
    """The facts map an expression to an operand that holds its value."""
    available = {e: holder for e, holder in available.items() if not kills(inst, e, holder)}
    computed = expression(inst)
    if isinstance(inst, Store):
        available[computed] = inst.src
    elif computed is not None and inst.dst not in computed.operands:
        available.setdefault(computed, inst.dst)
    return available


def rewrite(function):
    before = forward(function.code, {}, transfer, agreed)
    for inst, available in zip(function.code, before, strict=True):
        if isinstance(inst, Binary | Load) and expression(inst) in (available or {}):
            holder = available[expression(inst)]
            yield Copy(id=inst.id, dst=inst.dst, src=holder, lineage=REUSED.of(inst))
        else:
            yield inst


def reuse_expressions(program, context):
    return map_code(program, rewrite)


def another_instruction_gives_the_value(old, new, context):
    def gives_it(inst):
        match old, inst:
            case Binary(), Binary():
                return (inst.dst, inst.op, {inst.a, inst.b}) == (new.src, old.op, {old.a, old.b})
            case (Load(), Load(dst=holder)) | (Load(), Store(src=holder)):
                return (holder, inst.array, inst.offset) == (new.src, old.array, old.offset)
        return False

    code = context.source_index.parent(old.id).code
    return new.dst == old.dst and any(gives_it(inst) for inst in code if inst.id != old.id)


REUSED = relation(
    "reused", source=Binary | Load, target=Copy, invariant=another_instruction_gives_the_value
)


@derivation(
    "tac-reuse-expressions",
    revision=1,
    normalizer=reuse_expressions,
    relations=[REUSED],
    superlinear=True,
)
class ReuseExpressions(DerivationPass[Program, Program]):
    """Copy a value that is at hand on every path, instead of computing or loading it again."""
