"""`evaluate` differs before and after the pass, or works only before, or cannot tell."""

from __future__ import annotations

import re
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from blueprinting.adapters.interface import Adapter
from blueprinting.cases import Case
from blueprinting.errors import Inconclusive, Unrunnable, describe
from blueprinting.frames import adapter_method, skip_reason, traced
from blueprinting.fuzzing.reducer import is_valid
from blueprinting.fuzzing.symptoms import Symptom, symptom_of
from blueprinting.gate.checks.check import SUPPLY, Check, Column, Evidence
from blueprinting.gate.trials.failures import frames
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import Report, Verdict, share
from blueprinting.gate.workers.watchdog import IDLE, Activity, Hang, doing, time_limit
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Pass
from blueprinting.passes.violations import BrokenRelation

_COMPARED, _INCONCLUSIVE = Column(10, "compared"), Column(11, "inconclusive")
_MOST_INCONCLUSIVE = 0.75
_TIMEOUTS_A_COMPARISON = 2  # it may evaluate both programs again
_ENOUGH_TO_EXPECT_VARIETY = 20  # programs, of which some two must have different results
_FAULTY = "cannot be checked, because of a faulty evaluator"


class _FaultyOracle(Exception):
    """The evaluator or the comparison raised the exception in `__cause__`."""


class Results(Check):
    name = "results"
    columns = (_COMPARED, _INCONCLUSIVE)

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._patience = 1.0
        """Shrinks each time that an input does not finish: an evaluator may have no fuel."""
        self._excuse: str | None = None
        """Why the latest trial could not be compared, if it could not."""
        self._excuses: Counter[str] = Counter()
        self._wordings: dict[str, str] = {}
        self._compared = 0
        self._relations: dict[str, bool] = {}
        """For each relation that was used, whether that was ever in an input with a result."""
        self._in_failures: dict[str, None] = {}
        """The relations that were used in a transaction that failed."""
        self._has_lost_outputs = False
        self._stuck: _FaultyOracle | None = None
        """Set once a comparison has hung, as each further one might."""
        self._first_result: list[Any] = []
        self._alike = 0
        self._can_tell_apart = False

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
        if self._stuck:
            self._excuse = str(self._stuck)
            return None
        first, excuses = 3 * trial.case.session.seed, []
        seeds = range(first, first + self.subject.effort.seeds(trial.after.snapshot))
        for seed in seeds:
            try:
                if finding := self._compare(trial, trial.after.snapshot, seed):
                    return finding
            except Inconclusive as excuse:
                excuses.append(str(excuse) or "no reason was given")
            except _FaultyOracle as fault:
                assert fault.__cause__
                self._excuse = str(fault)
                message = f"{_FAULTY}: {fault}"
                symptom = Symptom(_FaultyOracle, symptom_of(fault.__cause__))
                return Finding(self.name, message, symptom, cause=fault.__cause__)
        if len(excuses) == len(seeds):
            self._excuse = excuses[0]
        return None

    def _compare(self, trial: Trial, output: Snapshot[Any], seed: int) -> Finding | None:
        source, started = trial.before.snapshot, time.process_time()
        before = self._of_input(trial, seed)
        # A lowered program may well be far slower to interpret.
        allowed = 100 * (time.process_time() - started)
        allowed += self.subject.time_allowed(output) * self._patience
        lead_in = "gives an output whose evaluation"
        activity = trial.activity._replace(test=self.name, lead_in=lead_in, seconds=allowed)
        try:
            with doing(activity), time_limit(allowed):
                after = output.adapter.evaluate(output.ir, seed)
        except BaseException as error:
            self._pass_on_a_skip(error)
            if _is_excusable(error, source, output, seed):
                raise
            why = "its evaluation hangs" if isinstance(error, Hang) else describe(error)
            message = f"gave an output that cannot be evaluated, though its input can: {why}"

            def details() -> str:
                return (
                    f"evaluate({seed})\n  before  {source.adapter.show_results(before, before)[0]}"
                )

            return Finding(self.name, message, Symptom(type(error)), details, error)
        if before is None and after is None:
            raise Inconclusive("evaluate returns None")
        with self._comparing(trial, output):
            difference = output.adapter.compare_results(output.ir, before, after)
        if difference is None:
            return None
        if source.adapter is output.adapter:
            again = self._of_input(trial, seed)
            with self._comparing(trial, source):
                is_steady = source.adapter.same_results(source.ir, before, again)
            if not is_steady:
                raise Inconclusive("evaluate gives different results for the same input and seed")
        text = f"evaluate({seed})\n  before  {difference.before}\n  after   {difference.after}"
        return Finding(self.name, "changed the program's results", details=lambda: text)

    @contextmanager
    def _comparing(self, trial: Trial, program: Snapshot[Any]) -> Iterator[None]:
        """Around the user's comparison, whose faults are not those of the pass."""
        allowed = _TIMEOUTS_A_COMPARISON * self.subject.time_allowed(program)
        may_crash = program.adapter.evaluator_may_crash
        lead_in = f"{_FAULTY}: comparing results"
        activity = trial.activity._replace(test=self.name, lead_in=lead_in, seconds=allowed)
        try:
            with doing(Activity(seconds=allowed) if may_crash else activity), time_limit(allowed):
                yield
        except Inconclusive:
            raise
        except BaseException as error:
            self._pass_on_a_skip(error)
            method = adapter_method(error, Adapter) or "same_results"
            if not isinstance(error, Hang):
                told = f"comparing results, {method} raised {describe(error)}"
                raise _FaultyOracle(told) from error
            if may_crash:
                raise Inconclusive("comparing results does not finish") from None
            self._stuck = _FaultyOracle(f"comparing results, {method} hangs: {error}")
            raise self._stuck from error

    def _of_input(self, trial: Trial, seed: int) -> Any:
        source = trial.before.snapshot
        lead_in = f"{_FAULTY}: on a valid input, evaluate"
        activity = trial.activity._replace(test=self.name, lead_in=lead_in)
        try:
            with (
                doing(IDLE if source.adapter.evaluator_may_crash else activity),
                time_limit(self.subject.time_allowed(source) * self._patience / 2),
            ):
                return source.adapter.evaluate(source.ir, seed)
        except Inconclusive:
            raise
        except Hang:
            self._patience = max(self._patience / 4, 0.01)
            raise Inconclusive("evaluate does not finish") from None
        except MemoryError:
            raise Inconclusive("evaluate runs out of memory") from None
        except BaseException as error:
            self._pass_on_a_skip(error)
            if not is_valid(source):  # for a pass that repairs
                raise Inconclusive("the input is not valid") from None
            raise _FaultyOracle(
                f"on a valid input, evaluate({seed}) raised {describe(error)}"
            ) from error

    def _pass_on_a_skip(self, error: BaseException) -> None:
        if reason := skip_reason(error):
            self.report.excuse = reason
            raise Inconclusive(reason) from None

    def observe(self, trial: Trial) -> None:
        trial.inconclusive = self._excuse is not None
        if trial.rewritten:
            self._count(trial)
        elif trial.cause and not trial.declined:
            self._has_lost_outputs = True
            self._in_failures |= dict.fromkeys(_relations_in(trial))
        if trial.after and not self._can_tell_apart and self._compared and not self._stuck:
            self._look_for_variety(trial)

    def _count(self, trial: Trial) -> None:
        if self._excuse is None:
            self._compared += 1
        else:
            kind = re.sub(r"\w*\d+", "", self._excuse)  # reasons that differ only in ids are one
            self._excuses[kind] += 1
            self._wordings.setdefault(kind, self._excuse)
        for matches in trial.transaction.lineage.matches:
            name = matches.relation.name
            self._relations[name] = self._relations.get(name, False) or self._excuse is None

    def _look_for_variety(self, trial: Trial) -> None:
        """An oracle that takes any two programs for the same would take a wrong output too."""
        assert trial.after
        output = trial.after.snapshot
        with suppress(Inconclusive, _FaultyOracle):
            result = self._of_input(trial, 0)  # one seed, since a result may follow that alone
            self._first_result = self._first_result or [result]
            try:
                with self._comparing(trial, output):
                    is_alike = output.adapter.same_results(output.ir, self._first_result[0], result)
            except (Inconclusive, _FaultyOracle):  # results too unlike to compare are told apart
                is_alike = False
            self._alike += 1
            self._can_tell_apart = not is_alike

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        report, inconclusive = self.report, self._excuses.total()
        rewritten, why = self._compared + inconclusive, ""
        report.figures[_COMPARED.title] = str(self._compared)
        report.figures[_INCONCLUSIVE.title] = share(inconclusive, rewritten)
        if inconclusive:
            why = self._wordings[self._excuses.most_common(1)[0][0]]
            report.note(f"{share(inconclusive, rewritten)} inconclusive, most often: {why:.200}")
        if self._stuck:
            message = f"{report.name} {_FAULTY}: {self._stuck}"
            where = frames(self.subject.settings, self._stuck.__cause__)
            return {self.name: Verdict.failed(self.name, message, where)}
        if blocker := self._blocker():
            return {self.name: Verdict.blocked_by(blocker)}
        reason = self._shortfall(inconclusive, rewritten, why)
        return {
            self.name: self.untested(f"is untested: {reason}") if reason else self.unless_starved()
        }

    def _blocker(self) -> str | None:
        """The test whose failure kept every rewrite, or all of one relation, from comparison."""
        missed = [f"relation[{name}]" for name in self._in_failures if name not in self._relations]
        if not missed and (self.report.rewritten or not self._has_lost_outputs):
            return None
        failed = filter(self.report.has_failed, (*missed, *self.report.verdicts))
        return next((test for test in failed if test != self.name), None)

    def _shortfall(self, inconclusive: int, rewritten: int, why: str) -> str | None:
        """Why too little was compared, if so."""
        is_given = self.subject.settings.given_inputs_only
        if inconclusive > _MOST_INCONCLUSIVE * rewritten and not (is_given and self._compared):
            return (
                f"{inconclusive} of the {rewritten} inputs that it changed had no result to "
                f"compare, most often because: {why}. Let evaluate handle them, or supply inputs "
                "that it can with a blueprinting_strategy hook"
            )
        if not self._can_tell_apart and self._alike >= _ENOUGH_TO_EXPECT_VARIETY:
            return (
                f"{self._alike} different programs all had the same result, so a wrong output "
                "would have it too. Let evaluate return what the program computes, and "
                "same_results tell results apart"
            )
        for name, was_compared in self._relations.items():
            if not was_compared and not is_given:
                return f"no input that used the relation {name} had a result to compare; {SUPPLY}"
        # A pass with no relation cannot change its IR, and the transaction has seen to that.
        if not rewritten and self.contract.relations and not is_given:
            return f"it changed none of {self.report.tried} inputs. If it changes any, {SUPPLY}"
        return None


def _relations_in(trial: Trial) -> Iterator[str]:
    """Of a transaction that failed, and so may have no lineage."""
    yield from (tag.relation for tag in trial.transaction.tags.values())
    if isinstance(trial.cause, BrokenRelation):  # one that erases leaves no tag
        yield trial.cause.relation


def _is_excusable(
    error: BaseException, source: Snapshot[Any], output: Snapshot[Any], seed: int
) -> bool:
    """Whether an output's lack of a result proves nothing, though its input had one."""
    if not isinstance(error, Inconclusive) or isinstance(error, Unrunnable):
        return False
    return not output.adapter.evaluates_everything or _is_near_a_limit(source, output, seed)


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
