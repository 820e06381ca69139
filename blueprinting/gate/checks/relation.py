"""An invariant or a claim is false, or no input ever exercised the relation."""

from collections import Counter

from blueprinting.cases import Case
from blueprinting.fuzzing.symptoms import symptom_of
from blueprinting.gate.checks.check import SUPPLY, Check, Evidence
from blueprinting.gate.trials.failures import location
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict
from blueprinting.passes.contract import Pass
from blueprinting.passes.violations import BrokenRelation


class Relation(Check):
    name = "relation"
    always_judges = True

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        super().__init__(subject, report, evidence)
        self._instances: Counter[str] = Counter()
        self._kinds: Counter[type] = Counter()

    @classmethod
    def tests(cls, pass_: Pass) -> list[str]:
        return [f"relation[{relation.name}]" for relation in pass_.contract.relations]

    def judge(self, trial: Trial) -> Finding | None:
        if not (trial.error and isinstance(broken := trial.error.cause, BrokenRelation)):
            return None
        where = location(self.subject.settings, broken.predicate)
        message = f"broke {broken.label}{where}{broken.instance}"
        return Finding(
            f"relation[{broken.relation}]", message, symptom_of(broken), cause=broken.__cause__
        )

    def observe(self, trial: Trial) -> None:
        self._kinds.update(set(map(type, getattr(trial.before.snapshot.index, "entities", ()))))
        for matches in trial.transaction.lineage.matches:
            self._instances[matches.relation.name] += len(matches.olds)

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        return {f"relation[{r.name}]": self._verdict(r.name) for r in self.contract.relations}

    def _verdict(self, name: str) -> Verdict:
        if self._instances[name]:
            return PASSED
        if self.subject.settings.given_inputs_only:
            return Verdict("skipped", f"no given input exercises {name}")
        sources = next(r.source for r in self.contract.relations if r.name == name)
        seen = {
            cls.__name__: sum(n for kind, n in self._kinds.items() if issubclass(kind, cls))
            for cls in sources
        }
        lines = (f"\n  {count} inputs had a {cls}" for cls, count in seen.items())
        return self.untested(
            f"never used the relation {name} in {self.report.tried} inputs. Remove the "
            f"relation, or if some input needs it, {SUPPLY}{''.join(lines)}"
        )
