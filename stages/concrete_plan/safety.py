"""Shows that a concrete plan is safe however its queues interleave.

It shares no code with the scheduler and the allocator whose work it checks.
"""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import groupby, pairwise
from typing import NamedTuple

from stages.concrete_plan.ir import Allocation, ConcretePlanIR, Launch, Queue, queue_for

# For each queue, the position of its last launch that is known to have finished.
Clock = dict[Queue, int]


def hazards(plan: ConcretePlanIR) -> Iterator[str]:
    allocations = {allocation.id: allocation for allocation in plan.allocations}
    yield from _layout_problems(plan, allocations)
    for _, launches in groupby(plan.launches, key=lambda launch: launch.section):
        yield from _races(list(launches), allocations)


def shortage(plan: ConcretePlanIR) -> str | None:
    """Says what the fullest device needs, if that is more than the target has."""
    capacity, peak = plan.target.capacity_bytes, plan.peak_bytes
    if capacity is None or peak <= capacity:
        return None
    stage, group = next(item for item in enumerate(plan.devices) if item[1].peak_bytes == peak)
    return (
        f"pipeline stage {stage} needs {peak:,} bytes a device ({group.resident_bytes:,} of "
        f"parameters and their state, {group.frames * group.frame_bytes:,} of kept activations, "
        f"{group.scratch_bytes:,} of scratch), but the device has {capacity:,}"
    )


def _layout_problems(plan: ConcretePlanIR, allocations: Mapping[str, Allocation]) -> Iterator[str]:
    mesh = plan.mesh
    starts = [stage * mesh.tensor * mesh.data for stage in range(mesh.pipeline)]
    if [group.first_device for group in plan.devices] != starts:
        yield f"the {mesh.pipeline} pipeline stages must start at the devices {starts}"
        return
    if problem := shortage(plan):
        yield problem
    for stage, group in enumerate(plan.devices):
        if group.frames < mesh.in_flight(stage):
            yield f"stage {stage} has {group.frames} frames for {mesh.in_flight(stage)} in flight"
    neighbours: dict[tuple[str, object], list[Allocation]] = defaultdict(list)
    for launch in plan.launches:
        stage = mesh.stage(launch.section)
        group = plan.devices[stage]
        for step in launch.steps:
            if step.writes is None:
                continue
            buffer = allocations[step.writes]
            match buffer.lifetime:
                case "register" | "wire":
                    scope = launch.id if buffer.lifetime == "register" else None
                    neighbours[buffer.lifetime, scope].append(buffer)
                    continue
                case "resident":
                    room = group.resident_bytes
                    neighbours["resident", stage].append(buffer)
                case "frame":
                    room = group.frame_bytes
                    neighbours["frame", launch.section.chunk].append(buffer)
                case "scratch":
                    room = group.scratch_bytes
            if buffer.offset % plan.target.alignment or buffer.offset + buffer.size > room:
                yield f"{buffer.id} at {buffer.offset} is misaligned or outside its {room} bytes"
    for (lifetime, _), buffers in neighbours.items():
        for a, b in pairwise(sorted(buffers, key=lambda buffer: buffer.offset)):
            if a.offset + (1 if lifetime in ("register", "wire") else a.size) > b.offset:
                yield f"{a.id} and {b.id} are both live, and overlap at {b.offset}"


def _races(launches: list[Launch], allocations: Mapping[str, Allocation]) -> Iterator[str]:
    """Within a section, writes come before reads, and every use before the memory's next owner."""
    last_uses: dict[str, Clock] = defaultdict(dict)
    for position, launch in enumerate(launches):
        for step in launch.steps:
            for name in step.reads if step.writes is None else (*step.reads, step.writes):
                last_uses[name][launch.queue] = position
    finished: dict[str, Clock] = {}
    queues: dict[Queue, Clock] = {q: {"compute": -1, "network": -1} for q in ("compute", "network")}
    writers: dict[str, tuple[Queue, int]] = {}
    scratch = _Owners()
    for position, launch in enumerate(launches):
        if launch.queue != queue_for(launch) or not all(name in finished for name in launch.waits):
            yield f"{launch.id} is on the wrong queue, or waits for another section"
            return
        known = queues[launch.queue]
        for name in launch.waits:
            known = {queue: max(last, finished[name][queue]) for queue, last in known.items()}
        for step in launch.steps:
            for name in step.reads:
                queue, written = writers.get(name, (launch.queue, -1))
                if queue != launch.queue and written > known[queue]:
                    yield f"{launch.id} reads {name} without waiting for {launches[written].id}"
            if step.writes is None:
                continue
            writers[step.writes] = (launch.queue, position)
            if (buffer := allocations[step.writes]).lifetime == "scratch":
                for owner in scratch.take(buffer):
                    if any(last > known[queue] for queue, last in last_uses[owner].items()):
                        yield f"{buffer.id} at {buffer.offset} overlaps {owner}, which may be live"
        finished[launch.id] = queues[launch.queue] = {**known, launch.queue: position}


class _Span(NamedTuple):
    start: int
    stop: int
    owner: str


class _Owners:
    """The last owner of each byte of a segment, as sorted spans."""

    def __init__(self) -> None:
        self.spans: list[_Span] = []

    def take(self, buffer: Allocation) -> list[str]:
        """Give a buffer its bytes, and return who had them."""
        start, stop = buffer.offset, buffer.offset + buffer.size
        first = bisect_right(self.spans, start, key=lambda span: span.stop)
        last = bisect_left(self.spans, stop, key=lambda span: span.start)
        taken, new = self.spans[first:last], [_Span(start, stop, buffer.id)]
        if taken and taken[0].start < start:
            new.insert(0, _Span(taken[0].start, start, taken[0].owner))
        if taken and taken[-1].stop > stop:
            new.append(_Span(stop, taken[-1].stop, taken[-1].owner))
        self.spans[first:last] = new
        return [span.owner for span in taken]
