"""All the checks of one pass, from the search to its saved failures.

Each phase runs in a worker of its own. This module holds only their plain results, so it outlives
whatever they do, and decides what the death of one means.
"""

from __future__ import annotations

import time
from contextlib import suppress

from blueprinting.cases import Case
from blueprinting.discovery.settings import Settings
from blueprinting.errors import InputError
from blueprinting.gate.catalogue import PassEntry
from blueprinting.gate.checks import CHECKS, check_of, test_for
from blueprinting.gate.checks.check import Check, Concern, Evidence
from blueprinting.gate.search import stored_inputs
from blueprinting.gate.search_loop import Plan, give_up, judge_alone, search
from blueprinting.gate.trials.failures import about, last_words, reduce_case
from blueprinting.gate.trials.subject import PassWorkers, Subject
from blueprinting.gate.verdicts.report import PASSED, Failure, Report, Verdict
from blueprinting.gate.workers.jobs import Died, Runner, WorkerError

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
        self._skip_if_idle()
        if any(failure.input for failure in self._report.failures):
            self._report = self._workers.call(_with_failures_saved, self._report)
        return self._report

    def _search(self) -> None:
        name, fuzz = self._entry.name, self._settings.fuzz
        plan = Plan(self._tests, time.monotonic() + fuzz if fuzz else None)
        while True:
            try:
                self._report, self._evidence = self._workers.call(search, plan)
            except WorkerError as error:
                needy = (test for test in self._tests if check_of(test).needs_inputs)
                test = next(needy, self._tests[0])
                self._stop(Failure(test=test, message=f"{name} could not be tried: {error}"))
            except Died as death:
                if death.activity.input:
                    self._stop(self._workers.call(_reduced_death, death))
                    self._report.fatal = self._report.failures[0].test
                elif self._may_restart(plan, death):
                    continue
            else:
                if plan.attempt:
                    note = f"restarted {plan.attempt} times, as a generator or evaluator died"
                    self._report.notes.append(note)
                self._confirm_failures()
            return

    def _may_restart(self, plan: Plan, death: Died) -> bool:
        """After a death that was a generator's doing, say, or another pass's."""
        if helper := death.activity.helper:
            plan.avoided.add(helper)
        else:
            plan.attempt += 1
        if plan.attempt <= _RESTARTS:
            return True
        message = f"{self._entry.name} could not be tried: making or evaluating inputs keeps dying"
        self._stop(Failure(test=test_for(Concern.RUNNING), message=message, details=death.log))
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
        if failure.fatal:
            return failure
        try:
            if self._workers.call(judge_alone, failure.test, failure.input):
                return failure
            return self._workers.call(judge_alone, failure.test, failure.original)
        except Died:
            return failure

    def _audit(self, check: type[Check]) -> None:
        name, test, running = self._entry.name, check.name, test_for(Concern.RUNNING)
        verdict = PASSED
        try:
            if check.audit is not Check.audit:
                self._report, verdict = self._workers.call(
                    _audited, check, self._report, self._evidence
                )
        except WorkerError as error:
            verdict = Verdict.failed(test, f"{name} could not be checked: {error}")
        except Died as death:
            words = last_words(self._settings, death.log)
            verdict = Verdict.failed(test, f"{name} failed {test}: {death}", words)
            if self._report.has_failed(running):
                verdict = Verdict.blocked_by(running)
        self._report.verdicts[test] = verdict

    def _skip_if_idle(self) -> None:
        """An adopted pass that changed nothing has shown nothing."""
        report = self._report
        is_idle = self._entry.adopted and report.tried and not report.changed
        has_failed = any(map(report.has_failed, report.verdicts))
        if is_idle and not has_failed and not self._settings.given_inputs_only:
            reason = (
                f"none of {report.tried} inputs was changed by {report.name}; "
                "supply one that it rewrites, with --bp-corpus or a blueprinting_strategy hook"
            )
            report.verdicts = dict.fromkeys(report.verdicts, Verdict("skipped", reason))


# What follows runs in workers.


def _audited(
    subject: Subject, check: type[Check], report: Report, evidence: Evidence
) -> tuple[Report, Verdict]:
    return report, check(subject, report, evidence).audit()


def _reduced_death(subject: Subject, death: Died) -> Failure:
    """Reduce an input that takes the whole process with it, at the price of one for each try."""
    activity, latest = death.activity, death
    test = activity.test or test_for(Concern.RUNNING)

    def dies(case: Case) -> bool:
        nonlocal latest
        try:
            with suppress(WorkerError):
                subject.workers.call(judge_alone, test, subject.pack(case), patience=1)
        except Died as again:
            is_blamed = again.activity.input and again.activity.test == activity.test
            if is_blamed and again.hung == death.hung:
                latest = again
                return True
        return False

    assert activity.input
    original = subject.unpack(activity.input)
    attempts = _ATTEMPTS_ON_A_HANG if death.hung else _ATTEMPTS_ON_A_CRASH
    case = reduce_case(subject, original, dies, attempts)
    what = "hangs, deaf to interrupts" if death.hung else "kills the interpreter"
    failure = about(subject, test, f"{activity.lead_in} {what}".lstrip(), case, original)
    failure.fatal, failure.details = True, last_words(subject.settings, latest.log)
    return failure


def _with_failures_saved(subject: Subject, report: Report) -> Report:
    for failure in report.failures:
        if failure.input:
            case = subject.unpack(failure.input)
            try:
                path = stored_inputs.save(
                    subject, stored_inputs.FAILURES, case, failure.test, failure.message
                )
                failure.saved = subject.settings.shown(path)
            except InputError as error:
                report.notes.append(f"a failure could not be saved: {error}")
    return report
