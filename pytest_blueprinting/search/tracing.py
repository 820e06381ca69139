"""Which jumps a pass takes, as the signal that steers the search.

Line coverage gives no slope within one long condition or `match` pattern, which is where rewrites
hide. So this follows instructions, and leaves the figures in the report to coverage.py.
"""

from __future__ import annotations

import sys
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CodeType, FrameType
from typing import Any

Feature = tuple[int, tuple[int, int], bool]
"""A function's number, a step within it, and whether the step was taken more than once."""

_LONGEST_TRAIL = 100_000


class Tracer:
    def __init__(self, wanted: Callable[[str], bool]) -> None:
        self._wanted = wanted
        self._recorders: dict[CodeType, Callable[..., Any] | None] = {}
        self._trails: list[deque[int]] = []
        self._by_instruction = True
        self.constants: dict[Any, None] = {}
        """The literals of the code that has run, in order of discovery."""

    @contextmanager
    def tracing(self, *, by_instruction: bool) -> Iterator[None]:
        previous, self._by_instruction = sys.gettrace(), by_instruction
        sys._getframe().f_trace_opcodes = True  # Python 3.12 wants it set before tracing starts
        sys.settrace(self._on_call)
        try:
            yield
        finally:
            sys.settrace(previous)

    def features(self) -> set[Feature]:
        """What was executed since the last call."""
        found: set[Feature] = set()
        for number, trail in enumerate(self._trails):
            if trail:
                steps = Counter(zip((-1, *trail), trail, strict=False))
                found.update([(number, step, False) for step in steps])
                found.update([(number, step, True) for step, n in steps.items() if n > 1])
                trail.clear()
        return found

    def _on_call(self, frame: FrameType, event: str, argument: Any) -> Any:
        try:
            recorder = self._recorders[frame.f_code]
        except KeyError:
            recorder = self._recorders[frame.f_code] = self._recorder(frame)
        if recorder and self._by_instruction:
            frame.f_trace = recorder
            frame.f_trace_lines, frame.f_trace_opcodes = False, True
        return recorder

    def _recorder(self, frame: FrameType) -> Callable[..., Any] | None:
        code = frame.f_code
        if code.co_name == "<module>" or not self._wanted(code.co_filename):
            return None
        self._harvest([*code.co_consts, *map(frame.f_globals.get, code.co_names)])
        self._trails.append(trail := deque[int](maxlen=_LONGEST_TRAIL))
        append = trail.append

        def record(frame: FrameType, event: str, argument: Any) -> Any:
            append(frame.f_lasti)
            return record

        return record

    def _harvest(self, values: list[Any]) -> None:
        for value in values:
            if type(value) in (tuple, list, dict, set, frozenset) and len(value) <= 16:
                members = [v for v in value if type(v) in (int, float, str)]
                self._harvest(sorted(members, key=str))
            elif type(value) in (int, float) or (type(value) is str and 0 < len(value) <= 24):
                self.constants[value] = None
