"""From a finding to a failure that explains itself: reduced, with a diff and the user's frames."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from blueprinting.adapters.interface import Adapter
from blueprinting.cases import Case
from blueprinting.diff import diff
from blueprinting.discovery.settings import Settings
from blueprinting.errors import describe
from blueprinting.frames import adapter_method, users_frames
from blueprinting.fuzzing.reducer import is_valid, reduce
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

_ATTEMPTS = 2000
# An input that uses up its time or memory is reduced under far lower limits, and in few steps. The
# reduced input must then exceed the real ones too.
_BRIEF_SECONDS, _ATTEMPTS_ON_A_HANG = 0.1, 150
_SMALL_SHARE_OF_MEMORY, _ATTEMPTS_ON_A_HOG = 16, 20


def reduced_failure(subject: Subject, trial: Trial, finding: Finding, judge: Judge) -> Failure:
    last = trial, finding

    def fails_alike(case: Case, **limits: Any) -> bool:
        nonlocal last
        try:
            attempt = Trial(subject, case, **limits)
        except Blocked:
            return False
        found = judge(attempt)
        if found is None or (found.test, found.symptom) != (finding.test, finding.symptom):
            return False
        last = attempt, found
        return True

    snapshot, limits = trial.case.snapshot, dict[str, Any]()
    if isinstance(trial.cause, Hang):
        limits["seconds"], attempts = _BRIEF_SECONDS, _ATTEMPTS_ON_A_HANG
    elif isinstance(trial.cause, MemoryError):
        limits["memory"] = subject.memory_allowed(snapshot) // _SMALL_SHARE_OF_MEMORY
        attempts = _ATTEMPTS_ON_A_HOG
    else:
        limits["seconds"], attempts = subject.time_allowed(snapshot) / 5, _ATTEMPTS
    mishap = ""
    try:
        reduce_case(subject, trial.case, partial(fails_alike, **limits), attempts)
    except (Exception, Hang) as error:  # noqa: BLE001 - it must not cost the failure in hand
        culprit = adapter_method(error, Adapter) or "the reducer"
        mishap = f"Reduction stopped early: {culprit} raised {describe(error)}"
    if trial.exhausts and last[0] is not trial and not fails_alike(last[0].case):
        last = trial, finding
    failure = explained(subject, *last, original=trial.case)
    failure.details = f"{failure.details}\n{mishap}".strip("\n")
    return failure


def reduce_case(subject: Subject, case: Case, keep: Callable[[Case], bool], attempts: int) -> Case:
    # An input on which a rule raises is not valid, and nor are the smaller ones on which it does.
    valid = "input" in subject.contract.verify and is_valid(case.snapshot)
    return reduce(case, keep, attempts=attempts, valid=valid)


def explained(subject: Subject, trial: Trial, finding: Finding, original: Case) -> Failure:
    failure = about(subject, finding.test, finding.message, trial.case, original)
    failure.details = "\n".join(
        filter(None, (finding.details(), frames(subject.settings, finding.cause)))
    )
    failure.fatal = trial.exhausts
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
