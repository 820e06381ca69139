"""Control flow and data flow, by instruction. Position len(code) is the function's exit."""

from blueprinting import replace

from .ir import Branch, Jump, Return, label_positions, reads, written


def map_code(program, rewrite):
    functions = (replace(f, code=tuple(rewrite(f))) for f in program.functions)
    return replace(program, functions=tuple(functions))


def successors(code):
    labels, edges = label_positions(code), []
    for position, inst in enumerate(code):
        match inst:
            case Jump():
                edges.append([labels[inst.target]])
            case Branch():
                edges.append([position + 1, labels[inst.target]])
            case Return():
                edges.append([len(code)])
            case _:
                edges.append([position + 1])
    return [*edges, []]


def predecessors(succs):
    preds = [[] for _ in succs]
    for position, targets in enumerate(succs):
        for target in targets:
            preds[target].append(position)
    return preds


def reach(starts, edges, avoiding=None):
    seen, work = set(), list(starts)
    while work:
        position = work.pop()
        if position != avoiding and position not in seen:
            seen.add(position)
            work += edges[position]
    return seen


def forward(code, entry, transfer, meet):
    """The facts before each instruction, or None where it is unreachable. `meet` only shrinks."""
    succs, before, work = successors(code), [entry] + [None] * len(code), {0}
    while work:
        position = min(work)
        work.remove(position)
        for target in succs[position]:
            facts = transfer(code[position], before[position])
            if before[target] is not None:
                facts = meet(before[target], facts)
            if facts != before[target]:
                before[target] = facts
                work.add(target)
    return before[:-1]


def agreed(old, new):
    return {key: value for key, value in old.items() if new.get(key) == value}


def live_variables(code):
    """The variables that are live before each position."""
    succs = successors(code)
    live, changed = [set() for _ in succs], True
    while changed:
        changed = False
        for position, inst in reversed(list(enumerate(code))):
            after = set().union(*(live[target] for target in succs[position]))
            before = (after - {written(inst)}) | reads(inst)
            if before != live[position]:
                live[position], changed = before, True
    return live
