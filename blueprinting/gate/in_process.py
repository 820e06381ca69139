"""The gate's inputs and trials in the caller's own process, for a debugger or a test of theirs."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from random import Random
from types import FrameType, TracebackType
from typing import Any

from blueprinting.cases import Case
from blueprinting.discovery.project import open_project
from blueprinting.discovery.settings import Settings
from blueprinting.frames import is_users, traced, users_frames
from blueprinting.fuzzing.symptoms import symptom_of
from blueprinting.gate.search.sources import Sources
from blueprinting.gate.trials.failures import reduce_case
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Trial
from blueprinting.gate.verdicts.report import Failure
from blueprinting.gate.workers.jobs import Job, Site
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Pass
from blueprinting.passes.manager import PassManager
from blueprinting.passes.pipeline import Pipeline
from blueprinting.passes.session import Session
from blueprinting.passes.state import Derivation

_DEFAULT_INPUTS = 100
_REDUCTION_ATTEMPTS = 1000


class Here:
    """A site whose jobs run in this process, with nothing to contain them."""

    def __init__(self, settings: Settings, scratch: Path, pass_: Pass | None = None) -> None:
        loaded = [sys.modules[type(pass_).__module__]] if pass_ else []
        self.site = Site(settings, open_project(settings, loaded), scratch, self)

    def run(self, job: Job) -> Any:
        return job.function(self.site, *job.arguments)

    def keep(self, value: Any) -> None:
        """Nothing would outlive this process."""

    def subject(self, name: str) -> Subject:
        return Subject(self.site, self.site.project.named(name), name)


@dataclass(frozen=True)
class PassCase:
    """One input of a pass, as the `bp_case` fixture gives it."""

    snapshot: Snapshot[Any]
    session: Session
    pipeline: Pipeline
    """The pass, after the producers of the analyses that it requires."""

    @property
    def ir(self) -> Any:
        return self.snapshot.ir

    def run(self) -> Derivation[Any]:
        """Run the pass. If it declines, and the test lets that through, the case is not counted."""
        return PassManager(replay=True).run(self.pipeline, self.snapshot, self.session)


class PassCases:
    """The inputs that the gate would begin with for one pass."""

    def __init__(self, settings: Settings, pass_: Pass) -> None:
        self._subject = Subject(Here(settings, Path(), pass_).site, pass_)
        self._pipeline = Pipeline(*self._subject.with_producers(pass_))

    def __iter__(self) -> Iterator[PassCase]:
        settings, sources = self._subject.settings, Sources(self._subject)
        random = Random(settings.seed)
        count = _DEFAULT_INPUTS if settings.inputs is None else settings.inputs
        fresh = (sources.fresh(random, 2 + number % 24) for number in range(count))
        return (PassCase(*case, self._pipeline) for case in chain(sources.given(random), fresh))

    def reduced(
        self,
        failing: PassCase,
        error: BaseException,
        attempt: Callable[[PassCase], BaseException | None],
    ) -> PassCase:
        """The simplest case on which `attempt` gives an exception like `error`."""

        def fails_alike(case: Case) -> bool:
            again = attempt(PassCase(*case, self._pipeline))
            return again is not None and symptom_of(again) == symptom_of(error)

        case = Case(failing.snapshot, failing.session)
        case = reduce_case(self._subject, case, fails_alike, _REDUCTION_ATTEMPTS)
        return PassCase(*case, self._pipeline)


def traceback_into_the_pass(subject: Subject, failure: Failure) -> TracebackType | None:
    """Run a failure again, for the frame that raised, or else for the pass's own as it returns."""
    if failure.input is None or failure.fatal:
        return None
    trial = Trial(subject, subject.unpack(failure.input))
    cause: BaseException | None = trial.error or trial.escape
    while cause is not None:
        if cause.__cause__ is None and users_frames(cause):
            return cause.__traceback__
        cause = cause.__cause__
    outermost: list[FrameType] = []
    returns: list[TracebackType] = []

    def on_event(frame: FrameType, event: str, argument: Any) -> Any:
        if not outermost and is_users(frame.f_code.co_filename):
            outermost.append(frame)
        if frame not in outermost:
            return None
        if event == "return":
            returns.append(TracebackType(None, frame, frame.f_lasti, frame.f_lineno))
        return on_event

    with traced(on_event):
        subject.run_bare(trial.before)
    return returns[-1] if returns else None
