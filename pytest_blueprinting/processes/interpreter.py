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

from blueprinting.errors import BlueprintingError
from blueprinting.project import Project, load_project
from pytest_blueprinting.conftests import import_conftest
from pytest_blueprinting.processes import watchdog
from pytest_blueprinting.settings import Settings
from pytest_blueprinting.subject import Subject

# Imported once here, and not in each fork. The other interpreters only replay.
_WORKERS_NEED = (
    "pytest_blueprinting.checks",
    "pytest_blueprinting.exploration",
    "coverage",
    "markdown_it",
)


def serve(
    settings: Settings, conftests: dict[Path, str], control: socket.socket, *, is_main: bool
) -> None:
    warnings.simplefilter("ignore")
    loaded = [import_conftest(path, name) for path, name in conftests.items()]
    project = load_project(settings.root, settings.modules, loaded)
    for module in _WORKERS_NEED if is_main else _WORKERS_NEED[:1]:
        import_module(module)
    gc.freeze()  # or each fork would copy every page as it collects
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while descriptors := socket.recv_fds(control, 1, 1)[1]:
        if os.fork() == 0:
            try:
                control.close()
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                _work(settings, project, Connection(descriptors[0]))
            finally:
                os._exit(0)
        os.close(descriptors[0])


def _work(settings: Settings, project: Project, connection: Connection) -> None:
    os.set_inheritable(connection.fileno(), False)
    connection.send(os.getpid())
    trace, name, job, arguments = connection.recv()
    os.dup2(os.open(trace.with_suffix(".log"), os.O_WRONLY | os.O_CREAT), 2)
    faulthandler.enable()
    faulthandler.register(signal.SIGTERM, chain=True)  # shows where it was stuck
    watchdog.start(trace)
    try:
        answer = "result", job(Subject(settings, project, project.named(name)), *arguments)
    except BlueprintingError as error:
        answer = "error", str(error)
    except BaseException:  # noqa: BLE001 - shown by the test that asked
        answer = "error", traceback.format_exc()
    signal.setitimer(signal.ITIMER_REAL, 0)
    connection.send(answer)


def main() -> None:
    try:
        settings, conftests = pickle.loads(Path(sys.argv[1]).read_bytes())
        serve(
            settings, conftests, socket.socket(fileno=int(sys.argv[2])), is_main=sys.argv[3] == "0"
        )
    except BaseException:  # noqa: BLE001 - the log is all that the gate can be shown
        traceback.print_exc()
    # The gate has closed the socket, or is dead. Take along whatever any pass started.
    os.killpg(0, signal.SIGKILL)
