"""PortablePlanIR: tasks, their exact work and abstract buffers, with no queue, address or time."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from blueprinting import IR, Entity, Index, Record, Ref
from stages.distributed.actions import Action, Compute, move_kind
from stages.distributed.dataflow import Flow, dataflow_problems
from stages.distributed.mesh import Mesh, Section, Shard, bytes_of
from stages.model.operators import RULES
from stages.model.results import Results, agree
from stages.portable_plan.work import Count, Work, fusable_work, unfusable_work

# How long a buffer lives: the whole step, from a microbatch's forward run to its backward run,
# within one run of a section, within one task, or between two pipeline stages.
Lifetime = Literal["resident", "frame", "scratch", "register", "wire"]


class Buffer(Entity):
    shard: Shard
    size: Count  # In bytes.
    lifetime: Lifetime


class Step(Record):
    action: Action
    reads: tuple[Ref[Buffer], ...]
    writes: Ref[Buffer] | None


class Task(Entity):
    """Steps that run as one piece of work. Tasks depend on each other through their buffers."""

    section: Section
    steps: tuple[Step, ...]
    work: Work


class PortablePlanIR(IR):
    schema_name = "stages.portable_plan"
    schema_version = 1

    mesh: Mesh
    buffers: tuple[Buffer, ...]
    tasks: tuple[Task, ...]

    def problems(self, index: Index) -> Iterator[str]:
        return plan_problems(self.mesh, self.buffers, self.tasks)

    def evaluate(self, seed: int) -> Results:
        return evaluate_plan(self.mesh, self.buffers, self.tasks, seed)

    def same_results(self, a: Results, b: Results) -> bool:
        return agree(a, b)


def evaluate_plan(
    mesh: Mesh, buffers: Sequence[Buffer], tasks: Sequence[Task], seed: int
) -> Results:
    from stages.distributed.simulation import simulate

    return simulate(mesh, flows_of({buffer.id: buffer for buffer in buffers}, tasks), seed)


def plan_problems(mesh: Mesh, buffers: Sequence[Buffer], tasks: Sequence[Task]) -> Iterator[str]:
    named = {buffer.id: buffer for buffer in buffers}
    flows = flows_of(named, tasks)
    for problem in dataflow_problems(mesh, flows):
        yield problem
        return
    needed = lifetimes(flows)
    for buffer in buffers:
        if buffer.id not in needed:
            yield f"nothing writes {buffer.id}"
            continue
        least = needed[buffer.id]
        if buffer.lifetime != least and (buffer.lifetime, least) != ("scratch", "register"):
            yield f"{buffer.id} is a {buffer.lifetime} buffer, but its uses need a {least} buffer"
        if buffer.size != bytes_of(buffer.shard, mesh):
            yield f"{buffer.id} has {buffer.size} bytes, not {bytes_of(buffer.shard, mesh)}"
    for task in tasks:
        if len(task.steps) != 1 and not (task.steps and _fusable(task.steps)):
            yield f"{task.id} must be one step, or a computation and pointwise steps after it"
        elif task.work != (exact := task_work(task.steps, named, mesh)):
            yield f"{task.id} states {task.work}, but its steps do {exact}"


def matmul_flops_of(mesh: Mesh, tasks: Sequence[Task]) -> int:
    """For the whole step on all ranks, with what replicas repeat counted once."""
    return sum(
        task.work.matmul_flops * mesh.parts(step.action.operator.equation, step.action.split)
        for task in tasks
        for step in task.steps
        if isinstance(step.action, Compute) and step.action.operator.name == "matmul"
    )


def _fusable(steps: Sequence[Step]) -> bool:
    return isinstance(steps[0].action, Compute) and all(map(is_pointwise, steps[1:]))


def is_pointwise(step: Step) -> bool:
    if isinstance(step.action, Compute):
        return RULES[step.action.operator.name].access == "elementwise"
    return move_kind(step.action) == "accumulate"


def lifetimes(flows: Sequence[Flow]) -> dict[str, Lifetime]:
    """The shortest lifetime that serves each buffer's uses."""
    writers: dict[str, Flow] = {}
    least: dict[str, Lifetime] = {}
    read = set[str]()
    for flow in flows:
        for name in flow.reads:
            writer = writers[name]
            if least[name] not in ("scratch", "register"):
                continue
            if writer.section != flow.section:
                least[name] = "frame" if writer.section.repeats else "resident"
            elif writer.owner != flow.owner:
                least[name] = "scratch"
            elif name not in read:
                least[name] = "register"
            read.add(name)
        if flow.writes is not None:
            writers[flow.writes], kind = flow, move_kind(flow.action)
            resident = flow.section.phase == "setup" or kind == "accumulate"
            least[flow.writes] = "wire" if kind == "send" else "resident" if resident else "scratch"
    return least


def task_work(steps: Sequence[Step], buffers: Mapping[str, Buffer], mesh: Mesh) -> Work:
    first = steps[0]
    if isinstance(first.action, Compute) or move_kind(first.action) == "accumulate":
        return fused_work(steps, buffers, mesh)
    operands = tuple([buffers[name].shard for name in first.reads])
    result = None if first.writes is None else buffers[first.writes].shard
    return unfusable_work(first.action, operands, result, mesh)


def fused_work(steps: Sequence[Step], buffers: Mapping[str, Buffer], mesh: Mesh) -> Work:
    """A task reads each buffer from memory at most once, and none that it wrote itself."""
    works, at_hand = [], set[str]()
    for step in steps:
        in_memory = []
        for name in step.reads:
            in_memory.append(name not in at_hand)
            at_hand.add(name)
        result = buffers[str(step.writes)]
        at_hand.add(result.id)
        in_memory.append(result.lifetime != "register")
        operands = tuple([buffers[name].shard for name in step.reads])
        works.append(fusable_work(step.action, operands, result.shard, tuple(in_memory), mesh))
    return sum(works[1:], works[0])


def flows_of(buffers: Mapping[str, Buffer], tasks: Sequence[Task]) -> list[Flow]:
    return [
        Flow(
            task.id,
            task.section,
            step.action,
            step.reads,
            step.writes,
            None if step.writes is None else buffers[step.writes].shard,
        )
        for task in tasks
        for step in task.steps
    ]
