"""In a worker: run every input once, let each check judge it, and reduce what fails."""

from __future__ import annotations

import time
from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from itertools import zip_longest
from random import Random

from blueprinting import write_file
from blueprinting.cases import Case
from pytest_blueprinting.checks import CHECKS, check_of
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.failures import explained, reduced_failure
from pytest_blueprinting.processes.watchdog import Hang
from pytest_blueprinting.search.inputs import Inputs
from pytest_blueprinting.subject import Blocked, Subject
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Failure, Packed, Report, Verdict

_MOST_FAILURES_WHEN_FUZZING = 8
_SAMPLE_ENTITIES = 2500


@dataclass
class Plan:
    tests: list[str]
    deadline: float | None = None
    attempt: int = 0
    avoided: set[str] = field(default_factory=set)


def explore(subject: Subject, plan: Plan) -> Report:
    subject.avoided |= plan.avoided
    report = Report(name=subject.name)
    # Each failed transaction belongs to one check, which must be heard even if it is not selected.
    wanted = set(map(check_of, plan.tests))
    checks = [check(subject, report) for check in CHECKS if check in wanted or check.always_judges]
    inputs, faults = Inputs(subject, report.notes, plan.attempt), _Faults(subject, report, plan)
    excuses: Counter[str] = Counter()
    changing: list[Case] = []
    progress = _Progress(subject, plan)
    for case in inputs.stream(plan.deadline):
        try:
            trial = Trial(subject, case, around_run=partial(inputs.around_run, case))
        except Blocked as reason:
            excuses[str(reason)] += 1
            continue
        report.tried += 1
        report.accepted += trial.after is not None
        report.changed += trial.changed
        report.declined += trial.declined
        if trial.changed or (trial.after and subject.contract.produces):
            changing += [case] * (len(changing) < 2000)
        for check in checks:
            if finding := check.judge(trial):
                faults.add(trial, finding, check)
                report.cut_short = report.cut_short or finding.test
                is_known = subject.settings.known_failure(subject.name, finding.test)
                inputs.has_failed |= finding.test in plan.tests and not is_known
            check.observe(trial)
        inputs.learn(trial)
        if isinstance(trial.escape, Hang):
            break  # each further one would cost the whole timeout
        progress.show(report, len(inputs.corpus.entries))

    if not report.tried:
        return _without_inputs(subject, plan, report, inputs.shortage, excuses)
    if inputs.shortage:
        report.notes.append(f"only the given inputs, and variations, were tried: {inputs.shortage}")
    branching = [entry.first.case for entry in inputs.corpus.entries if entry.branches]
    others = [entry.first.case for entry in inputs.corpus.entries if not entry.branches]
    report.corpus = list(map(subject.pack, branching + others[:30]))
    if "replay" in plan.tests and not faults.hung:
        report.sample = _sample(subject, [*faults.cases, *branching, *others], changing)
    for check in checks:
        for test, verdict in check.conclude().items():
            report.verdicts.setdefault(test, verdict)
    return report


def judge_alone(subject: Subject, test: str, packed: Packed) -> Failure | None:
    """Whether one input fails `test` in a process where nothing else has run."""
    check, case = check_of(test)(subject, Report(name=subject.name)), subject.unpack(packed)
    try:
        trial = Trial(subject, case)
    except Blocked:
        return None
    finding = check.judge(trial)
    return explained(subject, trial, finding, case) if finding and finding.test == test else None


class _Faults:
    """Reports the first failure of each test or, when fuzzing, several that look unlike."""

    def __init__(self, subject: Subject, report: Report, plan: Plan) -> None:
        self._subject, self._report, self._plan = subject, report, plan
        self._known: list[tuple[str, object, frozenset[str]]] = []
        self._lookalikes = 0
        self.cases: list[Case] = []
        self.hung = False

    def add(self, trial: Trial, finding: Finding, check: Check) -> None:
        subject, test = self._subject, finding.test
        self.hung |= isinstance(trial.escape, Hang)
        known = [(signature, kinds) for name, signature, kinds in self._known if name == test]
        if len(known) >= (_MOST_FAILURES_WHEN_FUZZING if self._plan.deadline else 1):
            return
        if test not in self._plan.tests:
            self._report.verdicts[test] = Verdict("failed")  # only to explain what it blocks
            return
        if (
            test != "results"
            and [signature for signature, _ in known].count(finding.signature) >= 2
        ):
            return  # one crash, reached through many operators
        present = subject.adapter.kinds(trial.case.snapshot.ir)
        if any(signature == finding.signature and kinds <= present for signature, kinds in known):
            self._lookalikes += 1
            if self._lookalikes % 25:
                return
        failure = reduced_failure(subject, trial, finding, check.judge)
        assert failure.input
        reduced = subject.unpack(failure.input)
        identity = finding.signature, subject.adapter.kinds(reduced.snapshot.ir)
        if not any(identity[0] == signature and kinds <= identity[1] for signature, kinds in known):
            self._known.append((test, *identity))
            self._report.fail(failure)
            self.cases += [trial.case, reduced]


def _sample(subject: Subject, first: list[Case], changing: list[Case]) -> list[tuple[Packed, str]]:
    Random(0).shuffle(changing)
    sample: list[tuple[Packed, str]] = []
    room = _SAMPLE_ENTITIES / subject.adapter.input_cost
    # In turn, so that neither kind crowds out the other.
    for case in dict.fromkeys(c for pair in zip_longest(first, changing) for c in pair if c):
        size = subject.size(case)
        if size <= room or (len(sample) < 8 and (size < 400 or not sample)):
            # From the bytes, as the others will: which NaNs are one object is not part of an input.
            packed = subject.pack(case)
            sample.append((packed, subject.fingerprint(subject.unpack(packed))))
            room -= max(size, 5)
    return sample


def _without_inputs(
    subject: Subject, plan: Plan, report: Report, shortage: str, excuses: Counter[str]
) -> Report:
    if excuses:
        reason = f"no input reached it: {excuses.most_common(1)[0][0]}"
    elif shortage:
        reason = "blocked by transaction"
        report.fail(Failure(test="transaction", message=f"{subject.name} got no input: {shortage}"))
    else:
        reason = f"none of the given inputs is a {subject.adapter.ir_type.__name__}"
    for test in plan.tests:
        if check_of(test).needs_inputs:
            report.verdicts.setdefault(test, Verdict("skipped", reason))
    return report


class _Progress:
    """A line in a file, which the controlling pytest process shows."""

    def __init__(self, subject: Subject, plan: Plan) -> None:
        self._path, self._deadline = (
            subject.settings.scratch / f"progress-{subject.name}",
            plan.deadline,
        )
        self._due = 0.0

    def show(self, report: Report, corpus: int) -> None:
        if self._deadline and (now := time.monotonic()) > self._due:
            self._due = now + 1
            failures = sum(len(verdict.failures) for verdict in report.verdicts.values())
            write_file(
                self._path,
                f"{report.name}: {report.tried} inputs, {corpus} in the corpus, "
                f"{failures} failures, {max(0, self._deadline - now):.0f} s left",
            )
