"""The gate's tests, `bp::<pass>::<check>`, which come from no file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from blueprinting.gate.catalogue import Catalogue, PassEntry

RunTest = Callable[[str, str], None]


class GateFailure(Exception):
    """Its text is the whole report, so no traceback is shown."""


class Passes(pytest.Collector):
    catalogue: Catalogue
    run_test: RunTest
    searched: str
    """Where passes were looked for."""

    def collect(self) -> Iterator[pytest.Collector]:
        if not self.catalogue.passes and not self.catalogue.import_errors:
            skips = (f"\n{name} is skipped: {why}" for name, why in self.catalogue.skipped.items())
            raise self.CollectError(
                f"found no pass in {self.searched}. Declare one with @derivation, adopt() one, "
                f"or name the module that has them with --bp-module{''.join(skips)}"
            )
        for name in (*self.catalogue.import_errors, *self.catalogue.skipped):
            absent = AbsentModule.from_parent(self, name=name)
            absent.catalogue = self.catalogue
            yield absent
        for entry in self.catalogue.passes.values():
            checks = PassChecks.from_parent(self, name=entry.name)
            checks.entry, checks.run_test = entry, self.run_test
            yield checks


class AbsentModule(pytest.Collector):
    catalogue: Catalogue

    def collect(self) -> Iterator[pytest.Item]:
        if reason := self.catalogue.skipped.get(self.name):
            pytest.skip(f"{self.name}: {reason}", allow_module_level=True)
        raise self.CollectError(self.catalogue.import_errors[self.name])


class PassChecks(pytest.Collector):
    """Not a `pytest.File`: `--lf` leaves out those that are not on the disk."""

    entry: PassEntry
    run_test: RunTest

    def collect(self) -> Iterator[pytest.Item]:
        for test in self.entry.tests:
            # With its id spelled out, pytest takes the brackets as `--lf` will when it reads it.
            item = GateTest.from_parent(self, name=test, nodeid=f"{self.nodeid}::{test}")
            item.pass_name, item.run_test = self.name, self.run_test
            item.add_marker("bp")
            if self.config.pluginmanager.hasplugin("timeout"):
                # A pass's first test waits for all of its checks, and the gate has its own limits.
                item.add_marker(pytest.mark.timeout(0))
            yield item


class GateTest(pytest.Item):
    pass_name: str
    run_test: RunTest

    def runtest(self) -> None:
        __tracebackhide__ = True
        self.run_test(self.pass_name, self.name)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / "bp", 0, self.nodeid

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        if isinstance(excinfo.value, GateFailure):
            return str(excinfo.value)
        return super().repr_failure(excinfo)
