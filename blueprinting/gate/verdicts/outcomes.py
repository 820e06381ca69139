"""From verdicts to red and green. Nothing here runs a pass."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from blueprinting.discovery.settings import Settings, test_id
from blueprinting.gate.verdicts.report import Outcome, Report, Verdict

_NO_VERDICT = Verdict("skipped", "it could not run")


def outcome_of(report: Report, test: str, selected: Collection[str], settings: Settings) -> Outcome:
    verdict = report.verdicts.get(test, _NO_VERDICT)
    if verdict.status == "blocked":
        # A skip must not turn a run green when what blocks it was not selected.
        if report.has_failed(verdict.blocker) and verdict.blocker not in selected:
            blocker = test_id(report.name, verdict.blocker)
            return Outcome("failed", f"{report.name} could not be checked, because {blocker} fails")
        return Outcome("skipped", f"blocked by {verdict.blocker}")
    known = settings.known_failure(report.name, test)
    if verdict.status == "failed" and known:
        return Outcome("xfailed", known.reason)
    return Outcome(verdict.status, verdict.reason)


def run_errors(reports: Sequence[Report], running_test: str) -> Iterator[str]:
    """What is wrong with a run as a whole, though none of its tests need have failed."""
    statuses = {r.outcomes[running_test].status for r in reports if running_test in r.outcomes}
    if statuses == {"skipped"}:
        yield "every pass was skipped, so the gate has checked nothing"
