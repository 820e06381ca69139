"""The pass crashes, hangs, edits its input, or gives invalid output, lineage or products."""

from collections import Counter

from blueprinting.cases import Case
from blueprinting.errors import BlueprintingError, InvalidIR, describe
from blueprinting.fuzzing.symptoms import symptom_of
from blueprinting.gate.checks.check import Check, Concern, Evidence
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict
from blueprinting.gate.workers.watchdog import Hang
from blueprinting.passes.state import Step
from blueprinting.passes.violations import BrokenRelation, Divergence

_MOST_DECLINED = 0.9


class Transaction(Check):
    name = "transaction"
    always_judges = True
    answers_for = Concern.RUNNING

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._reasons: Counter[str] = Counter()

    def judge(self, trial: Trial) -> Finding | None:
        if isinstance(escape := trial.escape, Hang):
            return Finding(self.name, f"hangs: {escape}", symptom_of(escape), cause=escape)
        if escape is not None:
            return Finding(
                self.name, f"raised {describe(escape)}", symptom_of(escape), cause=escape
            )
        error = trial.error
        if error is None or trial.declined or isinstance(error.cause, BrokenRelation | Divergence):
            return None
        cause = error.cause
        if error.step is Step.RUN and not isinstance(cause, BlueprintingError):
            message = f"raised {describe(cause)}"
        elif error.step in (Step.OUTPUT_TYPE, Step.VERIFY_OUTPUT) and isinstance(cause, InvalidIR):
            message = f"gave an invalid output: {cause}"
        else:
            message = str(error).removeprefix(f"{error.pass_name} ")
        return Finding(self.name, message, symptom_of(error), cause=cause)

    def observe(self, trial: Trial) -> None:
        if trial.declined and trial.error:
            self._reasons[str(trial.error.cause)] += 1

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        report = self.report
        is_enough = self.subject.settings.given_inputs_only and report.accepted
        if is_enough or report.declined <= _MOST_DECLINED * report.tried:
            return {self.name: PASSED}
        reasons = "\n".join(f"{n:5}  {reason}" for reason, n in self._reasons.most_common(3))
        message = (
            f"{report.name} declined {report.declined} of {report.tried} inputs, so little of it "
            "was tested; tighten the types, or supply inputs with a blueprinting_strategy hook"
        )
        return {self.name: Verdict.failed(self.name, message, reasons)}
