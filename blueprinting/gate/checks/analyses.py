"""A preserved analysis differs from the one computed afresh on the output."""

from contextlib import suppress
from functools import partial
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import ContractError
from blueprinting.fuzzing.symptoms import Symptom
from blueprinting.gate.checks.check import Check, Evidence
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict
from blueprinting.passes.analyses import AnalysisKey, Product
from blueprinting.passes.contract import Pass
from blueprinting.passes.pipeline import producer_of
from blueprinting.passes.state import Derivation
from blueprinting.schema.canonical import comparable
from blueprinting.schema.differences import show_both
from blueprinting.schema.text import show_value


class Analyses(Check):
    name = "analyses"

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._compared: set[str] = set()
        self._producers: dict[AnalysisKey[Any], list[Pass]] = {}
        for key in self.contract.preserves:
            with suppress(ContractError):
                producer = producer_of(key, self.contract.target, subject.project.passes)
                self._producers[key] = subject.with_producers(producer)

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return bool(pass_.contract.preserves)

    def judge(self, trial: Trial) -> Finding | None:
        if (after := trial.after) is None:
            return None
        for key, producers in self._producers.items():
            if (kept := after.analyses.product(after.address(key))) is None:
                continue
            try:
                state = self.subject.run_helpers(
                    producers, Derivation(after.snapshot, after.session)
                )
            except Blocked:
                continue
            if (fresh := state.analyses.product(after.address(key))) is None:
                continue
            self._compared.add(key.name)
            if comparable(fresh.data) != comparable(kept.data):
                message = f"leaves the analysis {key.name} stale; take it out of preserves=[...]"
                return Finding(
                    self.name, message, Symptom(place=key.name), partial(_details, kept, fresh)
                )
        return None

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        if missed := [
            key.name for key in self.contract.preserves if key.name not in self._compared
        ]:
            reason = (
                f"is untested: no pass could compute {', '.join(missed)} both before and after it. "
                "Gate the module of a pass that produces that, or take it out of preserves=[...]"
            )
            return {self.name: self.untested(reason)}
        return {self.name: PASSED}


def _details(kept: Product, fresh: Product) -> str:
    stale, right = show_both(kept.value, fresh.value, show_value)
    return f"preserved  {stale}\nafresh     {right}"
