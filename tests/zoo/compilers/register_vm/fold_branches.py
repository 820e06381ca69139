"""Jump threading, branch inversion, and removal of what they leave without a purpose."""

from blueprinting import DerivationPass, derivation, relation, replace

from .flow import map_code, successors
from .ir import Branch, Code, Jump, Label, Program, falls_through, holds

OPPOSITE = {"eq": "ne", "ne": "eq", "lt": "ge", "ge": "lt", "le": "gt", "gt": "le"}


def landings(code):
    """For each label, the first real instruction after it."""
    found, real = {}, None
    for inst in reversed(code):
        if isinstance(inst, Label):
            found[inst.id] = real
        else:
            real = inst
    return found


def comparison(branch):
    return branch.condition, branch.a, branch.b


def is_sure_to_jump(landing, inst):
    """Whether `landing` jumps whenever `inst` has just jumped to it."""
    if isinstance(landing, Branch) and isinstance(inst, Branch):
        return comparison(landing) == comparison(inst)
    return isinstance(landing, Jump)


def thread(code):
    lands_on = landings(code)
    for inst in code:
        if isinstance(inst, Jump | Branch):
            target, seen = inst.target, set()
            while target not in seen and is_sure_to_jump(lands_on[target], inst):
                seen.add(target)
                target = lands_on[target].target
            inst = replace(inst, target=target)
        yield inst


def invert(code):
    """Turn a branch over a jump into the opposite branch."""
    n = 0
    while n < len(code):
        match code[n : n + 3]:
            case [Branch() as branch, Jump() as jump, Label() as label] if (
                branch.target == label.id
            ):
                yield replace(branch, condition=OPPOSITE[branch.condition], target=jump.target)
                n += 2
            case _:
                yield code[n]
                n += 1


def prune(code):
    following, reached, pending = successors(code), set(), [0]
    while pending:
        if (n := pending.pop()) not in reached:
            reached.add(n)
            pending += following[n]
    code = [code[n] for n in sorted(reached)]
    code = [
        inst
        for inst, after in zip(code, [*code[1:], None], strict=True)
        if not (isinstance(inst, Jump | Branch) and after and inst.target == after.id)
    ]
    targets = {inst.target for inst in code if isinstance(inst, Jump | Branch)}
    return [inst for inst in code if not isinstance(inst, Label) or inst.id in targets]


def fold(program, context):
    def rewrite(routine):
        for inst in prune(list(thread(list(invert(routine.code))))):
            old = context.index[inst.id]
            yield old if inst == old else replace(inst, lineage=REDIRECTED.of(old))

    return map_code(program, rewrite)


def makes_the_same_comparison(old, new, context):
    if isinstance(old, Jump):
        return isinstance(new, Jump)
    agrees = {holds(old.condition, a, 0) == holds(new.condition, a, 0) for a in (-1, 0, 1)}
    return (old.a, old.b) == (new.a, new.b) and len(agrees) == 1


def is_control_or_unreached(old, new, context):
    if isinstance(old, Label | Jump | Branch):
        return True
    code = context.source_index.parent(old.id).code
    if (n := code.index(old)) == 0:
        return False
    return not falls_through(code[n - 1]) or code[n - 1].id not in context.target_index


REDIRECTED = relation(
    "redirected", source=Jump | Branch, target=Jump | Branch, invariant=makes_the_same_comparison
)
PRUNED = relation("pruned", source=Code, target=None, invariant=is_control_or_unreached)


@derivation(
    "fold-branches", revision=1, normalizer=fold, relations=[REDIRECTED, PRUNED], superlinear=True
)
class FoldBranches(DerivationPass[Program, Program]):
    """Shorten chains of jumps, and drop needless jumps, labels and unreachable code."""
