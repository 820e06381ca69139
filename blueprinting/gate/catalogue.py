"""The passes of a project and their tests, as plain data. A worker imports the project for it."""

from __future__ import annotations

import sys
import traceback
from pathlib import Path
from typing import NamedTuple

from blueprinting.cases import read_cases
from blueprinting.discovery.found import Found
from blueprinting.discovery.project import Project
from blueprinting.discovery.settings import Settings
from blueprinting.errors import InputError, describe
from blueprinting.frames import is_installed, is_users
from blueprinting.gate.checks import CHECKS, test_for
from blueprinting.gate.checks.check import Concern
from blueprinting.gate.workers.jobs import Site
from blueprinting.gate.workers.watchdog import Activity, doing


class PassEntry(NamedTuple):
    name: str
    tests: list[str]
    is_swept_up: bool = False
    """Whether it came with an installed package, which the project has named only as a whole."""
    missing: str = ""
    """Why the pass cannot be built, if it cannot."""


class Catalogue(NamedTuple):
    passes: dict[str, PassEntry]
    import_errors: dict[str, str]
    """By module, the user's frames and the exception."""
    skipped: dict[str, str]
    """By module, why it asked to be skipped."""
    path: list[str]
    """`sys.path`, with the folders that the project was imported from."""

    @property
    def tests(self) -> dict[str, list[str]]:
        return {name: entry.tests for name, entry in self.passes.items()}


def catalogue_of(site: Site) -> Catalogue:
    """Raises InputError if a file that was named as input cannot serve."""
    project = site.project
    if not project.import_errors:
        _check_corpus(site.settings.corpus, project)
    names = dict.fromkeys(found.name for found in project.found)
    return Catalogue(
        {
            name: _entry([f for f in project.found if f.name == name], site.settings)
            for name in names
        },
        {name: _import_failure(name, error) for name, error in project.import_errors.items()},
        project.skipped,
        sys.path,
    )


def _entry(namesakes: list[Found], settings: Settings) -> PassEntry:
    found, is_swept_up = namesakes[0], _is_swept_up(namesakes[0], settings)
    if found.instance is None:
        return PassEntry(found.name, [test_for(Concern.RUNNING)], is_swept_up, found.missing)
    # The page and the recording of a shared contract are checked with the pass that declares it.
    checks = [check for check in CHECKS if check.needs_inputs or not found.is_variant]
    tests = [test for check in checks for test in check.tests(found.instance)]
    declaring = test_for(Concern.DECLARING)
    if len(namesakes) > 1 and declaring not in tests:
        tests.insert(0, declaring)
    return PassEntry(found.name, tests, is_swept_up)


def _is_swept_up(found: Found, settings: Settings) -> bool:
    module = sys.modules.get(found.module)
    is_named = found.module in settings.modules and not hasattr(module, "__path__")
    is_theirs = is_installed(getattr(module, "__file__", None) or "")
    return is_theirs and not is_named and found.name not in settings.named


def _import_failure(name: str, error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    return f"cannot import {name}\n{''.join(traceback.format_list(frames))}{describe(error)}"


def _check_corpus(corpus: tuple[Path, ...], project: Project) -> None:
    """Refuse a file that cannot be read, or that no pass takes, once and not for each pass."""
    schemas = {pass_.contract.source.schema_name for pass_ in project.passes}
    for path in filter(Path.is_file, corpus if schemas else ()):
        with doing(Activity(file=str(path))):
            cases = read_cases(path, project.binding_types)
        if schemas.isdisjoint(case.snapshot.schema_name for case in cases):
            raise InputError(
                f"{path} has no input for any pass: they take {', '.join(sorted(schemas))}"
            )
