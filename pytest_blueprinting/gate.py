"""The plugin proper: it collects the gate's tests and gives each its verdict."""

from __future__ import annotations

import os
import shutil
import sys
import tempfile
from collections import defaultdict
from collections.abc import Generator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import pytest

from blueprinting.errors import suggest
from blueprinting.project import Project, load_project
from blueprinting.schema.text import printable
from pytest_blueprinting import failures
from pytest_blueprinting.collection import GateFailure, GateTest, Passes
from pytest_blueprinting.conftests import find_conftests
from pytest_blueprinting.debugging import raise_inside_the_pass
from pytest_blueprinting.examination import examine
from pytest_blueprinting.options import check_corpus, read_settings, rerun_options
from pytest_blueprinting.plugin import pasted_id
from pytest_blueprinting.processes.pool import Pool
from pytest_blueprinting.settings import Settings
from pytest_blueprinting.subject import Subject
from pytest_blueprinting.summary import Summary
from pytest_blueprinting.verdicts import Report, Verdict


def enable(config: pytest.Config) -> None:
    if not hasattr(os, "fork"):
        raise pytest.UsageError("the gate runs passes in forked workers: use Linux, macOS or WSL")
    scratch = getattr(config, "workerinput", {}).get("bp_scratch")
    is_controller = scratch is None
    if scratch is None:
        scratch = tempfile.mkdtemp(prefix="blueprinting-")
        config.add_cleanup(lambda: shutil.rmtree(scratch, ignore_errors=True))
    settings = read_settings(config, Path(scratch))
    config.pluginmanager.register(Gate(config, settings), "blueprinting-gate")
    if is_controller:
        config.pluginmanager.register(Summary(config, settings), "blueprinting-summary")
        if config.pluginmanager.hasplugin("xdist"):
            from pytest_blueprinting.distribution import Distribution

            config.pluginmanager.register(Distribution(settings), "blueprinting-xdist")


class Gate:
    def __init__(self, config: pytest.Config, settings: Settings) -> None:
        self.config, self.settings = config, settings
        self._conftest_errors: dict[str, BaseException] = {}
        self._pasted: list[str] = []
        self._selected: dict[str, list[str]] = defaultdict(list)
        self._reports: dict[str, Future[Report]] = {}
        self._delivered: set[str] = set()
        self._unsent: list[Report] = []
        self._threads = ThreadPoolExecutor(min(8, os.cpu_count() or 1))

    @cached_property
    def _conftests(self) -> dict[Path, ModuleType]:
        plugins = self.config.pluginmanager.get_plugins()
        return find_conftests(self.settings.root, plugins, self._conftest_errors)

    @cached_property
    def project(self) -> Project:
        project = load_project(self.settings.root, self.settings.modules, self._conftests.values())
        project.import_errors |= self._conftest_errors
        return project

    @cached_property
    def _pool(self) -> Pool:
        coverage = sys.modules.get("coverage")
        is_measured = bool(coverage and coverage.Coverage.current())
        names = {path: module.__name__ for path, module in self._conftests.items()}
        return Pool(replace(self.settings, export_coverage=is_measured), names)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        """Take out the pasted ids, which pytest would look for on the disk."""
        self._pasted = list(filter(None, map(pasted_id, self.config.args)))
        # xdist's controller collects nothing, and must hand the ids on.
        if not self.config.pluginmanager.hasplugin("dsession"):
            self.config.args = [a for a in self.config.args if not pasted_id(a)]
            # Before any test module, so that they import the project's own code.
            check_corpus(self.settings, self.project)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Session):
            passes = Passes.from_parent(collector, name="bp", nodeid="bp")
            passes.gate = self
            report.result.append(passes)
        return report

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        def is_asked_for(item: pytest.Item, id: str) -> bool:
            return item.nodeid == id or item.nodeid.startswith((f"{id.rstrip(':')}::", f"{id}["))

        for id in self._pasted:
            if not self.project.import_errors and not any(is_asked_for(i, id) for i in items):
                raise pytest.UsageError(
                    f"not found: {id}; {suggest(id, (i.nodeid for i in items))}"
                )
        if self._pasted:
            items[:] = [
                item
                for item in items
                if not isinstance(item, GateTest)
                or any(is_asked_for(item, id) for id in self._pasted)
            ]

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        for item in session.items:
            if isinstance(item, GateTest):
                self._selected[item.pass_name].append(item.name)

    def run_test(self, pass_name: str, test: str) -> None:
        __tracebackhide__ = True
        found = next(found for found in self.project.found if found.name == pass_name)
        if found.instance is None:
            pytest.skip(printable(f"{pass_name} {found.missing}"))
        report, id = self._report(pass_name), f"bp::{pass_name}::{test}"
        verdict = report.verdicts.get(test, Verdict("skipped", "it could not run"))
        # A skip must not turn a run green when what blocks it was not selected.
        blocker = verdict.note.removeprefix("blocked by ") if verdict.status == "skipped" else ""
        if report.has_failed(blocker) and blocker not in self._selected[pass_name]:
            raise GateFailure(
                f"{pass_name} could not be checked, because bp::{pass_name}::{blocker} fails"
            )
        if verdict.status == "skipped":
            pytest.skip(printable(verdict.note))
        if verdict.status == "failed":
            if reason := self.settings.known_failure(pass_name, test):
                pytest.xfail(reason)
            failure = GateFailure(failures.show(verdict.failures, id, rerun_options(self.config)))
            if self.config.getoption("usepdb", False):
                raise_inside_the_pass(self._subject(pass_name), verdict.failures[0], failure)
            raise failure

    def _subject(self, name: str) -> Subject:
        return Subject(self.settings, self.project, self.project.named(name))

    def _report(self, name: str) -> Report:
        """Alone, examine the passes side by side. Under xdist, only the one that we are given."""
        if name not in self._reports:
            ahead = () if hasattr(self.config, "workerinput") else self._selected
            runnable = {found.name for found in self.project.found if found.instance}
            for each in dict.fromkeys((name, *ahead)):
                if each in runnable:
                    subject, tests = self._subject(each), self._selected[each]
                    self._reports[each] = self._threads.submit(examine, subject, self._pool, tests)
        report = self._reports[name].result()
        if name not in self._delivered:
            self._delivered.add(name)
            _export_coverage(report)
            known = {
                test: Verdict("skipped", f"a known failure: {reason}")
                for test in filter(report.has_failed, report.verdicts)
                if (reason := self.settings.known_failure(name, test))
            }
            self._unsent.append(msgspec.structs.replace(report, verdicts=report.verdicts | known))
        return report

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self) -> Generator[None, Any, Any]:
        """A pass's report rides on one of its tests, which also takes it through xdist."""
        outcome = yield
        if self._unsent:
            outcome.bp_report = msgspec.json.encode(self._unsent.pop()).decode()
        return outcome

    def pytest_sessionfinish(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        if "_pool" in vars(self):
            self._pool.close()
        self._threads.shutdown()

    pytest_unconfigure = pytest_sessionfinish


def _export_coverage(report: Report) -> None:
    """Tell pytest-cov what the worker executed."""
    arcs, report.arcs = report.arcs, {}
    if arcs and (current := sys.modules["coverage"].Coverage.current()):
        data = current.get_data()
        arcs = {file: found for file, found in arcs.items() if file in data.measured_files()}
        if current.get_option("run:branch"):
            data.add_arcs(arcs)
        else:
            data.add_lines(
                {f: {n for arc in found for n in arc if n > 0} for f, found in arcs.items()}
            )
