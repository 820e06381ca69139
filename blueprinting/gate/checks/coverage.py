"""Line and branch coverage of the pass's own code is too low."""

from __future__ import annotations

import io
import json
import linecache
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from types import CodeType
from typing import TYPE_CHECKING, Any, NamedTuple

from blueprinting.cases import Case
from blueprinting.gate.checks.check import Check, Column
from blueprinting.gate.trials.own_code import OwnCode, run_regardless
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Trial
from blueprinting.gate.verdicts.report import PASSED, ListedLine, Listing, Verdict
from blueprinting.passes.state import Derivation

if TYPE_CHECKING:
    import coverage

Arcs = dict[str, list[tuple[int, int]]]

_COVERAGE = Column(20, "coverage")


class _Function(NamedTuple):
    """One function of the pass."""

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
        if not floor:
            report.only_measured.append(self.name)
        cases = list(map(self.subject.unpack, self.evidence.corpus))
        states = []
        for case in cases:
            with suppress(Blocked):
                states.append(self.subject.prepared(case))
        code = OwnCode(self.subject, states)
        if self.subject.settings.export_coverage:
            report.executed = _executed(self.subject, cases)
        code.forget_results()
        percent, functions = _measure(self.subject, states, code.functions)
        if percent is None or (code.is_a_shim and report.rewritten):
            reason = "does its work outside Python's functions, where coverage cannot see"
            if floor:
                return self.untested(f"{reason}; list this test in bp_known_failures")
            return Verdict("skipped", reason)
        # Rounded down, or a pass could be shown with the very figure that it falls short of.
        report.figures[_COVERAGE.title] = shown = f"{int(percent)}%"
        report.listings += map(_listing, functions)
        gaps = [line for function in functions for line in _gaps(function)]
        if percent >= floor:
            report.remarks += gaps
            return PASSED
        message = f"{report.name} has {shown} coverage, under the {floor:g}% required"
        if report.cut_short:
            return Verdict.blocked_by(report.cut_short)
        return Verdict.failed(self.name, message, "\n".join(gaps))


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


def _measure(
    subject: Subject, states: list[Derivation[Any]], own: set[CodeType]
) -> tuple[float | None, list[_Function]]:
    """The corpus reaches all that any input reached, so only it need be run under coverage.py."""
    names = defaultdict(set)
    for code in own:
        if Path(code.co_filename).is_file():
            names[os.path.realpath(code.co_filename)].add(code.co_qualname.replace("<locals>.", ""))
    if not names:
        return None, []
    with _measuring(list(names)) as measurer:
        run_regardless(subject, states)
    with redirect_stdout(io.StringIO()) as text:  # and not a file, for the disk may be full
        measurer.json_report(morfs=sorted(names), outfile="-", ignore_errors=True)
    reached = possible = 0
    functions = []
    for file, measured in json.loads(text.getvalue())["files"].items():
        path = os.path.realpath(file)
        for name, function in measured["functions"].items():
            counts = function["summary"]
            if name in names[path] and counts["num_statements"]:
                reached += counts["covered_lines"] + counts["covered_branches"]
                possible += counts["num_statements"] + counts["num_branches"]
                functions.append(_source(subject, path, name, function))
    return 100 * reached / possible if possible else None, functions


def _executed(subject: Subject, cases: list[Case]) -> Arcs:
    """For pytest-cov: all that whole transactions run, invariants and rules too."""
    with _measuring([subject.settings.root, *subject.own_paths]) as measurer:
        for case in cases:
            with suppress(Blocked):
                Trial(subject, case)
    data = measurer.get_data()
    return {file: data.arcs(file) or [] for file in data.measured_files() if subject.owns(file)}


@contextmanager
def _measuring(paths: Sequence[Path | str]) -> Iterator[coverage.Coverage]:
    import coverage

    # Without `include`, coverage.py leaves out installed packages. It takes patterns, which have no
    # way to escape a character, so any that is special becomes the wildcard for one.
    patterns = [re.sub(r"[][*?]", "?", os.path.realpath(path)) for path in paths]
    include = [*patterns, *(f"{pattern}/*" for pattern in patterns)]
    measurer = coverage.Coverage(data_file=None, branch=True, config_file=False, include=include)
    measurer.set_option("run:disable_warnings", ["no-data-collected", "already-imported"])
    with measurer.collect():
        yield measurer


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
