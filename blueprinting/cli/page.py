"""write a derivation as one HTML page that works offline"""

from __future__ import annotations

import argparse
from pathlib import Path

from blueprinting.cli import inputs
from blueprinting.cli.terminal import say
from blueprinting.cli.workspace import Workspace
from blueprinting.files import refuse_to_overwrite
from blueprinting.pages import write_page


def declare(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="a derivation, as `run --save` writes it")
    command.add_argument("-o", "--output", metavar="PAGE", help="default: FILE with .html")


def run(arguments: argparse.Namespace) -> int:
    file = Path("derivation" if arguments.file == "-" else arguments.file)
    output = arguments.output or file.with_suffix(".html")
    refuse_to_overwrite({"-o": output}, [arguments.file])
    history = inputs.load_history(arguments.file, Workspace(arguments.module))
    write_page(output, history, title=file.stem)
    say(f"saved:  {output}")
    return 0
