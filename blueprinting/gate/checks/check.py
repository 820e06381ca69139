"""The shape of a check. Each overrides only the phases that it takes part in."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from blueprinting.cases import Case
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import PASSED, Packed, Report, Verdict
from blueprinting.passes.contract import Pass

SUPPLY = "supply one with --bp-corpus, or with a blueprinting_inputs or blueprinting_strategy hook"


class Concern(Enum):
    """What can go wrong outside any check. One check answers for each, and gets the failure."""

    DECLARING = auto()
    """The pass cannot be set up as it is declared."""
    RUNNING = auto()
    """It gets no input, or takes its process with it."""
    REPEATING = auto()
    """A failure does not happen again in a clean process."""


class Column(NamedTuple):
    """A column of the summary, which a check fills in through `Report.figures`."""

    position: int
    title: str
    absent: str = "-"


@dataclass
class Evidence:
    """What the search leaves for the audits, which run in other processes."""

    corpus: list[Packed] = field(default_factory=list)
    """Inputs that between them reach every branch that any input reached."""
    symptoms: set[str] = field(default_factory=set)
    """How transactions failed, as text: a class of exception need not survive pickling."""
    by_check: dict[str, Any] = field(default_factory=dict)


def check_name(test: str) -> str:
    """`relation` for `relation[folded]`."""
    return test.partition("[")[0]


class Check:
    name: ClassVar[str]
    needs_inputs: ClassVar[bool] = True
    always_judges: ClassVar[bool] = False
    """Whether it names failures of the transaction itself, which may block the other checks."""
    answers_for: ClassVar[Concern | None] = None
    columns: ClassVar[tuple[Column, ...]] = ()

    def __init__(self, subject: Subject, report: Report, evidence: Evidence) -> None:
        self.subject, self.contract = subject, subject.contract
        self.report, self.evidence = report, evidence

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return True

    @classmethod
    def tests(cls, pass_: Pass) -> list[str]:
        return [cls.name] if cls.applies(pass_) else []

    def judge(self, trial: Trial) -> Finding | None:
        """For each input, and for each step of a reduction."""
        return None

    def observe(self, trial: Trial) -> None:
        """Once for each input, after `judge`."""

    def conclude(self, notable: list[Case]) -> dict[str, Verdict]:
        """After the last input: the verdicts of tests that had no finding.

        `notable` are the inputs that failed, and then those that reached something new.
        """
        return {}

    def audit(self) -> Verdict:
        """Last, on a new instance in a clean worker, unless the test has a verdict against it."""
        return PASSED

    def untested(self, reason: str) -> Verdict:
        """For a check that saw too little. Another's failure may explain that, and comes first."""
        report = self.report
        failed = (test for test in report.verdicts if report.has_failed(test))
        blocker = report.cut_short or ("" if report.accepted else next(failed, ""))
        return Verdict.blocked_by(blocker) if blocker else Verdict("untested", reason)

    def unless_starved(self) -> Verdict:
        """A pass, provided that some input got through the transaction."""
        return PASSED if self.report.accepted else self.untested("accepted no input")
