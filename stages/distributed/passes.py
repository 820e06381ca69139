"""The pass that produces a DistributedTaskIR."""

from __future__ import annotations

from blueprinting import DerivationPass, PassContext, RelationContext, claim, derivation, relation
from stages.distributed.actions import Adam, Compute, Load, Move, Publish
from stages.distributed.ir import DistributedTaskIR, ShardTask
from stages.distributed.sharding import Sharder, Strategy
from stages.model.counts import count
from stages.model.ir import Input, ModelIR, Node, Operation, Output, Update, operands_of


def distribute(model: ModelIR, context: PassContext) -> DistributedTaskIR:
    return Sharder(model, context, SHARDED.of).run()


def does_the_node(old: Node, new: tuple[ShardTask, ...], context: RelationContext) -> bool:
    """Moves aside, the tasks do what the node does. The verifier shows that their shards fit."""
    tasks = [task for task in new if not isinstance(task.action, Move)]
    actions = [task.action for task in tasks]
    match old:
        case Input():
            load = Load(name=old.id, role=old.role)
            return {(t.action, t.result and t.result.axes) for t in tasks} == {(load, old.axes)}
        case Operation():
            return [isinstance(a, Compute) and a.operator for a in actions] == [old.operator]
        case Output():
            return actions == [Publish(name=old.id)]
        case Update():
            copies = [t for t in context.targets(old.parameter) if isinstance(t.action, Load)]
            steps = [Load(name=old.parameter, role="state"), Adam(name=old.parameter)]
            return actions == [step for step in steps for _ in copies]


def keeps_dependencies(old: Node, new: tuple[ShardTask, ...], context: RelationContext) -> bool:
    """Each task reads shards of the node's operands, and each move a shard of the node itself."""
    wanted = (old.gradient, old.parameter) if isinstance(old, Update) else operands_of(old)
    return all(
        any(read == part.id for part in context.targets(source))
        for task in new
        for read, source in zip(
            task.operands, (old.id,) if isinstance(task.action, Move) else wanted, strict=False
        )
    )


def conserves_work(old: ModelIR, new: DistributedTaskIR, context: RelationContext) -> bool:
    counts = count(old)
    return new.matmul_flops() == counts.matmul_flops + counts.recomputed_flops


def follows_strategy(old: ModelIR, new: DistributedTaskIR, context: RelationContext) -> bool:
    asked, mesh = context.binding(Strategy), new.mesh
    return (
        mesh.sizes == old.sizes
        and (mesh.tensor, mesh.pipeline, mesh.data) == (asked.tensor, asked.pipeline, asked.data)
        and mesh.interleave == asked.interleave
        and asked.microbatch in (None, mesh.length("b", ""))
    )


SHARDED = relation(
    "sharded",
    source=Node,
    target=tuple[ShardTask, ...],
    invariant=does_the_node,
    claims=[claim("dependencies-survive", keeps_dependencies)],
)
MESHED = relation(
    "meshed",
    source=ModelIR,
    target=DistributedTaskIR,
    invariant=follows_strategy,
    claims=[claim("work-is-conserved", conserves_work)],
)


@derivation(
    "distribute",
    revision=1,
    normalizer=distribute,
    relations=[SHARDED, MESHED],
    bindings=[Strategy],
)
class Distribute(DerivationPass[ModelIR, DistributedTaskIR]):
    """Divide a model by tensor, sequence, pipeline and data parallelism."""
