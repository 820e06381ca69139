"""Loop-invariant code motion, out of natural loops."""

from collections import Counter

from blueprinting import DerivationPass, derivation, relation, replace

from .common import liveness, map_bodies, may_trap
from .ir import (
    Binary,
    Branch,
    Call,
    Const,
    Copy,
    Jump,
    Label,
    Load,
    Program,
    Store,
    Unary,
    defines,
    falls_through,
    forward,
    labels,
    successors,
    targets,
    uses,
)

Movable = Const | Copy | Unary | Binary | Load


def natural_loop(body, head):
    """The positions of the loop that a label heads; none if no back edge leads to it."""
    passed = forward(body, lambda each, facts: facts | {each.id} & {body[head].id})
    preceding = {}
    for at, following in enumerate(successors(body)):
        for to in following if at in passed else ():
            preceding.setdefault(to, []).append(at)
    work = [at for at in preceding.get(head, ()) if passed[at]]
    loop = {head} if work else set()
    while work:
        if (at := work.pop()) not in loop:
            loop.add(at)
            work += preceding[at]
    return loop


def invariant_positions(body, head, loop):
    assigned = Counter(name for at in loop for name in defines(body[at]))
    writes_memory = any(isinstance(body[at], Store | Call) for at in loop)
    live, _ = liveness(body)
    # What comes first in the header runs whenever the loop is entered, so it may trap early.
    certain = head + 1
    while isinstance(body[certain], Movable):
        certain += 1
    for at in sorted(loop):
        each = body[at]
        if not isinstance(each, Movable) or any(assigned[name] for name in uses(each)):
            continue
        if assigned[each.dest] > 1 or each.dest in live[head]:
            continue
        if isinstance(each, Load) and writes_memory:
            continue
        if head < at < certain or not may_trap(each):
            yield at


def retarget(old, header, preheader):
    if header not in targets(old):
        return old
    fields = ["target"] if isinstance(old, Jump) else ["then", "otherwise"]
    changes = {field: preheader for field in fields if getattr(old, field) == header}
    return replace(old, **changes, lineage=RETARGETED.of(old))


def hoist_from(body, header, context):
    where = labels(body)
    head = where[header]
    loop = natural_loop(body, head)
    moved = list(invariant_positions(body, head, loop)) if loop else []
    if not moved:
        return body
    preheader = f"{header}.pre"
    while preheader in where:
        preheader += "_"
    result = []
    for at, each in enumerate(body):
        if at == head:
            if at - 1 in loop and falls_through(body[at - 1]):
                result.append(Jump(id=context.fresh_id("latch"), target=header, lineage=LATCH.of()))
            result.append(Label(id=context.fresh_id("pre"), name=preheader, lineage=PREHEADER.of()))
            result += [replace(body[n], lineage=HOISTED.of(body[n])) for n in moved]
        if at not in moved:
            result.append(each if at in loop else retarget(each, header, preheader))
    return result


def hoist(program, context):
    def rewrite(function):
        body = function.body
        for header in reversed(labels(body)):  # Inner loops usually come later, and go first.
            body = hoist_from(body, header, context)
        return body

    return map_bodies(program, rewrite)


def is_only_moved(old, new, context):
    return replace(old, lineage=None) == replace(new, lineage=None)


def enters_by_new_labels(old, new, context):
    known = labels(context.source_index.parent(old.id).body)
    pairs = zip(targets(old), targets(new), strict=True)
    return uses(old) == uses(new) and all(a == b or b not in known for a, b in pairs)


def is_a_new_label(old, new, context):
    function = context.target_index.parent(new.id)
    return new.name not in labels(context.source_index[function.id].body)


def only_skips_new_code(old, new, context):
    body = context.target_index.parent(new.id).body
    skipped = body[[each.id for each in body].index(new.id) + 1 : labels(body)[new.target]]
    return bool(skipped) and all(
        isinstance(each, Movable) or each.id not in context.source_index for each in skipped
    )


def keeps_the_order_of_the_rest(old, new, context):
    def fixed(program):
        ids = [
            each.id for f in program.functions for each in f.body if not isinstance(each, Movable)
        ]
        return [id for id in ids if id in context.source_index]

    return fixed(old) == fixed(new)


HOISTED = relation("hoisted", source=Movable, target=Movable, invariant=is_only_moved)
RETARGETED = relation(
    "retargeted", source=Jump | Branch, target=Jump | Branch, invariant=enters_by_new_labels
)
PREHEADER = relation("preheader", source=None, target=Label, invariant=is_a_new_label)
LATCH = relation("latch", source=None, target=Jump, invariant=only_skips_new_code)
REORDERED = relation(
    "reordered", source=Program, target=Program, invariant=keeps_the_order_of_the_rest
)


@derivation(
    "quads-hoist-invariants",
    revision=1,
    normalizer=hoist,
    relations=[HOISTED, RETARGETED, PREHEADER, LATCH, REORDERED],
    superlinear=True,
)
class HoistInvariants(DerivationPass[Program, Program]):
    """Move what a loop computes alike in every iteration to a preheader."""
