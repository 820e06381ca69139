"""The shape of a check. Each overrides only the phases that it takes part in."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

from blueprinting import Pass
from pytest_blueprinting.subject import Subject
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Report, Verdict

if TYPE_CHECKING:
    from pytest_blueprinting.processes.pool import Pool


class Check:
    name: ClassVar[str]
    needs_inputs: ClassVar[bool] = True
    always_judges: ClassVar[bool] = False
    """Whether it names failures of the transaction itself, which may block the other checks."""

    def __init__(self, subject: Subject, report: Report) -> None:
        self.subject, self.contract, self.report = subject, subject.contract, report

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return True

    @classmethod
    def tests(cls, pass_: Pass) -> list[str]:
        return [cls.name] if cls.applies(pass_) else []

    def judge(self, trial: Trial) -> Finding | None:
        """In the worker, for each input and for each step of a reduction."""
        return None

    def observe(self, trial: Trial) -> None:
        """In the worker, once for each input, after `judge`."""

    def conclude(self) -> dict[str, Verdict]:
        """In the worker, after the last input: the verdicts of tests that had no finding."""
        return {}

    def audit(self, pool: Pool) -> Verdict | None:
        """Then in the pytest process, unless it has failed or skipped. Passes run in `pool`."""
        return None

    def blocked(self) -> Verdict | None:
        """A skip, if another check's failure explains why this one saw too little."""
        return (
            Verdict("skipped", f"blocked by {self.report.cut_short}")
            if self.report.cut_short
            else None
        )

    def unless_starved(self) -> Verdict:
        """A pass, provided that some input got through the transaction."""
        if self.report.accepted:
            return Verdict("passed")
        return self.blocked() or Verdict("skipped", "every input was declined")
