"""Progress while fuzzing: workers write a line each to a file, and the first process shows them."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from blueprinting.errors import WriteError
from blueprinting.files import write_file
from blueprinting.gate.verdicts.report import Report

_LEAST_SECONDS_APART = 2


class ProgressFile:
    def __init__(self, scratch: Path, pass_name: str, deadline: float | None) -> None:
        self._path, self._deadline, self._due = scratch / f"progress-{pass_name}", deadline, 0.0

    def update(self, report: Report, corpus: int) -> None:
        now = time.monotonic()
        if self._deadline and now > self._due:
            self._due = now + 1
            left = max(0, self._deadline - now)
            line = f"{report.tried} inputs, {corpus} in the corpus, {len(report.failures)} failures"
            with suppress(WriteError):
                write_file(self._path, f"{report.name}: {line}, {left:.0f} s left")


@contextmanager
def showing_progress(scratch: Path, seconds: float) -> Iterator[None]:
    """About twenty times in `seconds`, print the lines that have changed to standard error."""
    done = threading.Event()
    descriptor = os.dup(2)  # of our own, because pytest redirects the real one during each test

    def show() -> None:
        shown: set[bytes] = set()
        with os.fdopen(descriptor, "wb", buffering=0) as terminal:
            while not done.wait(max(_LEAST_SECONDS_APART, seconds / 20)):
                lines = {path.read_bytes() for path in scratch.glob("progress-*")}
                terminal.write(b"".join(b"\nfuzzing " + line for line in sorted(lines - shown)))
                shown = lines

    threading.Thread(target=show, daemon=True).start()
    try:
        yield
    finally:
        done.set()
