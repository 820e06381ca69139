"""A large input makes the pass crash or give a bad output, or cost grows much faster than size."""

from __future__ import annotations

import gc
import math
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from random import Random
from types import FrameType
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import (
    BrokenRule,
    GenerationError,
    InvalidIR,
    LimitError,
    Unsupported,
    describe,
)
from blueprinting.frames import profiled, skip_reason
from blueprinting.fuzzing.symptoms import symptom_of
from blueprinting.gate.checks.check import Check, Evidence
from blueprinting.gate.search.large_inputs import Family, families
from blueprinting.gate.search.sources import Sources
from blueprinting.gate.trials.failures import about, frames, reduce_case
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Trial
from blueprinting.gate.verdicts.growth import (
    QUICK_LADDER,
    Point,
    confirmed_growth,
    exponent,
    projected,
)
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict
from blueprinting.gate.workers.watchdog import Hang, time_limit
from blueprinting.passes.evaluation import evaluate, prepare
from blueprinting.passes.state import Derivation, Step

_DEEP = QUICK_LADDER[1]
_SIZES_TO_PROJECT_FROM = 50, 200
_ATTEMPTS_ON_A_CRASH = 200
_TIMEOUTS = 4
_QUICK_ENOUGH_TO_VERIFY = 0.2  # seconds in `run()`, which a transaction calls up to three times

Maker = Callable[[int], Case]


class _Dropped(Exception):
    """A family of inputs cannot be measured."""


class _Crashed(Exception):
    """The pass raised the exception in `__cause__`."""

    def __init__(self, case: Case) -> None:
        self.case = case


class Scale(Check):
    name = "scale"

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._unfinished: dict[str, int] = {}
        """Families that a superlinear pass got through only up to this many entities."""

    def audit(self) -> Verdict:
        subject, report = self.subject, self.report
        if subject.settings.given_inputs_only:
            return Verdict("skipped", "it needs generated inputs")
        sources, measured, dropped = Sources(subject), [], {}
        for name, family in families(subject, sources, subject.adapter):
            try:
                if verdict := self._judge(name, cache(partial(_made, sources, family))):
                    return verdict
                measured.append(name)
            except _Dropped as reason:
                dropped[name] = str(reason)
        why = next(iter(dropped.values()), None)
        if not measured and not dropped:
            return Verdict("skipped", "its IR has no large programs; see large_families")
        if not measured:
            return self.untested(
                f"is untested: no large input got through it ({', '.join(dropped)}): {why}. "
                "Supply a blueprinting_strategy function that takes a size"
            )
        if finished := [name for name in measured if name not in self._unfinished]:
            report.remarks.append(f"scale measured on {', '.join(finished)}")
        if cut := [f"{self._unfinished[n]} entities ({n})" for n in measured if n not in finished]:
            report.note(f"scale: it finished in time only up to {', '.join(cut)}")
        if dropped:
            report.note(f"scale not measured on {', '.join(dropped)}: {why:.200}")
        return PASSED

    def _judge(self, name: str, make: Maker) -> Verdict | None:
        subject, sizes = self.subject, [0]
        finished: dict[int, Point] = {}

        def timed(wanted: int, runs: int = 2) -> Point:
            case = make(wanted)
            sizes.append(max(1, subject.size(case)))
            finished[wanted] = sizes[-1], self._seconds(case, runs)
            return finished[wanted]

        def failed(what: str, details: str) -> Verdict:
            return Verdict.failed(self.name, f"{subject.name} {what}", details)

        too_slow = None
        try:
            points = confirmed_growth(timed, only_the_stack=self.contract.superlinear)
        except _Crashed as crash:
            return self._crash(name, crash)
        except Hang as hang:
            what = f"does not finish on {sizes.pop()} entities ({name}): {hang}"
            if not self.contract.superlinear:
                return failed(what, frames(subject.settings, hang))
            what += "; if it must take longer, raise --bp-timeout"
            points, too_slow = [], failed(what, frames(subject.settings, hang))
        if points:
            table = "\n".join(f"{n:7} entities  {1000 * seconds:8.1f} ms" for n, seconds in points)
            growth = f"n^{exponent(*points[-2:]):.1f} ({name})"
            return failed(f"takes time like {growth}; if it must, declare superlinear=True", table)
        try:
            depths = self._overflowing_depths(make) if max(sizes) < _DEEP / 2 else []
        except _Dropped:
            if finished:
                raise
            depths = []
        if depths:
            table = "\n".join(f"{n:7} entities  {depth:5.0f} frames" for n, depth in depths)
            return failed(
                f"would overflow the stack on {_DEEP} entities ({name}); use a worklist", table
            )
        if not finished:
            return too_slow
        if max(sizes) < QUICK_LADDER[0] / 4:
            raise _Dropped(f"its largest input has only {max(sizes)} entities")
        if too_slow:
            self._unfinished[name] = max(sizes)
        quick = [n for n in finished if n <= _DEEP and finished[n][1] < _QUICK_ENOUGH_TO_VERIFY]
        return self._verify(name, [make(n) for n in sorted({min(finished), *quick[-1:]})])

    def _verify(self, name: str, cases: list[Case]) -> Verdict | None:
        """One whole transaction, on the largest of `cases` on which it ends in time."""
        subject = self.subject
        for case in reversed(cases):
            if not isinstance((trial := self._trial(case)).cause, Hang):
                break
        else:
            raise _Dropped(f"a transaction on {subject.size(case)} entities does not finish")
        if (cause := trial.cause) is None:
            return None
        if trial.declined or (trial.error and trial.error.step <= Step.VERIFY_INPUT):
            raise _Dropped(str(cause))
        symptom = symptom_of(cause)
        if repr(symptom) in self.evidence.symptoms or self.report.cut_short:
            raise _Dropped("its transaction fails, as it does on small inputs")

        def fails_alike(case: Case) -> bool:
            nonlocal trial
            with suppress(_Dropped):
                if (again := self._trial(case)).cause and symptom_of(again.cause) == symptom:
                    trial = again
            return trial.case is case

        reduce_case(subject, case, fails_alike, 0 if trial.exhausts else _ATTEMPTS_ON_A_CRASH)
        told = str(trial.error or f"raised {describe(cause)}")
        what = f"on a large input ({name}) {told.removeprefix(f'{self.contract.name} ')}"
        failure = about(subject, self.name, what, trial.case, case)
        failure.details = frames(subject.settings, trial.cause)
        return Verdict("failed", failures=(failure,))

    def _trial(self, case: Case) -> Trial:
        try:
            return Trial(self.subject, case, seconds=3 * _TIMEOUTS * self.subject.settings.timeout)
        except Blocked as error:
            raise _Dropped(str(error)) from None

    def _crash(self, name: str, crash: _Crashed) -> Verdict:
        subject, error, size = self.subject, crash.__cause__, self.subject.size(crash.case)
        assert error
        if isinstance(error, RecursionError):
            message = (
                f"{subject.name} overflows the stack on {size} entities ({name}); use a worklist"
            )
            return Verdict.failed(self.name, message, frames(subject.settings, error))
        symptom = symptom_of(error)
        if repr(symptom) in self.evidence.symptoms:
            raise _Dropped(f"it raises {type(error).__name__}, as it does on small inputs")

        def crashes_alike(case: Case) -> bool:
            try:
                self._seconds(case, 1)
            except (_Crashed, _Dropped, Hang) as again:
                return again.__cause__ is not None and symptom_of(again.__cause__) == symptom
            return False

        attempts = 0 if isinstance(error, MemoryError) else _ATTEMPTS_ON_A_CRASH
        case = reduce_case(subject, crash.case, crashes_alike, attempts)
        what = f"raised {describe(error)}, on a large input ({name})"
        failure = about(subject, self.name, what, case, crash.case)
        failure.details = frames(subject.settings, error)
        return Verdict("failed", failures=(failure,))

    def _overflowing_depths(self, make: Maker) -> list[Point]:
        """For a pass too slow to be run on a deep input: how its stack grows on small ones."""
        depths, limit = [], 0
        for case in map(make, _SIZES_TO_PROJECT_FROM):
            depth = deepest = 0

            def on_event(frame: FrameType, event: str, argument: Any) -> None:
                nonlocal depth, deepest, limit
                depth += (event == "call") - (event == "return")
                if depth > deepest:
                    deepest, limit = depth, sys.getrecursionlimit()  # which a pass may raise

            try:
                with profiled(on_event):
                    self._seconds(case, 1)
            except (Hang, _Crashed):
                raise _Dropped(
                    f"it does not finish on {self.subject.size(case)} entities"
                ) from None
            depths.append((self.subject.size(case), float(deepest)))
        return depths if projected(depths[0], depths[1], _DEEP) > limit else []

    def _seconds(self, case: Case, runs: int) -> float:
        """Process CPU time, which other processes do not add to, without the garbage collector."""
        subject, best = self.subject, math.inf
        try:
            state: Derivation[Any] = subject.prepared(case)
        except Blocked as error:
            raise _Dropped(str(error)) from None
        for _ in range(runs):
            arguments = prepare(self.contract, state)
            gc.disable()
            try:
                with time_limit(_TIMEOUTS * subject.settings.timeout):
                    started = time.process_time()
                    evaluate(subject.pass_.run, *arguments)
                    best = min(best, time.process_time() - started)
            except (Unsupported, LimitError) as error:
                raise _Dropped(f"it declines them: {error}") from None
            except BaseException as error:
                if isinstance(error, Hang):
                    raise
                if reason := skip_reason(error):
                    self.report.excuse = reason
                    raise _Dropped(reason) from None
                raise _Crashed(case) from error
            finally:
                gc.enable()
            if best > 0.2:
                break
        return best


def _made(sources: Sources, family: Family, size: int) -> Case:
    try:
        return sources.completed(family(size), Random(0))
    except (GenerationError, InvalidIR, BrokenRule, Blocked, LimitError, Hang) as error:
        raise _Dropped(str(error)) from None
