"""Handing a failure of the gate back to the gate, which alone can judge it."""

from __future__ import annotations

import re
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from blueprinting.cases import REPRODUCER_FORMAT, Case, Document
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
    command = [sys.executable, "-m", "pytest", test, f"--bp-corpus={Path(path).absolute()}"]
    command += ["--bp-inputs=0", "-q", *(f"--bp-module={name}" for name in modules)]
    return subprocess.run(
        command, stdout=subprocess.PIPE, text=True, errors="backslashreplace", check=False
    )
