"""The cost view of a concrete plan: what evidence predicts for it. No IR or digest holds this."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from stages.concrete_plan.ir import ConcretePlanIR
from stages.concrete_plan.timeline import estimate_tasks, issues_of, timeline
from stages.distributed.actions import move_kind
from stages.distributed.mesh import Run
from stages.evidence.store import EvidenceStore, Provider
from stages.portable_plan.ir import Task

SectionKey = tuple[str, int]  # Phase and chunk.


class TimedTask(NamedTuple):
    task: Task
    queue: str
    start: float
    end: float


class TimedRun(NamedTuple):
    stage: int
    run: Run
    start: float
    end: float


class CostView:
    """Times each section once, then composes the sections by the pipeline schedule."""

    def __init__(
        self, plan: ConcretePlanIR, provider: Provider, store: EvidenceStore | None = None
    ) -> None:
        evidence = EvidenceStore() if store is None else store
        estimates = estimate_tasks(plan, lambda request: evidence.estimate(request, provider))
        self.mesh, self.peak_bytes = plan.mesh, plan.peak_bytes
        self.sections: dict[SectionKey, list[TimedTask]] = {}
        self._senders: dict[SectionKey, set[SectionKey]] = defaultdict(set)
        sent: dict[str | None, SectionKey] = {}
        for issues in issues_of(plan):
            key = (issues[0].task.section.phase, issues[0].task.section.chunk)
            spans = zip(issues, timeline(issues, estimates), strict=True)
            self.sections[key] = [TimedTask(x.task, x.queue, *span) for x, span in spans]
            for step in (issue.task.steps[0] for issue in issues):
                if move_kind(step.action) == "send":
                    sent[step.writes] = key
                elif move_kind(step.action) == "receive":
                    self._senders[key].add(sent[step.reads[0]])
        self._seconds = {key: max(x.end for x in tasks) for key, tasks in self.sections.items()}

    @cached_property
    def step_seconds(self) -> float:
        return max((run.end for run in self.runs()), default=0.0)

    @property
    def bubble(self) -> float:
        """How long the busiest stage stands idle, as a share of the time that it works."""
        busy = [0.0] * self.mesh.pipeline
        for (phase, chunk), seconds in self._seconds.items():
            repeats = self.mesh.microbatches if phase in ("forward", "backward") else 1
            busy[chunk % self.mesh.pipeline] += seconds * repeats
        return max(self.step_seconds / max(busy) - 1, 0.0) if any(busy) else 0.0

    def runs(self) -> Iterator[TimedRun]:
        """A run starts when its stage is free and every run that sends to it has ended."""
        ended: dict[tuple[str, int, int], float] = {}
        stages = [self._stage(stage, ended) for stage in range(self.mesh.pipeline)]
        # Messages go only to later sections, so in each round some stage can go on.
        while stages:
            held = []
            for stage in stages:
                for run in stage:
                    if run is None:
                        held.append(stage)
                        break
                    yield run
            stages = held

    def _stage(
        self, stage: int, ended: dict[tuple[str, int, int], float]
    ) -> Iterator[TimedRun | None]:
        clock = 0.0
        for run in self.mesh.schedule(stage):
            if (seconds := self._seconds.get(run[:2])) is None:
                continue
            for sender in self._senders.get(run[:2], ()):
                while (arrival := ended.get((*sender, run.microbatch))) is None:
                    yield None
                clock = max(clock, arrival)
            start, clock = clock, clock + seconds
            ended[run] = clock
            yield TimedRun(stage, run, start, clock)
