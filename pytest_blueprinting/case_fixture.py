"""`bp_case`: a test of the user's own, run on the inputs that the gate would generate."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from textwrap import indent
from typing import Any

import pytest

from blueprinting import Pass, PassError
from blueprinting.gate.in_process import PassCase, PassCases
from blueprinting.schema.text import printable
from pytest_blueprinting.options import read_settings


@contextmanager
def looping_over_cases(request: pytest.FixtureRequest) -> Iterator[None]:
    item, pass_ = request.node, _marked_pass(request)
    test, cases = item.obj, PassCases(read_settings(request.config), pass_)

    def on_every_case(**arguments: Any) -> None:
        __tracebackhide__ = True
        _run(pass_, cases, lambda case: test(**arguments | {"bp_case": case}))

    item.obj = on_every_case
    try:
        yield
    finally:
        item.obj = test


def _marked_pass(request: pytest.FixtureRequest) -> Pass:
    marker = request.node.get_closest_marker("bp")
    if marker is None or len(marker.args) != 1 or not hasattr(marker.args[0], "contract"):
        pytest.fail("bp_case needs the marker @pytest.mark.bp(ThePass)", pytrace=False)
    pass_: Pass = marker.args[0]() if isinstance(marker.args[0], type) else marker.args[0]
    return pass_


def _run(pass_: Pass, cases: PassCases, test: Callable[[PassCase], object]) -> None:
    __tracebackhide__ = True

    def attempt(case: PassCase) -> BaseException | None:
        try:
            test(case)
        except (Exception, pytest.fail.Exception) as error:  # noqa: BLE001 - raised again below
            return error
        return None

    accepted = 0
    for case in cases:
        error = attempt(case)
        if error is None:
            accepted += 1
        elif not (isinstance(error, PassError) and error.declined):
            _fail_on(cases.reduced(case, error, attempt), test)
    if not accepted:
        name = pass_.contract.name
        pytest.fail(f"{name} accepted no input, so the test checked nothing", pytrace=False)


def _fail_on(case: PassCase, test: Callable[[PassCase], object]) -> None:
    __tracebackhide__ = True
    note = printable(f"bp_case, reduced, with {case.session}:\n{indent(str(case.snapshot), '  ')}")
    try:
        test(case)
    except BaseException as error:
        error.add_note(note)
        raise
    pytest.fail(f"the test failed once, but not when run again\n{note}")
