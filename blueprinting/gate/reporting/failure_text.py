"""A failed test, as the terminal shows it."""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from textwrap import indent

from blueprinting.diff import show_diff
from blueprinting.discovery.settings import test_id
from blueprinting.gate.verdicts.report import Failure, Report
from blueprinting.schema.text import printable

_LONGEST_LISTING = 60


def rerun_command(report: Report, test: str, options: Sequence[str]) -> str:
    """`options` are those without which the id would not mean the same test."""
    return shlex.join(["pytest", test_id(report.name, test), *options])


def failure_text(report: Report, test: str, options: Sequence[str]) -> str:
    rerun = f"  rerun:  {rerun_command(report, test, options)}"
    if reason := report.outcomes[test].reason:
        return printable(f"{reason}\n\n{rerun}")
    parts = []
    for failure in report.verdicts[test].failures:
        saved = [f"  saved:  {failure.saved}"] if failure.saved else []
        parts.append("\n".join((*_body(failure), "", rerun, *saved)))
    return printable("\n\n".join(parts))


def input_title(failure: Failure) -> str:
    if failure.size < failure.original_size:
        return f"input, reduced from {failure.original_size} entities to {failure.size}"
    return "input"


def _body(failure: Failure) -> list[str]:
    lines = [failure.message]
    if failure.before:
        lines += ["", f"  {input_title(failure)}", _clipped(failure.before.text, "    ")]
    if failure.session_text:
        lines.append(f"  session  {failure.session_text}")
    if failure.diff:
        lines += [
            f"  {failure.diff_title}",
            _clipped(show_diff(failure.diff) or "  (unchanged)", "  "),
        ]
    if failure.details:
        lines += ["", indent(failure.details, "  ")]
    return lines


def _clipped(text: str, margin: str) -> str:
    lines = text.splitlines()
    if len(lines) > _LONGEST_LISTING:
        lines[_LONGEST_LISTING:] = [f"... {len(lines) - _LONGEST_LISTING} more lines"]
    return indent("\n".join(lines), margin)
