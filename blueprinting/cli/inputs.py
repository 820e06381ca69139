"""File arguments: any readable file, `-` for standard input, and `FILE@PART` for a part of one."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from os.path import exists

from blueprinting.cases import Case, Document, read_content
from blueprinting.cli.workspace import Workspace
from blueprinting.errors import InputError
from blueprinting.files import naming, read_piped_json
from blueprinting.passes.session import Session
from blueprinting.tools.history import DERIVATION_FORMAT, History


@dataclass(frozen=True)
class Argument:
    path: str
    part: int | str | None
    """A snapshot of a derivation, by number or by pass, or a program of a file with several."""

    @staticmethod
    def parse(text: str) -> Argument:
        match = re.fullmatch(r"(.+)@(?:(-?[0-9]{1,9})|([\w.-]+))", text)
        # Path.exists would raise on a name that is too long, which is for reading to report.
        if match is None or exists(text) or not exists(match[1]):  # noqa: PTH110
            return Argument(text, None)
        return Argument(match[1], match[3] or int(match[2]))


def read(path: str) -> list[Case] | Document:
    if path != "-":
        return read_content(path)
    with naming("standard input"):
        return Document(read_piped_json(sys.stdin.buffer))


def load(path: str, content: list[Case] | Document, workspace: Workspace) -> History | list[Case]:
    if not isinstance(content, Document):
        return content
    with naming(path):
        if DERIVATION_FORMAT.describes(content.data):
            return workspace.resolve(lambda project: History.from_document(content.data))
        return [workspace.resolve(lambda project: content.case(project.binding_types))]


def load_history(path: str, workspace: Workspace) -> History:
    """A derivation, or else a single program as one of no steps."""
    loaded = load(path, read(path), workspace)
    if isinstance(loaded, History):
        return loaded
    snapshot, session = only(loaded, path)
    return History(snapshot, session.to_data(), ())


def select(argument: Argument, loaded: History | list[Case], workspace: Workspace) -> list[Case]:
    """The programs that an argument means: by default the last of a derivation, or else all."""
    part = argument.part
    with naming(argument.path):
        if isinstance(loaded, History):
            number = loaded.number(-1 if part is None else part)
            data = loaded.steps[number - 1].session if number else loaded.session
            session = workspace.resolve(lambda p: Session.from_data(data, p.binding_types))
            return [Case(loaded.snapshot(number), session)]
        if not loaded:
            raise InputError("it holds no program")
        if part is None:
            return loaded
        if isinstance(part, str) or not 1 <= part <= len(loaded):
            raise InputError(f"there is no program {part}; they go from 1 to {len(loaded)}")
        return [loaded[part - 1]]


def only(cases: list[Case], path: str) -> Case:
    if len(cases) != 1:
        raise InputError(f"{path}: it holds {len(cases)} programs; choose one, as in {path}@1")
    return cases[0]
