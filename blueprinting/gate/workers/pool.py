"""Running jobs in workers, and watching over them."""

from __future__ import annotations

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from blueprinting.discovery.settings import Settings
from blueprinting.gate.workers import watchdog
from blueprinting.gate.workers.jobs import INTERPRETERS, Answer, Died, Job, Kept, WorkerError
from blueprinting.gate.workers.launch import Launch
from blueprinting.gate.workers.scratch import scratch_error
from blueprinting.gate.workers.worker import Worker


class Pool:
    """Threads may share it."""

    def __init__(self, settings: Settings, scratch: Path, preload: Sequence[str]) -> None:
        """`preload` names the modules that jobs need. The first is all that a replay needs."""
        self._settings, self._scratch, self._preload = settings, scratch, list(preload)
        self._path, self._environment = list(map(str, sys.path)), dict(os.environ)
        self._added: dict[str, str] = {}
        self._launches: dict[int, Launch] = {}
        self._alive: set[Launch] = set()
        self._lock, self._jobs, self._closed = threading.Lock(), count(), False

    def follow_environment(self) -> None:
        """Give later jobs the variables that have been set since, as by a fixture."""
        self._added = dict(os.environ.items() - self._environment.items())

    def run(self, job: Job) -> Any:
        trace = self._scratch / f"job-{os.getpid()}-{next(self._jobs)}"
        try:
            with self._writing():
                trace.write_bytes(watchdog.EMPTY_TRACE)
            with self._worker(job.interpreter, trace) as worker:
                answer = self._await(job, worker)
        except Exception:
            if self._closed:
                raise CancelledError from None  # or Ctrl-C would be saved as a failure of the pass
            raise
        finally:
            trace.unlink(missing_ok=True)
        return answer.unwrap()

    def keep(self, value: Any) -> None:
        """The gate's own process keeps what it likes."""

    def _await(self, job: Job, worker: Worker) -> Answer:
        """Meanwhile, run the jobs that the worker asks for."""
        kept: list[Any] = []
        patience = job.patience or 4 * self._settings.timeout
        with suppress(EOFError, ConnectionError):
            worker.connection.send((worker.trace, self._added, job))
            while worker.speaks_within(patience, exactly=job.patience is not None):
                message = worker.connection.recv()
                if isinstance(message, Answer):
                    if isinstance(message.error, WorkerError):
                        message.error.kept = kept
                    return message
                if isinstance(message, Kept):
                    kept.append(message.value)
                else:
                    worker.connection.send(self._answer(message))
            raise worker.death(kept, hung=True)
        raise worker.death(kept, hung=False)

    def _answer(self, job: Job) -> Answer:
        try:
            return Answer(self.run(job))
        except (Died, WorkerError) as error:
            return Answer(error=error)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise scratch_error(error) from None

    def _launch(self, interpreter: int) -> Launch:
        with self._lock, self._writing():
            if self._closed:
                raise CancelledError
            if interpreter not in self._launches:
                preload = self._preload if interpreter == 0 else self._preload[:1]
                environment = self._environment | {"PYTHONHASHSEED": str(interpreter + 1)}
                launch = Launch(self._settings, self._scratch, preload, self._path, environment)
                self._launches[interpreter] = launch
                self._alive.add(launch)
            return self._launches[interpreter]

    def _retire(self, interpreter: int, launch: Launch) -> bool:
        """Have the next job start another interpreter. False if some thread was quicker."""
        with self._lock:
            is_first = self._launches.get(interpreter) is launch
            if is_first:
                del self._launches[interpreter]
            return is_first

    def _ready(self, interpreter: int) -> tuple[Launch, bool]:
        """An interpreter that has imported the project, and whether it serves only one job."""
        for other in range(interpreter if interpreter == INTERPRETERS - 1 else 0):
            self._launch(other)  # whoever needs the last needs all, so let them load abreast
        while True:
            launch = self._launch(interpreter)
            if launch.can_fork():
                return launch, False
            if self._retire(interpreter, launch):
                if interpreter == 0:
                    self._launch(0)  # the next one loads while this one works
                return launch, True

    @contextmanager
    def _worker(self, interpreter: int, trace: Path) -> Iterator[Worker]:
        launch, is_single_use = self._ready(interpreter)
        with ExitStack() as cleanup:
            if is_single_use:
                cleanup.callback(self._alive.discard, launch)
                cleanup.callback(launch.close)
            (ours, theirs), (log, their_log) = socket.socketpair(), os.pipe()
            connection = cleanup.enter_context(Connection(ours.detach()))
            cleanup.callback(os.close, log)
            try:
                with theirs, os.fdopen(their_log, "wb"):
                    socket.send_fds(launch.control, [b"."], [theirs.fileno(), their_log])
                worker = Worker(connection, connection.recv(), log, trace)
            except (EOFError, OSError):
                self._retire(interpreter, launch)
                raise WorkerError("the interpreter that starts workers has been killed") from None
            cleanup.callback(worker.signal, signal.SIGKILL)
            yield worker

    def close(self) -> None:
        with self._lock:
            self._closed, alive = True, list(self._alive)
        for launch in alive:
            launch.dismiss()
        for launch in alive:
            launch.close()
