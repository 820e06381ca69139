"""What the controlling process shows: progress while fuzzing, the closing table, the HTML page."""

from __future__ import annotations

from collections import defaultdict
from contextlib import ExitStack

import msgspec
import pytest

from blueprinting.errors import InputError
from blueprinting.gate.checks import test_for
from blueprinting.gate.checks.check import Concern
from blueprinting.gate.engine import Gate
from blueprinting.gate.reporting.html_report import write_report
from blueprinting.gate.reporting.progress import showing_progress
from blueprinting.gate.reporting.summary import summary
from blueprinting.gate.verdicts.outcomes import run_errors
from blueprinting.gate.verdicts.report import Report
from blueprinting.schema.text import printable


class Summary:
    def __init__(self, config: pytest.Config, gate: Gate) -> None:
        self._config, self._gate = config, gate
        self._reports: dict[str, Report] = {}
        self._ran: dict[str, set[str]] = defaultdict(set)
        self._errors: list[str] = []
        self._progress = ExitStack()

    def pytest_sessionstart(self) -> None:
        if seconds := self._gate.settings.fuzz:
            self._progress.enter_context(showing_progress(self._gate.scratch, seconds))

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if data := vars(report).get("bp_report"):
            about_pass = msgspec.json.decode(data, type=Report)
            self._reports[about_pass.name] = about_pass
        if report.when == "call" and report.nodeid.startswith("bp::"):
            _, name, test = report.nodeid.split("::")
            self._ran[name].add(test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        self._progress.close()
        reports = list(self._reports.values())
        for report in reports:  # after -x, some of a pass's tests have not run
            ran = self._ran[report.name]
            report.outcomes = {test: end for test, end in report.outcomes.items() if test in ran}
        self._errors += run_errors(reports, test_for(Concern.RUNNING))
        if (name := self._config.getoption("bp_report")) and not self._config.option.collectonly:
            try:
                write_report(self._config.invocation_params.dir / name, reports)
            except InputError as error:
                self._errors.append(str(error))
        if self._errors and session.exitstatus == pytest.ExitCode.OK:
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._reports:
            terminalreporter.section("blueprinting")
            is_verbose = self._config.get_verbosity() > 0
            terminalreporter.line(summary(list(self._reports.values()), verbose=is_verbose))
        for error in self._errors:
            terminalreporter.line(printable(f"ERROR: {error}"), red=True, bold=True)
