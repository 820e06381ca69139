"""Which code is a pass's own, found by watching it run.

That is first the project's functions that `run()` enters. Counting only those would call a pass
fully covered whose real work was never reached, so it also takes in the functions that they define
or name, and any library that they merely wrap. A library is *wrapped* if the pass hands it the
whole program, or if the pass's own code never repeats itself, and so cannot be walking the program.
"""

from __future__ import annotations

import dis
import inspect
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from types import CodeType, FrameType, FunctionType
from typing import Any

from blueprinting.frames import is_users, profiled
from blueprinting.gate.trials.subject import Subject
from blueprinting.ir.lookup import subclasses
from blueprinting.passes.state import Derivation

_CACHED = type(cache(len))


def run_regardless(subject: Subject, states: Sequence[Derivation[Any]]) -> None:
    for state in states:
        with suppress(BaseException):  # which `transaction` reports
            subject.run_bare(state)


class OwnCode:
    def __init__(self, subject: Subject, states: Sequence[Derivation[Any]]) -> None:
        self._subject = subject
        self._entered: dict[CodeType, dict[str, Any]] = {}
        self._calls: Counter[CodeType] = Counter()
        self._repeated: set[CodeType] = set()
        self._given_the_program: set[str] = set()
        self._native: set[str] = set()
        for state in states:
            with profiled(self._on_event):
                run_regardless(subject, [state])
            self._repeated.update(code for code, count in self._calls.items() if count > 1)
            self._calls.clear()
        own = [code for code in self._entered if subject.owns(code.co_filename)]
        wrapped = self._wrapped(is_thin=not any(map(self._repeats, own)))
        self.functions = set(self._with_those_named(own)) | set(_with_inner(wrapped))
        self.is_a_shim = subject.contract.adopted and self._is_a_shim(own, wrapped)
        """Whether the work is done in native code, or in another process."""

    def forget_results(self) -> None:
        """Empty the `functools` caches of these functions, so that the next run enters them too."""
        for code in self.functions & self._entered.keys():
            outer, *inner = code.co_qualname.split(".")
            found = self._entered[code].get(outer)
            for name in inner:
                found = getattr(found, name, None)
            if isinstance(found, _CACHED):
                found.cache_clear()

    def _on_event(self, frame: FrameType, event: str, argument: Any) -> None:
        code = frame.f_code
        if event == "c_call":
            self._native.add(getattr(argument, "__module__", None) or "")
        elif event == "call":
            if code in self._entered:
                self._calls[code] += 1
            elif is_users(code.co_filename) and code.co_flags & inspect.CO_OPTIMIZED:  # a function
                self._entered[code], self._calls[code] = frame.f_globals, 1
                ir_type = self._subject.adapter.ir_type
                if any(issubclass(type(value), ir_type) for value in frame.f_locals.values()):
                    self._given_the_program.add(self._package(code))

    def _module(self, code: CodeType) -> str:
        return str(self._entered[code].get("__name__"))

    def _package(self, code: CodeType) -> str:
        return self._module(code).partition(".")[0]

    def _repeats(self, code: CodeType) -> bool:
        has_loop = any("JUMP_BACKWARD" in step.opname for step in dis.get_instructions(code))
        return has_loop or code in self._repeated

    def _wrapped(self, *, is_thin: bool) -> list[CodeType]:
        adapter = self._subject.adapter
        ir_package = adapter.ir_type.__module__.partition(".")[0]
        # Of the IR's own package only its passes count. The rest is the IR.
        base: type[Any] | None = adapter.pass_base
        passes = {_file_of(cls) for cls in subclasses(base)} - {_file_of(base)} if base else set()
        return [
            code
            for code in self._entered
            if not self._subject.owns(code.co_filename)
            and (
                code.co_filename in passes
                if self._package(code) == ir_package
                else is_thin or self._package(code) in self._given_the_program
            )
        ]

    def _is_a_shim(self, own: list[CodeType], wrapped: list[CodeType]) -> bool:
        packages = set(map(self._package, wrapped))
        files = (getattr(sys.modules.get(name), "__file__", None) or "" for name in self._native)
        return (
            not any(map(self._repeats, (*own, *wrapped)))
            or any(name.partition(".")[0] in packages for name in self._native if name)
            or any(file and self._subject.owns(file) for file in files)
        )

    def _with_those_named(self, entered: list[CodeType]) -> Iterator[CodeType]:
        pending = [(code, self._entered[code]) for code in entered]
        if self._subject.contract.adopted:  # a driver calls its methods, as a visitor's are called
            pending += _functions_in(type(getattr(self._subject.pass_, "original", None)), True)
        seen = set()
        while pending:
            code, names = pending.pop()
            if code in seen or not self._subject.owns(code.co_filename):
                continue
            seen.add(code)
            yield code
            pending += [(inner, names) for inner in code.co_consts if isinstance(inner, CodeType)]
            for step in dis.get_instructions(code):
                if step.opname == "LOAD_GLOBAL":
                    pending += _functions_in(names.get(step.argval), False)


def _with_inner(codes: Sequence[CodeType]) -> Iterator[CodeType]:
    for code in codes:
        yield code
        yield from _with_inner([inner for inner in code.co_consts if isinstance(inner, CodeType)])


def _functions_in(value: Any, of_a_class: bool) -> list[tuple[CodeType, dict[str, Any]]]:
    """A function itself, those in a table of them, or the public methods of a pass's class."""
    members = [value]
    if type(value) in (dict, list, tuple):
        members = list(value.values() if type(value) is dict else value)
    elif of_a_class:
        members = [each for name, each in vars(value).items() if not name.startswith("_")]
    functions = [inspect.unwrap(each) for each in members if type(each) is FunctionType]
    return [(f.__code__, f.__globals__) for f in functions if type(f) is FunctionType]


def _file_of(cls: type) -> str | None:
    """Through its methods, since a package may put its own name on the classes that it exports."""
    return next((code.co_filename for code, _ in _functions_in(cls, True)), None)
