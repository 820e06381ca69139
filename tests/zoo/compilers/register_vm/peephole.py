"""Rules that look at one instruction and the one before it."""

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import map_code
from .ir import Arith, ArithImm, Const, Move, Program, compute

COMMUTATIVE = ("add", "mul", "and", "or", "xor")
IDENTITY = {"mul": 1, "div": 1, "and": -1} | dict.fromkeys(("add", "sub", "or", "xor"), 0)


def combine(previous, inst):
    """The instruction, using what the one before it computed. That one stays."""

    def immediate(a, value):
        return ArithImm(id=inst.id, op=inst.op, dst=inst.dst, a=a, value=value)

    match previous, inst:
        case Const(), Arith() if inst.b == previous.dst:
            return immediate(inst.a, previous.value)
        case Const(), Arith() if inst.a == previous.dst and inst.op in COMMUTATIVE:
            return immediate(inst.b, previous.value)
        case ArithImm(), ArithImm() if inst.op == previous.op and inst.a == previous.dst:
            if previous.a == previous.dst:
                return inst
            if inst.op in COMMUTATIVE:
                return immediate(previous.a, compute(inst.op, previous.value, inst.value))
            if inst.op in ("shl", "shr"):
                distance = (previous.value & 31) + (inst.value & 31)
                return immediate(previous.a, distance) if distance < 32 else inst
    return inst


def simplify(inst):
    match inst:
        case Arith(op="sub" | "xor") if inst.a == inst.b:
            return Const(id=inst.id, dst=inst.dst, value=0)
        case ArithImm(op="mul" | "and", value=0):
            return Const(id=inst.id, dst=inst.dst, value=0)
        case ArithImm() if inst.value == IDENTITY.get(inst.op):
            return Move(id=inst.id, dst=inst.dst, src=inst.a)
        case ArithImm(op="mul") if inst.value > 0 and inst.value.bit_count() == 1:
            return replace(inst, op="shl", value=inst.value.bit_length() - 1)
    return inst


def rewrite(routine):
    previous = None
    for old in routine.code:
        if isinstance(old, Move) and old.dst == old.src:
            continue
        inst = simplify(combine(previous, old))
        yield inst if inst == old else replace(inst, lineage=SIMPLIFIED.of(old))
        previous = inst


def peephole(program, context):
    return map_code(program, rewrite)


def writes_the_same_register(old, new, context):
    return old.dst == new.dst


def moves_nothing(old, new, context):
    return old.dst == old.src


SIMPLIFIED = relation(
    "simplified",
    source=Arith | ArithImm,
    target=ArithImm | Const | Move,
    invariant=writes_the_same_register,
)
IDLE = relation("idle", source=Move, target=None, invariant=moves_nothing)


@derivation("peephole", revision=1, normalizer=peephole, relations=[SIMPLIFIED, IDLE])
class Peephole(DerivationPass[Program, Program]):
    """Use immediates, merge chains of them, and apply algebraic identities."""
