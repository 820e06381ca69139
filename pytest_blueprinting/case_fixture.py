"""`bp_case`: a test of the user's own, run on the inputs that the gate would generate."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from random import Random
from textwrap import indent
from typing import Any

import pytest

from blueprinting import (
    Derivation,
    PassError,
    PassManager,
    Pipeline,
    Session,
    Snapshot,
    Unsupported,
)
from blueprinting.cases import Case
from blueprinting.project import load_project
from blueprinting.schema.text import printable
from pytest_blueprinting.conftests import find_conftests
from pytest_blueprinting.failures import reduce_case
from pytest_blueprinting.options import read_settings
from pytest_blueprinting.search.sources import Sources
from pytest_blueprinting.subject import Subject

_DEFAULT_INPUTS = 100


@dataclass(frozen=True)
class PassCase:
    """One input of the marked pass."""

    snapshot: Snapshot[Any]
    session: Session
    pipeline: Pipeline
    """The pass, after the producers of the analyses that it requires."""

    @property
    def ir(self) -> Any:
        return self.snapshot.ir

    def run(self) -> Derivation[Any]:
        """Run the pass. If it declines, and the test lets that through, the case is not counted."""
        return PassManager(replay=True).run(self.pipeline, self.snapshot, self.session)


@contextmanager
def looping_over_cases(request: pytest.FixtureRequest) -> Iterator[None]:
    item, subject = request.node, _subject(request)
    test = item.obj

    def on_every_case(**arguments: Any) -> None:
        __tracebackhide__ = True
        pipeline = Pipeline(*subject.with_producers(subject.pass_))
        _run(subject, lambda case: test(**arguments | {"bp_case": PassCase(*case, pipeline)}))

    item.obj = on_every_case
    try:
        yield
    finally:
        item.obj = test


def _subject(request: pytest.FixtureRequest) -> Subject:
    marker = request.node.get_closest_marker("bp")
    if marker is None or len(marker.args) != 1 or not hasattr(marker.args[0], "contract"):
        pytest.fail("bp_case needs the marker @pytest.mark.bp(ThePass)", pytrace=False)
    pass_ = marker.args[0]() if isinstance(marker.args[0], type) else marker.args[0]
    settings = read_settings(request.config, Path())
    conftests = find_conftests(settings.root, request.config.pluginmanager.get_plugins(), {})
    loaded = [sys.modules[type(pass_).__module__], *conftests.values()]
    return Subject(settings, load_project(settings.root, settings.modules, loaded), pass_)


def _run(subject: Subject, test: Callable[[Case], object]) -> None:
    __tracebackhide__ = True

    def outcome(case: Case) -> type | None:
        try:
            test(case)
        except (Exception, pytest.fail.Exception) as error:  # noqa: BLE001 - raised again below
            return Unsupported if isinstance(error, PassError) and error.declined else type(error)
        return None

    random, sources = Random(subject.settings.seed), Sources(subject)
    count = _DEFAULT_INPUTS if subject.settings.inputs is None else subject.settings.inputs
    cases = chain(sources.given(random), (sources.fresh(random, 2 + n % 24) for n in range(count)))
    accepted = 0
    for case in cases:
        if (kind := outcome(case)) not in (None, Unsupported):
            case = reduce_case(subject, case, lambda c: outcome(c) is kind, 1000)
            note = printable(
                f"bp_case, reduced, with {case.session}:\n{indent(str(case.snapshot), '  ')}"
            )
            try:
                test(case)
            except BaseException as error:
                error.add_note(note)
                raise
            pytest.fail(f"the test failed once, but not when run again\n{note}")
        accepted += kind is None
    if not accepted:
        pytest.fail(f"{subject.name} accepted no input, so the test checked nothing", pytrace=False)
