"""The passes of a project and their tests, as plain data. A worker imports the project for it."""

from __future__ import annotations

import sys
import traceback
from pathlib import Path
from typing import NamedTuple

from blueprinting.cases import read_cases
from blueprinting.discovery.project import Found, Project
from blueprinting.errors import InputError, describe
from blueprinting.frames import is_users
from blueprinting.gate.checks import CHECKS, test_for
from blueprinting.gate.checks.check import Concern
from blueprinting.gate.workers.jobs import Site


class PassEntry(NamedTuple):
    name: str
    tests: list[str]
    adopted: bool = False
    missing: str = ""
    """Why the pass cannot be built, if it cannot."""


class Catalogue(NamedTuple):
    passes: dict[str, PassEntry]
    import_errors: dict[str, str]
    """By module, the user's frames and the exception."""
    path: list[str]
    """`sys.path`, with the folders that the project was imported from."""


def catalogue_of(site: Site) -> Catalogue:
    """Raises InputError if a file that was named as input cannot serve."""
    project = site.project
    if not project.import_errors:
        _check_corpus(site.settings.corpus, project)
    names = dict.fromkeys(found.name for found in project.found)
    return Catalogue(
        {name: _entry([f for f in project.found if f.name == name]) for name in names},
        {name: _import_failure(name, error) for name, error in project.import_errors.items()},
        sys.path,
    )


def _entry(namesakes: list[Found]) -> PassEntry:
    found = namesakes[0]
    if found.instance is None:
        return PassEntry(found.name, [test_for(Concern.RUNNING)], missing=found.missing)
    tests = [test for check in CHECKS for test in check.tests(found.instance)]
    declaring = test_for(Concern.DECLARING)
    if len(namesakes) > 1 and declaring not in tests:
        tests.insert(0, declaring)
    return PassEntry(found.name, tests, found.instance.contract.adopted)


def _import_failure(name: str, error: BaseException) -> str:
    frames = [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]
    return f"cannot import {name}\n{''.join(traceback.format_list(frames))}{describe(error)}"


def _check_corpus(corpus: tuple[Path, ...], project: Project) -> None:
    """Refuse a file that cannot be read, or that no pass takes, once and not for each pass."""
    schemas = {pass_.contract.source.schema_name for pass_ in project.passes}
    for path in filter(Path.is_file, corpus if schemas else ()):
        cases = read_cases(path, project.binding_types)
        if schemas.isdisjoint(case.snapshot.schema_name for case in cases):
            raise InputError(
                f"{path} has no input for any pass: they take {', '.join(sorted(schemas))}"
            )
