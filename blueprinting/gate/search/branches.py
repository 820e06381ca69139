"""Which jumps a pass takes, as the signal that steers the search.

Line coverage gives no slope within one long condition or `match` pattern, which is where rewrites
hide. So this follows instructions, and leaves the figures in the report to coverage.py.
"""

from __future__ import annotations

import dis
import sys
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from itertools import compress
from types import CodeType, FrameType
from typing import Any

from blueprinting.frames import traced

Step = int
"""One instruction following another, in some function: three numbers packed into one."""

_BITS = 20
_LONGEST_TRAIL = 100_000
_NEAR = range(-60, 90)  # bytes of code: about one condition back, and the next one


class Tracer:
    def __init__(self, wanted: Callable[[str], bool]) -> None:
        self._wanted = wanted
        self._recorders: dict[CodeType, Callable[..., Any] | None] = {}
        self._trails: list[deque[int]] = []
        self._literals: list[list[tuple[int, Any]]] = []
        self._forks: list[set[int]] = []
        self._by_instruction = True
        self.constants: dict[Any, None] = {}
        """The literals of the code that has run, in order of discovery."""

    def tracing(self, *, by_instruction: bool) -> AbstractContextManager[None]:
        self._by_instruction = by_instruction
        sys._getframe().f_trace_opcodes = True  # Python 3.12 wants it set before tracing starts
        return traced(self._on_call)

    def steps(self) -> tuple[set[Step], set[Step]]:
        """The steps taken since the last call, and (negated) those taken more than once."""
        taken, repeated = set[Step](), set[Step]()
        for number, trail in enumerate(self._trails):
            if trail:
                pairs: Iterable[tuple[int, int]] = zip(previous := (0, *trail), trail, strict=False)
                if self._by_instruction:
                    pairs = compress(pairs, map(self._forks[number].__contains__, previous))
                for (a, b), count in Counter(pairs).items():
                    taken.add(step := (number << _BITS | a) << _BITS | b)
                    if count > 1:
                        repeated.add(-step)
                trail.clear()
        return taken, repeated

    def constants_near(self, step: Step) -> list[Any]:
        """The literals around a step, which the condition that stopped the pass there may want."""
        at = step % (1 << _BITS)
        return [
            value for offset, value in self._literals[step >> 2 * _BITS] if offset - at in _NEAR
        ]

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
        instructions = list(dis.get_instructions(code))
        self._forks.append(_forks(instructions))
        self._literals.append(literals := list(_literals(instructions, frame.f_globals)))
        self.constants |= dict.fromkeys(value for _, value in literals)
        self._trails.append(trail := deque[int](maxlen=_LONGEST_TRAIL))
        append = trail.append

        def record(frame: FrameType, event: str, argument: Any) -> Any:
            append(frame.f_lasti)
            return record

        return record


def _forks(instructions: list[dis.Instruction]) -> set[int]:
    """The offsets after which there is more than one way to go on, and 0 for entering."""
    forks = {0}
    for at, instruction in enumerate(instructions):
        if "_IF_" in instruction.opname or instruction.opname in ("FOR_ITER", "PUSH_EXC_INFO"):
            forks.add(instruction.offset)
            while at and instructions[at - 1].opname == "EXTENDED_ARG":  # traced in its place
                forks.add(instructions[at := at - 1].offset)
    return forks


def _literals(
    instructions: list[dis.Instruction], names: dict[str, Any]
) -> Iterator[tuple[int, Any]]:
    value: Any
    for instruction in instructions:
        if instruction.opname == "LOAD_GLOBAL":
            value = names.get(instruction.argval)
            value = value.__name__ if isinstance(value, type) else value
        elif instruction.opname == "LOAD_ATTR" and instruction.argval.isupper():
            value = instruction.argval  # most likely a member of an enum
        elif instruction.opcode in dis.hasconst or instruction.opname == "LOAD_SMALL_INT":
            value = instruction.argval
        else:
            continue
        is_table = type(value) in (tuple, list, dict, set, frozenset) and len(value) <= 16
        members = [m for m in (value if is_table else [value]) if type(m) in (int, float, str)]
        for member in sorted(members, key=lambda m: (type(m).__name__, m)):
            if type(member) is not str or 0 < len(member) <= 24:
                # Small numbers are mostly indices, and are generated anyway.
                is_plain = type(member) is str or abs(member) <= 2
                yield from [(instruction.offset, member)] * (1 if is_plain else 4)
