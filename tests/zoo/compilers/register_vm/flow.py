"""Control flow and liveness over a routine's code, by the position of each instruction."""

from blueprinting import replace

from .ir import (
    READS,
    Arith,
    ArithImm,
    Branch,
    Call,
    Jump,
    Label,
    Load,
    Store,
    Trap,
    falls_through,
    reads,
    writes,
)


def successors(code):
    labels = {inst.id: n for n, inst in enumerate(code) if isinstance(inst, Label)}
    return [
        ([n + 1] if falls_through(inst) else [])
        + ([labels[inst.target]] if isinstance(inst, Jump | Branch) else [])
        for n, inst in enumerate(code)
    ]


def liveness(code, uses=reads, defines=writes):
    """What is live before each instruction, and what is live after it."""
    following = successors(code)
    before, after = [frozenset()] * len(code), [frozenset()] * len(code)
    changed = True
    while changed:
        changed = False
        for n in reversed(range(len(code))):
            after[n] = frozenset().union(*(before[m] for m in following[n]))
            live = after[n].difference(defines(code[n])).union(uses(code[n]))
            if live != before[n]:
                before[n], changed = live, True
    return before, after


def may_trap(inst):
    match inst:
        case Arith(op="div" | "rem") | ArithImm(op="div" | "rem", value=0):
            return True
    return isinstance(inst, Load | Store | Call | Trap)


def map_reads(inst, change):
    if isinstance(inst, Call):
        return replace(inst, args=tuple(map(change, inst.args)))
    fields = READS.get(type(inst), ())
    return replace(inst, **{field: change(getattr(inst, field)) for field in fields})


def map_code(program, new_code):
    routines = (replace(routine, code=tuple(new_code(routine))) for routine in program.routines)
    return replace(program, routines=tuple(routines))
