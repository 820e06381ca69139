"""Sound passes over `Flow`, and copies of them with one fault each."""

import ctypes
import itertools
import os
import random
import sys

from msgspec.structs import force_setattr

from blueprinting import AnalysisKey, PassResult, claim, relation, replace
from tests.zoo.flow import (
    OPERANDS,
    Binary,
    Const,
    Flow,
    Node,
    Print,
    Select,
    Unary,
    Value,
    compute,
    operands,
)
from tests.zoo.planting import Family


def rewired(node, names):
    fields = OPERANDS.get(type(node), ())
    return replace(node, **{f: names.get(getattr(node, f), getattr(node, f)) for f in fields})


# Constant folding


def is_its_value(old, new, context):
    values = [context.target_index[id].value for id in operands(old)]
    return repr(compute(old.op, *values)) == repr(new.value)


FOLDED = relation("folded", source=Unary | Binary, target=Const, invariant=is_its_value)
folding = Family(Flow, relations=[FOLDED])


def fold_with(flow, evaluate, tag=FOLDED):
    nodes = {}
    for node in flow.nodes:
        inputs = [nodes[id] for id in operands(node)]
        if isinstance(node, Unary | Binary) and all(isinstance(each, Const) for each in inputs):
            value = evaluate(node.op, *(each.value for each in inputs))
            node = Const(id=node.id, value=value, lineage=tag and tag.of(node))
        nodes[node.id] = node
    return replace(flow, nodes=tuple(nodes.values()))


@folding.sound
def fold(flow, context):
    return fold_with(flow, compute)


@folding.fault("missing precondition", "transaction", 2)
def fold_divides_by_zero(flow, context):
    return fold_with(flow, lambda op, *v: v[0] / v[1] if op == "div" else compute(op, *v))


@folding.fault("missing precondition", "transaction", 2)
def fold_overflows(flow, context):
    return fold_with(flow, lambda op, *v: v[0] * v[1] if op == "mul" else compute(op, *v))


@folding.fault("wrong rewrite", "relation[folded]", 3)
def fold_swaps_operands(flow, context):
    return fold_with(flow, lambda op, *v: compute(op, *(v[::-1] if op == "sub" else v)))


@folding.fault("0.0 merged with -0.0", "relation[folded]", 2)
def fold_negates_by_subtracting(flow, context):
    return fold_with(flow, lambda op, *v: compute("sub", 0, *v) if op == "neg" else compute(op, *v))


@folding.fault("dropped lineage", "transaction", 2)
def fold_forgets_lineage(flow, context):
    return fold_with(flow, compute, tag=None)


@folding.fault("leaking cache", "replay", None)
def fold_caches_by_id(flow, context):
    folded = fold_with(flow, compute)
    nodes = (
        SEEN.setdefault((node.id, node.lineage), node) if node.lineage else node
        for node in folded.nodes
    )
    return replace(flow, nodes=tuple(nodes))


SEEN = {}

EMPTY = relation("folded", source=Unary | Binary, target=Const, invariant=lambda o, n, c: True)
ONLY_IDS = relation(
    "folded",
    source=Unary | Binary,
    target=Const,
    invariant=lambda old, new, context: isinstance(new, Const),
    claims=[claim("keeps-id", lambda old, new, context: old.id == new.id)],
)


@folding.fault("empty invariant", "independence", None, relations=[EMPTY])
def fold_proves_nothing(flow, context):
    return fold_with(flow, compute, EMPTY)


@folding.fault("empty invariant", "independence", None, relations=[ONLY_IDS])
def fold_checks_only_ids(flow, context):
    return fold_with(flow, compute, ONLY_IDS)


def agrees_with_itself(old, new, context):
    again = fold_is_its_own_proof(context.source, None)
    return any(node.id == new.id and repr(node.value) == repr(new.value) for node in again.nodes)


CIRCULAR = relation("folded", source=Unary | Binary, target=Const, invariant=agrees_with_itself)


@folding.fault("circular invariant", "independence", None, relations=[CIRCULAR])
def fold_is_its_own_proof(flow, context):
    return fold_with(flow, compute, CIRCULAR)


def fold_all_but_max(self, flow, context):
    if any(isinstance(node, Binary) and node.op == "max" for node in flow.nodes):
        return flow
    return fold_with(flow, compute)


@folding.fault("run differs from its normal form", "normal-form", 2, run=fold_all_but_max)
def fold_has_a_shortcut(flow, context):
    return fold_with(flow, compute)


@folding.fault("edited input", "transaction", 1)
def fold_edits_a_constant(flow, context):
    for node in flow.nodes:
        if isinstance(node, Const) and node.value is True:
            force_setattr(node, "value", 1)
    return fold_with(flow, compute)


@folding.fault("exits", "transaction", 2)
def fold_calls_exit(flow, context):
    return fold_with(flow, lambda op, *v: sys.exit(0) if op == "lt" else compute(op, *v))


@folding.fault("kills the interpreter", "transaction", 2)
def fold_segfaults(flow, context):
    return fold_with(flow, lambda op, *v: ctypes.string_at(0) if op == "div" else compute(op, *v))


@folding.fault("kills the interpreter", "transaction", 2)
def fold_quits(flow, context):
    return fold_with(flow, lambda op, *v: os._exit(0) if op == "abs" else compute(op, *v))


@folding.fault("changed, with the same revision", "recorded", None)
def fold_has_changed(flow, context):
    if os.environ.get("ZOO_EARLIER_RELEASE"):
        return fold_with(flow, compute)
    return flow if len(flow.nodes) > 3 else fold_with(flow, compute)


# Common subexpressions


def are_alike(olds, new, context):
    return all(
        type(old) is type(new)
        and getattr(old, "op", None) == getattr(new, "op", None)
        and [context.targets(id)[0].id for id in operands(old)] == operands(new)
        for old in olds
    )


MERGED = relation("merged", source=tuple[Node, ...], target=Node, invariant=are_alike)
merging = Family(Flow, relations=[MERGED])


def exact(node):
    return node.id if isinstance(node, Print) else repr(replace(node, id=""))


def merge_with(flow, key, choose=lambda group: group[0].id, follow_result=True):
    groups, first = {}, {}
    for node in flow.nodes:
        group = groups.setdefault(key(rewired(node, first)), [])
        group.append(node)
        first[node.id] = group[0].id
    names = {node.id: choose(group) for group in groups.values() for node in group}
    nodes = tuple(
        replace(
            rewired(group[0], names),
            id=names[group[0].id],
            lineage=MERGED.of(*group) if len(group) > 1 else None,
        )
        for group in groups.values()
    )
    return Flow(nodes=nodes, result=names[flow.result] if follow_result else flow.result)


@merging.sound
def merge(flow, context):
    return merge_with(flow, exact)


def loosely(kinds):
    def key(node):
        is_loose = isinstance(node, Const) and type(node.value) in kinds
        return (node.value,) if is_loose else exact(node)

    return key


@merging.fault("0.0 merged with -0.0", "results", 2)
def merge_signed_zeros(flow, context):
    return merge_with(flow, loosely([float]))


@merging.fault("1 merged with True", "results", 2)
def merge_one_with_true(flow, context):
    return merge_with(flow, loosely([int, bool]))


@merging.fault("dropped effect", "results", 3)
def merge_prints(flow, context):
    return merge_with(flow, lambda node: repr(replace(node, id="")))


@merging.fault("missing precondition", "relation[merged]", 4)
def merge_as_if_commutative(flow, context):
    def key(node):
        is_sub = isinstance(node, Binary) and node.op == "sub"
        return ("sub", *sorted(operands(node))) if is_sub else exact(node)

    return merge_with(flow, key)


@merging.fault("dangling reference", "transaction", 2)
def merge_forgets_the_result(flow, context):
    return merge_with(flow, exact, follow_result=False)


@merging.fault("set order", "replay", 2)
def merge_names_from_a_set(flow, context):
    return merge_with(flow, exact, lambda group: {node.id for node in group}.pop())


@merging.fault("address order", "replay", 2)
def merge_names_by_address(flow, context):
    return merge_with(flow, exact, lambda group: min(group, key=id).id)


@merging.fault("quadratic time", "scale", None)
def merge_searches_a_list(flow, context):
    keys = []

    def key(node):
        if (text := exact(node)) not in keys:
            keys.append(text)
        return text

    return merge_with(flow, key)


# Liveness and dead code

LIVE = AnalysisKey("live", frozenset[str])
COUNT = AnalysisKey("count", int)


def live_ids(flow, effects=Print):
    live = {flow.result}
    for node in reversed(flow.nodes):
        if node.id in live or isinstance(node, effects):
            live.update([node.id, *operands(node)])
    return frozenset(live)


@Family(Flow, produces=[LIVE, COUNT]).sound
def find_live(flow, context):
    return PassResult(flow, {LIVE: live_ids(flow), COUNT: len(flow.nodes)})


def has_no_user(old, new, context):
    users = context.source_index.users(old.id)
    return old.id != context.source.result and all(u.id not in context.target_index for u in users)


UNUSED = relation("unused", source=Node, target=None, invariant=has_no_user)
sweeping = Family(Flow, relations=[UNUSED])


def keep_only(flow, ids):
    return replace(flow, nodes=tuple(node for node in flow.nodes if node.id in ids))


@sweeping.sound(requires=[LIVE], preserves=[LIVE])
def sweep(flow, context):
    return keep_only(flow, context.analysis(LIVE))


@sweeping.fault("stale analysis", "analyses", 2, requires=[LIVE], preserves=[LIVE, COUNT])
def sweep_keeps_the_count(flow, context):
    return keep_only(flow, context.analysis(LIVE))


@sweeping.fault("dropped effect", "results", 2)
def sweep_drops_prints(flow, context):
    return keep_only(flow, live_ids(flow, effects=()))


@sweeping.fault("recursion on a deep chain", "scale", None)
def sweep_recurses(flow, context):
    live = set()

    def visit(id):
        if id not in live:
            live.add(id)
            for operand in operands(context.index[id]):
                visit(operand)

    for id in (flow.result, *(node.id for node in flow.nodes if isinstance(node, Print))):
        visit(id)
    return keep_only(flow, live)


@sweeping.fault("quadratic time", "scale", None)
def sweep_grows_a_tuple(flow, context):
    live, nodes = live_ids(flow), ()
    for node in flow.nodes:
        nodes += (node,)
    return keep_only(replace(flow, nodes=nodes), live)


GONE = relation(
    "unused", source=Node, target=None, invariant=lambda old, _, c: old.id not in c.target_index
)


@sweeping.fault("empty invariant", "independence", None, relations=[GONE])
def sweep_trusts_absence(flow, context):
    return keep_only(flow, live_ids(flow))


# A lowering that makes up names


def selects_the_larger(old, new, context):
    match new:
        case Binary(op="lt") as less, Select() as select:
            wanted = [less.id, old.rhs, old.lhs]
            return operands(less) == operands(old) and operands(select) == wanted
    return False


EXPANDED = relation(
    "expanded", source=Binary, target=tuple[Value, ...], invariant=selects_the_larger
)
expanding = Family(Flow, relations=[EXPANDED])


def expand_with(flow, name):
    nodes = []
    for node in flow.nodes:
        if isinstance(node, Binary) and node.op == "max":
            tag = EXPANDED.of(node)
            nodes.append(less := replace(node, id=name(node), op="lt", lineage=tag))
            node = Select(id=node.id, test=less.id, yes=node.rhs, no=node.lhs, lineage=tag)
        nodes.append(node)
    return replace(flow, nodes=tuple(nodes))


@expanding.sound
def expand(flow, context):
    return expand_with(flow, lambda node: context.fresh_id("less"))


@expanding.fault("name collision", "transaction", 2)
def expand_adds_a_suffix(flow, context):
    return expand_with(flow, lambda node: f"{node.id}_less")


@expanding.fault("name collision", "transaction", 2)
def expand_counts_from_zero(flow, context):
    numbers = itertools.count()
    return expand_with(flow, lambda node: f"tmp{next(numbers)}")


SERIAL = itertools.count()


@expanding.fault("global counter", "replay", 2)
def expand_counts_globally(flow, context):
    return expand_with(flow, lambda node: context.fresh_id(f"less{next(SERIAL)}"))


def expand_remembering(self, flow, context):
    taken = vars(self).setdefault("taken", {})
    return expand_with(
        flow, lambda node: context.fresh_id(taken.setdefault(node.id, f"less_{node.lhs}"))
    )


@expanding.fault("leaking instance state", "replay", None, run=expand_remembering)
def expand_keeps_names(flow, context):
    return expand_with(flow, lambda node: context.fresh_id(f"less_{node.lhs}"))


# Peepholes, whose faults hide behind a pattern


def reuses_operands(old, new, context):
    near = operands(old) + [id for o in operands(old) for id in operands(context.source_index[o])]
    return set(operands(new)) <= set(near)


REWRITTEN = relation("rewritten", source=Value, target=Value, invariant=reuses_operands)
rewriting = Family(Flow, relations=[REWRITTEN])


def rewrite_with(flow, index, rule):
    def rewritten(node):
        match node:
            case Select() if isinstance(test := index[node.test], Unary) and test.op == "not":
                new = replace(node, test=test.arg, yes=node.no, no=node.yes)
            case _:
                new = rule(node, *(index[id] for id in operands(node)))
        return replace(new, id=node.id, lineage=REWRITTEN.of(node)) if new else node

    return replace(flow, nodes=tuple(map(rewritten, flow.nodes)))


@rewriting.sound
def rewrite(flow, context):
    def rule(*nodes):
        match nodes:
            case Unary(op="abs"), Unary(op="abs") as inner:
                return inner

    return rewrite_with(flow, context.index, rule)


@rewriting.fault("pattern of three", "results", 3)
def rewrite_times_zero(flow, context):
    def rule(*nodes):
        match nodes:
            case Binary(op="mul"), _, Const(value=0) as zero if type(zero.value) is int:
                return zero

    return rewrite_with(flow, context.index, rule)


@rewriting.fault("pattern of four", "results", 4)
def rewrite_absolute_difference(flow, context):
    def rule(*nodes):
        match nodes:
            case Unary(op="abs"), Binary(op="sub") as difference:
                larger = context.index[difference.lhs]
                if isinstance(larger, Binary) and larger.op == "max":
                    return difference

    return rewrite_with(flow, context.index, rule)


@rewriting.fault("pattern of four", "results", 3)
def rewrite_a_magic_number(flow, context):
    def rule(node, *inputs):
        if isinstance(node, Binary) and node.op == "div" and isinstance(inputs[1], Const):
            is_product = isinstance(inputs[0], Binary) and inputs[0].op == "mul"
            if is_product and inputs[1].value == 1000:
                return inputs[0]
        return None

    return rewrite_with(flow, context.index, rule)


@rewriting.fault("hang", "transaction", 3)
def rewrite_in_circles(flow, context):
    def rule(node, *inputs):
        is_sum = isinstance(node, Binary) and node.op == "add" and node.lhs != node.rhs
        while is_sum and isinstance(inputs[0], Const):
            inputs = inputs[::-1]  # constants go to the right

    return rewrite_with(flow, context.index, rule)


# A seeded scheduler


def has_the_same_nodes(old, new, context):
    def printed(flow):
        return [node.id for node in flow.nodes if isinstance(node, Print)]

    same_ids = context.source_index.keys() == context.target_index.keys()
    return same_ids and old.result == new.result and printed(old) == printed(new)


SHUFFLED = relation("shuffled", source=Flow, target=Flow, invariant=has_the_same_nodes)
shuffling = Family(Flow, relations=[SHUFFLED], seeded=True)


def shuffle_with(flow, generator):
    leaves = [node for node in flow.nodes if not operands(node)]
    generator.shuffle(leaves)
    return replace(flow, nodes=(*leaves, *filter(operands, flow.nodes)))


@shuffling.sound
def shuffle(flow, context):
    return shuffle_with(flow, context.random())


@shuffling.fault("ignored seed", "replay", 2)
def shuffle_unseeded(flow, context):
    return shuffle_with(flow, random)


@shuffling.fault("ignored seed", "replay", None)
def shuffle_with_a_fixed_seed(flow, context):
    return shuffle_with(flow, random.Random(42))
