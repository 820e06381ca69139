"""Telling the user's code from ours and from Python's, and watching it run."""

from __future__ import annotations

import sys
import sysconfig
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import Any

_PACKAGE = Path(__file__).parent
_OURS = (f"{_PACKAGE}/", f"{_PACKAGE.with_name('pytest_blueprinting')}/")
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


def is_installed(filename: str) -> bool:
    return "/site-packages/" in filename or "/dist-packages/" in filename


def is_users(filename: str) -> bool:
    """Whether code belongs neither to us nor to Python. A library's counts as the user's."""
    is_standard = filename.startswith(_STANDARD_LIBRARY) and not is_installed(filename)
    return not (is_standard or filename.startswith((*_OURS, "<")))


def users_frames(error: BaseException | None) -> list[traceback.FrameSummary]:
    """Where the user's code raised, or was interrupted, looking through our own wrappers."""
    while error is not None:
        if found := [f for f in traceback.extract_tb(error.__traceback__) if is_users(f.filename)]:
            return found
        error = error.__cause__
    return []


@contextmanager
def traced(on_call: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    """`sys.settrace` for one block. A debugger or coverage.py gets its own function back."""
    previous = sys.gettrace()
    sys.settrace(on_call)
    try:
        yield
    finally:
        sys.settrace(previous)
