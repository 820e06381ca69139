"""What the controlling process shows: progress while fuzzing, the closing table, the HTML page."""

from __future__ import annotations

from collections import defaultdict
from contextlib import ExitStack, suppress
from dataclasses import replace

import msgspec
import pytest

from blueprinting.discovery.settings import listed_modules
from blueprinting.errors import InputError
from blueprinting.gate.engine import Gate
from blueprinting.gate.reporting.html_report import Trouble, write_report
from blueprinting.gate.reporting.progress import showing_progress
from blueprinting.gate.reporting.summary import summary
from blueprinting.gate.verdicts.report import Report
from blueprinting.schema.text import printable
from pytest_blueprinting.options import rerun_options


class Summary:
    def __init__(self, config: pytest.Config, gate: Gate) -> None:
        self._config, self._gate = config, gate
        self._reports: dict[str, Report] = {}
        self._ran: dict[str, set[str]] = defaultdict(set)
        self._errors: list[str] = []
        self._troubles: list[Trouble] = []
        self._progress = ExitStack()

    def pytest_sessionstart(self) -> None:
        if seconds := self._gate.settings.fuzz:
            self._progress.enter_context(showing_progress(self._gate.scratch, seconds))

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._troubles.append(Trouble(f"error collecting {report.nodeid}", report.longreprtext))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if data := vars(report).get("bp_report"):
            about_pass = msgspec.json.decode(data, type=Report)
            self._reports[about_pass.name] = about_pass
        if report.when == "call" and report.nodeid.startswith("bp::"):
            _, name, test = report.nodeid.split("::")
            self._ran[name].add(test)
        elif report.failed:
            self._troubles.append(Trouble(report.nodeid, report.longreprtext))

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._progress.close()
        config, reports = self._config, list(self._reports.values())
        for report in reports:  # after -x, some of a pass's tests have not run
            ran = self._ran[report.name]
            report.outcomes = {test: end for test, end in report.outcomes.items() if test in ran}
        is_finished = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if is_finished and reports:
            strict = bool(config.getini("xfail_strict"))
            self._errors += [*self._gate.run_errors(reports, strict=strict), *self._unmatched()]
        if (name := config.getoption("bp_report")) and not config.option.collectonly:
            troubles = [*self._troubles, *map(Trouble, self._errors)]
            has_failed = any(end.status == "failed" for r in reports for end in r.outcomes.values())
            if session.exitstatus and not troubles and not (is_finished and has_failed):
                troubles.append(Trouble(f"pytest ended with exit code {int(session.exitstatus)}"))
            try:
                path = config.invocation_params.dir / name
                write_report(path, reports, troubles, rerun_options(config))
            except InputError as error:
                self._errors.append(str(error))
        if self._errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _unmatched(self) -> list[str]:
        patterns = self._gate.unmatched_known_failures()
        if patterns and self._config.option.bp_module:
            # They may well be about the modules that the project gates without this option.
            usual = replace(
                self._gate.settings,
                modules=listed_modules(self._config.getini("bp_modules")),
                corpus=(),
            )
            with suppress(InputError), Gate(usual, self._gate.scratch) as gate:
                patterns = [each for each in gate.unmatched_known_failures() if each in patterns]
        return [
            f"bp_known_failures: {each} matches no test; remove or correct it" for each in patterns
        ]

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._reports:
            terminalreporter.section("blueprinting")
            is_verbose = self._config.get_verbosity() > 0
            terminalreporter.line(summary(list(self._reports.values()), verbose=is_verbose))
        for error in self._errors:
            terminalreporter.line(printable(f"ERROR: {error}"), red=True, bold=True)
