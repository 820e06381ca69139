"""The gate's side of its interpreters: starting them once, and running jobs in their forks."""

from __future__ import annotations

import json
import os
import pickle
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, TypeVar, cast

from blueprinting.errors import BlueprintingError
from pytest_blueprinting.processes import watchdog
from pytest_blueprinting.settings import Settings

T = TypeVar("T")

# Address order differs between interpreters about half the time, so eight rarely all agree.
INTERPRETERS = 8

_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from pytest_blueprinting.processes.interpreter import main; main()"
)


class WorkerError(BlueprintingError):
    """A job could not be done, for a reason outside the pass."""


class Died(Exception):
    def __init__(self, activity: watchdog.Activity, log: str, *, hung: bool) -> None:
        super().__init__("it hung, deaf to interrupts" if hung else "it ended the interpreter")
        self.activity, self.log, self.hung = activity, log, hung


class Pool:
    """Threads may share it."""

    def __init__(self, settings: Settings, conftests: dict[Path, str]) -> None:
        self.settings = settings
        self._arguments = settings.scratch / f"arguments-{os.getpid()}"
        self._arguments.write_bytes(pickle.dumps((settings, conftests)))
        self._path, self._environment = json.dumps(list(map(str, sys.path))), dict(os.environ)
        self._running: dict[int, tuple[subprocess.Popen[bytes], socket.socket]] = {}
        self._lock, self._jobs, self._closed = threading.Lock(), count(), False

    def start(self, interpreter: int) -> socket.socket:
        with self._lock:
            if self._closed:
                raise CancelledError
            if interpreter not in self._running or self._running[interpreter][0].poll() is not None:
                self._running[interpreter] = self._spawn(interpreter)
            return self._running[interpreter][1]

    def _spawn(self, interpreter: int) -> tuple[subprocess.Popen[bytes], socket.socket]:
        ours, theirs = socket.socketpair()
        # One thread each: the gate keeps every core busy, and threads do not survive a fork.
        single = dict.fromkeys(("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        with theirs, self._log(interpreter).open("wb") as log:
            process = subprocess.Popen(
                [
                    sys.executable,
                    "-c",
                    _BOOT,
                    self._arguments,
                    str(theirs.fileno()),
                    str(interpreter),
                    self._path,
                ],
                env=self._environment | single | {"PYTHONHASHSEED": str(interpreter + 1)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
        return process, ours

    def _log(self, interpreter: int) -> Path:
        return self.settings.scratch / f"interpreter-{os.getpid()}-{interpreter}.log"

    def call(
        self,
        name: str,
        job: Callable[..., T],
        *arguments: Any,
        interpreter: int = 0,
        patience: float | None = None,
    ) -> T:
        """`job(subject, *arguments)` for the pass `name`, in a process where no pass has run.

        It is killed after `patience` seconds without running any Python code.
        """
        trace = self.settings.scratch / f"job-{os.getpid()}-{next(self._jobs)}"
        trace.touch()
        with self._fork(interpreter) as (connection, pid):
            connection.send((trace, name, job, arguments))
            hung = not _answers(connection, trace, patience or 4 * self.settings.timeout)
            if hung:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGTERM)
                connection.poll(1)
            kind, answer = "died", cast(Any, None)
            with suppress(EOFError, OSError):
                kind, answer = (kind, answer) if hung else connection.recv()
        if self._closed:
            raise CancelledError  # or Ctrl-C would be saved as a failure of the pass
        log = trace.with_suffix(".log")
        try:
            if kind == "died":
                text = log.read_text(errors="replace")[-4000:] if log.exists() else ""
                raise Died(watchdog.last_activity(trace), text, hung=hung)
        finally:
            trace.unlink(missing_ok=True)
            log.unlink(missing_ok=True)
        if kind == "error":
            raise WorkerError(answer)
        return cast(T, answer)

    @contextmanager
    def _fork(self, interpreter: int) -> Iterator[tuple[Connection, int]]:
        ours, theirs = socket.socketpair()
        with Connection(ours.detach()) as connection:
            try:
                with theirs:
                    socket.send_fds(self.start(interpreter), [b"."], [theirs.fileno()])
                pid = connection.recv()
            except (EOFError, OSError):
                log = "" if self._closed else self._log(interpreter).read_text(errors="replace")
                raise WorkerError(f"a worker could not load the project:\n{log[-4000:]}") from None
            try:
                yield connection, pid
            finally:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)

    def close(self) -> None:
        with self._lock:
            self._closed = True
            for process, control in self._running.values():
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(process.pid, signal.SIGKILL)
                control.close()
            for process, _ in self._running.values():
                process.wait()


def _answers(connection: Connection, trace: Path, patience: float) -> bool:
    """Wait for an answer, or the end of the worker. False if its pulse stops instead."""
    pulse, silence = b"", 0.0
    while not connection.poll(0.25):
        # Counting polls, not the clock, so that a suspended run does not wake up to a hang.
        silence = silence + 0.25 if pulse == (pulse := watchdog.read_pulse(trace)) else 0.0
        if silence > patience:
            return False
    return True
