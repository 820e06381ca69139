"""The passes that produce a PortablePlanIR."""

from __future__ import annotations

from blueprinting import (
    DerivationPass,
    PassContext,
    RelationContext,
    claim,
    derivation,
    relation,
    replace,
)
from stages.distributed.actions import Compute, move_kind
from stages.distributed.ir import DistributedTaskIR, ShardTask
from stages.distributed.mesh import Mesh, bytes_of
from stages.model.axes import WIDTH
from stages.portable_plan.ir import (
    Buffer,
    PortablePlanIR,
    Step,
    Task,
    flows_of,
    fused_work,
    is_pointwise,
    lifetimes,
    matmul_flops_of,
    task_work,
)


def plan_work(program: DistributedTaskIR, context: PassContext) -> PortablePlanIR:
    mesh, lives = program.mesh, lifetimes(program.flows())
    buffers: dict[str, Buffer] = {}
    tasks: list[Task] = []
    for old in program.tasks:
        origin = PLANNED.of(old)
        if shard := old.result:
            size, lifetime = bytes_of(shard, mesh), lives[old.id]
            buffers[old.id] = Buffer(
                id=old.id, shard=shard, size=size, lifetime=lifetime, lineage=origin
            )
        steps = (Step(action=old.action, reads=old.operands, writes=old.id if shard else None),)
        name, work = context.fresh_id(f"{old.id}.task"), task_work(steps, buffers, mesh)
        tasks.append(Task(id=name, section=old.section, steps=steps, work=work, lineage=origin))
    return PortablePlanIR(mesh=mesh, buffers=tuple(buffers.values()), tasks=tuple(tasks))


def does_the_same(old: ShardTask, new: tuple[Buffer | Task, ...], context: RelationContext) -> bool:
    """One task takes the same action on its operands' buffers, and fills a buffer of its own."""
    reads = tuple([context.targets(operand)[0].id for operand in old.operands])
    match new:
        case (Buffer(id=name, shard=shard), Task() as task) if shard == old.result:
            step = Step(action=old.action, reads=reads, writes=name)
        case (Task() as task,):
            step = Step(action=old.action, reads=reads, writes=None)
        case _:
            return False
    return (task.section, task.steps) == (old.section, (step,))


def conserves_bytes(
    old: ShardTask, new: tuple[Buffer | Task, ...], context: RelationContext
) -> bool:
    """The buffers of all ranks and microbatches that hold different parts make the whole tensor."""
    mesh: Mesh = context.source.mesh
    held = sum(part.size for part in new if isinstance(part, Buffer))
    if (shard := old.result) is None:
        return held == 0
    whole = mesh.sizes.elements(shard.axes) * WIDTH[shard.dtype]
    return held * mesh.parts(shard.axes, shard.split) == whole


def conserves_work(old: DistributedTaskIR, new: PortablePlanIR, context: RelationContext) -> bool:
    return new.mesh == old.mesh and matmul_flops_of(new.mesh, new.tasks) == old.matmul_flops()


PLANNED = relation(
    "planned",
    source=ShardTask,
    target=tuple[Buffer | Task, ...],
    invariant=does_the_same,
    claims=[claim("bytes-are-conserved", conserves_bytes)],
)
CONSERVED = relation(
    "conserved", source=DistributedTaskIR, target=PortablePlanIR, invariant=conserves_work
)


@derivation("plan-work", revision=1, normalizer=plan_work, relations=[PLANNED, CONSERVED])
class PlanWork(DerivationPass[DistributedTaskIR, PortablePlanIR]):
    """Give each task its buffers, and its exact FLOPs and bytes."""


def fuse(plan: PortablePlanIR, context: PassContext) -> PortablePlanIR:
    buffers = {buffer.id: buffer for buffer in plan.buffers}
    groups: list[list[Task]] = []
    for task in plan.tasks:
        if groups and _joins(groups[-1][-1], task, buffers):
            groups[-1].append(task)
        else:
            groups.append([task])
    tasks = [_concatenate(group) for group in groups]
    lives = lifetimes(flows_of(buffers, tasks))
    for number, group in enumerate(groups):
        if len(group) > 1:
            steps = tasks[number].steps
            for old in [buffers[step.writes] for step in steps if step.writes is not None]:
                if (old.lifetime, lives[old.id]) == ("scratch", "register"):
                    buffers[old.id] = replace(old, lifetime="register", lineage=ELIDED.of(old))
            tasks[number] = replace(tasks[number], work=fused_work(steps, buffers, plan.mesh))
    return replace(plan, buffers=tuple(buffers.values()), tasks=tuple(tasks))


def _joins(before: Task, after: Task, buffers: dict[str, Buffer]) -> bool:
    last, first = before.steps[-1], after.steps[0]
    if before.section != after.section or not isinstance(last.action, Compute):
        return False
    if move_kind(first.action) == "accumulate":
        return first.reads == (last.writes,)
    if not (is_pointwise(last) and is_pointwise(first)):
        return False
    a, b = (buffers[str(step.writes)].shard for step in (last, first))
    return (a.axes, a.split) == (b.axes, b.split)


def _concatenate(group: list[Task]) -> Task:
    if len(group) == 1:
        return group[0]
    steps = tuple(step for task in group for step in task.steps)
    return replace(group[-1], steps=steps, lineage=FUSED.of(*group))


def keeps_every_step(old: tuple[Task, ...], new: Task, context: RelationContext) -> bool:
    steps = tuple(step for task in old for step in task.steps)
    return new.steps == steps and all(task.section == new.section for task in old)


def saves_only_traffic(old: tuple[Task, ...], new: Task, context: RelationContext) -> bool:
    apart = sum((task.work for task in old[1:]), old[0].work)
    saved = apart.memory_bytes - new.work.memory_bytes
    return saved >= 0 and replace(new.work, memory_bytes=apart.memory_bytes) == apart


def stays_in_one_task(old: Buffer, new: Buffer, context: RelationContext) -> bool:
    users = {user.id for user in context.target_index.users(new.id)}
    return len(users) == 1 and new == replace(old, lifetime="register")


FUSED = relation(
    "fused",
    source=tuple[Task, ...],
    target=Task,
    invariant=keeps_every_step,
    claims=[claim("saves-only-traffic", saves_only_traffic)],
)
ELIDED = relation("elided", source=Buffer, target=Buffer, invariant=stays_in_one_task)


@derivation("fuse-elementwise", revision=1, normalizer=fuse, relations=[FUSED, ELIDED])
class FuseElementwise(DerivationPass[PortablePlanIR, PortablePlanIR]):
    """Join neighbouring elementwise tasks, and each accumulation with the task that feeds it."""
