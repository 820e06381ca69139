"""`evaluate` differs before and after the pass, or works only before."""

from __future__ import annotations

import time
from collections import Counter
from contextlib import suppress
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import Inconclusive, describe
from blueprinting.frames import traced
from blueprinting.fuzzing.symptoms import Symptom
from blueprinting.gate.checks.check import Check, Column, Evidence
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import Report, Verdict
from blueprinting.gate.workers.watchdog import Activity, Hang, announce, time_limit
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Pass

_INCONCLUSIVE = Column(10, "inconclusive", "0")


class Results(Check):
    name = "results"
    columns = (_INCONCLUSIVE,)

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._patience = 1.0
        """Halves each time that an input does not finish: an evaluator may have no fuel."""
        self._excuse: str | None = None
        self._excuses: Counter[str] = Counter()
        self._compared = 0

    @staticmethod
    def applies(pass_: Pass) -> bool:
        contract = pass_.contract
        return (
            contract.keeps_results
            and contract.source.can_evaluate()
            and contract.target.can_evaluate()
        )

    def judge(self, trial: Trial) -> Finding | None:
        self._excuse = None
        if not trial.changed or trial.after is None:
            return None
        first, excuses = 3 * trial.case.session.seed, []
        seeds = range(first, first + self.subject.effort.seeds(trial.after.snapshot))
        for seed in seeds:
            try:
                if finding := self._compare(
                    trial, trial.before.snapshot, trial.after.snapshot, seed
                ):
                    return finding
            except Inconclusive as excuse:
                excuses.append(str(excuse))
        self._excuse = excuses[0] if len(excuses) == len(seeds) else ""
        return None

    def _compare(
        self, trial: Trial, source: Snapshot[Any], output: Snapshot[Any], seed: int
    ) -> Finding | None:
        started = time.process_time()
        before = self._of_input(source, seed)
        # A lowered program may well be far slower to interpret.
        allowed = 100 * (time.process_time() - started)
        announce(
            trial.activity._replace(test=self.name, lead_in="gives an output whose evaluation")
        )
        try:
            with time_limit(allowed + self.subject.time_allowed(output) * self._patience):
                after = output.adapter.evaluate(output.ir, seed)
        except (Exception, Hang) as error:
            if isinstance(error, Inconclusive) and (
                not output.adapter.evaluates_everything or _is_near_a_limit(source, output, seed)
            ):
                raise
            why = "its evaluation hangs" if isinstance(error, Hang) else describe(error)
            shown = source.adapter.show_results(before, before)[0]
            message = f"gave an output that cannot be evaluated, though its input can: {why}"
            return Finding(
                self.name,
                message,
                Symptom(type(error)),
                lambda: f"evaluate({seed})\n  before  {shown}",
                error,
            )
        announce(Activity())
        difference = output.adapter.compare_results(output.ir, before, after)
        if difference is None:
            return None
        if source.adapter is output.adapter and not source.adapter.same_results(
            source.ir, before, self._of_input(source, seed)
        ):
            raise Inconclusive("evaluate gives different results for the same input and seed")
        details = f"evaluate({seed})\n  before  {difference.before}\n  after   {difference.after}"
        return Finding(self.name, "changed the program's results", details=lambda: details)

    def _of_input(self, source: Snapshot[Any], seed: int) -> Any:
        announce(Activity())
        try:
            with time_limit(self.subject.time_allowed(source) * self._patience / 2):
                return source.adapter.evaluate(source.ir, seed)
        except Hang:
            self._patience = max(self._patience / 4, 0.01)
            raise Inconclusive("evaluate does not finish") from None
        except Exception as error:
            raise Inconclusive(describe(error)) from error

    def observe(self, trial: Trial) -> None:
        if self._excuse:
            self._excuses[self._excuse] += 1
            trial.inconclusive = True
        self._compared += self._excuse == ""

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        self.report.figures[_INCONCLUSIVE.title] = str(self._excuses.total())
        if self._excuses and not self._compared:
            reason = f"no changed input could be evaluated: {self._excuses.most_common(1)[0][0]}"
            return {self.name: Verdict("skipped", reason)}
        return {self.name: (None if self._compared else self.blocked()) or self.unless_starved()}


def _is_near_a_limit(source: Snapshot[Any], output: Snapshot[Any], seed: int) -> bool:
    """Whether the input itself ran for long, so that a few more steps used up the fuel."""
    steps = _steps(source, seed)
    return steps > 100 * (5 + len(source.index or ())) and 8 * steps > _steps(output, seed)


def _steps(snapshot: Snapshot[Any], seed: int) -> int:
    count = 0

    def counter(*_: Any) -> Any:
        nonlocal count
        count += 1
        return counter

    with traced(counter), suppress(Inconclusive):
        snapshot.adapter.evaluate(snapshot.ir, seed)
    return count
