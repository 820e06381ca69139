"""Handing a failure of the gate back to the gate, which alone can judge it."""

from __future__ import annotations

import argparse
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from blueprinting.cases import REPRODUCER_FORMAT, Case, Document
from blueprinting.cli.terminal import note, say
from blueprinting.discovery.configuration import find_root, read_configuration
from blueprinting.discovery.layout import put_on_path
from blueprinting.discovery.settings import Settings, listed_modules, test_id
from blueprinting.errors import InputError
from blueprinting.files import naming
from blueprinting.passes.names import NAME

if TYPE_CHECKING:
    from blueprinting.gate.verdicts.report import Report

_CHECK = re.compile(rf"{NAME.pattern}(\[{NAME.pattern}\])?")


class FailedTest(NamedTuple):
    pass_name: str
    test: str

    def __str__(self) -> str:
        return test_id(*self)


class Rerun(NamedTuple):
    failed: bool
    reduced: Path | None
    """Where the gate saved the input, once it had reduced it."""


def failed_test(content: list[Case] | Document, path: str) -> FailedTest | None:
    """The test that a file failed, if the gate saved it. Its IR need not be importable here."""
    if not isinstance(content, Document) or not REPRODUCER_FORMAT.describes(content.data):
        return None
    with naming(path):
        body = REPRODUCER_FORMAT.open(content.data)
        if body.get("check") is None:
            return None
        for key, pattern in (("pass", NAME), ("check", _CHECK)):
            if not isinstance(body[key], str) or not pattern.fullmatch(body[key]):
                raise InputError(f"{key}: {body[key]!r} is not the name of a {key}")
        if path == "-":
            raise InputError("the gate cannot read a pipe; name the file")
    return FailedTest(body["pass"], body["check"])


def rerun(failed: FailedTest, path: str, modules: Sequence[str]) -> Rerun:
    """Run one test on one file, and print how it ends."""
    # The other commands need none of the gate, which takes as long to import as they take to run.
    from blueprinting.gate.checks import test_for
    from blueprinting.gate.checks.check import Concern
    from blueprinting.gate.engine import run_gate
    from blueprinting.gate.reporting.failure_text import failure_text

    def run(settings: Settings) -> Report:
        return run_gate(settings, {failed.pass_name: [failed.test]})[0]

    settings = _settings(Path(path).absolute(), modules)
    options = [f"--bp-corpus={path}", *(f"--bp-module={name}" for name in modules)]
    report = run(replace(settings, inputs=0))
    if failed.test == test_for(Concern.REPEATING) and not report.has_failed(failed.test):
        note("note: it passes alone; trying it among other inputs, since state may leak from them")
        report = run(settings)
    else:
        options.append("--bp-inputs=0")
    outcome = report.outcomes[failed.test]
    if outcome.status != "failed":
        say(f"{failed} {outcome.status}" + (f": {outcome.reason}" if outcome.reason else ""))
        return Rerun(False, None)
    say(failure_text(report, failed.test, options))
    saved = [f.saved for f in report.failures if f.test == failed.test and f.saved]
    return Rerun(True, settings.root / saved[0] if saved else None)


def _settings(file: Path, modules: Sequence[str]) -> Settings:
    """As pytest would make them here, less the known failures: this one was asked for."""
    root = find_root(Path.cwd())
    configuration = read_configuration(root)
    for folder in (Path.cwd(), *(root / name for name in reversed(configuration.pythonpath))):
        put_on_path(folder)
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    parser.add_argument("--bp-module", action="append", default=[])
    parser.add_argument("--bp-timeout", type=float, default=Settings.timeout)
    parser.add_argument("--bp-memory", type=int, default=Settings.memory)
    added = parser.parse_known_args(configuration.addopts)[0]
    listed = [*added.bp_module, *modules] or configuration.bp_modules
    conftest = root / "conftest.py"
    return Settings(
        root,
        modules=listed_modules(listed),
        conftests={conftest: "conftest"} if conftest.exists() else {},
        corpus=(file,),
        timeout=added.bp_timeout,
        memory=added.bp_memory,
    )
