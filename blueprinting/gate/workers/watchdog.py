"""Inside a worker: interrupting code that hangs, and leaving a trace in case the process dies."""

from __future__ import annotations

import faulthandler
import os
import pickle
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType
from typing import NamedTuple

from blueprinting.gate.verdicts.report import Packed

_TICK = 0.02
_PULSE_BYTES = 8
# Sleeping and deadlock use no CPU. Waiting this many times longer tells them from a busy machine.
_PATIENCE = 6


class Hang(BaseException):
    """Not an Exception, so that a pass that catches those does not swallow it."""


class Activity(NamedTuple):
    """What a worker is doing, in case it dies of it. With no input, the pass is not to blame."""

    input: Packed | None = None
    test: str | None = None
    """The test that is to fail, if not the one that answers for running the pass."""
    lead_in: str = ""
    """Words between the name of the pass and "hangs" or "kills the interpreter"."""
    helper: str | None = None
    """Another pass, which is running to make or prepare an input."""


class _Watch:
    trace = -1
    ticks = 0
    limit: float | None = None
    cpu = wall = 0.0


def start(trace: Path) -> None:
    _Watch.trace = os.open(trace, os.O_WRONLY | os.O_CREAT)
    signal.signal(signal.SIGALRM, _tick)
    # Wall time, because arming a CPU timer would coarsen the clock that `scale` reads.
    signal.setitimer(signal.ITIMER_REAL, _TICK, _TICK)


def announce(activity: Activity) -> None:
    if _Watch.trace >= 0:
        os.pwrite(_Watch.trace, pickle.dumps(activity), _PULSE_BYTES)


def last_activity(trace: Path) -> Activity:
    data = trace.read_bytes()[_PULSE_BYTES:]
    activity: Activity = pickle.loads(data) if data else Activity()
    return activity


def read_pulse(trace: Path) -> bytes:
    """A value that keeps changing while the worker can run Python code."""
    with trace.open("rb") as file:
        return file.read(_PULSE_BYTES)


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise Hang in the block once it has used this much CPU time. Outside a worker, never."""
    outer = _Watch.cpu, _Watch.wall, _Watch.limit
    _Watch.cpu, _Watch.wall, _Watch.limit = time.process_time(), time.monotonic(), seconds
    try:
        yield
    finally:
        _Watch.limit = None  # first, so that no tick sees half of each
        _Watch.cpu, _Watch.wall, _Watch.limit = outer


def _tick(number: int, frame: FrameType | None) -> None:
    _Watch.ticks += 1
    if _Watch.ticks % 16 == 0:
        os.pwrite(_Watch.trace, _Watch.ticks.to_bytes(_PULSE_BYTES), 0)
    if _Watch.limit is None:
        return
    waited = (time.monotonic() - _Watch.wall) / _PATIENCE
    overrun = max(time.process_time() - _Watch.cpu, waited) - _Watch.limit
    if overrun < 0:
        return
    if _is_importing(frame) and overrun < 120:
        _Watch.limit += 2 * _TICK
    elif overrun > 2 + _Watch.limit:  # it swallows even Hang
        os.write(2, b"\nIt ignored every interruption.\n")
        faulthandler.dump_traceback()
        os._exit(1)
    else:
        raise Hang(f"it was still running after {_Watch.limit:.3g} s")


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
