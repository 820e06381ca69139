"""Pipelines as text: the inverse of `str(Pipeline)`."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable

from blueprinting.errors import ContractError, InputError, LimitError, suggest
from blueprinting.passes.contract import Pass
from blueprinting.passes.names import NAME
from blueprinting.passes.pipeline import Fixpoint, Pipeline

MAX_GROUP_NESTING = 32

_TOKEN = re.compile(rf"{NAME.pattern}|\S")
_END = ""


def parse_pipeline(text: str, passes: Iterable[Pass] | Callable[[str], Pass]) -> Pipeline:
    """Read text such as `a,fixpoint[5](b,c)`. `passes` may be a function from a name to a pass."""
    parser = _Parser(text, passes if callable(passes) else by_name(passes))
    try:
        members = [] if parser.token == _END else parser.members(0)
        parser.expect(_END, "a comma")
        return Pipeline(*members)
    except ContractError as error:
        raise InputError(str(error)) from None


def by_name(passes: Iterable[Pass]) -> Callable[[str], Pass]:
    """A look-up in which the first pass of a name wins, and an unknown name is an InputError."""
    known = {pass_.contract.name: pass_ for pass_ in reversed(list(passes))}

    def find(name: str) -> Pass:
        if name not in known:
            raise InputError(f"unknown pass {name!r}; {suggest(name, known)}")
        return known[name]

    return find


class _Parser:
    def __init__(self, text: str, find: Callable[[str], Pass]) -> None:
        self.find, self.matches, self.length = find, _TOKEN.finditer(text), len(text)
        self.token = _END
        self.advance()

    def advance(self) -> str:
        passed, match = self.token, next(self.matches, None)
        self.token, self.column = (
            (match[0], match.start() + 1) if match else (_END, self.length + 1)
        )
        return passed

    def unexpected(self, wanted: str) -> InputError:
        found = "the text ends" if self.token == _END else f"found {self.token!r:.40}"
        return InputError(f"column {self.column}: expected {wanted}, but {found}")

    def expect(self, token: str, wanted: str) -> None:
        if self.token != token:
            raise self.unexpected(wanted)
        self.advance()

    def members(self, depth: int) -> list[Pass | Pipeline]:
        members = [self.member(depth)]
        while self.token == ",":
            self.advance()
            members.append(self.member(depth))
        return members

    def member(self, depth: int) -> Pass | Pipeline:
        if not NAME.fullmatch(self.token):
            raise self.unexpected("the name of a pass")
        column, name = self.column, self.advance()
        if name == "fixpoint" and self.token in ("(", "["):
            return self.group(depth + 1)
        try:
            return self.find(name)
        except InputError as error:
            raise InputError(f"column {column}: {error}") from None

    def group(self, depth: int) -> Fixpoint:
        if depth > MAX_GROUP_NESTING:
            raise LimitError(f"column {self.column}: groups nest over {MAX_GROUP_NESTING} deep")
        options = {}
        if self.token == "[":
            self.advance()
            if not re.fullmatch("[1-9][0-9]{0,17}", self.token):
                raise self.unexpected("a limit of 1 or more rounds")
            options["limit"] = int(self.advance())
            self.expect("]", "]")
        self.expect("(", "(")
        members = self.members(depth)
        self.expect(")", "a comma or )")
        return Fixpoint(*members, **options)
