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
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from blueprinting.discovery.settings import Settings
from blueprinting.gate.workers import watchdog
from blueprinting.gate.workers.jobs import INTERPRETERS, Answer, Died, Job, WorkerError

_BOOT = (
    "import json, sys; sys.path[:] = json.loads(sys.argv.pop());"
    "from blueprinting.gate.workers.interpreter import main; main()"
)


class Pool:
    """Threads may share it."""

    def __init__(self, settings: Settings, scratch: Path, preload: Sequence[str]) -> None:
        """`preload` names the modules that jobs need, in the order of how many need them."""
        self._settings, self._scratch, self._preload = settings, scratch, list(preload)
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
                [sys.executable, "-c", _BOOT, str(theirs.fileno()), self._path],
                env=self._environment | single | {"PYTHONHASHSEED": str(interpreter + 1)},
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=log,
                start_new_session=True,
            )
        # The other interpreters only replay, and need little.
        preload = self._preload if interpreter == 0 else self._preload[:1]
        assert process.stdin
        with process.stdin:
            process.stdin.write(pickle.dumps((self._settings, self._scratch, preload)))
        return process, ours

    def _log(self, interpreter: int) -> Path:
        return self._scratch / f"interpreter-{os.getpid()}-{interpreter}.log"

    def run(self, job: Job) -> Any:
        for interpreter in range(INTERPRETERS if job.interpreter else 0):
            self.start(interpreter)  # whoever needs a second one needs all, so load them abreast
        trace = self._scratch / f"job-{os.getpid()}-{next(self._jobs)}"
        log = trace.with_suffix(".log")
        trace.touch()
        try:
            with self._fork(job.interpreter) as (connection, pid):
                connection.send((trace, job))
                answer, hung = self._await(job, connection, pid, trace)
            if self._closed:
                raise CancelledError  # or Ctrl-C would be saved as a failure of the pass
            if answer is None:
                text = log.read_text(errors="replace")[-4000:] if log.exists() else ""
                raise Died(watchdog.last_activity(trace), text, hung)
        finally:
            trace.unlink(missing_ok=True)
            log.unlink(missing_ok=True)
        return answer.unwrap()

    def _await(
        self, job: Job, connection: Connection, pid: int, trace: Path
    ) -> tuple[Answer | None, bool]:
        """The worker's answer, or None and whether it hung. Meanwhile, run the jobs it asks for."""
        while _answers(connection, trace, job.patience or 4 * self._settings.timeout):
            try:
                message = connection.recv()
                if isinstance(message, Answer):
                    return message, False
                connection.send(self._answer(message))
            except (EOFError, OSError):
                return None, False
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGTERM)
        connection.poll(1)
        return None, True

    def _answer(self, job: Job) -> Answer:
        try:
            return Answer(self.run(job))
        except (Died, WorkerError) as error:
            return Answer(error=error)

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
