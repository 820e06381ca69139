"""Sound passes over the control-flow graph, and copies of them with one fault each."""

from blueprinting import AnalysisKey, PassResult, relation, replace
from tests.zoo.cfg import (
    Block,
    Branch,
    Exit,
    Jump,
    Lit,
    Load,
    Module,
    Op,
    Repeat,
    Store,
    reachable,
    successors,
)
from tests.zoo.planting import Family


def map_functions(module, edit):
    return Module(functions=tuple(replace(f, blocks=tuple(edit(f))) for f in module.functions))


def map_blocks(module, edit):
    return map_functions(module, lambda function: map(edit, function.blocks))


def map_steps(module, edit):
    def edited(steps):
        inner = [replace(s, body=edited(s.body)) if isinstance(s, Repeat) else s for s in steps]
        return tuple(edit(inner))

    return map_blocks(module, lambda block: replace(block, steps=edited(block.steps)))


# Branches on a literal

EDGES = AnalysisKey("edges", frozenset[tuple[str, str]])


@Family(Module, produces=[EDGES]).sound
def find_edges(module, context):
    blocks = [block for function in module.functions for block in function.blocks]
    edges = frozenset((block.id, to) for block in blocks for to in successors(block.exit))
    return PassResult(module, {EDGES: edges})


def takes_an_arm(old, new, context):
    return new.target in (old.yes, old.no)


DECIDED = relation("decided", source=Branch, target=Jump, invariant=takes_an_arm)
deciding = Family(Module, relations=[DECIDED])


def decide_with(module, index, known):
    def decided(block):
        exit = block.exit
        if not isinstance(exit, Branch) or (value := known(index[exit.test])) is None:
            return block
        jump = Jump(id=exit.id, target=exit.yes if value else exit.no, lineage=DECIDED.of(exit))
        return replace(block, exit=jump)

    return map_blocks(module, decided)


def literal(test):
    return test.value if isinstance(test, Lit) else None


@deciding.sound
def decide(module, context):
    return decide_with(module, context.index, literal)


@deciding.fault("stale analysis", "analyses", 6, preserves=[EDGES])
def decide_keeps_the_edges(module, context):
    return decide_with(module, context.index, literal)


@deciding.fault("pattern of three", "results", 9)
def decide_misses_a_negation(module, context):
    def known(test):
        is_negation = isinstance(test, Op) and test.opcode == "not"
        return literal(context.index[test.args[0]] if is_negation else test)

    return decide_with(module, context.index, known)


# Jump threading


def skips_empty_blocks(old, new, context):
    def leads(start, end):
        seen = set()
        while start != end and start not in seen and is_trampoline(context.source_index[start]):
            seen.add(start)
            start = context.source_index[start].exit.target
        return start == end

    same_test = getattr(old, "test", None) == getattr(new, "test", None)
    return same_test and all(map(leads, successors(old), successors(new)))


THREADED = relation("threaded", source=Exit, target=Exit, invariant=skips_empty_blocks)
threading = Family(Module, relations=[THREADED])


def is_trampoline(block):
    return not block.steps and isinstance(block.exit, Jump)


def thread_with(module, follow):
    def threaded(block):
        fields = [field for field in ("target", "yes", "no") if hasattr(block.exit, field)]
        exit = replace(block.exit, **{f: follow(getattr(block.exit, f)) for f in fields})
        if exit == block.exit:
            return block
        return replace(block, exit=replace(exit, lineage=THREADED.of(exit)))

    return map_blocks(module, threaded)


@threading.sound
def thread(module, context):
    def follow(id):
        return context.index[id].exit.target if is_trampoline(context.index[id]) else id

    return thread_with(module, follow)


@threading.fault("hang", "transaction", 3)
def thread_follows_a_cycle(module, context):
    def follow(id):
        while is_trampoline(context.index[id]):
            id = context.index[id].exit.target
        return id

    return thread_with(module, follow)


@threading.fault("dropped effect", "relation[threaded]", 6)
def thread_skips_stores(module, context):
    def follow(id):
        block = context.index[id]
        is_empty = all(isinstance(step, Store) for step in block.steps)
        return block.exit.target if is_empty and isinstance(block.exit, Jump) else id

    return thread_with(module, follow)


# Unreachable blocks


def reachable_blocks(index):
    return {id for function in index.root.functions for id in reachable(function)}


def is_unreachable(old, new, context):
    return old.id not in context.source_index.cache(reachable_blocks)


UNREACHABLE = relation("unreachable", source=Block, target=None, invariant=is_unreachable)
pruning = Family(Module, relations=[UNREACHABLE])


def prune_with(module, find):
    def kept(function):
        ids = find(function)
        return [block for block in function.blocks if block.id in ids]

    return map_functions(module, kept)


@pruning.sound
def prune(module, context):
    return prune_with(module, reachable)


@pruning.fault("dangling reference", "transaction", 6)
def prune_forgets_the_other_arm(module, context):
    def find(function):
        found, pending = set(), [function.blocks[0].id]
        while pending:
            if (id := pending.pop()) not in found:
                found.add(id)
                pending += successors(context.index[id].exit)[:1]
        return found

    return prune_with(module, find)


@pruning.fault("recursion on a deep chain", "scale", None)
def prune_recurses(module, context):
    def visit(id, found):
        if id not in found:
            found.add(id)
            for successor in successors(context.index[id].exit):
                visit(successor, found)
        return found

    return prune_with(module, lambda function: visit(function.blocks[0].id, set()))


# Stores that are overwritten


def is_overwritten(old, new, context):
    parent = context.source_index.parent(old.id)
    steps = parent.body if isinstance(parent, Repeat) else parent.steps
    later = steps[steps.index(old) + 1 :]
    return any(isinstance(step, Store) and step.cell == old.cell for step in later)


OVERWRITTEN = relation("overwritten", source=Store, target=None, invariant=is_overwritten)
storing = Family(Module, relations=[OVERWRITTEN])


def drop_stores_with(module, barriers):
    def edit(steps):
        kept, overwritten = [], set()
        for step in reversed(steps):
            if isinstance(step, barriers):
                overwritten.clear()
            if not (isinstance(step, Store) and step.cell in overwritten):
                kept.append(step)
            if isinstance(step, Store):
                overwritten.add(step.cell)
        return reversed(kept)

    return map_steps(module, edit)


@storing.sound
def drop_stores(module, context):
    return drop_stores_with(module, (Load, Repeat))


@storing.fault("missing precondition", "results", 7)
def drop_stores_across_loads(module, context):
    return drop_stores_with(module, (Repeat,))


# Loop-invariant code


def moves_only(old, new, context):
    return dict(context.source_index).keys() == dict(context.target_index).keys()


MOVED = relation("moved", source=Module, target=Module, invariant=moves_only)
hoisting = Family(Module, relations=[MOVED])


def hoist_with(module, may_move):
    def edit(steps):
        for step in steps:
            if isinstance(step, Repeat):
                staying = {}
                for inner in step.body:
                    if may_move(inner) and staying.keys().isdisjoint(getattr(inner, "args", ())):
                        yield inner
                    else:
                        staying[inner.id] = inner
                step = replace(step, body=tuple(staying.values()))
            yield step

    return map_steps(module, edit)


def is_harmless(step):
    return isinstance(step, Lit) or (isinstance(step, Op) and step.opcode != "div")


@hoisting.sound
def hoist(module, context):
    return hoist_with(module, is_harmless)


@hoisting.fault("missing precondition", "results", 6)
def hoist_a_division(module, context):
    return hoist_with(module, lambda step: isinstance(step, Lit | Op))


@hoisting.fault("missing precondition", "results", 8)
def hoist_a_load(module, context):
    return hoist_with(module, lambda step: is_harmless(step) or isinstance(step, Load))


@hoisting.fault("dropped lineage", "transaction", 5, relations=[])
def hoist_without_saying_so(module, context):
    return hoist_with(module, is_harmless)
