"""Shrinks frames by greedy colouring: registers that are never live together share a number."""

from collections import defaultdict
from itertools import count

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import liveness, map_reads
from .ir import Code, Move, Program, Routine, reads, writes


def interference(routine):
    before, after = liveness(routine.code)
    neighbours = defaultdict(set)

    def separate(register, others):
        for other in others - {register}:
            neighbours[register].add(other)
            neighbours[other].add(register)

    # A call writes every parameter, used or not, while other registers may be counting on a zero.
    for param in range(routine.params):
        separate(param, before[0])
    for inst, live in zip(routine.code, after, strict=True):
        for register in writes(inst):
            # The two ends of a move have the same value, so they may share.
            separate(register, live - {inst.src} if isinstance(inst, Move) else live)
    return neighbours


def colour(routine):
    neighbours = interference(routine)
    numbers = {param: param for param in range(routine.params)}
    mentioned = {register for inst in routine.code for register in (*reads(inst), *writes(inst))}
    for register in sorted(mentioned - set(numbers)):
        taken = {numbers[other] for other in neighbours[register] if other in numbers}
        numbers[register] = next(number for number in count() if number not in taken)
    return numbers


def rewrite(routine):
    numbers, code = colour(routine), []
    for old in routine.code:
        inst = map_reads(old, numbers.__getitem__)
        if writes(old):
            inst = replace(inst, dst=numbers[old.dst])
        code.append(old if inst == old else replace(inst, lineage=RENUMBERED.of(old)))
    registers = max(numbers.values(), default=-1) + 1
    if registers != routine.registers:
        routine = replace(routine, registers=registers, lineage=SHRUNK.of(routine))
    return replace(routine, code=tuple(code))


def renumber(program, context):
    return replace(program, routines=tuple(map(rewrite, program.routines)))


def renames_consistently(old, new, context):
    pairs = set(zip((*reads(old), *writes(old)), (*reads(new), *writes(new)), strict=True))
    return type(old) is type(new) and len(pairs) == len(dict(pairs))


def needs_fewer_registers(old, new, context):
    return new.registers < old.registers and (new.params, new.slots) == (old.params, old.slots)


RENUMBERED = relation("renumbered", source=Code, target=Code, invariant=renames_consistently)
SHRUNK = relation("shrunk", source=Routine, target=Routine, invariant=needs_fewer_registers)


@derivation(
    "renumber-registers",
    revision=1,
    normalizer=renumber,
    relations=[RENUMBERED, SHRUNK],
    superlinear=True,
)
class RenumberRegisters(DerivationPass[Program, Program]):
    """Give a routine's registers the lowest numbers that keep their values apart."""
