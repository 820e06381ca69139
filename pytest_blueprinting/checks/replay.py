"""Digests differ: run twice, after other inputs, or in fresh interpreters."""

from __future__ import annotations

import inspect
from contextlib import suppress
from random import Random
from typing import TYPE_CHECKING

from blueprinting import Applied, Pass, PassContext, PassResult, Snapshot
from blueprinting.cases import Case
from blueprinting.diff import diff
from blueprinting.generation.reduction import pin
from blueprinting.passes.violations import Divergence
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.checks.divergence import finding_for, is_unsteady
from pytest_blueprinting.failures import about, reduce_case
from pytest_blueprinting.processes.pool import INTERPRETERS
from pytest_blueprinting.subject import Subject
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Failure, Packed, Report, Verdict

if TYPE_CHECKING:
    from pytest_blueprinting.processes.pool import Pool

_ENOUGH_TO_EXPECT_A_DRAW = 30


class Replay(Check):
    name = "replay"
    always_judges = True

    def __init__(self, subject: Subject, report: Report) -> None:
        super().__init__(subject, report)
        self._drew_random = False

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return pass_.contract.deterministic

    def judge(self, trial: Trial) -> Finding | None:
        cause = trial.error and trial.error.cause
        if isinstance(cause, Divergence) and is_unsteady(self.subject, trial, cause):
            return finding_for(self.name, "is not deterministic", trial, cause)
        return None

    def observe(self, trial: Trial) -> None:
        self._drew_random |= trial.after is not None and trial.transaction.result.drew_random

    def conclude(self) -> dict[str, Verdict]:
        report = self.report
        active = report.accepted if self.contract.produces else report.changed
        never_drew = (
            self.contract.seeded and not self._drew_random and active >= _ENOUGH_TO_EXPECT_A_DRAW
        )
        if never_drew and not _may_draw(self.subject):
            message = (
                f"{report.name} ignores the session's seed: it is declared seeded, but never "
                f"called context.random() in {report.tried} inputs"
            )
            return {self.name: Verdict.failed(self.name, message)}
        verdict = Verdict("passed") if report.sample else self.blocked() or self.unless_starved()
        return {self.name: verdict}

    def audit(self, pool: Pool) -> Verdict | None:
        sample = self.report.sample
        for interpreter in range(INTERPRETERS):
            pool.start(interpreter)
        for interpreter in range(INTERPRETERS if sample else 0):
            batch = Random(interpreter).sample(sample, len(sample))
            inputs = [packed for packed, _ in batch]
            found = pool.call(self.subject.name, _fingerprints, inputs, interpreter=interpreter)
            for at, (packed, expected) in enumerate(batch):
                if found[at] != expected and "blocked" not in (found[at], expected):
                    histories = [inputs[:at], [other for other, _ in sample if other != packed]]
                    failure = _Inquiry(self.subject, pool).explain(packed, interpreter, histories)
                    return Verdict("failed", failures=[failure])
        return None


def _may_draw(subject: Subject) -> bool:
    """Whether the pass calls `random()` of its context, on a branch that no input has taken."""
    for function in (subject.contract.normalizer, subject.pass_.run):
        with suppress(OSError, TypeError):
            context = list(inspect.signature(function).parameters)[1]  # type: ignore[arg-type]
            if f"{context}.random(" in inspect.getsource(function):  # type: ignore[arg-type]
                return True
    return False


def _scatter_addresses() -> list[bytes]:
    """Free small objects in an order that follows the hash seed, so that the next ones to be made
    are not in order of address. What this returns keeps their memory from being handed back."""
    blocks = [bytes(size) for size in range(2, 130, 16) for _ in range(400)]
    Random(hash("order")).shuffle(blocks)
    del blocks[len(blocks) // 4 :]
    return blocks


def _fingerprints(subject: Subject, inputs: list[Packed]) -> list[str]:
    _pins = _scatter_addresses()
    return [subject.fingerprint(subject.unpack(packed)) for packed in inputs]


def _last_output(subject: Subject, inputs: list[Packed]) -> tuple[str, bytes | None]:
    """The fingerprint of the last input, run after the others, and its output if it has one."""
    _fingerprints(subject, inputs[:-1])
    outputs, _pins = [], _scatter_addresses()

    def keeping_the_output(ir: object, context: PassContext) -> object:
        outputs.append(result := subject.pass_.run(ir, context))
        return result

    fingerprint = subject.fingerprint(subject.unpack(inputs[-1]), keeping_the_output)
    ir = (
        outputs[0].ir
        if outputs and isinstance(outputs[0], PassResult | Applied)
        else [*outputs, None][0]
    )
    output = pin(subject.contract.target, ir) if len(fingerprint) == 64 else None
    return fingerprint, output.data if output else None


Outcome = tuple[str, bytes | None]


class _Inquiry:
    """Finds out what an input's output depends on, and reduces the input."""

    def __init__(self, subject: Subject, pool: Pool) -> None:
        self._subject, self._pool = subject, pool
        self._outcomes: tuple[Outcome, Outcome] | None = None
        self._order = list(range(INTERPRETERS))

    def explain(self, packed: Packed, interpreter: int, histories: list[list[Packed]]) -> Failure:
        subject, original = self._subject, self._subject.unpack(packed)
        case, details = original, "Look for state that outlives a run, or an order by id()."
        if self._varies_by_process(original):
            case = reduce_case(subject, original, self._varies_by_process, 150)
            message = "gives different outputs in different interpreters"
            details = "Look for iteration over a set, or an order that rests on id() or hash()."
        elif history := next(
            (h for h in histories if self._is_swayed(original, h, interpreter)), None
        ):
            while len(history) > 1:
                halves = history[: len(history) // 2], history[len(history) // 2 :]
                if not (
                    half := next((h for h in halves if self._is_swayed(case, h, interpreter)), None)
                ):
                    break
                history = half
            case = reduce_case(
                subject, original, lambda c: self._is_swayed(c, history, interpreter), 150
            )
            message = "gives another output once it has seen other inputs"
        else:
            message = "gave different outputs for one input, though not when that was tried again"
        failure = about(subject, "replay", message, case, original)
        failure.details = details
        if self._outcomes:
            self._add_outputs(failure, self._outcomes)
        return failure

    def _add_outputs(self, failure: Failure, outcomes: tuple[Outcome, Outcome]) -> None:
        target = self._subject.contract.target
        outputs = [Snapshot.of(target.decode(data)) for _, data in outcomes if data is not None]
        if len(outputs) < 2:
            ends = [f if data is None else "gave an output" for f, data in outcomes]
            failure.details = f"Once it {ends[0]}, once it {ends[1]}.\n{failure.details}"
        elif outputs[0] == outputs[1]:
            failure.details = (
                f"The IR is the same; its lineage or products differ.\n{failure.details}"
            )
        else:
            failure.diff_title, failure.diff = (
                "one output (-), the other (+)",
                diff(outputs[0], outputs[1]),
            )
            failure.after = outputs[0].to_data()

    def _run(self, inputs: list[Packed], interpreter: int) -> Outcome:
        return self._pool.call(self._subject.name, _last_output, inputs, interpreter=interpreter)

    def _differ(self, first: Outcome, second: Outcome) -> bool:
        if differ := first[0] != second[0] and "blocked" not in (first[0], second[0]):
            self._outcomes = first, second
        return differ

    def _varies_by_process(self, case: Case) -> bool:
        inputs = [self._subject.pack(case)]
        first = self._run(inputs, self._order[0])
        for interpreter in self._order[1:]:
            if self._differ(first, self._run(inputs, interpreter)):
                self._order.remove(interpreter)
                self._order.insert(1, interpreter)  # it is likely to differ next time too
                return True
        return False

    def _is_swayed(self, case: Case, history: list[Packed], interpreter: int) -> bool:
        packed = self._subject.pack(case)
        return self._differ(
            self._run([packed], interpreter), self._run([*history, packed], interpreter)
        )
