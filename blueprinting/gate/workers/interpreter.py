"""The main program of a fresh interpreter.

It imports the project once and runs no pass itself. Each job gets a fork, which starts from that
clean state, and whose death costs nothing.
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
from importlib import import_module
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from blueprinting.discovery.project import Project, open_project
from blueprinting.discovery.settings import Settings
from blueprinting.errors import BlueprintingError
from blueprinting.gate.workers import watchdog
from blueprinting.gate.workers.jobs import Answer, Died, Job, Site, WorkerError


def _serve(settings: Settings, scratch: Path, preload: list[str], control: socket.socket) -> None:
    warnings.simplefilter("ignore")
    project = open_project(settings)
    for module in preload:  # once here, and not in each fork
        import_module(module)
    gc.freeze()  # or each fork would copy every page as it collects
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            try:
                control.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _work(settings, project, scratch, Connection(descriptors[0]))
            finally:
                os._exit(0)
        os.close(descriptors[0])


class _ThroughTheGate:
    """A worker starts no workers itself: it asks the pool that waits for its answer."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def run(self, job: Job) -> Any:
        self._connection.send(job)
        return self._connection.recv().unwrap()


def _work(settings: Settings, project: Project, scratch: Path, connection: Connection) -> None:
    os.set_inheritable(connection.fileno(), False)
    connection.send(os.getpid())
    trace, job = connection.recv()
    os.dup2(os.open(trace.with_suffix(".log"), os.O_WRONLY | os.O_CREAT), 2)
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # shows where it was stuck
    watchdog.start(trace)
    site = Site(settings, project, scratch, _ThroughTheGate(connection))
    try:
        answer = Answer(job.function(site, *job.arguments))
    except Died as death:  # of a worker that this one asked for
        answer = Answer(error=death)
    except BlueprintingError as error:
        answer = Answer(error=WorkerError(str(error)))
    except BaseException:  # noqa: BLE001 - shown by the test that asked
        answer = Answer(error=WorkerError(traceback.format_exc()))
    signal.setitimer(signal.ITIMER_REAL, 0)
    connection.send(answer)


def main() -> None:
    try:
        settings, scratch, preload = pickle.loads(sys.stdin.buffer.read())
        _serve(settings, scratch, preload, socket.socket(fileno=int(sys.argv[1])))
    except BaseException:  # noqa: BLE001 - the log is all that the gate can be shown
        traceback.print_exc()
    # The gate has closed the socket, or is dead. Take along whatever any pass started.
    os.killpg(0, signal.SIGKILL)
