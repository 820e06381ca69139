"""`evaluate` differs before and after the pass, or works only before."""

from __future__ import annotations

import sys
import time
from collections import Counter
from contextlib import suppress
from typing import Any

from blueprinting import Inconclusive, Pass, Snapshot
from blueprinting.errors import describe
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.processes.watchdog import Activity, Hang, announce, time_limit
from pytest_blueprinting.subject import Subject
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Report, Verdict


class Results(Check):
    name = "results"

    def __init__(self, subject: Subject, report: Report) -> None:
        super().__init__(subject, report)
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
        is_cheap = self.subject.adapter.input_cost == 1 and len(trial.after.snapshot.data) < 3000
        first, excuses = 3 * trial.case.session.seed, []
        seeds = range(first, first + (3 if is_cheap else 1))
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
        announce(trial.activity._replace(test=self.name))
        try:
            with time_limit(allowed + self.subject.time_allowed(output) * self._patience):
                after = output.adapter.evaluate(output.ir, seed)
        except (Exception, Hang) as error:
            if isinstance(error, Inconclusive) and (
                not output.adapter.evaluates_everything or _is_near_a_limit(source, output, seed)
            ):
                raise
            why = "its evaluation hangs" if isinstance(error, Hang) else describe(error)
            details = (
                f"evaluate({seed})\n  before  {source.adapter.show_results(before, before)[0]}"
            )
            message = f"gave an output that cannot be evaluated, though its input can: {why}"
            return Finding(self.name, message, type(error), details, error)
        announce(Activity())
        if output.adapter.same_results(output.ir, before, after):
            return None
        shown = output.adapter.show_results(before, after)
        if source.adapter is output.adapter and not source.adapter.same_results(
            source.ir, before, self._of_input(source, seed)
        ):
            raise Inconclusive("evaluate gives different results for the same input and seed")
        details = f"evaluate({seed})\n  before  {shown[0]}\n  after   {shown[1]}"
        return Finding(self.name, "changed the program's results", None, details)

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
            self.report.inconclusive += 1
            trial.inconclusive = True
        self._compared += self._excuse == ""

    def conclude(self) -> dict[str, Verdict]:
        if self._excuses and not self._compared:
            reason = f"no changed input could be evaluated: {self._excuses.most_common(1)[0][0]}"
            return {self.name: Verdict("skipped", reason)}
        return {self.name: (None if self._compared else self.blocked()) or self.unless_starved()}


def _is_near_a_limit(source: Snapshot[Any], output: Snapshot[Any], seed: int) -> bool:
    """Whether the input itself ran for long, so that a few more steps used up the fuel."""
    steps = _steps(source, seed)
    return steps > 100 * (5 + len(source.index or ())) and 8 * steps > _steps(output, seed)


def _steps(snapshot: Snapshot[Any], seed: int) -> int:
    count, previous = 0, sys.gettrace()

    def counter(*_: Any) -> Any:
        nonlocal count
        count += 1
        return counter

    sys.settrace(counter)
    try:
        with suppress(Inconclusive):
            snapshot.adapter.evaluate(snapshot.ir, seed)
    finally:
        sys.settrace(previous)
    return count
