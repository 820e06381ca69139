"""A cost view as a Chrome trace, which Perfetto opens."""

from __future__ import annotations

from typing import Any

from stages.evidence.cost import CostView

TRACKS = ("schedule", "compute", "network")


def chrome_trace(view: CostView) -> dict[str, Any]:
    """A process for each pipeline stage: all its runs, and the tasks of the first microbatch."""
    events: list[dict[str, Any]] = []

    def add_span(name: str, stage: int, track: str, start: float, end: float, **args: Any) -> None:
        # Whole nanoseconds, so that rounding cannot make neighbours overlap in a viewer.
        first, last = round(start * 1e9), round(end * 1e9)
        if last > first:
            span = {"ph": "X", "ts": first / 1e3, "dur": (last - first) / 1e3, "args": args}
            events.append({"name": name, **_track_ids(stage, track), **span})

    for stage in range(view.mesh.pipeline):
        label = {"ph": "M", "pid": _process_id(stage)}
        events.append({"name": "process_name", **label, "args": {"name": f"stage {stage}"}})
        for track in TRACKS:
            label = {"ph": "M", **_track_ids(stage, track)}
            events.append({"name": "thread_name", **label, "args": {"name": track}})
    for stage, (phase, chunk, microbatch), start, end in view.runs():
        add_span(f"{phase} {chunk}", stage, "schedule", start, end, microbatch=microbatch)
        for task, queue, begins, ends in view.sections[phase, chunk] if microbatch == 0 else ():
            name = " + ".join(str(step.action) for step in task.steps)
            add_span(name, stage, queue, start + begins, start + ends, task=task.id)
    return {"traceEvents": events, "displayTimeUnit": "ms"}


def _process_id(stage: int) -> int:
    # Perfetto reads ids as Linux's: 0 is the idle task, and processes and threads share one range.
    # So each stage takes a block of ids, the first for its process and the rest for its tracks.
    return 1 + stage * (1 + len(TRACKS))


def _track_ids(stage: int, track: str) -> dict[str, int]:
    process = _process_id(stage)
    return {"pid": process, "tid": process + 1 + TRACKS.index(track)}
