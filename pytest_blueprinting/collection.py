"""The gate's tests, `bp::<pass>::<check>`, which come from no file."""

from __future__ import annotations

import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from blueprinting.errors import describe
from blueprinting.project import Found
from pytest_blueprinting.checks import CHECKS
from pytest_blueprinting.subject import is_users

if TYPE_CHECKING:
    from pytest_blueprinting.gate import Gate


class Passes(pytest.Collector):
    gate: Gate

    def collect(self) -> Iterator[pytest.Collector]:
        project, settings = self.gate.project, self.gate.settings
        for name, error in project.import_errors.items():
            broken = BrokenModule.from_parent(self, name=name)
            broken.error = error
            yield broken
        if not project.found and not project.import_errors:
            where = ", ".join(settings.modules) or str(settings.root)
            raise self.CollectError(
                f"found no pass in {where}. Declare one with @derivation, adopt() one, "
                "or name the module that has them with --bp-module"
            )
        for name in dict.fromkeys(found.name for found in project.found):
            checks = PassChecks.from_parent(self, name=name)
            checks.gate, checks.namesakes = self.gate, [f for f in project.found if f.name == name]
            yield checks


class BrokenModule(pytest.Collector):
    error: BaseException

    def collect(self) -> Iterator[pytest.Item]:
        frames = [f for f in traceback.extract_tb(self.error.__traceback__) if is_users(f.filename)]
        text = "".join(traceback.format_list(frames))
        raise self.CollectError(f"cannot import {self.name}\n{text}{describe(self.error)}")


class PassChecks(pytest.Collector):
    gate: Gate
    namesakes: list[Found]

    def collect(self) -> Iterator[pytest.Item]:
        pass_ = self.namesakes[0].instance
        tests = (
            [test for check in CHECKS for test in check.tests(pass_)] if pass_ else ["transaction"]
        )
        if len(self.namesakes) > 1 and pass_ and "contract" not in tests:
            tests.insert(0, "contract")
        for test in tests:
            # With its id spelled out, pytest takes the brackets as `--lf` will when it reads it.
            item = GateTest.from_parent(self, name=test, nodeid=f"{self.nodeid}::{test}")
            item.gate, item.pass_name = self.gate, self.name
            item.add_marker(pytest.mark.bp)
            yield item


class GateTest(pytest.Item):
    gate: Gate
    pass_name: str

    def runtest(self) -> None:
        __tracebackhide__ = True
        self.gate.run_test(self.pass_name, self.name)

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.config.rootpath / "bp", 0, self.nodeid

    def repr_failure(self, excinfo: Any, style: Any = None) -> Any:
        return (
            str(excinfo.value)
            if isinstance(excinfo.value, GateFailure)
            else super().repr_failure(excinfo)
        )


class GateFailure(Exception):
    """Its text is the whole report, so no traceback is shown."""
