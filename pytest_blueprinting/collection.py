"""The gate's tests, `bp::<pass>::<check>`, which come from no file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from types import ModuleType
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
            path, id = self.config.rootpath / "bp", f"bp::{entry.name}"
            checks = PassChecks.from_parent(self, path=path, name=entry.name, nodeid=id)
            checks.obj = ModuleType(entry.name)
            checks.entry, checks.run_test = entry, self.run_test
            yield checks


class AbsentModule(pytest.Collector):
    catalogue: Catalogue

    def collect(self) -> Iterator[pytest.Item]:
        if reason := self.catalogue.skipped.get(self.name):
            pytest.skip(f"{self.name}: {reason}", allow_module_level=True)
        raise self.CollectError(self.catalogue.import_errors[self.name])


class PassChecks(pytest.Module):
    """A module with no file, so that a conftest's autouse fixtures of any scope have a home."""

    entry: PassEntry
    run_test: RunTest

    def collect(self) -> list[pytest.Item]:
        return list(map(self._item, self.entry.tests))

    def _item(self, test: str) -> GateTest:
        def run(request: pytest.FixtureRequest) -> None:
            __tracebackhide__ = True
            # A fixture may set a variable that the pass reads. But the gate needs none of them,
            # so one that skips, or fails for want of a database, must not take it along.
            for name in autouse:
                with suppress(Exception, pytest.skip.Exception, pytest.fail.Exception):
                    request.getfixturevalue(name)
            self.run_test(self.name, test)

        item = GateTest.from_parent(self, name=test, callobj=run)
        autouse, item.fixturenames = item.fixturenames, ["request"]
        item.pass_name = self.name
        item.add_marker("bp")
        if self.config.pluginmanager.hasplugin("timeout"):
            # A pass's first test waits for all of its checks, and the gate has limits of its own.
            item.add_marker(pytest.mark.timeout(0))
        return item


class _WithSpelledId(pytest.Item):
    """With its id spelled out, pytest takes the brackets as `--lf` will when it reads it."""

    def __init__(self, name: str, parent: pytest.Collector, **keywords: Any) -> None:
        super().__init__(name, parent, **keywords | {"nodeid": f"{parent.nodeid}::{name}"})


class GateTest(pytest.Function, _WithSpelledId):
    pass_name: str

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, 0, self.nodeid

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        if isinstance(excinfo.value, GateFailure):
            return str(excinfo.value)
        return super().repr_failure(excinfo)
