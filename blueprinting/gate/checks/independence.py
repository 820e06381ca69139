"""An invariant calls the pass's own normalizer or `run`, or accepts every corrupted output."""

from __future__ import annotations

import inspect
from collections import Counter, defaultdict
from contextlib import suppress
from random import Random
from types import CodeType, FrameType
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import BlueprintingError
from blueprinting.frames import traced
from blueprinting.fuzzing.mutation.corruption import Corruption, corruptions
from blueprinting.gate.checks.check import SUPPLY, Check, Column, Evidence
from blueprinting.gate.checks.relation import Relation
from blueprinting.gate.trials.failures import location
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Trial
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict, share
from blueprinting.gate.workers.watchdog import Hang, time_limit
from blueprinting.passes.context import RelationContext
from blueprinting.passes.contract import Pass
from blueprinting.passes.invariants import check_matches
from blueprinting.passes.lineage import Matches
from blueprinting.passes.relations import function_name
from blueprinting.passes.resolution import Targets
from blueprinting.schema.index import Index
from blueprinting.schema.records import Tag

# A relation that has rejected nothing yet is given far longer to show that it can.
_ENOUGH, _ENOUGH_TO_CONVICT, _TOO_FEW_TO_CONVICT = 150, 1000, 10
_ENTITIES_A_CORRUPTION, _LARGEST = 20, 1500
_STRENGTH = Column(30, "strength")


class Independence(Check):
    name = "independence"
    columns = (_STRENGTH,)

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._random = Random(subject.settings.seed)
        self._shown: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._rejected: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self._effort: Counter[str] = Counter()
        self._examples: dict[str, dict[str, str]] = defaultdict(dict)
        self._used: set[str] = set()
        self._circular: dict[str, str] = {}
        own = (self.contract.normalizer, type(subject.pass_).run)
        self._own_code = {
            inspect.unwrap(f).__code__ for f in own if f and hasattr(inspect.unwrap(f), "__code__")
        }

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return bool(pass_.contract.relations)

    def observe(self, trial: Trial) -> None:
        source, target = trial.before.snapshot.index, trial.output and trial.output.index
        if trial.after is None or source is None or not isinstance(target, Index):
            return
        for matches in trial.transaction.lineage.matches:
            name = matches.relation.name
            enough = _ENOUGH if self._rejected[name] else _ENOUGH_TO_CONVICT
            self._used.add(name)
            if self._effort[name] >= enough or name in self._circular or len(target) > _LARGEST:
                continue
            self._effort[name] += 1
            self._listen(trial, matches)
            for corruption in corruptions(
                matches, source, target, trial.transaction.tags, self._random
            ):
                self._effort[name] += 1 + len(target) // _ENTITIES_A_CORRUPTION
                self._shown[name][corruption.aspect] += 1
                if self._rejects(trial, matches, corruption):
                    self._rejected[name][corruption.aspect] += 1
                else:
                    self._examples[name].setdefault(corruption.aspect, corruption.description)

    def _context(
        self, trial: Trial, source: Index, target: Index, tags: dict[str, Tag]
    ) -> RelationContext:
        targets = Targets(source, target, tags).__getitem__
        return RelationContext(self.contract, trial.before.session, source, target, targets)

    def _listen(self, trial: Trial, matches: Matches) -> None:
        """Run the invariant again, on new indexes so that no cache hides what it calls."""
        assert trial.output
        source, target = Index(trial.before.ir), Index(trial.output.ir)
        context = self._context(trial, source, target, trial.transaction.tags)
        called: set[CodeType] = set()

        def on_call(frame: FrameType, event: str, argument: Any) -> None:
            called.add(frame.f_code)

        with traced(on_call), suppress(BlueprintingError):
            check_matches(matches, context)
        for code in called & self._own_code:
            self._circular[matches.relation.name] = code.co_qualname

    def _rejects(self, trial: Trial, matches: Matches, corruption: Corruption) -> bool:
        source = trial.before.snapshot.index
        assert source is not None
        context = self._context(trial, source, Index(corruption.target), corruption.tags)
        try:
            with time_limit(0.5):
                check_matches(
                    Matches(matches.relation, [corruption.old], [corruption.new]), context
                )
        except (BlueprintingError, Hang):
            return True
        return False

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        totals = (sum(map(Counter.total, c.values())) for c in (self._rejected, self._shown))
        self.report.figures[_STRENGTH.title] = share(*totals)
        problems = []
        for relation in self.contract.relations:
            shown, rejected = self._shown[relation.name], self._rejected[relation.name]
            unnoticed = sorted(a for a in shown if not rejected[a] and shown[a] >= 3)
            self.report.remarks.append(
                f"{relation.name} rejected {rejected.total()} of {shown.total()} corrupted outputs"
                + (f", and never noticed {', '.join(unnoticed)}" if unnoticed else "")
            )
            where = location(self.subject.settings, relation.invariant)
            who = f"{relation.name}: {function_name(relation.invariant)}{where}"
            if own := self._circular.get(relation.name):
                problems.append(f"{who} calls {own}, so the pass is its own proof")
            elif (
                not rejected and shown.total() >= _TOO_FEW_TO_CONVICT and not self.report.cut_short
            ):
                problems.append(f"{who} accepted all {shown.total()} corrupted outputs, such as")
                problems += [
                    f"  {text}" for text in list(self._examples[relation.name].values())[:3]
                ]
        if problems:
            message = f"{self.subject.name} has an invariant that proves nothing"
            return {self.name: Verdict.failed(self.name, message, "\n".join(problems))}
        return {self.name: self._unless_unproven()}

    def _unless_unproven(self) -> Verdict:
        """For when no relation is convicted. One that no input used fails its own test."""
        unproven = [name for name in sorted(self._used) if not self._rejected[name]]
        if self.report.cut_short and unproven:
            return Verdict.blocked_by(self.report.cut_short)
        if unseen := [name for name in unproven if not self._effort[name]]:
            reason = f"used {unseen[0]} only in outputs of over {_LARGEST} entities; {SUPPLY}"
            return self.untested(reason)
        if not self._used:
            if self.subject.settings.given_inputs_only:
                return Verdict("skipped", "no given input exercises a relation")
            first = Relation.tests(self.subject.pass_)[0]
            return Verdict.blocked_by(self.report.cut_short or first)
        if len(unproven) == len(self._used):
            return Verdict("skipped", "its relations have too little that could be corrupted")
        for name in unproven:
            self.report.note(f"the relation {name} has too little that could be corrupted")
        return PASSED
