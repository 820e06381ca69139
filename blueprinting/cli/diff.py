"""compare two programs by entity, and within a derivation by lineage"""

from __future__ import annotations

import argparse
from typing import Any

from blueprinting.cases import Case
from blueprinting.cli import inputs
from blueprinting.cli.terminal import FAILED, say, say_diff
from blueprinting.cli.workspace import Workspace
from blueprinting.diff import diff, show_diff
from blueprinting.errors import InputError
from blueprinting.files import naming
from blueprinting.ir.snapshot import Snapshot
from blueprinting.tools import History, diff_steps


def declare(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("first", metavar="A", help="a file, or FILE@N or FILE@PASS for a snapshot of a derivation")
    add("second", nargs="?", metavar="B", help="without it, show what A's step or steps changed")
    add("-U", "--context", type=int, default=0, metavar="N", help="unchanged lines to show")


def run(arguments: argparse.Namespace) -> int:
    workspace = Workspace(arguments.module)
    a, b = map(inputs.Argument.parse, (arguments.first, arguments.second or arguments.first))
    paths = dict.fromkeys((a.path, b.path))
    loaded = {path: inputs.load(path, inputs.read(path), workspace) for path in paths}
    history = loaded[a.path]
    if len(loaded) == 1 and isinstance(history, History):
        with naming(a.path):
            start, end = (history.number(-1 if side.part is None else side.part) for side in (a, b))
            if arguments.second is None:
                start = 0 if a.part is None else max(0, end - 1)
            before, after = history.snapshot(start), history.snapshot(end)
            lines = diff_steps(history, start, end)
    elif arguments.second is None:
        raise InputError(f"{a.path}: not a derivation, so give a second file to compare it with")
    else:
        before, after = (_snapshot(side, loaded[side.path], workspace) for side in (a, b))
        lines = diff(before, after)
    if before == after:
        return 0
    if text := show_diff(lines, max(0, arguments.context)):
        say_diff(text)
    else:
        say(f"they print alike, but are not the same: {before!r}, {after!r}")
    return FAILED


def _snapshot(
    argument: inputs.Argument, loaded: History | list[Case], workspace: Workspace
) -> Snapshot[Any]:
    return inputs.only(inputs.select(argument, loaded, workspace), argument.path).snapshot
