"""Trades memory for work: the backward sweep repeats operations instead of keeping results."""

from __future__ import annotations

from typing import Literal

from blueprinting import PassContext, Record, RelationContext, relation, replace
from stages.model.ir import ModelIR, Node, Operation


class Recomputation(Record):
    """What to repeat of each layer: the attention core (`selective`), or all of it (`full`)."""

    mode: Literal["selective", "full"] = "selective"


def recompute(model: ModelIR, context: PassContext) -> ModelIR:
    regions, interior = _regions(model, context.binding(Recomputation))
    nodes: list[Node] = []
    copies: dict[str, str] = {}
    for node in model.nodes:
        if (
            isinstance(node, Operation)
            and node.phase != "forward"
            and (layers := [interior[x] for x in node.operands if x in interior])
        ):
            for layer in layers:
                nodes += _repeat(regions.pop(layer, []), copies, context)
            operands = tuple(copies[x] if x in interior else x for x in node.operands)
            node = replace(node, operands=operands, lineage=REWIRED.of(node))
        nodes.append(node)
    return replace(model, nodes=tuple(nodes))


def _regions(
    model: ModelIR, recomputation: Recomputation
) -> tuple[dict[int, list[Operation]], dict[str, int]]:
    """Each layer's region, and the layer of each value that only its own region reads."""
    regions: dict[int, list[Operation]] = {}
    interior: dict[str, int] = {}
    for node in model.nodes:
        if isinstance(node, Operation) and node.phase == "forward":
            # Only the attention core has the key axis.
            chosen = recomputation.mode == "full" or "t" in node.operator.equation
            region = node.layer if chosen and 1 <= node.layer <= model.layers else None
            for operand in node.operands:
                if interior.get(operand, region) != region:
                    del interior[operand]
            if region is not None:
                regions.setdefault(region, []).append(node)
                interior[node.id] = region
    return regions, interior


def _repeat(region: list[Operation], copies: dict[str, str], context: PassContext) -> list[Node]:
    # The region runs again whole, as a framework's checkpointed function does, although nothing
    # reads its last results. Eliminating dead operations afterwards drops those.
    own: dict[str, str] = {}
    repeated: list[Node] = []
    for old in region:
        operands = tuple(own.get(operand, operand) for operand in old.operands)
        name = own[old.id] = context.fresh_id(f"{old.id}.again")
        origin = REPEATED.of(old)
        repeated.append(replace(old, id=name, operands=operands, phase="recompute", lineage=origin))
    copies.update(own)
    return repeated


def applies_the_same(old: Operation, new: Operation, context: RelationContext) -> bool:
    """The same operator in the same layer, on each operand or on a repetition of it."""
    return (old.operator, old.layer) == (new.operator, new.layer) and all(
        now == before or any(now == copy.id for copy in context.targets(before))
        for before, now in zip(old.operands, new.operands, strict=True)
    )


def repeats_it_once(old: Operation, new: tuple[Operation, ...], context: RelationContext) -> bool:
    return [copy.phase for copy in new] == ["recompute"] and applies_the_same(old, new[0], context)


def stays_in_its_phase(old: Operation, new: Operation, context: RelationContext) -> bool:
    return old.phase == new.phase and applies_the_same(old, new, context)


REPEATED = relation(
    "repeated", source=Operation, target=tuple[Operation, ...], invariant=repeats_it_once
)
REWIRED = relation("rewired", source=Operation, target=Operation, invariant=stays_in_its_phase)
