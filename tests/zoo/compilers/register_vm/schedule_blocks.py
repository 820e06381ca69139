"""List scheduling within basic blocks, longest path of latencies first."""

from itertools import groupby

from blueprinting import DerivationPass, derivation, relation

from .flow import map_code
from .ir import (
    Arith,
    ArithImm,
    Call,
    Label,
    Load,
    Out,
    Program,
    Reload,
    Spill,
    Store,
    Transfer,
    reads,
    writes,
)

WINDOW = 32  # finding the dependences is quadratic


def latency(inst):
    if isinstance(inst, Arith | ArithImm):
        return {"mul": 3, "div": 8, "rem": 8}.get(inst.op, 1)
    return 4 if isinstance(inst, Load | Reload | Call) else 1


def effects(inst):
    """What the instruction reads, and what it writes."""
    used, changed = set(reads(inst)), set(writes(inst))
    match inst:
        case Load():
            used.add("memory")
        case Store():
            changed.add("memory")
        case Reload():
            used.add(("slot", inst.slot))
        case Spill():
            changed.add(("slot", inst.slot))
        case Out():
            changed.add("output")
        case Call():
            changed |= {"memory", "output"}
    return used, changed


def conflict(earlier, later):
    (used, changed), (uses, changes) = earlier, later
    return changed & uses or used & changes or changed & changes


def schedule_window(window):
    touched = [effects(inst) for inst in window]
    needs = [{m for m in range(n) if conflict(touched[m], touched[n])} for n in range(len(window))]
    height = [latency(inst) for inst in window]
    for n in reversed(range(len(window))):
        for m in needs[n]:
            height[m] = max(height[m], height[n] + latency(window[m]))
    waiting = list(range(len(window)))
    while waiting:
        best = max((n for n in waiting if needs[n].isdisjoint(waiting)), key=height.__getitem__)
        waiting.remove(best)
        yield window[best]


def is_boundary(inst):
    return isinstance(inst, Label | Transfer)


def rewrite(routine):
    for fixed, group in groupby(routine.code, is_boundary):
        run = list(group)
        if fixed:
            yield from run
        else:
            for start in range(0, len(run), WINDOW):
                yield from schedule_window(run[start : start + WINDOW])


def schedule(program, context):
    return map_code(program, rewrite)


def permutes_each_block(old, new, context):
    def blocks(program):
        return [
            [inst.id for inst in group] if fixed else {inst.id for inst in group}
            for routine in program.routines
            for fixed, group in groupby(routine.code, is_boundary)
        ]

    return blocks(old) == blocks(new)


SCHEDULED = relation("scheduled", source=Program, target=Program, invariant=permutes_each_block)


@derivation("schedule-blocks", revision=1, normalizer=schedule, relations=[SCHEDULED])
class ScheduleBlocks(DerivationPass[Program, Program]):
    """Reorder the instructions of each block so that slow ones start early."""
