"""What the commands print. Text from an IR or a file is escaped, and never read as markup."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from blueprinting.files import one_line
from blueprinting.frames import users_frames
from blueprinting.passes.state import PassError
from blueprinting.schema.text import printable

FAILED = 1
BAD_INPUT = 2

_COLOURS = {"+ ": "\x1b[32m", "- ": "\x1b[31m"}


def say(text: object) -> None:
    print(printable(str(text)))


def say_diff(text: str) -> None:
    lines = printable(text).split("\n")
    if sys.stdout.isatty() and not os.environ.get("NO_COLOR"):
        lines = [f"{_COLOURS.get(line[:2], '')}{line}\x1b[0m" for line in lines]
    print("\n".join(lines))


def note(text: object) -> None:
    """To standard error, so that standard output holds only the result."""
    print(printable(str(text)), file=sys.stderr)


def complain(message: str) -> None:
    note(one_line(message))


def report_failure(error: PassError, prefix: str = "") -> None:
    complain(f"error: {prefix}{error}{_where(error)}")
    for added in getattr(error, "__notes__", ()):
        note(added)


def _where(error: PassError) -> str:
    """The line of the user's that raised, or else the predicate that said no."""
    if frames := users_frames(error.cause):
        return f" ({Path(frames[-1].filename).name}:{frames[-1].lineno})"
    code = getattr(getattr(error.cause, "predicate", None), "__code__", None)
    return f" ({Path(code.co_filename).name}:{code.co_firstlineno})" if code else ""
