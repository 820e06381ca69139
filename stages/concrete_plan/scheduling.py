"""Given the order in which tasks are issued, decides their waits and their buffers' offsets."""

from __future__ import annotations

from bisect import insort
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from stages.concrete_plan.ir import DeviceGroup, Queue, Target, queue_for
from stages.distributed.mesh import Mesh
from stages.portable_plan.ir import Buffer, Task


class Issue(NamedTuple):
    """A task, its queue, and the positions in its section of the launches that it waits for."""

    task: Task
    queue: Queue
    waits: tuple[int, ...]


def by_section(tasks: Sequence[Task]) -> list[list[Task]]:
    return [list(group) for _, group in groupby(tasks, key=lambda task: task.section)]


def synchronise(section: Sequence[Task]) -> list[Issue]:
    """Computation waits only for the data that it reads.

    A transfer waits for all computation issued before it. Otherwise it could run arbitrarily
    early, and its buffer could share memory with nothing.
    """
    issues: list[Issue] = []
    arrivals: dict[str | None, int] = {}
    awaited: dict[Queue, int] = {"compute": -1, "network": -1}
    last_computation = -1
    for position, task in enumerate(section):
        queue = queue_for(task)
        if queue == "network":
            needed, arrivals[task.steps[0].writes] = last_computation, position
        else:
            reads = [arrivals.get(name, -1) for step in task.steps for name in step.reads]
            needed, last_computation = max(reads, default=-1), position
        issues.append(Issue(task, queue, (needed,) if needed > awaited[queue] else ()))
        awaited[queue] = max(awaited[queue], needed)
    return issues


def allocate(
    sections: Sequence[Sequence[Issue]], buffers: Mapping[str, Buffer], mesh: Mesh, target: Target
) -> tuple[dict[str, int], tuple[DeviceGroup, ...]]:
    """Each buffer's offset, and the memory that each pipeline stage then needs."""
    offsets: dict[str, int] = {}
    padded = {name: b.size + -b.size % target.alignment for name, b in buffers.items()}
    ends = Counter[tuple[str, object]]()
    scratch = Counter[int]()
    for issues in sections:
        section = issues[0].task.section
        stage = mesh.stage(section)
        scratch[stage] = max(scratch[stage], _reuse(issues, buffers, padded, offsets))
        for task, _, _ in issues:
            # Apart from scratch, buffers that share a scope are all live at once.
            scopes = {"resident": stage, "frame": section.chunk, "register": task.id, "wire": None}
            for name in [step.writes for step in task.steps if step.writes is not None]:
                if (lifetime := buffers[name].lifetime) != "scratch":
                    scope = (lifetime, scopes[lifetime])
                    offsets[name] = ends[scope]
                    ends[scope] += padded[name] if lifetime in ("resident", "frame") else 1
    devices = tuple(
        DeviceGroup(
            first_device=stage * mesh.tensor * mesh.data,
            resident_bytes=ends["resident", stage],
            scratch_bytes=scratch[stage],
            frame_bytes=max(ends["frame", c] for c in range(stage, mesh.chunks, mesh.pipeline)),
            frames=mesh.in_flight(stage),
        )
        for stage in range(mesh.pipeline)
    )
    return offsets, devices


def _reuse(
    issues: Sequence[Issue],
    buffers: Mapping[str, Buffer],
    padded: Mapping[str, int],
    offsets: dict[str, int],
) -> int:
    """Place a section's scratch buffers first-fit, adding no wait. Returns the bytes needed."""
    live: list[tuple[int, int, str]] = []
    last_use: dict[Queue, dict[str | None, int]] = defaultdict(dict)
    for position, (task, queue, _) in enumerate(issues):
        for step in task.steps:
            last_use[queue].update(dict.fromkeys((*step.reads, step.writes), position))
    computing, transferring = last_use["compute"], last_use["network"]
    peak, arrived = 0, -1
    for position, (task, queue, waits) in enumerate(issues):
        if queue == "compute":
            arrived = max((arrived, *waits))
        for name in [step.writes for step in task.steps if step.writes is not None]:
            if buffers[name].lifetime != "scratch":
                continue
            # A transfer holds its buffers until computation has waited for it, or for a later one.
            live = [
                span
                for span in live
                if computing.get(span[2], -1) >= position or transferring.get(span[2], -1) > arrived
            ]
            offset = 0
            for start, stop, _ in live:
                if offset + padded[name] <= start:
                    break
                offset = stop
            insort(live, (offset, offset + padded[name], name))
            offsets[name], peak = offset, max(peak, offset + padded[name])
    return peak
