"""Line and branch coverage of the project's functions that `run()` enters."""

from __future__ import annotations

import json
import linecache
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any

from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.processes.watchdog import Hang
from pytest_blueprinting.subject import Blocked, Subject
from pytest_blueprinting.trial import Trial
from pytest_blueprinting.verdicts import Packed, SourceCoverage, Verdict

if TYPE_CHECKING:
    import coverage

    from pytest_blueprinting.processes.pool import Pool

Arcs = dict[str, list[tuple[int, int]]]


class Coverage(Check):
    name = "coverage"

    def audit(self, pool: Pool) -> Verdict:
        report, floor = self.report, self.subject.settings.coverage_floor
        if any(f.fatal for verdict in report.verdicts.values() for f in verdict.failures):
            return Verdict("skipped", "blocked by transaction")
        report.coverage, report.sources, report.arcs = pool.call(
            report.name, _measure, report.corpus
        )
        if report.coverage is None:
            return Verdict("skipped", "run() entered no Python function of the project's")
        gaps = "\n".join(line for source in report.sources for line in _gaps(source))
        if report.coverage >= floor:
            return Verdict("passed", gaps)
        message = (
            f"{report.name} has {int(report.coverage)}% coverage, under the {floor:g}% required"
        )
        return self.blocked() or Verdict.failed(self.name, message, gaps)


def _gaps(source: SourceCoverage) -> Iterator[str]:
    gaps = [
        (start, f"never goes to {end}" if end > 0 else "never returns")
        for start, end in source.missing_branches
        if start not in source.missing_lines
    ]
    explained = {end for _, end in source.missing_branches} | {n + 1 for n in source.missing_lines}
    gaps += [(line, "never runs") for line in source.missing_lines if line not in explained]
    for line, gap in sorted(gaps):
        yield f"{source.file}:{line}  {gap}:  {source.lines[line - source.first_line].strip():.70}"


def _measure(
    subject: Subject, corpus: list[Packed]
) -> tuple[float | None, list[SourceCoverage], Arcs]:
    """The corpus reaches all that any input reached, so only it need be run under coverage.py."""
    cases, states = list(map(subject.unpack, corpus)), []
    for case in cases:
        with suppress(Blocked):
            states.append(subject.prepared(case))
    with _measuring(subject) as of_run:
        for state in states:
            with suppress(Exception, Hang, SystemExit):  # `transaction` reports these
                subject.run_bare(state)
    arcs: Arcs = {}
    if subject.settings.export_coverage:
        with _measuring(subject) as of_all:
            for case in cases:
                with suppress(Blocked):
                    Trial(subject, case)
        data = of_all.get_data()
        arcs = {file: data.arcs(file) or [] for file in data.measured_files() if subject.owns(file)}
    return *_summary(subject, of_run), arcs


@contextmanager
def _measuring(subject: Subject) -> Iterator[coverage.Coverage]:
    import coverage

    # Without `include`, coverage.py leaves out installed packages.
    paths = [f"{path}*" for path in (f"{subject.settings.root}/", *subject.own_paths)]
    measurer = coverage.Coverage(data_file=None, branch=True, config_file=False, include=paths)
    measurer.set_option("run:disable_warnings", ["no-data-collected", "already-imported"])
    with measurer.collect():
        yield measurer


def _summary(
    subject: Subject, measurer: coverage.Coverage
) -> tuple[float | None, list[SourceCoverage]]:
    data = measurer.get_data()
    files = sorted(
        file for file in data.measured_files() if subject.owns(file) and data.lines(file)
    )
    if not files:
        return None, []
    path = subject.settings.scratch / f"coverage-{os.getpid()}.json"
    measurer.json_report(morfs=files, outfile=str(path))
    reached = possible = 0
    sources = []
    for file, measured in json.loads(path.read_bytes())["files"].items():
        for name, function in measured["functions"].items():
            if name and function["executed_lines"]:
                counts = function["summary"]
                reached += counts["covered_lines"] + counts["covered_branches"]
                possible += counts["num_statements"] + counts["num_branches"]
                sources.append(_source(subject, os.path.realpath(file), name, function))
    return 100 * reached / possible if possible else None, sources


def _source(subject: Subject, file: str, name: str, function: dict[str, Any]) -> SourceCoverage:
    numbers = [*function["executed_lines"], *function["missing_lines"]]
    first = min(function.get("start_line", numbers[0]), *numbers)
    return SourceCoverage(
        subject.settings.shown(file),
        name,
        first,
        [line.rstrip("\n") for line in linecache.getlines(file)[first - 1 : max(numbers)]],
        function["missing_lines"],
        [(start, end) for start, end in function["missing_branches"]],
    )
