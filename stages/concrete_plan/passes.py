"""The passes that produce a ConcretePlanIR."""

from __future__ import annotations

from collections.abc import Sequence

from blueprinting import (
    DerivationPass,
    PassContext,
    PassResult,
    RelationContext,
    Unsupported,
    derivation,
    relation,
)
from stages.concrete_plan.ir import Allocation, ConcretePlanIR, Launch, Target
from stages.concrete_plan.safety import shortage
from stages.concrete_plan.scheduling import Issue, allocate, by_section, synchronise
from stages.concrete_plan.search import PROVENANCE, Search, climb
from stages.distributed.mesh import Mesh
from stages.hardware.device import Device
from stages.portable_plan.ir import Buffer, PortablePlanIR, Task


def bind(plan: PortablePlanIR, context: PassContext) -> ConcretePlanIR:
    sections = [synchronise(tasks) for tasks in by_section(plan.tasks)]
    bound = _place(plan.mesh, context.binding(Target), plan.buffers, sections)
    if problem := shortage(bound):
        raise Unsupported(f"{problem}; use more ranks, a smaller microbatch or recomputation")
    return bound


def _place(
    mesh: Mesh, target: Target, buffers: Sequence[Buffer], sections: list[list[Issue]]
) -> ConcretePlanIR:
    offsets, devices = allocate(sections, {buffer.id: buffer for buffer in buffers}, mesh, target)
    allocations = tuple(
        Allocation(
            id=buffer.id,
            shard=buffer.shard,
            size=buffer.size,
            lifetime=buffer.lifetime,
            offset=offsets[buffer.id],
            lineage=ALLOCATED.of(buffer),
        )
        for buffer in buffers
    )
    launches = tuple(
        Launch(
            id=task.id,
            section=task.section,
            steps=task.steps,
            work=task.work,
            queue=queue,
            waits=tuple([issues[position].task.id for position in waits]),
            lineage=LAUNCHED.of(task),
        )
        for issues in sections
        for task, queue, waits in issues
    )
    return ConcretePlanIR(
        mesh=mesh, target=target, devices=devices, allocations=allocations, launches=launches
    )


# That dependencies survive, live buffers never overlap and capacity holds is true of every
# ConcretePlanIR, so its verifier states it. The relations add that this is still the same program.


def is_the_same_buffer(old: Buffer, new: Allocation, context: RelationContext) -> bool:
    same_place = (new.id, new.lifetime) == (old.id, old.lifetime)
    return same_place and (new.shard, new.size) == (old.shard, old.size)


def is_the_same_task(old: Task, new: Launch, context: RelationContext) -> bool:
    return (new.section, new.steps, new.work) == (old.section, old.steps, old.work)


def is_on_the_target(old: PortablePlanIR, new: ConcretePlanIR, context: RelationContext) -> bool:
    in_order = [launch.id for launch in new.launches] == [task.id for task in old.tasks]
    return in_order and (new.mesh, new.target) == (old.mesh, context.binding(Target))


ALLOCATED = relation("allocated", source=Buffer, target=Allocation, invariant=is_the_same_buffer)
LAUNCHED = relation("launched", source=Task, target=Launch, invariant=is_the_same_task)
BOUND = relation("bound", source=PortablePlanIR, target=ConcretePlanIR, invariant=is_on_the_target)


@derivation(
    "bind-target",
    revision=1,
    normalizer=bind,
    relations=[ALLOCATED, LAUNCHED, BOUND],
    bindings=[Target],
)
class BindTarget(DerivationPass[PortablePlanIR, ConcretePlanIR]):
    """Put each task on a queue with its waits, and each buffer at an offset."""


def search(plan: ConcretePlanIR, context: PassContext) -> PassResult[ConcretePlanIR]:
    sections, candidates = climb(plan, context)
    if sections:
        plan = _place(plan.mesh, plan.target, plan.allocations, sections)
    return PassResult(plan, {PROVENANCE: candidates})


def keeps_the_target(old: ConcretePlanIR, new: ConcretePlanIR, context: RelationContext) -> bool:
    same_tasks = {launch.id for launch in new.launches} == {launch.id for launch in old.launches}
    return same_tasks and (new.mesh, new.target) == (old.mesh, old.target)


REORDERED = relation(
    "reordered", source=ConcretePlanIR, target=ConcretePlanIR, invariant=keeps_the_target
)


@derivation(
    "search-schedule",
    revision=1,
    normalizer=search,
    relations=[ALLOCATED, LAUNCHED, REORDERED],
    bindings=[Search, Device],
    produces=[PROVENANCE],
    seeded=True,
)
class SearchSchedule(DerivationPass[ConcretePlanIR, ConcretePlanIR]):
    """Reorder launches where the device's estimates say that it saves time."""
