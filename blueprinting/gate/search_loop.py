"""In a worker: run every input once, let each check judge it, and reduce what fails."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from blueprinting.cases import Case
from blueprinting.errors import ContractError
from blueprinting.fuzzing.symptoms import Symptom
from blueprinting.gate.checks import CHECKS, check_of, test_for
from blueprinting.gate.checks.check import Check, Concern, Evidence, check_name
from blueprinting.gate.reporting.progress import ProgressFile
from blueprinting.gate.search.inputs import Inputs
from blueprinting.gate.trials.failures import explained, reduced_failure
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import Failure, Packed, Report, Verdict

_MOST_FAILURES_WHEN_FUZZING = 8
_MOST_OBSTRUCTED = 9  # inputs that a pass before it fails on, for each that gets through
_LOOKALIKES_FOR_EACH_REDUCED = 25
_OTHERS_IN_THE_CORPUS = 30  # inputs that took no new branch, but did a new kind of rewrite


@dataclass
class Plan:
    tests: list[str]
    deadline: float | None = None
    attempt: int = 0
    """How often the search has been started again, after a death that was not the pass's doing."""
    avoided: set[str] = field(default_factory=set)
    """Other passes that killed a worker while they made inputs for this one."""


def search(subject: Subject, plan: Plan) -> tuple[Report, Evidence]:
    subject.avoided |= plan.avoided
    report, evidence = Report(name=subject.name), Evidence()
    try:
        subject.prelude  # noqa: B018 - raises if an analysis has no producer
    except ContractError:
        give_up(report, plan.tests, Verdict.blocked_by(test_for(Concern.DECLARING)))
        return report, evidence
    # Each failed transaction belongs to one check, which must be heard even if it is not selected.
    wanted = set(map(check_of, plan.tests))
    checks = [c(subject, report, evidence) for c in CHECKS if c in wanted or c.always_judges]
    inputs, faults = Inputs(subject, report.note, plan.attempt), _Faults(subject, report, plan)
    obstacles: Counter[str] = Counter()
    progress = ProgressFile(subject.scratch, subject.name, plan.deadline)
    for case in inputs.stream(plan.deadline):
        try:
            trial = Trial(subject, case, around_run=partial(inputs.around_run, case))
        except Blocked as obstacle:
            obstacles[str(obstacle)] += 1
            report.excuse = obstacle.skip or report.excuse
            continue
        report.tried += 1
        report.accepted += trial.after is not None
        report.rewritten += trial.rewritten
        report.declined += trial.declined
        report.excuse = trial.skip or report.excuse
        for check in checks:
            if finding := check.judge(trial):
                faults.add(trial, finding, check)
            check.observe(trial)
        inputs.has_failed = bool(report.cut_short)
        inputs.learn(trial)
        if report.fatal:
            break  # each further one would cost the whole timeout
        progress.update(report, len(inputs.corpus.entries))

    if obstacles.total() > _MOST_OBSTRUCTED * report.tried or not report.tried:
        _without_inputs(subject, plan, report, inputs.shortage, obstacles)
        return report, evidence
    if inputs.shortage:
        report.note(f"only the given inputs, and variations, were tried: {inputs.shortage}")
    branching = [entry.first.case for entry in inputs.corpus.entries if entry.branches]
    others = [entry.first.case for entry in inputs.corpus.entries if not entry.branches]
    evidence.corpus = list(map(subject.pack, branching + others[:_OTHERS_IN_THE_CORPUS]))
    _conclude(checks, plan, report, [*faults.cases, *branching, *others])
    if inputs.broken_strategy:
        _without_the_strategy(plan, report, inputs.broken_strategy)
    return report, evidence


def _conclude(checks: list[Check], plan: Plan, report: Report, notable: list[Case]) -> None:
    running = test_for(Concern.RUNNING)
    for check in checks:
        if check.name == running or check.name in map(check_name, plan.tests):
            for test, verdict in check.conclude(notable).items():
                report.verdicts.setdefault(test, verdict)
    # If the pass was hardly run at all, no other check has earned its green.
    if blocker := running if report.verdicts[running].status == "untested" else report.fatal:
        _block(plan, report, blocker)


def _block(plan: Plan, report: Report, blocker: str) -> None:
    for test in plan.tests:
        if test != blocker and check_of(test).needs_inputs and not report.has_failed(test):
            report.verdicts[test] = Verdict.blocked_by(blocker)


def _without_the_strategy(plan: Plan, report: Report, complaint: str) -> None:
    """A failure, which nothing excuses: the strategy is the project's own, whoever's the pass."""
    running = test_for(Concern.RUNNING)
    message = f"{report.name} is untested on the inputs of your blueprinting_strategy: {complaint}"
    fix = "Let it return a valid program of about the size that it is asked for, or remove it."
    report.fail(Failure(test=running, message=message, details=fix))
    _block(plan, report, running)


def judge_alone(subject: Subject, test: str, packed: Packed) -> Failure | None:
    """Whether one input fails `test` in a process where nothing else has run."""
    check = check_of(test)(subject, Report(name=subject.name), Evidence())
    case = subject.unpack(packed)
    try:
        trial = Trial(subject, case)
    except Blocked:
        return None
    finding = check.judge(trial)
    return explained(subject, trial, finding, case) if finding and finding.test == test else None


def give_up(report: Report, tests: list[str], verdict: Verdict) -> None:
    """Give `verdict` to those of `tests` that need inputs, and have no verdict yet."""
    for test in tests:
        if check_of(test).needs_inputs:
            report.verdicts.setdefault(test, verdict)


class _Fault(NamedTuple):
    symptom: Symptom
    kinds: frozenset[str]
    """The operators in its reduced input."""

    def explains(self, symptom: Symptom, kinds: frozenset[str]) -> bool:
        return symptom == self.symptom and self.kinds <= kinds


class _Faults:
    """Reports the first failure of each test or, when fuzzing, several that look unlike."""

    def __init__(self, subject: Subject, report: Report, plan: Plan) -> None:
        self._subject, self._report, self._plan = subject, report, plan
        self._known: dict[str, list[_Fault]] = {}
        self._lookalikes = 0
        self.cases: list[Case] = []

    def add(self, trial: Trial, finding: Finding, check: Check) -> None:
        subject, test = self._subject, finding.test
        if trial.exhausts:
            self._report.fatal = test
        if test not in self._plan.tests:
            self._report.verdicts[test] = Verdict("failed")  # only to explain what it blocks
            return
        if not subject.settings.known_failure(subject.name, test):
            self._report.cut_short = self._report.cut_short or test
        known = self._known.setdefault(test, [])
        if not self._is_worth_reducing(trial, finding, known):
            return
        # Reduction runs more of the user's code. If that kills the worker, the fault is not lost.
        packed, message = subject.pack(trial.case), f"{subject.name} {finding.message}"
        subject.workers.runner.keep(
            Failure(test=test, message=message, input=packed, original=packed)
        )
        failure = reduced_failure(subject, trial, finding, check.judge)
        subject.workers.runner.keep(failure)
        assert failure.input
        reduced = subject.unpack(failure.input)
        kinds = subject.space.kinds(reduced.snapshot.ir)
        if not any(fault.explains(finding.symptom, kinds) for fault in known):
            known.append(_Fault(finding.symptom, kinds))
            self._report.fail(failure)
            self.cases += [trial.case, reduced]

    def _is_worth_reducing(self, trial: Trial, finding: Finding, known: list[_Fault]) -> bool:
        if len(known) >= (_MOST_FAILURES_WHEN_FUZZING if self._plan.deadline else 1):
            return False
        namesakes = [fault for fault in known if fault.symptom == finding.symptom]
        if finding.symptom != Symptom() and len(namesakes) >= 2:
            return False  # one crash, reached through many operators
        present = self._subject.space.kinds(trial.case.snapshot.ir)
        if any(fault.explains(finding.symptom, present) for fault in known):
            # It may still be another fault, in a program that merely has those operators too.
            self._lookalikes += 1
            return self._lookalikes % _LOOKALIKES_FOR_EACH_REDUCED == 0
        return True


def _without_inputs(
    subject: Subject, plan: Plan, report: Report, shortage: str, obstacles: Counter[str]
) -> None:
    running = test_for(Concern.RUNNING)
    if obstacles:
        obstacle = obstacles.most_common(1)[0][0]
        reason = f"got {report.tried} inputs, since a pass that it needs fails: {obstacle}"
        verdict = Verdict("untested", reason)
    elif shortage:
        verdict = Verdict("untested", f"got no input: {shortage}")
    else:
        wanted = subject.adapter.ir_type.__name__
        verdict = Verdict("skipped", f"none of the given inputs is a {wanted}")
    report.verdicts.setdefault(running, verdict)
    give_up(report, plan.tests, Verdict.blocked_by(running))
