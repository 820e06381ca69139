"""Handing a failure of the gate back to the gate, which alone can judge it."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from blueprinting.cases import REPRODUCER_FORMAT, Case, Document
from blueprinting.cli.terminal import note
from blueprinting.errors import InputError
from blueprinting.files import naming
from blueprinting.passes.names import NAME

_CHECK = re.compile(rf"{NAME.pattern}(\[{NAME.pattern}\])?")


def test_id(content: list[Case] | Document, path: str) -> str | None:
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
    return f"bp::{body['pass']}::{body['check']}"


def rerun(test: str, path: str, modules: Sequence[str]) -> subprocess.CompletedProcess[str]:
    options = [f"--bp-corpus={Path(path).absolute()}", *(f"--bp-module={m}" for m in modules)]
    finished = _pytest(test, *options, "--bp-inputs=0")
    if finished.returncode == 0 and test.endswith("::replay"):
        note("note: it passes alone; trying it among other inputs, since state may leak from them")
        return _pytest(test, *options)
    return finished


def _pytest(*arguments: str) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-m", "pytest", "-q", *arguments]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, errors="backslashreplace", check=False
    )
