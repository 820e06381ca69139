"""Line and branch coverage of the project's functions that `run()` enters."""

from __future__ import annotations

import json
import linecache
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from blueprinting.gate.checks.check import Check, Column
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Trial
from blueprinting.gate.verdicts.report import PASSED, ListedLine, Listing, Packed, Verdict, share
from blueprinting.gate.workers.watchdog import Hang

if TYPE_CHECKING:
    import coverage

Arcs = dict[str, list[tuple[int, int]]]

_COVERAGE = Column(20, "coverage")


class _Function(NamedTuple):
    """One function that `run()` entered."""

    file: str
    name: str
    first_line: int
    lines: list[str]
    missing_lines: list[int]
    missing_branches: list[tuple[int, int]]
    """From a line to a line, or to a negative number for leaving the function."""


class Coverage(Check):
    name = "coverage"
    columns = (_COVERAGE,)

    def audit(self) -> Verdict:
        report, floor = self.report, self.subject.settings.coverage_floor
        if report.fatal:
            return Verdict.blocked_by(report.fatal)
        percent, functions, report.executed = _measure(self.subject, self.evidence.corpus)
        if percent is None:
            return Verdict("skipped", "run() entered no Python function of the project's")
        report.figures[_COVERAGE.title] = share(percent, 100)
        report.listings += map(_listing, functions)
        gaps = [line for function in functions for line in _gaps(function)]
        if percent >= floor:
            report.remarks += gaps
            return PASSED
        message = f"{report.name} has {int(percent)}% coverage, under the {floor:g}% required"
        return self.blocked() or Verdict.failed(self.name, message, "\n".join(gaps))


def _gaps(source: _Function) -> Iterator[str]:
    gaps = [
        (start, f"never goes to {end}" if end > 0 else "never returns")
        for start, end in source.missing_branches
        if start not in source.missing_lines
    ]
    explained = {end for _, end in source.missing_branches} | {n + 1 for n in source.missing_lines}
    gaps += [(line, "never runs") for line in source.missing_lines if line not in explained]
    for line, gap in sorted(gaps):
        yield f"{source.file}:{line}  {gap}:  {source.lines[line - source.first_line].strip():.70}"


def _listing(source: _Function) -> Listing:
    lines = []
    for number, text in enumerate(source.lines, source.first_line):
        ends = [end for start, end in source.missing_branches if start == number]
        gaps = [f"never goes to line {end}" if end > 0 else "never returns" for end in ends]
        if number in source.missing_lines:
            lines.append(ListedLine(number, text, "unreached", "never runs"))
        else:
            lines.append(ListedLine(number, text, "partial" if gaps else None, ", ".join(gaps)))
    state = "has untaken branches" if any(line.mark for line in lines) else "every branch taken"
    return Listing(source.name, f"{source.file}:{source.first_line}, {state}", lines)


def _measure(subject: Subject, corpus: list[Packed]) -> tuple[float | None, list[_Function], Arcs]:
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


def _summary(subject: Subject, measurer: coverage.Coverage) -> tuple[float | None, list[_Function]]:
    data = measurer.get_data()
    files = sorted(
        file for file in data.measured_files() if subject.owns(file) and data.lines(file)
    )
    if not files:
        return None, []
    path = subject.scratch / f"coverage-{os.getpid()}.json"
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


def _source(subject: Subject, file: str, name: str, function: dict[str, Any]) -> _Function:
    numbers = [*function["executed_lines"], *function["missing_lines"]]
    first = min(function.get("start_line", numbers[0]), *numbers)
    return _Function(
        subject.settings.shown(file),
        name,
        first,
        [line.rstrip("\n") for line in linecache.getlines(file)[first - 1 : max(numbers)]],
        function["missing_lines"],
        [(start, end) for start, end in function["missing_branches"]],
    )
