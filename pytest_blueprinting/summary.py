"""What the controlling process shows: progress while fuzzing, and the closing table."""

from __future__ import annotations

import io
import os
import threading
from collections import Counter

import msgspec
import pytest

from blueprinting import InputError
from blueprinting.project import load_project
from blueprinting.schema.text import printable
from pytest_blueprinting.settings import Settings
from pytest_blueprinting.verdicts import Report

_COLUMNS = ("checks", "inputs", "changed", "declined", "inconclusive", "coverage", "strength")
_PROGRESS_SECONDS = 2


class Summary:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self._config, self._settings = config, settings
        self._reports: dict[str, Report] = {}
        self._outcomes: dict[str, Counter[str]] = {}
        self._skips: dict[tuple[str, str], list[str]] = {}
        self._transactions: set[str] = set()
        self._closing: list[str] = []
        self._done = threading.Event()

    def pytest_sessionstart(self) -> None:
        if self._settings.fuzz:
            # A descriptor of our own, because pytest redirects the real one during each test.
            threading.Thread(target=self._show_progress, args=[os.dup(2)], daemon=True).start()

    def _show_progress(self, descriptor: int) -> None:
        shown: set[bytes] = set()
        with open(descriptor, "wb", buffering=0) as terminal:
            while not self._done.wait(max(_PROGRESS_SECONDS, (self._settings.fuzz or 0) / 20)):
                lines = {path.read_bytes() for path in self._settings.scratch.glob("progress-*")}
                terminal.write(b"".join(b"\nfuzzing " + line for line in sorted(lines - shown)))
                shown = lines

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if data := vars(report).get("bp_report"):
            about_pass = msgspec.json.decode(data, type=Report)
            self._reports[about_pass.name] = about_pass
        if report.when == "call" and report.nodeid.startswith("bp::"):
            _, name, test = report.nodeid.split("::")
            outcome = "xfailed" if hasattr(report, "wasxfail") else report.outcome
            self._outcomes.setdefault(name, Counter())[outcome] += 1
            if test == "transaction":
                self._transactions.add(outcome)
            if outcome == "skipped" and isinstance(report.longrepr, tuple | list):
                reason = report.longrepr[2].removeprefix("Skipped: ")
                self._skips.setdefault((test, reason), []).append(name)

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._done.set()
        if self._transactions == {"skipped"}:
            self._closing.append("ERROR: every pass was skipped, so the gate has checked nothing")
        if (name := self._config.getoption("bp_report")) and not self._config.option.collectonly:
            from pytest_blueprinting.html_report import write_report

            load_project(self._settings.root, self._settings.modules)  # xdist's controller has not

            try:
                write_report(
                    self._config.invocation_params.dir / name, list(self._reports.values())
                )
            except InputError as error:
                self._closing.append(f"ERROR: {error}")
        if self._closing and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if not self._outcomes:
            return
        terminalreporter.section("blueprinting")
        lines = [self._table(), *self._skip_lines()]
        for report in self._reports.values():
            lines += [f"{report.name}: {note}" for note in report.notes]
            if self._config.get_verbosity() > 0:
                lines += _blind_spots(report)
        terminalreporter.line(printable("\n".join(lines)))
        for line in self._closing:
            terminalreporter.line(printable(line), red=True, bold=True)

    def _skip_lines(self) -> list[str]:
        """Each reason once, however many tests it holds for."""
        by_reason: dict[tuple[str, tuple[str, ...]], list[str]] = {}
        for (test, reason), names in self._skips.items():
            by_reason.setdefault((reason, tuple(names)), []).append(test)
        lines = []
        for (reason, passes), tests in by_reason.items():
            whose = passes[0] if len(passes) == 1 else f"{len(passes)} passes"
            lines.append(f"skipped {', '.join(tests)} of {whose}: {reason}")
        return lines

    def _table(self) -> str:
        from rich.console import Console
        from rich.table import Column, Table

        columns = (
            Column(title, justify="left" if title == "checks" else "right") for title in _COLUMNS
        )
        table = Table("pass", *columns, box=None, pad_edge=False)
        for name, outcomes in self._outcomes.items():
            checks = ", ".join(
                f"{outcomes[o]} {o}"
                for o in ("failed", "passed", "skipped", "xfailed")
                if outcomes[o]
            )
            table.add_row(name, checks, *_figures(self._reports.get(name, Report(name=name))))
        text = io.StringIO()
        Console(file=text, width=500, color_system=None, markup=False, emoji=False).print(table)
        return "\n".join(line.rstrip() for line in text.getvalue().splitlines())


def _figures(report: Report) -> list[str]:
    def share(part: float, whole: float) -> str:
        # Only all is 100%, and only none is 0%.
        return (
            f"{min(max(round(100 * part / whole), part > 0), 99 + (part >= whole)):d}%"
            if whole
            else "-"
        )

    shown = sum(strength.shown for strength in report.strength.values())
    return [
        str(report.tried),
        share(report.changed, report.tried),
        share(report.declined, report.tried),
        str(report.inconclusive),
        "-" if report.coverage is None else share(report.coverage, 100),
        share(sum(strength.rejected for strength in report.strength.values()), shown),
    ]


def _blind_spots(report: Report) -> list[str]:
    lines = [
        f"{report.name}: {name} rejected {strength.rejected} of {strength.shown} corrupted outputs"
        + (f", and never noticed {', '.join(strength.unnoticed)}" if strength.unnoticed else "")
        for name, strength in report.strength.items()
    ]
    for test in ("scale", "coverage"):
        if (verdict := report.verdicts.get(test)) and verdict.status == "passed":
            lines += [f"{report.name}: {line}" for line in verdict.note.splitlines()]
    return lines
