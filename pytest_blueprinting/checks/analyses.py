"""A preserved analysis differs from the one computed afresh on the output."""

from contextlib import suppress
from typing import Any

from blueprinting import AnalysisKey, ContractError, Derivation, Pass
from blueprinting.passes.pipeline import producer_of
from blueprinting.schema.canonical import comparable
from blueprinting.schema.text import show_value
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.subject import Blocked, Subject
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Report, Verdict


class Analyses(Check):
    name = "analyses"

    def __init__(self, subject: Subject, report: Report) -> None:
        super().__init__(subject, report)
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
                stale, right = show_value(kept.value), show_value(fresh.value)
                details = f"preserved  {stale:.300}\nafresh     {right:.300}"
                message = f"leaves the analysis {key.name} stale; take it out of preserves=[...]"
                return Finding(self.name, message, key.name, details)
        return None

    def conclude(self) -> dict[str, Verdict]:
        if missed := [
            key.name for key in self.contract.preserves if key.name not in self._compared
        ]:
            reason = f"no pass could compute {', '.join(missed)} both before and after"
            return {self.name: self.blocked() or Verdict("skipped", reason)}
        return {self.name: Verdict("passed")}
