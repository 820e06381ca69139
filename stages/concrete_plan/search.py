"""Searches for an order of issue that hides more communication behind computation."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, partial
from math import fsum
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import AnalysisKey, PassContext, Record, replace
from stages.concrete_plan.ir import ConcretePlanIR, queue_for
from stages.concrete_plan.safety import shortage
from stages.concrete_plan.scheduling import Issue, allocate, by_section, synchronise
from stages.concrete_plan.timeline import estimate_tasks, issues_of, timeline
from stages.hardware.device import Device
from stages.hardware.estimates import Estimate, estimate_on
from stages.portable_plan.ir import Task

REACH = 4  # How far a move goes, and how far behind a transfer a task may be to be worth moving.
Verdict = Literal["accepted", "pruned: moves nothing", "rejected: not faster", "rejected: too big"]


class Search(Record):
    """`budget` is the number of candidates to time. Pruned ones are free."""

    budget: Annotated[int, Meta(ge=0, le=1000)] = 16


class Candidate(Record):
    """Issue every task of a kind up to `distance` places earlier. Layers repeat, so moves do."""

    kind: str
    distance: int
    verdict: Verdict
    saved_seconds: float = 0.0  # Summed over one run of each section.


PROVENANCE = AnalysisKey("search-provenance", tuple[Candidate, ...])


def climb(
    plan: ConcretePlanIR, context: PassContext
) -> tuple[list[list[Issue]] | None, tuple[Candidate, ...]]:
    """The best sections found, if any beat the plan's own, and the candidates in order."""
    # Layers repeat, so most requests do.
    estimates = estimate_tasks(plan, cache(partial(estimate_on, context.binding(Device))))
    buffers = {allocation.id: allocation for allocation in plan.allocations}
    kinds = {task.id: f"{task.section.phase} {task.steps[0].action}" for task in plan.launches}

    def seconds(sections: list[list[Issue]]) -> list[float]:
        return [max(end for _, end in timeline(issues, estimates)) for issues in sections]

    best, order = None, by_section(plan.launches)
    times = seconds(issues_of(plan))
    candidates: list[Candidate] = []
    budget = context.binding(Search).budget
    for kind, distance in _moves(plan.launches, kinds, estimates, context.random()):
        if not budget:
            break
        verdict: Verdict = "pruned: moves nothing"
        trial, saved = [_hoist(tasks, kinds, kind, distance) for tasks in order], 0.0
        if trial != order:
            budget -= 1
            sections = [synchronise(tasks) for tasks in trial]
            new = seconds(sections)
            # `sum` rounds differently from Python 3.12 on, and the provenance must replay.
            saved, verdict = fsum(times) - fsum(new), "rejected: not faster"
            # With no section slower, the step cannot be, whatever the pipeline makes of them.
            slower = any(a > b * (1 + 1e-9) for a, b in zip(new, times, strict=True))
            if saved > 1e-9 * fsum(times) and not slower:
                _, devices = allocate(sections, buffers, plan.mesh, plan.target)
                too_big = shortage(replace(plan, devices=devices))
                verdict = "rejected: too big" if too_big else "accepted"
            if verdict == "accepted":
                best, order, times = sections, trial, new
        candidates.append(
            Candidate(kind=kind, distance=distance, verdict=verdict, saved_seconds=saved)
        )
    return best, tuple(candidates)


def _moves(
    tasks: Sequence[Task], kinds: dict[str, str], estimates: dict[str, Estimate], random: Random
) -> list[tuple[str, int]]:
    """Every move, shuffled so that those near long transfers tend to come first."""
    at_stake: dict[str, float] = defaultdict(float)
    for position, transfer in enumerate(tasks):
        if queue_for(transfer) == "network" and (seconds := estimates[transfer.id].seconds):
            for task in tasks[position : position + REACH]:
                at_stake[kinds[task.id]] += seconds
    moves = [(kind, distance) for kind in at_stake for distance in range(1, REACH + 1)]
    return sorted(moves, key=lambda move: random.random() / at_stake[move[0]])


def _hoist(tasks: list[Task], kinds: dict[str, str], kind: str, distance: int) -> list[Task]:
    order: list[Task] = []
    for task in tasks:
        position = len(order)
        if kinds[task.id] == kind:
            reads = {name for step in task.steps for name in step.reads}
            for other in reversed(order[-distance:]):
                if any(step.writes in reads for step in other.steps):
                    break
                position -= 1
        order.insert(position, task)
    return order
