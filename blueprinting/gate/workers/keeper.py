"""The parent of an interpreter, which runs nothing of the user's and so outlives all that does.

Whatever a pass starts, even in a session of its own, stays among the keeper's descendants. It kills
them when the gate closes its standard input, which the system also does if the gate is killed.
"""

from __future__ import annotations

import ctypes
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn

import psutil

_PR_SET_CHILD_SUBREAPER = 36


def adopt_orphans() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def keep() -> NoReturn:
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # so that the system reaps them
    sys.stdin.buffer.read()
    for _ in range(100):  # one may start another before it is killed
        if not (descendants := psutil.Process().children(recursive=True)):
            break
        for process in descendants:
            with suppress(psutil.Error):
                process.kill()
    os.killpg(0, signal.SIGKILL)
    raise SystemExit
