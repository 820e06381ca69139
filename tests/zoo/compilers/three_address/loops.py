"""Loop-invariant code motion, on natural loops."""

from collections import Counter

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import live_variables, map_code, predecessors, reach, successors
from .ir import (
    Binary,
    Branch,
    Call,
    Copy,
    Jump,
    Label,
    Load,
    Program,
    Store,
    label_positions,
    reads,
    written,
)


def natural_loop(header, succs):
    """The positions in the loop that the header heads: none if it heads no loop."""
    preds = predecessors(succs)
    dominated = reach([0], succs) - reach([0], succs, avoiding=header)
    latches = [position for position in preds[header] if position in dominated]
    return {header} | (reach(latches, preds, avoiding=header) & dominated) if latches else set()


def may_trap(inst, index):
    if isinstance(inst, Load):
        return isinstance(inst.offset, str) or not 0 <= inst.offset < index[inst.array].length
    if isinstance(inst, Binary) and inst.op in ("div", "rem"):
        return isinstance(inst.b, str) or inst.b == 0
    return False


def clobbers(inst, load):
    return isinstance(inst, Call) or (isinstance(inst, Store) and inst.array == load.array)


def invariants(code, header, loop, index):
    succs, live = successors(code), live_variables(code)
    body = [code[position] for position in sorted(loop)]
    assignments = Counter(map(written, body))
    for position in sorted(loop):
        inst = code[position]
        if not isinstance(inst, Copy | Binary | Load) or any(assignments[x] for x in reads(inst)):
            continue
        # Every read of the destination, in the loop or after it, must see this assignment.
        if assignments[inst.dst] > 1 or inst.dst in live[header]:
            continue
        if isinstance(inst, Load) and any(clobbers(other, inst) for other in body):
            continue
        can_be_skipped = not reach([header], succs, avoiding=position) <= loop
        if may_trap(inst, index) and can_be_skipped:
            continue
        assignments[inst.dst] = 0
        yield position


def hoist(code, label, context):
    header, succs = label_positions(code)[label.id], successors(code)
    loop = natural_loop(header, succs)
    moved = list(invariants(code, header, loop, context.index)) if loop else []
    if not moved:
        return code
    preheader = Label(id=context.fresh_id("preheader"), lineage=PREHEADER.of())
    out = []
    for position, inst in enumerate(code):
        if position == header:
            if header - 1 in loop and not isinstance(code[header - 1], Jump):
                # The loop falls into its own header, and has to step over the preheader.
                skip = context.fresh_id("skip")
                out.append(Jump(id=skip, target=label.id, lineage=PREHEADER.of()))
            out += [preheader, *(replace(code[p], lineage=HOISTED.of(code[p])) for p in moved)]
        if isinstance(inst, Jump | Branch) and inst.target == label.id and position not in loop:
            inst = replace(inst, target=preheader.id, lineage=ENTERS.of(inst))
        if position not in moved:
            out.append(inst)
    return out


def hoist_invariants(program, context):
    def rewrite(function):
        code = function.code
        for inst in reversed(function.code):
            if isinstance(inst, Label):
                code = hoist(code, inst, context)
        return code

    return map_code(program, rewrite)


def is_the_same_and_was_in_a_cycle(old, new, context):
    code = context.source_index.parent(old.id).code
    position, succs = code.index(old), successors(code)
    return new == old and position in reach(succs[position], succs)


def still_reaches_its_label(old, new, context):
    code = context.target_index.parent(new.id).code
    labels = label_positions(code)
    between = code[labels[new.target] + 1 : labels[old.target]]
    return (
        replace(new, target=old.target) == old
        and labels[new.target] < labels[old.target]
        and all(isinstance(inst, Copy | Binary | Load) for inst in between)
    )


def stands_just_before_a_header(old, new, context):
    code = context.target_index.parent(new.id).code
    later = code[code.index(new) + 1 :]
    header = next(i for i in later if isinstance(i, Label) and i.id in context.source_index)
    return isinstance(new, Label) or new.target == header.id


HOISTED = relation(
    "hoisted",
    source=Copy | Binary | Load,
    target=Copy | Binary | Load,
    invariant=is_the_same_and_was_in_a_cycle,
)
ENTERS = relation(
    "enters", source=Jump | Branch, target=Jump | Branch, invariant=still_reaches_its_label
)
PREHEADER = relation(
    "preheader", source=None, target=Label | Jump, invariant=stands_just_before_a_header
)


@derivation(
    "tac-hoist-invariants",
    revision=1,
    normalizer=hoist_invariants,
    relations=[HOISTED, ENTERS, PREHEADER],
    superlinear=True,
)
class HoistInvariants(DerivationPass[Program, Program]):
    """Move what a loop computes alike in every iteration to a new preheader."""
