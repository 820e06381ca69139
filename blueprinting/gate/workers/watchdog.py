"""Inside a worker: limits on time and memory, and a trace of what it was doing in case it dies.

A pass may use `signal.alarm` and the interval timers, so we use none. The pool sends the worker a
signal that nothing else wants, many times a second. Its handler looks at the clock, and beats the
pulse by which the pool knows that Python code still runs.
"""

from __future__ import annotations

import faulthandler
import os
import pickle
import resource
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import psutil

from blueprinting.gate.verdicts.report import Packed

TICK = signal.SIGURG
TICK_SECONDS = 0.04
# Written in advance, so that the pulse needs no space on a disk that has filled up since.
EMPTY_TRACE = bytes(512)

_PULSE_BYTES = 8
_TICKS_A_BEAT = 4
# Waiting for a child, or for a turn on a busy machine, uses no CPU. It may take this much longer.
_PATIENCE = 6
_ASLEEP = 0.02  # the share of a core, under which a process is not starved but sleeping
_LONGEST_IMPORT = 120


class Hang(BaseException):
    """Not an Exception, so that a pass that catches those does not swallow it."""


class Activity(NamedTuple):
    """What a worker is doing, in case it dies of it. With no input, the pass is not to blame."""

    input: Packed | None = None
    seconds: float = 0.0
    """How long that may take, if in native code."""
    test: str | None = None
    """The test that is to fail, if not the one that answers for running the pass."""
    lead_in: str = ""
    """Words between the name of the pass and "hangs" or "kills the interpreter"."""
    helper: str | None = None
    """Another pass, which is running to make or prepare an input."""
    file: str | None = None
    """A file of the user's that is being read."""
    is_lost: bool = False
    """Whether there was an input, but no room on the disk to note it."""


IDLE = Activity()


class _Watch:
    trace = -1
    ticks = 0
    limit: float | None = None
    cpu = wall = 0.0
    activity = IDLE
    memory_at_start = memory = 0
    longest_stretch: float | None = None
    stretch_cpu, stretch_ticks, stretches_cut = 0.0, 0, 0


def start(trace: Path, megabytes: int) -> None:
    _Watch.trace = os.open(trace, os.O_WRONLY)
    signal.signal(TICK, _tick)
    # Native code seldom retries after EINTR. A call that blocks for good then stops the pulse.
    signal.siginterrupt(TICK, False)
    usage = psutil.Process().memory_info()
    _Watch.memory_at_start = getattr(usage, "data", usage.vms)
    allow_memory(megabytes << 20)


def stop() -> None:
    signal.signal(TICK, signal.SIG_IGN)


def announce(activity: Activity) -> None:
    if _Watch.trace < 0 or activity is _Watch.activity:
        return
    _Watch.activity = activity
    with suppress(OSError):
        data = pickle.dumps(activity)
        if os.pwrite(_Watch.trace, data, _PULSE_BYTES) == len(data):
            return
    with suppress(OSError):
        os.pwrite(_Watch.trace, pickle.dumps(Activity(is_lost=True)), _PULSE_BYTES)


@contextmanager
def doing(activity: Activity) -> Iterator[None]:
    outer = _Watch.activity
    announce(activity)
    try:
        yield
    finally:
        announce(outer)


def last_activity(trace: Path) -> Activity:
    try:
        activity: Activity = pickle.loads(trace.read_bytes()[_PULSE_BYTES:])
    except (pickle.UnpicklingError, EOFError):  # it never announced one
        return IDLE
    return activity


def read_pulse(trace: Path) -> bytes:
    """A value that keeps changing while the worker can run Python code."""
    with trace.open("rb") as file:
        return file.read(_PULSE_BYTES)


def allow_memory(size: int) -> int:
    """Let the worker allocate so many bytes, past which it gets a MemoryError. The former size.

    The limit is on data, not on address space, of which runtimes reserve far more than they use.
    """
    former, _Watch.memory = _Watch.memory, size
    if _Watch.trace >= 0 and size != former:
        hard, soft = resource.getrlimit(resource.RLIMIT_DATA)[1], _Watch.memory_at_start + size
        soft = soft if hard == resource.RLIM_INFINITY else min(soft, hard)
        with suppress(ValueError, OSError):  # macOS has no such limit to set
            resource.setrlimit(resource.RLIMIT_DATA, (soft, hard))
    return former


@contextmanager
def time_limit(seconds: float) -> Iterator[None]:
    """Raise Hang in the block once it has used this much CPU time. Outside a worker, never."""
    outer = _Watch.cpu, _Watch.wall, _Watch.limit
    _Watch.limit = None  # first, so that no tick sees half of each
    _Watch.cpu, _Watch.wall, _Watch.limit = time.process_time(), time.monotonic(), seconds
    try:
        yield
    finally:
        note_progress()
        _Watch.limit = None
        _Watch.cpu, _Watch.wall, _Watch.limit = outer


def limit_stretches(seconds: float) -> None:
    """From now on, raise Hang if this much CPU time passes between two blocks with a time limit.

    The user's code also runs wherever an IR is verified, encoded, reduced or shown.
    """
    note_progress()
    _Watch.longest_stretch = seconds


def note_progress() -> None:
    _Watch.stretch_cpu, _Watch.stretch_ticks = time.process_time(), _Watch.ticks
    _Watch.stretches_cut = 0


def _tick(number: int, frame: FrameType | None) -> None:
    _Watch.ticks += 1
    if _Watch.ticks % _TICKS_A_BEAT == 0:
        with suppress(OSError):
            os.pwrite(_Watch.trace, _Watch.ticks.to_bytes(_PULSE_BYTES), 0)
    limit = _Watch.limit
    if limit is None:
        _cut_a_long_stretch()
        return
    if (overrun := _time_spent(limit) - limit) < 0:
        return
    if _is_importing(frame) and time.monotonic() - _Watch.wall < _LONGEST_IMPORT:
        _Watch.limit = limit + overrun + 2 * TICK_SECONDS
    elif overrun > 2 + limit:  # it swallows even Hang
        _give_up()
    else:
        raise Hang(f"it was still running after {limit:.3g} s")


def _cut_a_long_stretch() -> None:
    if (limit := _Watch.longest_stretch) is None:
        return
    # Ticks and not the clock, since none comes while the worker waits for another.
    waited = (_Watch.ticks - _Watch.stretch_ticks) * TICK_SECONDS
    spent = max(time.process_time() - _Watch.stretch_cpu, waited / _PATIENCE)
    if spent < limit * (1 + _Watch.stretches_cut):
        return
    if _Watch.stretches_cut:
        _give_up()
    _Watch.stretches_cut += 1
    raise Hang(f"it was still running after {limit:.3g} s")


def _give_up() -> None:
    os.write(2, b"\nIt ignored every interruption.\n")
    faulthandler.dump_traceback()
    os._exit(1)


def _time_spent(limit: float) -> float:
    cpu, wall = time.process_time() - _Watch.cpu, time.monotonic() - _Watch.wall
    # In under a second, a busy machine may well have given it no turn at all.
    if wall > max(limit, 1) and cpu < _ASLEEP * wall and not _has_children():
        return wall
    return max(cpu, wall / _PATIENCE)


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    except AttributeError:  # macOS, before Python 3.13
        return True
    return True


def _is_importing(frame: FrameType | None) -> bool:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return frame is not None
