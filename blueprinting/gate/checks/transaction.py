"""The pass crashes, hangs, edits its input, or gives invalid output, lineage or products."""

from collections import Counter

from blueprinting.adapters.interface import Adapter
from blueprinting.cases import Case
from blueprinting.errors import BlueprintingError, BrokenRule, InvalidIR, describe
from blueprinting.frames import adapter_method
from blueprinting.fuzzing.symptoms import symptom_of
from blueprinting.gate.checks.check import SUPPLY, Check, Concern, Evidence
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict
from blueprinting.gate.workers.watchdog import Hang
from blueprinting.passes.state import PassError, Step
from blueprinting.passes.violations import BrokenRelation, Divergence

_MOST_DECLINED = 0.9


class Transaction(Check):
    name = "transaction"
    always_judges = True
    answers_for = Concern.RUNNING

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._reasons: Counter[str] = Counter()
        self._incidental = 0

    def judge(self, trial: Trial) -> Finding | None:
        if flag := trial.transaction.false_flag:
            message = f"failed at step {Step.VERIFY_OUTPUT} ({Step.VERIFY_OUTPUT.title}): {flag}"
            if trial.after:  # or else what went wrong later matters more
                return Finding(self.name, message, symptom_of(flag))
        cause = trial.cause
        if cause is None or trial.declined or isinstance(cause, BrokenRelation | Divergence):
            return None
        message = self._message(cause, trial.error)
        return Finding(self.name, message, symptom_of(trial.error or cause), cause=cause)

    def _message(self, cause: BaseException, error: PassError | None) -> str:
        side = "input" if error and error.step <= Step.RUN else "output"
        if isinstance(cause, Hang):
            return f"hangs: {cause}"
        if isinstance(cause, MemoryError):
            return f"takes over {self.subject.settings.memory} MB; if it must, raise --bp-memory"
        if isinstance(cause, BrokenRule):
            return f"cannot be checked, because of a faulty rule: on its {side}, {cause}"
        if error is None or not isinstance(cause, BlueprintingError):
            if method := adapter_method(cause, Adapter):
                return f"cannot be checked: on its {side}, {method} raised {describe(cause)}"
            if error is None or error.step is Step.RUN:
                return f"raised {describe(cause)}"
        if error.step in (Step.OUTPUT_TYPE, Step.VERIFY_OUTPUT) and isinstance(cause, InvalidIR):
            return f"gave an invalid output: {cause}"
        return str(error).removeprefix(f"{error.pass_name} ")

    def observe(self, trial: Trial) -> None:
        if trial.declined:
            self._reasons[str(trial.cause)] += 1
        elif trial.cause:
            self.evidence.symptoms.add(repr(symptom_of(trial.cause)))
        self._incidental += trial.changed and not trial.rewritten

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        report = self.report
        if self.subject.settings.given_inputs_only and report.accepted:
            return {self.name: PASSED}
        if report.declined > _MOST_DECLINED * report.tried:
            reasons = (f"\n{n:7}  {reason}" for reason, n in self._reasons.most_common(3))
            reason = (
                f"declined {report.declined} of {report.tried} inputs. Tighten the types, or "
                f"supply inputs with a blueprinting_strategy hook{''.join(reasons)}"
            )
            return {self.name: self.untested(reason)}
        # A native pass answers for this through its relations.
        if self.contract.adopted and not report.rewritten:
            driver = ", but for the clean-up of a driver that it uses" if self._incidental else ""
            reason = (
                f"is untested: none of {report.tried} inputs was changed by it{driver}. If there "
                f"is an input that it rewrites, {SUPPLY}"
            )
            return {self.name: self.untested(reason)}
        return {self.name: PASSED}
