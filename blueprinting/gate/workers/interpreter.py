"""The main program of a fresh interpreter.

It imports the project once and runs no pass itself. Each job gets a fork, which starts from that
clean state, and whose death costs nothing. But threads do not survive a fork, and a pool of them
would wait for ever. So if the import has started any, the interpreter does one job itself, and the
next job gets a new interpreter.
"""

from __future__ import annotations

import faulthandler
import gc
import os
import pickle
import signal
import socket
import sys
import traceback
import warnings
from collections.abc import Sequence
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from blueprinting.adapters.interface import Adapter
from blueprinting.discovery.project import Project, open_project
from blueprinting.discovery.settings import Settings
from blueprinting.errors import BlueprintingError, describe
from blueprinting.frames import adapter_method, skip_reason, users_frames
from blueprinting.gate.workers import keeper, watchdog
from blueprinting.gate.workers.jobs import (
    CAN_FORK,
    HAS_THREADS,
    Answer,
    Died,
    Job,
    Kept,
    Site,
    Skipped,
    WorkerError,
)


def main() -> None:
    settings, scratch, preload = pickle.load(sys.stdin.buffer)
    control = socket.socket(fileno=int(sys.argv[1]))
    keeper.adopt_orphans()
    if os.fork():
        control.close()
        keeper.keep()
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        control.set_inheritable(False)
        _serve(settings, scratch, preload, control)
    except BaseException:  # noqa: BLE001 - the log is all that the gate can be shown
        traceback.print_exc()
    finally:
        os._exit(0)


def _serve(settings: Settings, scratch: Path, preload: list[str], control: socket.socket) -> None:
    warnings.simplefilter("ignore")
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # shows where it was stuck
    project = open_project(settings)
    for module in preload:  # once here, and not in each fork
        import_module(module)
    gc.freeze()  # or each fork would copy every page as it collects
    can_fork = psutil.Process().num_threads() == 1
    control.send(CAN_FORK if can_fork else HAS_THREADS)
    while descriptors := socket.recv_fds(control, 1, 2)[1]:
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        if not can_fork or os.fork() == 0:
            control.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            _work(settings, project, scratch, descriptors)
            return
        for descriptor in descriptors:
            os.close(descriptor)


class _ThroughTheGate:
    """A worker starts no workers itself: it asks the pool that waits for its answer."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(self, job: Job) -> Any:
        self._connection.send(job)
        return self._connection.recv().unwrap()

    def keep(self, value: Any) -> None:
        self._connection.send(Kept(value))


def _work(settings: Settings, project: Project, scratch: Path, descriptors: Sequence[int]) -> None:
    connection = Connection(descriptors[0])
    os.set_inheritable(connection.fileno(), False)
    os.dup2(descriptors[1], 2)
    os.close(descriptors[1])
    connection.send(os.getpid())
    trace, environment, job = connection.recv()
    os.environ.update(environment)
    watchdog.start(trace, settings.memory)
    site = Site(settings, project, scratch, _ThroughTheGate(connection))
    try:
        answer = Answer(job.function(site, *job.arguments))
    except (Died, WorkerError) as error:  # of a worker that this one asked for
        answer = Answer(error=error)
    except BaseException as error:  # noqa: BLE001 - shown by the test that asked
        reason = skip_reason(error)
        answer = Answer(error=Skipped(reason) if reason else WorkerError(_told(error, settings)))
    watchdog.stop()
    connection.send(answer)


def _told(error: BaseException, settings: Settings) -> str:
    """An exception outside any transaction: in an adapter, in a hook, or in our own code."""
    if isinstance(error, BlueprintingError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"it takes over {settings.memory} MB; allow more with --bp-memory"
    frames, method = users_frames(error), adapter_method(error, Adapter)
    if not frames and not method:
        return "".join(traceback.format_exception(error))
    places = (
        f"{settings.shown(f.filename)}:{f.lineno} in {f.name}\n  {f.line}" for f in frames[-3:]
    )
    return "\n".join((f"{method or frames[0].name} raised {describe(error)}", *places))
