"""From a finding to a failure that explains itself: reduced, with a diff and the user's frames."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import Any

from blueprinting.cases import Case
from blueprinting.diff import diff
from blueprinting.discovery.settings import Settings
from blueprinting.frames import is_users, users_frames
from blueprinting.fuzzing.reducer import reduce
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import Exhibit, Failure
from blueprinting.gate.workers.watchdog import Hang
from blueprinting.ir.snapshot import Snapshot
from blueprinting.pages.graph import LARGEST_GRAPH, nodes_of
from blueprinting.passes.lineage import Edge
from blueprinting.passes.session import Session
from blueprinting.schema.text import show_value

Judge = Callable[[Trial], Finding | None]

HANG_WHILE_REDUCING = 0.1
"""Seconds. The reduced input must then hang for the whole timeout."""


def reduced_failure(subject: Subject, trial: Trial, finding: Finding, judge: Judge) -> Failure:
    hangs = isinstance(trial.escape, Hang)
    last = trial, finding

    def fails_alike(case: Case, seconds: float | None) -> bool:
        nonlocal last
        try:
            attempt = Trial(subject, case, seconds=seconds)
        except Blocked:
            return False
        found = judge(attempt)
        if found is None or (found.test, found.symptom) != (finding.test, finding.symptom):
            return False
        last = attempt, found
        return True

    brief = HANG_WHILE_REDUCING if hangs else subject.time_allowed(trial.case.snapshot) / 5
    case = reduce_case(
        subject, trial.case, lambda case: fails_alike(case, brief), 150 if hangs else 2000
    )
    if hangs and not fails_alike(case, None):
        last = trial, finding
    return explained(subject, *last, original=trial.case)


def reduce_case(subject: Subject, case: Case, keep: Callable[[Case], bool], attempts: int) -> Case:
    return reduce(case, keep, attempts=attempts, valid="input" in subject.contract.verify)


def explained(subject: Subject, trial: Trial, finding: Finding, original: Case) -> Failure:
    failure = about(subject, finding.test, finding.message, trial.case, original)
    failure.details = "\n".join(
        filter(None, (finding.details(), frames(subject.settings, finding.cause)))
    )
    failure.fatal = isinstance(trial.escape, Hang)
    if (output := trial.output) is not None:
        show_output(failure, trial.before.snapshot, output)
        if finding.other is not None:
            failure.diff_title = "first output (-), second output (+)"
            failure.diff = diff(output, finding.other)
        else:
            tags = trial.transaction.tags
            origins = {id: Edge(tag.relation, tag.sources, (id,)) for id, tag in tags.items()}
            failure.diff = diff(trial.before.snapshot, output, origins)
            if output.adapter is not subject.adapter:
                failure.diff = [line for line in failure.diff if line.sign != "-"]
    return failure


def show_output(failure: Failure, source: Snapshot[Any], output: Snapshot[Any]) -> None:
    failure.before, failure.after = _exhibit(source, output), _exhibit(output, source)


def _exhibit(snapshot: Snapshot[Any], other: Snapshot[Any] | None = None) -> Exhibit:
    index = snapshot.index
    if not index:
        return Exhibit(str(snapshot))
    if len(index) > LARGEST_GRAPH:
        return Exhibit(str(snapshot), None)
    marked = [line.id for line in diff(other, snapshot) if line.sign == "+"] if other else []
    return Exhibit(str(snapshot), nodes_of(index), marked)


def about(subject: Subject, test: str, message: str, case: Case, original: Case) -> Failure:
    """A failure that shows its input, and no output yet."""
    wanted = [b for b in case.session.bindings if isinstance(b, tuple(subject.binding_types))]
    case = Case(case.snapshot, Session(*wanted, seed=case.session.seed))
    seed = [f"seed={case.session.seed}"] if case.session.seed else []
    return Failure(
        test=test,
        message=f"{subject.name} {message}",
        input=subject.pack(case),
        original=subject.pack(original),
        size=subject.size(case),
        original_size=subject.size(original),
        session_text=", ".join((*map(show_value, wanted), *seed)),
        before=_exhibit(case.snapshot),
    )


def frames(settings: Settings, error: BaseException | None) -> str:
    places = {(f.filename, f.lineno): f for f in users_frames(error)}  # once each, in a recursion
    return "\n".join(
        f"{settings.shown(frame.filename)}:{frame.lineno} in {frame.name}\n  {frame.line}"
        for frame in list(places.values())[-3:]
    )


def location(settings: Settings, function: Any) -> str:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return f" ({settings.shown(code.co_filename)}:{code.co_firstlineno})" if code else ""


def last_words(settings: Settings, log: str) -> str:
    """The end of a dead worker's error output, with only the user's frames of any stack dump."""
    kept = []
    for line in log.splitlines():
        if frame := re.match(r'\s*File "(.*)", line (\d+) in (.*)', line):
            if is_users(frame[1]):
                kept.append(f"{settings.shown(frame[1])}:{frame[2]} in {frame[3]}")
        elif line and not line.startswith(("Current thread", "Thread 0x", "Extension modules")):
            kept.append(line)
    return "\n".join(list(dict.fromkeys(kept))[-10:])
