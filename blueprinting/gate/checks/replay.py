"""Digests differ: run twice, after other inputs, or in fresh interpreters."""

from __future__ import annotations

import inspect
from contextlib import suppress
from itertools import zip_longest
from random import Random

from blueprinting.cases import Case
from blueprinting.diff import diff
from blueprinting.fuzzing.reducer import pin
from blueprinting.fuzzing.toolkit.halving import halvings
from blueprinting.gate.checks.check import Check, Concern, Evidence
from blueprinting.gate.checks.divergence import finding_for, is_unsteady
from blueprinting.gate.trials.behaviour import Behaviour, behaviour_of, disagree
from blueprinting.gate.trials.failures import about, reduce_case, show_output
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import PASSED, Failure, Packed, Report, Verdict
from blueprinting.gate.workers.jobs import INTERPRETERS
from blueprinting.ir.adapter import Applied
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.context import PassContext
from blueprinting.passes.contract import Pass, PassResult
from blueprinting.passes.violations import Divergence

_ENOUGH_TO_EXPECT_A_DRAW = 30
_MOST_TO_SAMPLE_FROM = 2000
_SAMPLE_ENTITIES = 2500

Sample = list[tuple[Packed, Behaviour | None]]
"""Inputs to replay, each with what the pass did with it after all the others."""
Run = tuple[Behaviour | None, bytes | None]
"""What the pass did with an input, and the output if there was one."""


class Replay(Check):
    name = "replay"
    always_judges = True
    answers_for = Concern.REPEATING

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._drew_random = False
        self._active: list[Case] = []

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
        is_active = trial.changed or (trial.after is not None and self.contract.produces)
        if is_active and len(self._active) < _MOST_TO_SAMPLE_FROM:
            self._active.append(trial.case)

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        report = self.report
        active = report.accepted if self.contract.produces else report.rewritten
        never_drew = (
            self.contract.seeded and not self._drew_random and active >= _ENOUGH_TO_EXPECT_A_DRAW
        )
        if never_drew and not _may_draw(self.subject):
            message = (
                f"{report.name} ignores the session's seed: it is declared seeded, but never "
                f"called context.random() in {report.tried} inputs"
            )
            return {self.name: Verdict.failed(self.name, message)}
        sample = [] if report.fatal else _sample(self.subject, notable, self._active)
        self.evidence.by_check[self.name] = sample
        return {self.name: self.unless_starved()}

    def audit(self) -> Verdict:
        sample: Sample = self.evidence.by_check.get(self.name, [])
        # The last one first: asking for it starts them all.
        for interpreter in reversed(range(INTERPRETERS if sample else 0)):
            batch = Random(interpreter).sample(sample, len(sample))
            inputs = [packed for packed, _ in batch]
            found = self.subject.workers.call(_behaviours, inputs, interpreter=interpreter)
            for at, (packed, expected) in enumerate(batch):
                if disagree(found[at], expected):
                    histories = [inputs[:at], [other for other, _ in sample if other != packed]]
                    failure = _Inquiry(self.subject).explain(packed, interpreter, histories)
                    return Verdict("failed", failures=(failure,))
        return PASSED


def _sample(subject: Subject, notable: list[Case], active: list[Case]) -> Sample:
    Random(0).shuffle(active)
    sample: Sample = []
    room = _SAMPLE_ENTITIES / subject.effort.cost
    # In turn, so that neither kind crowds out the other.
    for case in dict.fromkeys(c for pair in zip_longest(notable, active) for c in pair if c):
        size = subject.size(case)
        if size <= room or (len(sample) < 8 and (size < 400 or not sample)):
            # From the bytes, as the others will: which NaNs are one object is not part of an input.
            packed = subject.pack(case)
            sample.append((packed, behaviour_of(subject, subject.unpack(packed))))
            room -= max(size, 5)
    return sample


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


def _behaviours(subject: Subject, inputs: list[Packed]) -> list[Behaviour | None]:
    _pins = _scatter_addresses()
    return [behaviour_of(subject, subject.unpack(packed)) for packed in inputs]


def _last_run(subject: Subject, inputs: list[Packed]) -> Run:
    """Of the last input, run after the others."""
    _behaviours(subject, inputs[:-1])
    results, _pins = [], _scatter_addresses()

    def keeping_the_result(ir: object, context: PassContext) -> object:
        results.append(subject.pass_.run(ir, context))
        return results[-1]

    behaviour = behaviour_of(subject, subject.unpack(inputs[-1]), keeping_the_result)
    if behaviour is None or behaviour.digest is None:
        return behaviour, None
    ir = results[0].ir if isinstance(results[0], PassResult | Applied) else results[0]
    output = pin(subject.contract.target, ir)
    return behaviour, output.data if output else None


class _Inquiry:
    """Finds out what an input's output depends on, and reduces the input."""

    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._runs: tuple[Run, Run] | None = None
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
            history = self._shortest(history, case, interpreter)
            case = reduce_case(
                subject, original, lambda c: self._is_swayed(c, history, interpreter), 150
            )
            message = "gives another output once it has seen other inputs"
        else:
            message = "gave different outputs for one input, though not when that was tried again"
        failure = about(subject, "replay", message, case, original)
        failure.details = details
        if self._runs:
            self._add_outputs(failure, case, self._runs)
        return failure

    def _shortest(self, history: list[Packed], case: Case, interpreter: int) -> list[Packed]:
        """The earlier inputs, halved for as long as one half still sways the output."""
        while True:
            halves = (
                history[piece] for piece in halvings(len(history), shortest=len(history) // 2 or 1)
            )
            half = next((h for h in halves if self._is_swayed(case, h, interpreter)), None)
            if half is None:
                return history
            history = half

    def _add_outputs(self, failure: Failure, case: Case, runs: tuple[Run, Run]) -> None:
        target = self._subject.contract.target
        outputs = [Snapshot.of(target.decode(data)) for _, data in runs if data is not None]
        if len(outputs) < 2:
            ends = [
                str(behaviour) if data is None else "gave an output" for behaviour, data in runs
            ]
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
            show_output(failure, case.snapshot, outputs[0])

    def _run(self, inputs: list[Packed], interpreter: int) -> Run:
        return self._subject.workers.call(_last_run, inputs, interpreter=interpreter)

    def _differ(self, first: Run, second: Run) -> bool:
        if differ := disagree(first[0], second[0]):
            self._runs = first, second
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
