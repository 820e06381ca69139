"""shrink a failing input while it fails in the same way"""

from __future__ import annotations

import argparse
from pathlib import Path

from blueprinting.cases import REPRODUCER_FORMAT, Case, Document, Reproducer
from blueprinting.cli import bindings, gate, inputs, planning
from blueprinting.cli.replay import load_reproducer
from blueprinting.cli.run import prepare
from blueprinting.cli.terminal import say
from blueprinting.cli.workspace import Workspace
from blueprinting.errors import InputError
from blueprinting.files import naming, read_bytes, refuse_to_overwrite, write_file
from blueprinting.passes.manager import PassManager
from blueprinting.passes.state import PassError
from blueprinting.tools.reproducers import ATTEMPTS, reduce_failure, reproducer_of


def declare(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("file", metavar="FILE", help="a reproducer, a failure of the gate, or an input to --passes")
    add("-o", "--output", metavar="FILE", help="default: FILE with .reduced.json")
    add("--attempts", type=int, metavar="N", help=f"runs of the pass (default: {ATTEMPTS})")
    planning.declare(command)
    bindings.declare(command)


def run(arguments: argparse.Namespace) -> int:
    workspace, file = Workspace(arguments.module), inputs.Argument.parse(arguments.file)
    content = inputs.read(file.path)
    name = Path("failure" if file.path == "-" else file.path)
    output = arguments.output or name.with_suffix(".reduced.json")
    # A reproducer may give way to its reduced form. Any other input would be lost.
    is_reproducer = isinstance(content, Document) and REPRODUCER_FORMAT.describes(content.data)
    kept = filter(None, (arguments.bindings, None if is_reproducer else file.path))
    refuse_to_overwrite({"-o": output}, kept)
    if arguments.passes or arguments.to:
        cases = inputs.select(file, inputs.load(file.path, content, workspace), workspace)
        _reduce(
            _failure(inputs.only(cases, file.path), arguments, workspace),
            output,
            arguments,
            workspace,
        )
    elif arguments.bind or arguments.bindings or arguments.seed is not None:
        raise InputError("a reproducer has its own bindings; to change them, add --passes")
    elif test := gate.failed_test(content, file.path):
        _reduce_in_the_gate(test, file.path, output, arguments)
    elif isinstance(content, Document) and is_reproducer:
        with naming(file.path):
            reproducer = load_reproducer(content.data, workspace)
        _reduce(reproducer, output, arguments, workspace)
    else:
        raise InputError(f"{file.path}: not a reproducer; name the passes that fail with --passes")
    say(f"saved:  {output}")
    return 0


def _failure(case: Case, arguments: argparse.Namespace, workspace: Workspace) -> Reproducer:
    pipeline, (snapshot, session) = prepare(case, arguments.file, arguments, workspace)
    try:
        PassManager(replay=True).run(pipeline, snapshot, session)
    except PassError as error:
        return reproducer_of(error)
    raise InputError(f"{arguments.file}: no pass fails on it; nothing to reduce")


def _reduce(
    failure: Reproducer, output: str | Path, arguments: argparse.Namespace, workspace: Workspace
) -> None:
    attempts = ATTEMPTS if arguments.attempts is None else arguments.attempts
    with naming(arguments.file):
        reduced = reduce_failure(failure, workspace.project.passes, attempts=attempts)
    reduced.save(output)
    snapshot, session = reduced.case
    before, after = (s.adapter.size(s.ir) for s in (failure.case.snapshot, snapshot))
    say(f"{reduced.message}\ninput, reduced from {before} entities to {after}")
    say("\n".join(f"  {line}" for line in str(snapshot).splitlines()))
    if session.bindings or session.seed:
        say(f"with {session}")


def _reduce_in_the_gate(
    test: gate.FailedTest, path: str, output: str | Path, arguments: argparse.Namespace
) -> None:
    if arguments.attempts is not None:
        raise InputError("--attempts: the gate reduces its own failures, on its own budget")
    failed, reduced = gate.rerun(test, path, arguments.module)
    if reduced is None:
        cause = "saved no input" if failed else "does not fail on it"
        raise InputError(f"{path}: {test} {cause}; nothing to reduce")
    write_file(output, read_bytes(reduced))
