"""The table that closes a run, and the lines under it."""

from __future__ import annotations

import io
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from blueprinting.gate.checks import COLUMNS
from blueprinting.gate.verdicts.report import Report, share
from blueprinting.schema.text import printable


def summary(reports: Sequence[Report], *, verbose: bool = False) -> str:
    lines = [_table(reports), *_skips(reports)]
    whose = defaultdict(list)  # so that a full disk, say, gets one line and not one a pass
    for report in reports:
        for line in (*report.notes, *report.remarks) if verbose else report.notes:
            whose[line].append(report.name)
    lines += [f"{_few(names)}: {line}" for line, names in whose.items()]
    return printable("\n".join(lines))


def tally(statuses: Counter[Any]) -> str:
    order = ("failed", "passed", "skipped", "xfailed")
    return ", ".join(f"{statuses[status]} {status}" for status in order if statuses[status])


def figures(report: Report) -> dict[str, str]:
    """The cells of one pass's row, by title."""
    return {
        "inputs": str(report.tried),
        "changed": share(report.rewritten, report.tried),
        "declined": share(report.declined, report.tried),
        **{column.title: report.figures.get(column.title, column.absent) for column in COLUMNS},
    }


def _table(reports: Sequence[Report]) -> str:
    from rich.console import Console  # slow to import, and workers print no table
    from rich.table import Column, Table

    numbers = (Column(title, justify="right") for title in figures(Report(name="")))
    table = Table("pass", "checks", *numbers, box=None, pad_edge=False)
    for report in reports:
        checks = tally(Counter(outcome.status for outcome in report.outcomes.values()))
        table.add_row(report.name, checks, *figures(report).values())
    text = io.StringIO()
    Console(file=text, width=500, color_system=None, markup=False, emoji=False).print(table)
    return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _skips(reports: Sequence[Report]) -> Iterator[str]:
    """Each reason once, however many tests and passes it holds for."""
    passes = defaultdict(list)
    for report in reports:
        for test, outcome in report.outcomes.items():
            if outcome.status == "skipped":
                passes[test, outcome.reason].append(report.name)
    tests = defaultdict(list)
    for (test, reason), names in passes.items():
        tests[reason, tuple(names)].append(test)
    for (reason, whose), skipped in tests.items():
        yield f"skipped {', '.join(skipped)} of {_few(whose)}: {reason}"


def _few(passes: Sequence[str]) -> str:
    return ", ".join(passes) if len(passes) <= 3 else f"{len(passes)} passes"
