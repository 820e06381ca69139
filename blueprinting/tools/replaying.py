"""Running a saved derivation again, to find the first pass that now does something else."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from blueprinting.diff import diff, show_diff
from blueprinting.files import naming
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Contract, Pass
from blueprinting.passes.manager import PassManager
from blueprinting.passes.pipeline import Pipeline
from blueprinting.passes.session import Session
from blueprinting.passes.state import Derivation, PassError
from blueprinting.tools.history import History, HistoryStep
from blueprinting.tools.pipeline_text import by_name


@dataclass(frozen=True)
class Mismatch:
    """The first step that did not give its saved output. Print it for the difference."""

    number: int
    saved: HistoryStep
    contract: Contract
    outcome: Snapshot[Any] | PassError

    def __str__(self) -> str:
        saved, outcome = self.saved, self.outcome
        if isinstance(outcome, PassError):
            what, detail = "now fails", str(outcome)
        else:
            what = f"now gives {outcome.digest[:12]}, not {saved.snapshot.digest[:12]}"
            detail = show_diff(diff(saved.snapshot, outcome), context=1)
        if self.contract.revision != saved.revision:
            contract = f"its revision went from {saved.revision} to {self.contract.revision}"
        elif self.contract.digest != saved.contract_digest:
            contract = "its contract changed, but not its revision"
        else:
            contract = "its contract and revision are unchanged"
        return f"step {self.number}, {saved.pass_name}, {what}; {contract}\n{detail}"


def replay(history: History, passes: Iterable[Pass]) -> Mismatch | None:
    """Run each saved step with today's `passes`. None if every digest is the same."""
    available = list(passes)
    find = by_name(available)
    binding_types = {binding for pass_ in available for binding in pass_.contract.bindings}
    plan = []
    for number, step in enumerate(history.steps, 1):  # refuse a bad file before any long run
        with naming(f"step {number}"):
            plan.append(
                (step, find(step.pass_name), Session.from_data(step.session, binding_types))
            )

    state: Derivation[Any] = Derivation(history.input, Session())
    for number, (step, pass_, session) in enumerate(plan, 1):
        # Only the snapshot and the analyses go on, so that earlier outputs can be freed.
        state = Derivation(state.snapshot, session, state.analyses)
        pipeline = Pipeline(pass_)
        if any(state.address(key) not in state.analyses for key in pass_.contract.requires):
            pipeline = pipeline.with_producers(available)  # the saved run began with a store
        try:
            state = PassManager().run(pipeline, state)
        except PassError as error:
            return Mismatch(number, step, pass_.contract, error)
        if state.snapshot.digest != step.snapshot.digest:
            return Mismatch(number, step, pass_.contract, state.snapshot)
    return None
