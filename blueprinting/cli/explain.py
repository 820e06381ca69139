"""trace an entity back to a derivation's input and forward to its result"""

from __future__ import annotations

import argparse

from blueprinting.cli import inputs
from blueprinting.cli.terminal import say
from blueprinting.cli.workspace import Workspace
from blueprinting.files import naming
from blueprinting.tools import explain


def declare(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="a derivation; FILE@N or FILE@PASS says where to find the id")
    add("id", metavar="ID", help="an entity, by default of the first snapshot that has the id")


def run(arguments: argparse.Namespace) -> int:
    file = inputs.Argument.parse(arguments.file)
    history = inputs.load_history(file.path, Workspace(arguments.module))
    with naming(file.path):
        say(explain(history, arguments.id, file.part))
    return 0
