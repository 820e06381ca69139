"""From verdicts to red and green. Nothing here runs a pass.

A test is green only if its check was carried out and found nothing. It is a skip in these cases:

- The user asked for that, by trying only given inputs, or by a skip in the project's code.
- The check has nothing to work on: no recordings yet, no large programs of the IR, nothing in a
  relation to corrupt, or, without a floor, no Python code for coverage to see.
- The pass is not the project's to answer for.
- The test that blocks it is a skip, or makes the run red anyway.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence

from blueprinting.discovery.settings import Settings, test_id
from blueprinting.gate.verdicts.report import Outcome, Report, Verdict

MOST_INPUTS = 4000
"""That a default run tries."""

_NO_VERDICT = Verdict("untested", "was not checked")


def outcome_of(report: Report, test: str, selected: Collection[str], settings: Settings) -> Outcome:
    verdict = report.verdicts.get(test, _NO_VERDICT)
    known = settings.known_failure(report.name, test)
    match verdict.status:
        case "passed" | "skipped":
            return Outcome(verdict.status, verdict.reason)
        case "failed":
            return Outcome("xfailed", known.reason) if known else Outcome("failed")
        case "untested":
            if report.excuse or report.is_swept_up:
                return Outcome("skipped", report.excuse or verdict.reason.partition("\n")[0])
            reason = f"{report.name} {verdict.reason}"
        case "blocked":
            blocker = outcome_of(report, verdict.blocker, selected, settings)
            if blocker.status == "skipped":
                return blocker
            is_red_anyway = blocker.status == "failed" and verdict.blocker in selected
            if is_red_anyway or (blocker.status == "xfailed" and report.is_swept_up):
                return Outcome("skipped", f"blocked by {verdict.blocker}")
            culprit = test_id(report.name, verdict.blocker)
            reason = f"{report.name} could not be checked, because {culprit} fails"
            if blocker.status == "xfailed":
                reason += "; fix that known failure, or list this test as one too"
            elif blocker.reason:
                reason += f"\n{blocker.reason}"
    return Outcome("xfailed", known.reason) if known else Outcome("failed", reason)


def checked_nothing(reports: Sequence[Report], needy: Collection[str]) -> str | None:
    """An error for a run that is green though no pass was tried. `needy` tests need inputs."""
    ends = [
        (report, outcome.status)
        for report in reports
        for test, outcome in report.outcomes.items()
        if test in needy
    ]
    statuses = {status for _, status in ends}
    if not ends or "failed" in statuses:
        return None
    if statuses == {"skipped"}:
        return "every pass was skipped, so the gate has checked nothing"
    if not any(report.accepted for report, _ in ends):
        return "no input got through any pass, so the gate has checked nothing"
    return None


def stale_known_failures(
    reports: Sequence[Report], tests: Mapping[str, Sequence[str]], settings: Settings, strict: bool
) -> Iterator[str]:
    """An error for each entry none of whose tests still fails. `tests` are all, by pass.

    With `strict`, a pattern must still be true of each pass that it covers.
    """
    if _may_miss_a_fault(settings):
        return
    outcomes = {
        (report.name, test): "skipped" if test in report.only_measured else end.status
        for report in reports
        if not (report.cut_short or report.fatal)  # the search ended early
        for test, end in report.outcomes.items()
    }
    for known in settings.known_failures:
        by_pass = [[(p, test) for test in tests[p] if known.covers(p, test)] for p in tests]
        for covered in by_pass if strict else [[each for group in by_pass for each in group]]:
            statuses = {outcomes.get(each) for each in covered}
            if "passed" in statuses and statuses.isdisjoint((None, "xfailed")):
                what = test_id(*covered[0]) if len(covered) == 1 else f"{len(covered)} tests"
                yield (
                    f"bp_known_failures: {known.pattern} covers {what}, and no longer fails there; "
                    "remove it, or it will hide the next fault"
                )


def _may_miss_a_fault(settings: Settings) -> bool:
    """Whether the run has other inputs than a default one, fewer of them, or laxer limits."""
    usual = Settings(settings.root)
    return bool(
        settings.seed
        or settings.fuzz
        or settings.corpus
        or (settings.inputs is not None and settings.inputs < MOST_INPUTS)
        or settings.timeout > usual.timeout
        or settings.memory > usual.memory
    )


def unmatched_known_failures(tests: Mapping[str, Sequence[str]], settings: Settings) -> list[str]:
    return [
        known.pattern
        for known in settings.known_failures
        if not any(known.covers(name, test) for name in tests for test in tests[name])
    ]
