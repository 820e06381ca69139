"""The pass crashes, hangs, edits its input, or gives invalid output, lineage or products."""

import re
from collections import Counter

from blueprinting import BlueprintingError, InvalidIR, Step
from blueprinting.errors import describe
from blueprinting.passes.violations import BrokenRelation, Divergence
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.failures import users_frames
from pytest_blueprinting.processes.watchdog import Hang
from pytest_blueprinting.subject import Subject
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Report, Verdict

_MOST_DECLINED = 0.9


class Transaction(Check):
    name = "transaction"
    always_judges = True

    def __init__(self, subject: Subject, report: Report) -> None:
        super().__init__(subject, report)
        self._reasons: Counter[str] = Counter()

    def judge(self, trial: Trial) -> Finding | None:
        if isinstance(escape := trial.escape, Hang):
            return Finding(self.name, f"hangs: {escape}", "hang", cause=escape)
        if escape is not None:
            return Finding(self.name, f"raised {describe(escape)}", type(escape), cause=escape)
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
        # A stack overflow strikes anywhere in its cycle, so the place does not identify it.
        places = [] if isinstance(cause, RecursionError) else users_frames(cause)[-1:]
        kind = [(place.filename, place.lineno) for place in places] or _wording(cause)
        return Finding(self.name, message, (error.step, type(cause), *kind), cause=cause)

    def observe(self, trial: Trial) -> None:
        if trial.declined and trial.error:
            self._reasons[str(trial.error.cause)] += 1

    def conclude(self) -> dict[str, Verdict]:
        report = self.report
        is_enough = self.subject.settings.given_inputs_only and report.accepted
        if is_enough or report.declined <= _MOST_DECLINED * report.tried:
            return {self.name: Verdict("passed")}
        reasons = "\n".join(f"{n:5}  {reason}" for reason, n in self._reasons.most_common(3))
        message = (
            f"{report.name} declined {report.declined} of {report.tried} inputs, so little of it "
            "was tested; tighten the types, or supply inputs with a blueprinting_strategy hook"
        )
        return {self.name: Verdict.failed(self.name, message, reasons)}


def _wording(cause: Exception) -> list[str]:
    """The last plain word of a message, which ids, classes and numbers do not affect."""
    text = cause.problems[0].message if isinstance(cause, InvalidIR) else str(cause)
    return re.findall(r"(?<![\w'\"%])[a-z]{4,}(?![\w'\"])", text.partition("\n")[0])[-1:]
