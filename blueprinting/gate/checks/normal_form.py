"""An overridden `run()` and the normalizer disagree."""

from blueprinting.cases import Case
from blueprinting.gate.checks.check import Check
from blueprinting.gate.checks.divergence import finding_for, is_unsteady
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import Verdict
from blueprinting.passes.contract import Pass, runs_its_normalizer
from blueprinting.passes.violations import Divergence


class NormalForm(Check):
    name = "normal-form"
    always_judges = True

    @staticmethod
    def applies(pass_: Pass) -> bool:
        contract = pass_.contract
        return contract.deterministic and not contract.adopted and not runs_its_normalizer(pass_)

    def judge(self, trial: Trial) -> Finding | None:
        cause = trial.error and trial.error.cause
        if isinstance(cause, Divergence) and not is_unsteady(self.subject, trial, cause):
            return finding_for(
                self.name, "has a run() that differs from its normal form", trial, cause
            )
        return None

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        return dict.fromkeys(self.tests(self.subject.pass_), self.unless_starved())
