"""Eliminates common subexpressions and dead operations."""

from __future__ import annotations

from collections.abc import Mapping

from blueprinting import PassContext, RelationContext, relation, replace
from stages.model.ir import ModelIR, Node, Operation, Output, Update, operands_of


def merge_duplicates(model: ModelIR, context: PassContext) -> ModelIR:
    survivors: dict[str, str] = {}
    groups: dict[object, list[Operation]] = {}
    for node in model.nodes:
        if isinstance(node, Operation):
            operands = tuple(survivors.get(operand, operand) for operand in node.operands)
            # `==` holds the constants 0.0 and -0.0 equal; their hex forms differ.
            key = (node.operator, node.operator.constant.hex(), operands, node.layer, node.phase)
            group = groups.setdefault(key, [])
            group.append(node)
            survivors[node.id] = group[0].id
    merged = {group[0].id: MERGED.of(*group) for group in groups.values() if len(group) > 1}
    nodes = (_rewire(n, survivors) for n in model.nodes if survivors.get(n.id, n.id) == n.id)
    tagged = (replace(n, lineage=merged[n.id]) if n.id in merged else n for n in nodes)
    return replace(model, nodes=tuple(tagged))


def _rewire(node: Node, survivors: Mapping[str, str]) -> Node:
    operands = tuple(survivors.get(operand, operand) for operand in operands_of(node))
    if operands == operands_of(node):
        return node
    match node:
        case Output():
            return replace(node, value=operands[0])
        case Update():
            return replace(node, gradient=operands[1])
    return replace(node, operands=operands)


def computes_the_same(old: tuple[Operation, ...], new: Operation, context: RelationContext) -> bool:
    return all(
        (repr(duplicate.operator), duplicate.layer, duplicate.phase)
        == (repr(new.operator), new.layer, new.phase)
        and tuple(context.targets(operand)[0].id for operand in duplicate.operands) == new.operands
        for duplicate in old
    )


MERGED = relation(
    "merged", source=tuple[Operation, ...], target=Operation, invariant=computes_the_same
)


def drop_dead(model: ModelIR, context: PassContext) -> ModelIR:
    live = set[str]()
    for node in reversed(model.nodes):
        if node.id in live or not isinstance(node, Operation):
            live.update((node.id, *operands_of(node)))
    return replace(model, nodes=tuple(node for node in model.nodes if node.id in live))


def has_no_live_user(old: Operation, new: None, context: RelationContext) -> bool:
    return all(user.id not in context.target_index for user in context.source_index.users(old.id))


DEAD = relation("dead", source=Operation, target=None, invariant=has_no_live_user)
