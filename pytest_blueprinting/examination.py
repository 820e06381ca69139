"""In the pytest process: all the checks of one pass, from exploration to saved failures."""

from __future__ import annotations

import re
import time
from contextlib import suppress

from blueprinting import ContractError, InputError
from blueprinting.cases import Case
from pytest_blueprinting import storage
from pytest_blueprinting.checks import CHECKS, check_of
from pytest_blueprinting.exploration import Plan, explore, judge_alone
from pytest_blueprinting.failures import about, reduce_case
from pytest_blueprinting.processes.pool import Died, Pool, WorkerError
from pytest_blueprinting.subject import Subject, is_users
from pytest_blueprinting.verdicts import Failure, Packed, Report, Verdict

_RESTARTS = 6


def examine(subject: Subject, pool: Pool, tests: list[str]) -> Report:
    report = Report(name=subject.name)
    if any(check_of(test).needs_inputs for test in tests) or subject.settings.update:
        report = _explored(subject, pool, tests)
    for check in CHECKS:
        if check.name in tests and _is_open(report, check.name):
            try:
                verdict = check(subject, report).audit(pool)
            except WorkerError as error:
                verdict = Verdict.failed(
                    check.name, f"{subject.name} could not be checked: {error}"
                )
            except Died as death:
                verdict = _after_death(subject, report, check.name, death)
            report.verdicts[check.name] = verdict or report.verdicts.get(
                check.name, Verdict("passed")
            )
    _skip_if_idle(subject, report)
    for verdict in report.verdicts.values():
        for failure in verdict.failures:
            if failure.input:
                case = subject.unpack(failure.input)
                try:
                    path = storage.save(
                        subject, storage.FAILURES, case, failure.test, failure.message
                    )
                    failure.saved = subject.settings.shown(path)
                except InputError as error:
                    report.notes.append(f"a failure could not be saved: {error}")
    report.corpus, report.sample = [], []
    return report


def _is_open(report: Report, test: str) -> bool:
    return test not in report.verdicts or report.verdicts[test].status == "passed"


def _explored(subject: Subject, pool: Pool, tests: list[str]) -> Report:
    fuzz = subject.settings.fuzz
    plan = Plan(tests, time.monotonic() + fuzz if fuzz else None)
    try:
        subject.prelude  # noqa: B018 - raises if an analysis has no producer
    except ContractError:
        return _blocked(subject, tests, None, "blocked by contract")
    while True:
        try:
            report = pool.call(subject.name, explore, plan)
        except WorkerError as error:
            first = next((test for test in tests if check_of(test).needs_inputs), tests[0])
            failure = Failure(test=first, message=f"{subject.name} could not be tried: {error}")
            return _blocked(subject, tests, failure, f"blocked by {first}")
        except Died as death:
            activity = death.activity
            if activity.test and activity.input:
                failure = _fatal(subject, pool, death, activity.input)
                return _blocked(subject, tests, failure, f"blocked by {failure.test}")
            # Not this pass's doing: a generator, an evaluator or another pass died.
            plan.attempt += activity.helper is None
            plan.avoided |= {activity.helper} if activity.helper else set()
            if plan.attempt > _RESTARTS:
                message = (
                    f"{subject.name} could not be tried: making or evaluating inputs keeps dying"
                )
                failure = Failure(test="transaction", message=message, details=death.log)
                return _blocked(subject, tests, failure, "blocked by transaction")
        else:
            if plan.attempt:
                report.notes.append(
                    f"restarted {plan.attempt} times, as a generator or evaluator died"
                )
            _confirm(subject, pool, report)
            return report


def _blocked(subject: Subject, tests: list[str], failure: Failure | None, reason: str) -> Report:
    report = Report(name=subject.name)
    report.verdicts = {t: Verdict("skipped", reason) for t in tests if check_of(t).needs_inputs}
    if failure:
        report.fail(failure)
    return report


def _confirm(subject: Subject, pool: Pool, report: Report) -> None:
    """A failure that a clean process does not repeat comes from leaked state, or from chance."""
    for test, verdict in list(report.verdicts.items()):
        if test == "replay" or not any(failure.input for failure in verdict.failures):
            continue
        confirmed = [found for f in verdict.failures if (found := _repeated(subject, pool, f))]
        if confirmed or "replay" not in check_of("replay").tests(subject.pass_):
            verdict.failures = confirmed or verdict.failures
            continue
        failure = verdict.failures[0]
        failure.details = f"Then {failure.message}\n{failure.details}".rstrip()
        failure.message = (
            f"{subject.name} fails {test} after other inputs, but not in a clean process"
        )
        failure.test, report.verdicts[test] = "replay", Verdict("skipped", "blocked by replay")
        if not report.has_failed("replay"):
            report.fail(failure)


def _repeated(subject: Subject, pool: Pool, failure: Failure) -> Failure | None:
    if failure.fatal:
        return failure
    try:
        if pool.call(subject.name, judge_alone, failure.test, failure.input):
            return failure
        return pool.call(subject.name, judge_alone, failure.test, failure.original)
    except Died:
        return failure


def _fatal(subject: Subject, pool: Pool, death: Died, packed: Packed) -> Failure:
    """Reduce an input that takes the whole process with it, at the price of one for each try."""
    test = "results" if death.activity.test == "results" else "transaction"
    latest = death

    def dies(case: Case) -> bool:
        nonlocal latest
        try:
            with suppress(WorkerError):
                pool.call(subject.name, judge_alone, test, subject.pack(case), patience=1)
        except Died as again:
            if again.hung == death.hung and again.activity.test == test:
                latest = again
                return True
        return False

    original = subject.unpack(packed)
    case = reduce_case(subject, original, dies, 25 if death.hung else 400)
    what = "hangs, deaf to interrupts" if death.hung else "kills the interpreter"
    what = f"gives an output whose evaluation {what}" if test == "results" else what
    failure = about(subject, test, what, case, original)
    failure.fatal, failure.details = True, _last_words(subject, latest)
    return failure


def _after_death(subject: Subject, report: Report, test: str, death: Died) -> Verdict:
    if report.has_failed("transaction"):
        return Verdict("skipped", "blocked by transaction")
    return Verdict.failed(
        test, f"{subject.name} failed {test}: {death}", _last_words(subject, death)
    )


def _last_words(subject: Subject, death: Died) -> str:
    """The end of its error output, with only the user's frames of any fault handler's dump."""
    kept = []
    for line in death.log.splitlines():
        if frame := re.match(r'\s*File "(.*)", line (\d+) in (.*)', line):
            if is_users(frame[1]):
                kept.append(f"{subject.settings.shown(frame[1])}:{frame[2]} in {frame[3]}")
        elif line and not line.startswith(("Current thread", "Thread 0x", "Extension modules")):
            kept.append(line)
    return "\n".join(list(dict.fromkeys(kept))[-10:])


def _skip_if_idle(subject: Subject, report: Report) -> None:
    """An adopted pass that changed nothing has shown nothing."""
    if (
        subject.contract.adopted
        and report.tried
        and not report.changed
        and not subject.settings.given_inputs_only
    ):
        reason = (
            f"none of {report.tried} inputs was changed by {subject.name}; "
            "supply one that it rewrites, with --bp-corpus or a blueprinting_strategy hook"
        )
        if not any(map(report.has_failed, report.verdicts)):
            report.verdicts = dict.fromkeys(report.verdicts, Verdict("skipped", reason))
