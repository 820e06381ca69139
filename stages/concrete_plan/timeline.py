"""When each launch of a section runs, given an estimate of each."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import groupby

from stages.concrete_plan.ir import ConcretePlanIR, Launch
from stages.concrete_plan.scheduling import Issue
from stages.distributed.actions import move_kind
from stages.distributed.mesh import Mesh
from stages.hardware.estimates import Estimate, Request


def estimate_tasks(
    plan: ConcretePlanIR, estimate: Callable[[Request], Estimate]
) -> dict[str, Estimate]:
    return {launch.id: estimate(_request(launch, plan.mesh)) for launch in plan.launches}


def _request(launch: Launch, mesh: Mesh) -> Request:
    if not launch.work.message_bytes:  # A receive is among these: the sender pays for a message.
        return Request(work=launch.work)
    kind, stage = move_kind(launch.steps[0].action), mesh.tensor * mesh.data
    devices = stage * mesh.pipeline
    groups = {"send": (2, devices), "data_all_reduce": (mesh.data, stage)}
    ranks, span = groups.get(str(kind), (mesh.tensor, mesh.tensor))
    return Request(work=launch.work, transfer=kind, ranks=ranks, span=span, devices=devices)


def issues_of(plan: ConcretePlanIR) -> list[list[Issue]]:
    """The plan's launches, section by section."""
    sections = []
    for _, group in groupby(plan.launches, key=lambda launch: launch.section):
        launches = list(group)
        at = {launch.id: position for position, launch in enumerate(launches)}
        sections.append([Issue(x, x.queue, tuple([at[w] for w in x.waits])) for x in launches])
    return sections


def timeline(
    issues: Sequence[Issue], estimates: Mapping[str, Estimate]
) -> list[tuple[float, float]]:
    """The start and end of each launch, from the start of its section."""
    spans: list[tuple[float, float]] = []
    free, share = {"compute": 0.0, "network": 0.0}, 0.0
    for task, queue, waits in issues:
        start = max([free[queue], *[spans[position][1] for position in waits]])
        seconds, taken = estimates[task.id]
        if queue == "network":
            share = taken
        elif free["network"] > start:
            seconds += share * min(seconds / (1 - share), free["network"] - start)
        free[queue] = start + seconds
        spans.append((start, free[queue]))
    return spans
