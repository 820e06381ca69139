"""The gate inside a pytest session: collecting its tests, and giving each its outcome."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec
import pytest

from blueprinting.errors import InputError, WriteError, suggest
from blueprinting.gate.engine import Gate
from blueprinting.gate.in_process import Here, traceback_into_the_pass
from blueprinting.gate.reporting.failure_text import failure_text
from blueprinting.gate.verdicts.report import Report
from blueprinting.schema.text import printable
from pytest_blueprinting.autouse import variables_of_fixtures
from pytest_blueprinting.collection import GateFailure, GateTest, Passes
from pytest_blueprinting.options import read_settings, rerun_options
from pytest_blueprinting.plugin import pasted_id
from pytest_blueprinting.summary import Summary


def enable(config: pytest.Config) -> None:
    # Under pytest-xdist this runs in the controller, and then in each of its workers.
    shared = getattr(config, "workerinput", {}).get("bp_scratch")
    try:
        gate = Gate(read_settings(config), shared and Path(shared))
    except InputError as error:
        raise pytest.UsageError(printable(str(error))) from None
    config.add_cleanup(gate.close)
    config.pluginmanager.register(GateSession(config, gate), "blueprinting-gate")
    if shared is None:
        config.pluginmanager.register(Summary(config, gate), "blueprinting-summary")
        if config.pluginmanager.hasplugin("xdist"):
            from pytest_blueprinting.distribution import Distribution

            config.pluginmanager.register(Distribution(gate.scratch), "blueprinting-xdist")


class GateSession:
    def __init__(self, config: pytest.Config, gate: Gate) -> None:
        self._config, self._gate = config, gate
        self._pasted: list[str] = []
        self._selected: dict[str, list[str]] = defaultdict(list)
        self._reports: dict[str, Future[Report]] = {}
        self._delivered: set[str] = set()
        self._unsent: list[Report] = []
        self._variables: dict[str, str] | None = None

    def pytest_collection(self) -> None:
        """xdist's controller answers this hook before us, and so hands pasted ids on untouched."""
        arguments = self._config.args
        self._pasted = list(filter(None, map(pasted_id, arguments)))
        self._config.args = [a for a in arguments if not pasted_id(a)]  # which are not on the disk
        try:
            path = self._gate.catalogue.path
        except InputError as error:
            raise pytest.UsageError(printable(str(error))) from None
        # Before any test module is imported, so that it gets the project's own code too.
        sys.path[:] = dict.fromkeys((*path, *sys.path))
        if self._gate.settings.export_coverage and not self._gate.catalogue.import_errors:
            Here(self._gate.settings, self._gate.scratch)  # pytest-cov counts only what is imported

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            settings = self._gate.settings
            passes = Passes.from_parent(collector, name="bp", nodeid="bp")
            passes.catalogue, passes.run_test = self._gate.catalogue, self._run_test
            passes.searched = ", ".join(settings.modules) or str(settings.root)
            report.result.append(passes)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        for id in () if self._gate.catalogue.import_errors else self._pasted:
            if not any(_is_asked_for(item, id) for item in items):
                known = (item.nodeid for item in items)
                raise pytest.UsageError(f"not found: {id}; {suggest(id, known)}")
        if self._pasted:
            items[:] = [
                item
                for item in items
                if not isinstance(item, GateTest)
                or any(_is_asked_for(item, id) for id in self._pasted)
            ]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if isinstance(item, GateTest):
                self._selected[item.pass_name].append(item.name)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        if isinstance(item, GateTest) and self._variables is None:
            self._variables = variables_of_fixtures(item)
        return (yield)

    @contextmanager
    def _variables_set(self) -> Iterator[None]:
        with pytest.MonkeyPatch.context() as patch:
            for name, value in (self._variables or {}).items():
                patch.setenv(name, value)
            yield

    def _run_test(self, pass_name: str, test: str) -> None:
        __tracebackhide__ = True
        report = self._report(pass_name)
        outcome = report.outcomes[test]
        if outcome.status == "skipped":
            pytest.skip(printable(outcome.reason))
        if outcome.status == "xfailed":
            pytest.xfail(outcome.reason)
        if outcome.status == "failed":
            failure = GateFailure(failure_text(report, test, rerun_options(self._config)))
            if self._config.getoption("usepdb", False) and not outcome.reason:
                subject = Here(self._gate.settings, self._gate.scratch).subject(pass_name)
                first = report.verdicts[test].failures[0]
                with self._variables_set():
                    failure.with_traceback(traceback_into_the_pass(subject, first))
            raise failure

    def _report(self, name: str) -> Report:
        """Alone, check the passes side by side. Under xdist, only the one that we are given."""
        if name not in self._reports:
            ahead = () if hasattr(self._config, "workerinput") else self._selected
            with self._variables_set():
                for each in dict.fromkeys((name, *ahead)):
                    self._reports[each] = self._gate.start(each, self._selected[each])
        try:
            report = self._reports[name].result()
        except WriteError as error:
            pytest.exit(printable(str(error)), pytest.ExitCode.USAGE_ERROR)
        if name not in self._delivered:
            self._delivered.add(name)
            _export_coverage(report)
            self._unsent.append(report)
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        """A pass's report rides on one of its tests, which also takes it through xdist."""
        outcome = yield
        if self._unsent:
            outcome.bp_report = msgspec.json.encode(self._unsent.pop()).decode()
        return outcome

    @pytest.hookimpl(trylast=True)
    def pytest_sessionfinish(self) -> None:
        self._gate.close()


def _is_asked_for(item: pytest.Item, id: str) -> bool:
    return item.nodeid == id or item.nodeid.startswith((f"{id.rstrip(':')}::", f"{id}["))


def _export_coverage(report: Report) -> None:
    """Tell pytest-cov what the workers executed."""
    arcs, report.executed = report.executed, {}
    if arcs and (current := sys.modules["coverage"].Coverage.current()):
        data = current.get_data()
        arcs = {file: found for file, found in arcs.items() if file in data.measured_files()}
        if current.get_option("run:branch"):
            data.add_arcs(arcs)
        else:
            data.add_lines(
                {f: {n for arc in found for n in arc if n > 0} for f, found in arcs.items()}
            )
