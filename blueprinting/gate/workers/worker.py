"""The gate's side of one worker: ticking its watchdog, and hearing its last words."""

from __future__ import annotations

import os
import signal
import time
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

from blueprinting.gate.workers import watchdog
from blueprinting.gate.workers.jobs import Died

_LOG_BYTES = 4000


class Worker:
    def __init__(self, connection: Connection, pid: int, log: int, trace: Path) -> None:
        self.connection, self.trace, self._pid = connection, trace, pid
        # Its error output comes through a pipe, so that a full disk is never the pass's exception.
        self._sources: list[Any] = [connection, log]
        self._log, self._last_words = log, b""

    def signal(self, number: int) -> None:
        with suppress(ProcessLookupError):
            os.kill(self._pid, number)

    def speaks_within(self, patience: float, *, exactly: bool) -> bool:
        """Wait for a message, or the end of the worker. False if its pulse stops instead."""
        pulse, silence = b"", 0.0
        while not self._listen(watchdog.TICK_SECONDS):
            if not self._is_alive():
                return True
            self.signal(watchdog.TICK)
            # Counting ticks, not the clock, so that a suspended run does not wake up to a hang.
            before, pulse = pulse, watchdog.read_pulse(self.trace)
            silence = silence + watchdog.TICK_SECONDS if pulse == before else 0.0
            if silence > patience:
                # Native code may be silent for as long as its input allows.
                allowed = 0 if exactly else 2 * watchdog.last_activity(self.trace).seconds
                if silence > allowed:
                    return False
                patience = allowed
        return True

    def _is_alive(self) -> bool:
        """A process that the pass has forked may hold the connection open after its end."""
        try:
            os.kill(self._pid, 0)
        except ProcessLookupError:
            if not self.connection.poll():
                raise EOFError from None
            return False
        return True

    def _listen(self, seconds: float) -> bool:
        """Collect its error output for so long, or until a message comes."""
        end = time.monotonic() + seconds
        while ready := wait(self._sources, max(0, end - time.monotonic())):
            if self._log in ready:
                self._read_log()
            if self.connection in ready:
                return True
            if time.monotonic() > end:
                break
        return False

    def _read_log(self) -> None:
        if data := os.read(self._log, 1 << 16):
            self._last_words = (self._last_words + data)[-_LOG_BYTES:]
        else:
            self._sources.remove(self._log)

    def death(self, kept: list[Any], *, hung: bool) -> Died:
        if hung:
            self.signal(signal.SIGTERM)  # which makes it say where it is
            self._listen(1)
        if self._log in self._sources and wait([self._log], 0):
            self._read_log()
        log = self._last_words.decode(errors="replace")
        return Died(watchdog.last_activity(self.trace), log, hung, kept)
