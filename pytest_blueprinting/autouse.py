"""The environment variables that a project's autouse fixtures set, which a pass may read."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType

import pytest

from pytest_blueprinting.collection import GateTest


def variables_of_fixtures(first: GateTest) -> dict[str, str]:
    """Set the fixtures up for an unreported test, and tear them down before the gate's `first`.

    They must not last, for one may forbid sockets or patch what the gate itself calls.
    """
    before, variables = dict(os.environ), dict[str, str]()

    def note_variables(request: pytest.FixtureRequest) -> None:
        for name in autouse:
            with _ignoring_failure():
                request.getfixturevalue(name)
        variables.update(os.environ.items() - before.items())

    # A fixture of module scope needs a module to belong to.
    module = pytest.Module.from_parent(first.parent, path=first.config.rootpath / "bp")
    module.obj = ModuleType("bp")
    probe = pytest.Function.from_parent(module, name="fixtures", callobj=note_variables)
    probe.add_marker("bp")
    autouse, probe.fixturenames = probe.fixturenames, ["request"]
    # The project's own tests share fixtures of session scope, and count on one set-up and teardown.
    is_alone = all(isinstance(item, GateTest) for item in first.session.items)
    with _ignoring_failure():
        probe.ihook.pytest_runtest_setup(item=probe)
        probe.ihook.pytest_runtest_call(item=probe)
    with _ignoring_failure():
        probe.ihook.pytest_runtest_teardown(item=probe, nextitem=None if is_alone else first)
    return variables


@contextmanager
def _ignoring_failure() -> Iterator[None]:
    """The gate needs no fixture, so one that skips, or lacks its database, must not stop it."""
    try:
        yield
    except (KeyboardInterrupt, pytest.exit.Exception):
        raise
    except BaseException:  # noqa: BLE001 - pytest's outcomes, and groups of them, are no Exception
        return
