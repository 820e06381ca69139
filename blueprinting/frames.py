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


@contextmanager
def profiled(on_event: Callable[[FrameType, str, Any], Any]) -> Iterator[None]:
    """The same for `sys.setprofile`, which also sees returns, and calls of native functions."""
    previous = sys.getprofile()
    sys.setprofile(on_event)
    try:
        yield
    finally:
        sys.setprofile(previous)


def skip_reason(error: BaseException | None) -> str | None:
    """If the user's code called `pytest.skip`, `pytest.importorskip` or the like, its reason."""
    skips = [sys.modules["pytest"].skip.Exception] if "pytest" in sys.modules else []
    skips += [sys.modules["unittest"].SkipTest] if "unittest" in sys.modules else []
    return (str(error) or "it asked to be skipped") if isinstance(error, tuple(skips)) else None


def adapter_method(error: BaseException, adapter_class: type) -> str | None:
    """Words for the method of a foreign IR's adapter that an exception came out of, if any."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    for frame in frames:
        owner, method = type(frame.f_locals.get("self")), frame.f_code.co_name
        is_adapters = issubclass(owner, adapter_class)
        # What comes through `apply` is the pass's, unless a user's `apply` itself raised it.
        is_own = frame is frames[-1] and is_users(frame.f_code.co_filename)
        if is_adapters and (method != "apply" or is_own):
            return f"the adapter's {owner.__name__}.{method}"
        if is_adapters:
            return None
    return None
