"""run a reproducer, a failure of the gate or a whole derivation again"""

from __future__ import annotations

import argparse

from blueprinting.cases import REPRODUCER_FORMAT, Document, Reproducer
from blueprinting.cli import gate, inputs
from blueprinting.cli.terminal import FAILED, note, say, say_diff
from blueprinting.cli.workspace import Workspace
from blueprinting.errors import InputError
from blueprinting.files import naming
from blueprinting.tools import History, parse_pipeline, replay, reproduce
from blueprinting.tools.history import DERIVATION_FORMAT


def declare(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="from --save, --reproducer or the gate")


def run(arguments: argparse.Namespace) -> int:
    path = arguments.file
    content = inputs.read(path)
    if test := gate.failed_test(content, path):
        return FAILED if gate.rerun(test, path, arguments.module).failed else 0
    data = content.data if isinstance(content, Document) else None
    workspace = Workspace(arguments.module)
    with naming(path):
        if REPRODUCER_FORMAT.describes(data):
            return _replay_failure(load_reproducer(data, workspace), workspace)
        if DERIVATION_FORMAT.describes(data):
            history = workspace.resolve(lambda project: History.from_document(data))
            return _replay_derivation(history, workspace)
        raise InputError("neither a derivation nor a reproducer; to run passes on it, use run")


def load_reproducer(data: object, workspace: Workspace) -> Reproducer:
    reproducer = workspace.resolve(lambda p: Reproducer.from_document(data, p.binding_types))
    with naming("pass"):
        passes = workspace.resolve(lambda p: parse_pipeline(reproducer.pass_name, p.named))
    if reproducer.contract_digest not in (None, *(pass_.contract.digest for pass_ in passes)):
        note(f"note: the contract of {reproducer.pass_name} has changed since this was saved")
    return reproducer


def _replay_failure(reproducer: Reproducer, workspace: Workspace) -> int:
    if error := workspace.resolve(lambda project: reproduce(reproducer, project.passes)):
        raise error
    say(f"{reproducer.pass_name} now commits on this input")
    if reproducer.message:
        say(f"it was saved with: {reproducer.message}")
    return 0


def _replay_derivation(history: History, workspace: Workspace) -> int:
    if mismatch := workspace.resolve(lambda project: replay(history, project.passes)):
        say_diff(str(mismatch))
        return FAILED
    count = len(history.steps)
    say(f"{count} step{'s' * (count != 1)} replayed, with the same digests")
    return 0
