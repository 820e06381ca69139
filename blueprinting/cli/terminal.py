"""What the commands print. Text from an IR or a file is escaped, and never read as markup."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from traceback import walk_tb

from blueprinting.errors import BlueprintingError
from blueprinting.files import one_line
from blueprinting.passes.state import PassError
from blueprinting.schema.text import printable

FAILED = 1
BAD_INPUT = 2

_NOT_THE_USERS = {"blueprinting", *sys.stdlib_module_names}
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
    cause: BaseException = error.cause
    if isinstance(cause, BlueprintingError) and cause.__cause__:
        cause = cause.__cause__
    places = [
        (frame.f_code.co_filename, line)
        for frame, line in walk_tb(cause.__traceback__)
        if str(frame.f_globals.get("__name__")).partition(".")[0] not in _NOT_THE_USERS
    ]
    if not places and (code := getattr(getattr(cause, "predicate", None), "__code__", None)):
        places = [(code.co_filename, code.co_firstlineno)]
    return "".join(f" ({Path(file).name}:{line})" for file, line in places[-1:])
