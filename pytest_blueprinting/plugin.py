"""The pytest entry point. It only adds options: the rest is imported when it is asked for."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from blueprinting.gate.in_process import PassCase

_ENABLING = ("bp_replay", "bp_module", "bp_corpus", "bp_fuzz", "bp_update", "bp_report")

# onnxruntime starts its telemetry at import, which may be in a conftest. Workers inherit this.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("blueprinting", "gating compiler passes").addoption
    add("--bp-replay", action="store_true", help="add generated tests for every pass")
    add(
        "--bp-module",
        action="append",
        metavar="NAME",
        help="gate the passes of this module or package (default: the project's own)",
    )
    add("--bp-corpus", action="append", metavar="PATH", help="also try this file, or folder")
    add("--bp-inputs", type=int, metavar="N", help="generate exactly N inputs for each pass")
    add("--bp-seed", type=int, default=0, metavar="N", help="vary the generated inputs")
    add("--bp-fuzz", type=float, metavar="SECONDS", help="explore each pass for this long")
    add(
        "--bp-timeout",
        type=float,
        default=5.0,
        metavar="SECONDS",
        help="CPU time on a small input after which a pass counts as hung (default: 5)",
    )
    add(
        "--bp-memory",
        type=int,
        default=4096,
        metavar="MB",
        help="memory that a pass may take on a small input (default: 4096)",
    )
    add("--bp-update", action="store_true", help="write or refresh doc pages and recordings")
    add("--bp-report", metavar="FILE", help="write the results as one HTML page")
    add(
        "--bp-cov-fail-under",
        type=float,
        default=0.0,
        metavar="PERCENT",
        help="fail a pass whose line and branch coverage is under this",
    )
    parser.addini("bp_modules", "modules or packages whose passes are gated", type="args")
    parser.addini("bp_known_failures", "a test id or pattern, then a reason", type="linelist")


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    """pytest picks its root before it knows our options, so it takes the path in
    `--bp-corpus /elsewhere` for a test path, and loses the project's configuration."""
    arguments, here = list(config.invocation_params.args), config.invocation_params.dir
    for at in reversed(range(len(arguments) - 1)):
        if arguments[at] in ("--bp-corpus", "--bp-report"):
            path = (here / arguments[at + 1]).resolve()
            if path.exists() and not path.is_relative_to(here):
                arguments[at : at + 2] = [f"{arguments[at]}={arguments[at + 1]}"]
    if len(arguments) == len(config.invocation_params.args) or hasattr(config, "workerinput"):
        return None
    return pytest.main(arguments, list(config.invocation_params.plugins or ()))


class _PassMarker(pytest.MarkDecorator):
    """Given a lone class, pytest's own marker would mark that class, and not keep it."""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if len(arguments) == 1 and hasattr(arguments[0], "contract"):
            return self.with_args(*arguments, **keywords)
        return super().__call__(*arguments, **keywords)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "bp(pass): a test of the gate, or one that uses bp_case")
    marker = pytest.mark.bp
    marker.__class__ = _PassMarker  # pytest alone may construct one
    pytest.mark.bp = marker  # type: ignore[attr-defined]
    if any(map(config.getoption, _ENABLING)) or any(map(pasted_id, config.args)):
        from pytest_blueprinting.session import enable

        enable(config)


def pasted_id(argument: str) -> str | None:
    """The gate's test id in a command-line argument. In a subfolder, ids print as `../bp::...`."""
    id = argument.lstrip("./")
    return id if id.startswith("bp::") else None


@pytest.fixture
def bp_case(request: pytest.FixtureRequest) -> Iterator[PassCase | None]:
    """Run the test on many generated inputs of the pass in `@pytest.mark.bp(ThePass)`."""
    from pytest_blueprinting.case_fixture import looping_over_cases

    with looping_over_cases(request):
        yield None  # each call of the test gets a case in its place
