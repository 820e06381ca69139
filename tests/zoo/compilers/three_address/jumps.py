"""Jump threading, and the removal of the jumps, labels and code that it leaves unneeded."""

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import map_code, reach, successors
from .ir import Branch, Instruction, Jump, Label, Program, label_positions

NEGATED = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "gt": "le", "le": "gt"}


def implies(taken, later):
    """Whether a later branch must be taken too, if nothing runs between the two."""
    if not isinstance(taken, Branch) or not isinstance(later, Branch):
        return False
    weaker = {"lt": ("le", "ne"), "gt": ("ge", "ne"), "eq": ("le", "ge")}.get(taken.op, ())
    return (taken.a, taken.b) == (later.a, later.b) and later.op in (taken.op, *weaker)


def thread(code):
    landing, following = {}, None
    for inst in reversed(code):
        if isinstance(inst, Label):
            landing[inst.id] = following
        else:
            following = inst
    for inst in code:
        if isinstance(inst, Jump | Branch):
            target, seen = inst.target, set()
            while target not in seen:
                seen.add(target)
                if isinstance(landing[target], Jump) or implies(inst, landing[target]):
                    target = landing[target].target
            if target != inst.target:
                inst = replace(inst, target=target, lineage=REDIRECTED.of(inst))
        yield inst


def drop_unreachable(code):
    reachable = reach([0], successors(code))
    return [inst for position, inst in enumerate(code) if position in reachable]


def drop_unused_labels(code):
    used = {inst.target for inst in code if isinstance(inst, Jump | Branch)}
    return [inst for inst in code if not isinstance(inst, Label) or inst.id in used]


def straighten(code):
    out = []
    for inst in code:
        if isinstance(inst, Label):
            match out[-2:]:
                case [*_, Jump() | Branch() as last] if last.target == inst.id:
                    out.pop()
                case [Branch() as branch, Jump(target=target)] if branch.target == inst.id:
                    op, tag = NEGATED[branch.op], REDIRECTED.of(branch)
                    out[-2:] = [replace(branch, op=op, target=target, lineage=tag)]
        out.append(inst)
    return out


def rewrite(function):
    code = drop_unused_labels(drop_unreachable(list(thread(function.code))))
    return drop_unused_labels(straighten(code))


def thread_jumps(program, context):
    return map_code(program, rewrite)


def goes_where_the_original_leads(old, new, context):
    code = context.source_index.parent(old.id).code
    if isinstance(old, Branch) and (old.a, old.b) != (new.a, new.b):
        return False
    edges = successors(code)
    for position, inst in enumerate(code):
        if not isinstance(inst, Label | Jump | Branch):
            edges[position] = []
    return label_positions(code)[new.target] in reach([code.index(old)], edges)


def is_control_or_skipped(old, new, context):
    """Any other instruction may go only if the one that falls into it goes too."""
    if isinstance(old, Label | Jump | Branch):
        return True
    code = context.source_index.parent(old.id).code
    position = code.index(old)
    falls_in = position > 0 and position in successors(code)[position - 1]
    return position > 0 and not (falls_in and code[position - 1].id in context.target_index)


REDIRECTED = relation(
    "redirected",
    source=Jump | Branch,
    target=Jump | Branch,
    invariant=goes_where_the_original_leads,
)
UNNEEDED = relation("unneeded", source=Instruction, target=None, invariant=is_control_or_skipped)


@derivation(
    "tac-thread-jumps",
    revision=1,
    normalizer=thread_jumps,
    relations=[REDIRECTED, UNNEEDED],
    superlinear=True,
)
class ThreadJumps(DerivationPass[Program, Program]):
    """Send each jump to where it ends up, and turn a branch over a jump into one branch."""
