"""Global common subexpression elimination, by available expressions."""

from blueprinting import DerivationPass, derivation, relation

from .common import map_bodies
from .ir import Assignment, Binary, Call, Copy, Load, Program, Store, Unary, forward, uses

COMMUTATIVE = ("add", "mul", "eq", "and", "or")


def expression(instruction):
    """What an instruction computes, as an operator and its operands, or None."""
    match instruction:
        case Binary() if instruction.op in COMMUTATIVE:
            return instruction.op, tuple(sorted(uses(instruction)))
        case Unary() | Binary():
            return instruction.op, tuple(uses(instruction))
        case Load():
            return "load", (instruction.array, instruction.offset)
    return None


def transfer(instruction, facts):
    """A fact (holder, op, operands) says that a variable holds the value of an expression."""
    if isinstance(instruction, Store | Call):
        facts = {(holder, op, args) for holder, op, args in facts if op != "load"}
    if isinstance(instruction, Store):
        return facts | {(instruction.arg, "load", (instruction.array, instruction.offset))}
    if isinstance(instruction, Assignment):
        dest, computed = instruction.dest, expression(instruction)
        facts = {(holder, op, args) for holder, op, args in facts if dest not in (holder, *args)}
        if computed and dest not in uses(instruction):
            facts.add((dest, *computed))
    return facts


def reuse(function):
    before = forward(function.body, transfer)
    for at, old in enumerate(function.body):
        wanted = expression(old)
        holders = [holder for holder, op, args in before.get(at, ()) if (op, args) == wanted]
        if holders:
            tag = REUSED.of(old)
            yield Copy(id=old.id, dest=old.dest, type=old.type, arg=min(holders), lineage=tag)
        else:
            yield old


def eliminate(program, context):
    return map_bodies(program, reuse)


def copies_a_like_computation(old, new, context):
    def provides(other):
        if isinstance(other, Store):
            return isinstance(old, Load) and uses(other) == [*uses(old), new.arg]
        return (
            type(other) is type(old)
            and other.dest == new.arg
            and getattr(other, "op", None) == getattr(old, "op", None)
            and set(uses(other)) == set(uses(old))
        )

    body = context.source_index.parent(old.id).body
    return new.dest == old.dest and any(provides(each) for each in body if each.id != old.id)


REUSED = relation(
    "reused", source=Unary | Binary | Load, target=Copy, invariant=copies_a_like_computation
)


@derivation(
    "quads-eliminate-subexpressions",
    revision=1,
    normalizer=eliminate,
    relations=[REUSED],
    superlinear=True,
)
class EliminateSubexpressions(DerivationPass[Program, Program]):
    """Copy a value that a variable already holds, instead of computing or loading it again."""
