"""The gate's side of one interpreter: starting it, waiting for its import, and ending it."""

from __future__ import annotations

import json
import pickle
import re
import select
import socket
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from blueprinting.discovery.settings import Settings
from blueprinting.frames import is_users
from blueprinting.gate.workers.jobs import CAN_FORK, WorkerError

_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from blueprinting.gate.workers.interpreter import main; main()"
)
# One thread each: the gate keeps every core busy, and an interpreter with threads cannot fork.
_ONE_THREAD = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# An import may stand still for 4 timeouts and work for 24, and never for less than these seconds.
_LEAST_STALL, _LEAST_IMPORT = 10, 120


class Launch:
    def __init__(
        self,
        settings: Settings,
        scratch: Path,
        preload: Sequence[str],
        path: Sequence[str],
        environment: Mapping[str, str],
    ) -> None:
        self._settings, self._lock = settings, threading.Lock()
        self._readiness: bytes | WorkerError | None = None
        self._log = tempfile.TemporaryFile(dir=scratch)  # noqa: SIM115 - until `close`
        self.control, theirs = socket.socketpair()
        with theirs:
            self._keeper = subprocess.Popen(
                [sys.executable, "-c", _BOOT, str(theirs.fileno()), json.dumps(path)],
                cwd=_working_folder(scratch),
                env={**environment, **_ONE_THREAD},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=self._log,
                start_new_session=True,
            )
        assert self._keeper.stdin
        self._keeper.stdin.write(pickle.dumps((settings, scratch, list(preload))))
        self._keeper.stdin.flush()

    def can_fork(self) -> bool:
        """Wait until the project is imported. Raises WorkerError if that fails."""
        with self._lock:
            if self._readiness is None:
                self._readiness = self._await_import()
        if isinstance(self._readiness, WorkerError):
            raise self._readiness
        return self._readiness == CAN_FORK

    def _await_import(self) -> bytes | WorkerError:
        timeout, used, stalled = self._settings.timeout, 0.0, 0
        # Counting polls, not the clock, so that a suspended run does not wake up to a hang.
        while not select.select([self.control], [], [], 1)[0]:
            before, used = used, self._cpu_seconds()
            stalled = stalled + 1 if used - before < 0.02 else 0
            if stalled > max(_LEAST_STALL, 4 * timeout) or used > max(_LEAST_IMPORT, 24 * timeout):
                for process in self._processes():
                    with suppress(psutil.Error):
                        process.terminate()  # which makes it say where it is
                select.select([self.control], [], [], 1)
                return self._failure(
                    "importing the project did not finish in a fresh interpreter. Several import "
                    "it at once, so none may keep a lock; if it is only slow, raise --bp-timeout"
                )
        return self.control.recv(1) or self._failure("importing the project ended the interpreter")

    def _processes(self) -> list[psutil.Process]:
        with suppress(psutil.Error):
            keeper = psutil.Process(self._keeper.pid)
            return keeper.children(recursive=True) or [keeper]
        return []

    def _cpu_seconds(self) -> float:
        total = 0.0
        for process in self._processes():
            with suppress(psutil.Error):
                total += sum(process.cpu_times()[:4])
        return total

    def _failure(self, message: str) -> WorkerError:
        self._log.seek(0)
        words = last_words(self._settings, self._log.read().decode(errors="replace"))
        return WorkerError(f"{message}\n{words}".rstrip())

    def dismiss(self) -> None:
        """Have its keeper kill it, with all that it started."""
        assert self._keeper.stdin
        with suppress(OSError):
            self._keeper.stdin.close()

    def close(self) -> None:
        self.dismiss()
        self._keeper.wait()
        with self._lock:
            self.control.close()
            self._log.close()


@cache
def _working_folder(scratch: Path) -> Path:
    """Where a gate's first interpreter started. A test may change folder before the others do."""
    return Path.cwd()


def last_words(settings: Settings, log: str) -> str:
    """The end of a dead worker's error output, with only the user's frames of any stack dump."""
    kept = []
    for line in log.splitlines():
        if frame := re.match(r'\s*File "(.*)", line (\d+) in (.*)', line):
            if is_users(frame[1]):
                kept.append(f"{settings.shown(frame[1])}:{frame[2]} in {frame[3]}")
        elif line and not line.startswith(("Current thread", "Thread 0x", "Extension modules")):
            kept.append(line)
    return "\n".join(list(dict.fromkeys(kept))[-10:])
