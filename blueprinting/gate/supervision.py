"""All the checks of one pass, from the search to its saved failures.

Each phase runs in a worker of its own. This module holds only their plain results, so it outlives
whatever they do, and decides what the death of one means.
"""

from __future__ import annotations

import time
from contextlib import suppress

from blueprinting.cases import Case
from blueprinting.discovery.settings import Settings
from blueprinting.gate.catalogue import PassEntry
from blueprinting.gate.checks import CHECKS, check_of, test_for
from blueprinting.gate.checks.check import Check, Concern, Evidence
from blueprinting.gate.search import stored_inputs
from blueprinting.gate.search_loop import Plan, give_up, judge_alone, search
from blueprinting.gate.trials.failures import about, reduce_case
from blueprinting.gate.trials.subject import PassWorkers, Subject
from blueprinting.gate.verdicts.report import PASSED, Failure, Report, Verdict
from blueprinting.gate.workers.jobs import Died, Runner, Skipped, WorkerError
from blueprinting.gate.workers.launch import last_words

_RESTARTS = 6
# Each attempt to reduce a fatal input costs a process, and for a hang a second of waiting.
_ATTEMPTS_ON_A_CRASH, _ATTEMPTS_ON_A_HANG = 400, 25


class Supervisor:
    def __init__(
        self, entry: PassEntry, tests: list[str], settings: Settings, runner: Runner
    ) -> None:
        self._entry, self._tests, self._settings = entry, tests, settings
        self._workers = PassWorkers(runner, entry.name)
        self._report, self._evidence = Report(name=entry.name), Evidence()

    def check(self) -> Report:
        if any(check_of(test).needs_inputs for test in self._tests) or self._settings.update:
            self._search()
        for check in CHECKS:
            verdict = self._report.verdicts.get(check.name, PASSED)
            if check.name in self._tests and verdict == PASSED:
                self._audit(check)
        if any(failure.input for failure in self._report.failures):
            try:
                self._report = self._workers.call(_with_failures_saved, self._report)
            except (WorkerError, Died) as error:
                self._report.note(f"its failing input could not be saved: {error}")
        return self._report

    def _search(self) -> None:
        name, fuzz, running = self._entry.name, self._settings.fuzz, test_for(Concern.RUNNING)
        plan = Plan(self._tests, time.monotonic() + fuzz if fuzz else None)
        rescued: dict[str, Failure] = {}
        while True:
            try:
                self._report, self._evidence = self._workers.call(search, plan)
            except Skipped as skip:
                rescued |= {failure.test: failure for failure in skip.kept}
                give_up(self._report, self._tests, Verdict("skipped", str(skip)))
            except WorkerError as error:
                rescued |= {failure.test: failure for failure in error.kept}
                needy = (test for test in self._tests if check_of(test).needs_inputs)
                message = f"{name} could not be tried: {error}"
                self._stop(Failure(test=next(needy, running), message=message))
            except Died as death:
                rescued |= {failure.test: failure for failure in death.kept}
                if death.activity.input:
                    self._stop(self._fatal_failure(death))
                elif self._may_restart(plan, death):
                    continue
            break
        if plan.attempt:
            self._report.note(f"restarted {plan.attempt} times, as a generator or evaluator died")
        shown = {failure.test for failure in self._report.failures if failure.input}
        for failure in (failure for test, failure in rescued.items() if test not in shown):
            self._report.fail(failure)
        self._confirm_failures()

    def _fatal_failure(self, death: Died) -> Failure:
        test = death.activity.test or test_for(Concern.RUNNING)
        self._report.fatal = test
        # The reducer may die too. Then the input is shown as it was found, or only kept.
        for attempts in (_ATTEMPTS_ON_A_HANG if death.hung else _ATTEMPTS_ON_A_CRASH, 0):
            with suppress(WorkerError, Died):
                return self._workers.call(_reduced_death, death, test, attempts)
        message = f"{self._entry.name} {_deed(death)}"
        return Failure(test=test, message=message, input=death.activity.input, fatal=True)

    def _may_restart(self, plan: Plan, death: Died) -> bool:
        """After a death that was a generator's doing, say, or another pass's."""
        activity = death.activity
        if activity.helper:
            plan.avoided.add(activity.helper)
            return True
        if activity.file:
            what = f"could not be tried: reading {activity.file} {_deed(death)}"
        elif activity.is_lost:
            what = f"{_deed(death)}, on an input that the full disk had no room for"
        elif plan.attempt < _RESTARTS:
            plan.attempt += 1
            return True
        else:
            what = "could not be tried: making or evaluating inputs keeps dying"
        words = last_words(self._settings, death.log)
        running = test_for(Concern.RUNNING)
        self._stop(Failure(test=running, message=f"{self._entry.name} {what}", details=words))
        return False

    def _stop(self, failure: Failure) -> None:
        give_up(self._report, self._tests, Verdict.blocked_by(failure.test))
        self._report.fail(failure)

    def _confirm_failures(self) -> None:
        """A failure that a clean process does not repeat comes from leaked state or chance."""
        report, repeating = self._report, test_for(Concern.REPEATING)
        for test, verdict in list(report.verdicts.items()):
            if test == repeating or not any(failure.input for failure in verdict.failures):
                continue
            confirmed = tuple(filter(None, map(self._repeated, verdict.failures)))
            if confirmed or repeating not in self._entry.tests:
                report.verdicts[test] = Verdict("failed", failures=confirmed or verdict.failures)
                continue
            failure = verdict.failures[0]
            failure.details = f"Then {failure.message}\n{failure.details}".rstrip()
            failure.message = (
                f"{report.name} fails {test} after other inputs, but not in a clean process"
            )
            failure.test, report.verdicts[test] = repeating, Verdict.blocked_by(repeating)
            if not report.has_failed(repeating):
                report.fail(failure)

    def _repeated(self, failure: Failure) -> Failure | None:
        if failure.fatal or failure.input is None:
            return failure
        try:
            if again := self._workers.call(judge_alone, failure.test, failure.input):
                return failure if failure.before else again  # a rescued one has no listing yet
            return self._workers.call(judge_alone, failure.test, failure.original)
        except (Died, WorkerError):
            return failure

    def _audit(self, check: type[Check]) -> None:
        name, test, running = self._entry.name, check.name, test_for(Concern.RUNNING)
        verdict = PASSED
        try:
            if check.audit is not Check.audit:
                self._report, verdict = self._workers.call(
                    _audited, check, self._report, self._evidence
                )
        except Skipped as skip:
            verdict = Verdict("skipped", str(skip))
        except WorkerError as error:
            verdict = Verdict.failed(test, f"{name} could not be checked: {error}")
        except Died as death:
            words = last_words(self._settings, death.log)
            verdict = Verdict.failed(test, f"{name} failed {test}: {death}", words)
            if self._report.has_failed(running):
                verdict = Verdict.blocked_by(running)
        self._report.verdicts[test] = verdict


def _deed(death: Died) -> str:
    what = "hangs, deaf to interrupts" if death.hung else "kills the interpreter"
    return f"{death.activity.lead_in} {what}".lstrip()


# What follows runs in workers.


def _audited(
    subject: Subject, check: type[Check], report: Report, evidence: Evidence
) -> tuple[Report, Verdict]:
    return report, check(subject, report, evidence).audit()


def _reduced_death(subject: Subject, death: Died, test: str, attempts: int) -> Failure:
    """Reduce an input that takes the whole process with it, at the price of one for each try."""
    latest = death

    def dies(case: Case) -> bool:
        nonlocal latest
        try:
            with suppress(WorkerError):
                subject.workers.call(judge_alone, test, subject.pack(case), patience=1)
        except Died as again:
            if again.activity.input and _deed(again) == _deed(death):
                latest = again
                return True
        return False

    assert death.activity.input
    original = subject.unpack(death.activity.input)
    case = reduce_case(subject, original, dies, attempts) if attempts else original
    failure = about(subject, test, _deed(death), case, original)
    failure.fatal, failure.details = True, last_words(subject.settings, latest.log)
    return failure


def _with_failures_saved(subject: Subject, report: Report) -> Report:
    for failure in report.failures:
        if failure.input:
            case, shelf = subject.unpack(failure.input), stored_inputs.FAILURES
            path = stored_inputs.save(
                subject, shelf, case, report.note, failure.test, failure.message
            )
            failure.saved = subject.settings.shown(path) if path else ""
    return report
