"""From a finding to a failure that explains itself: reduced, with a diff and the user's frames."""

from __future__ import annotations

import inspect
import shlex
import traceback
from collections.abc import Callable
from textwrap import indent
from typing import Any

from blueprinting import Session
from blueprinting.cases import Case
from blueprinting.diff import diff, show_diff
from blueprinting.generation.reduction import reduce
from blueprinting.passes.lineage import Edge
from blueprinting.schema.text import printable, show_value
from pytest_blueprinting.processes.watchdog import Hang
from pytest_blueprinting.settings import Settings
from pytest_blueprinting.subject import Blocked, Subject, is_users
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Failure

Judge = Callable[[Trial], Finding | None]

_LONGEST_LISTING = 60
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
        if found is None or (found.test, found.signature) != (finding.test, finding.signature):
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
        filter(None, (finding.details, frames(subject.settings, finding.cause)))
    )
    failure.fatal = isinstance(trial.escape, Hang)
    if (output := trial.output) is not None:
        failure.after = output.to_data()
        if finding.other is not None:
            failure.diff_title, failure.diff = (
                "first output (-), second output (+)",
                diff(output, finding.other),
            )
        else:
            tags = trial.transaction.tags
            origins = {id: Edge(tag.relation, tag.sources, (id,)) for id, tag in tags.items()}
            failure.diff = diff(trial.before.snapshot, output, origins)
            if output.adapter is not subject.adapter:
                failure.diff = [line for line in failure.diff if line.sign != "-"]
    return failure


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
        input_text=str(case.snapshot),
        session_text=", ".join((*map(show_value, wanted), *seed)),
        before=case.snapshot.to_data(),
    )


def users_frames(error: BaseException | None) -> list[traceback.FrameSummary]:
    """Where the user's code raised, or was interrupted, looking through our own wrappers."""
    while error is not None:
        if found := [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]:
            return found
        error = error.__cause__
    return []


def frames(settings: Settings, error: BaseException | None) -> str:
    places = {(f.filename, f.lineno): f for f in users_frames(error)}  # once each, in a recursion
    return "\n".join(
        f"{settings.shown(frame.filename)}:{frame.lineno} in {frame.name}\n  {frame.line}"
        for frame in list(places.values())[-3:]
    )


def location(settings: Settings, function: Any) -> str:
    code = getattr(inspect.unwrap(getattr(function, "func", function)), "__code__", None)
    return f" ({settings.shown(code.co_filename)}:{code.co_firstlineno})" if code else ""


def show(failures: list[Failure], id: str, options: list[str]) -> str:
    """The text of a failed test. `options` are those that it takes to rerun it."""
    rerun = f"  rerun:  {shlex.join(['pytest', id, *options])}"
    parts = []
    for failure in failures:
        saved = [f"  saved:  {failure.saved}"] if failure.saved else []
        parts.append("\n".join((*_body(failure), "", rerun, *saved)))
    return printable("\n\n".join(parts))


def _body(failure: Failure) -> list[str]:
    lines = [failure.message]
    if failure.input:
        shrunk = failure.size < failure.original_size
        note = (
            f", reduced from {failure.original_size} entities to {failure.size}" if shrunk else ""
        )
        lines += ["", f"  input{note}", _clipped(failure.input_text, "    ")]
    if failure.session_text:
        lines.append(f"  session  {failure.session_text}")
    if failure.diff:
        lines += [
            f"  {failure.diff_title}",
            _clipped(show_diff(failure.diff) or "  (unchanged)", "  "),
        ]
    if failure.details:
        lines += ["", indent(failure.details, "  ")]
    return lines


def _clipped(text: str, margin: str) -> str:
    lines = text.splitlines()
    if len(lines) > _LONGEST_LISTING:
        lines[_LONGEST_LISTING:] = [f"... {len(lines) - _LONGEST_LISTING} more lines"]
    return indent("\n".join(lines), margin)
