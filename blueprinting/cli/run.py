"""run passes on a file, each as a verified transaction"""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from typing import Any

from blueprinting.cases import Case
from blueprinting.cli import bindings, inputs, planning
from blueprinting.cli.terminal import FAILED, complain, note, report_failure, say
from blueprinting.cli.workspace import Workspace
from blueprinting.errors import InputError, InvalidIR, suggest
from blueprinting.files import refuse_to_overwrite
from blueprinting.ir import documents
from blueprinting.ir.snapshot import SNAPSHOT_FORMAT, Snapshot
from blueprinting.passes.manager import PassManager
from blueprinting.passes.pipeline import Pipeline
from blueprinting.passes.session import Session
from blueprinting.passes.state import Derivation, PassError
from blueprinting.passes.transaction import Observer
from blueprinting.tools import History, PrintIR, SaveReproducer, Statistics, Timing


def declare(command: argparse.ArgumentParser) -> None:
    command.add_argument("file", metavar="FILE", help="the input; - reads a snapshot from a pipe")
    planning.declare(command)
    command.add_argument("--twice", action="store_true", help="run each pass twice, and compare")
    bindings.declare(command)

    add = command.add_argument_group("results").add_argument
    add("-o", "--output", metavar="FILE", help="save the result, not print it; - for a pipe")
    add("-q", "--quiet", action="store_true", help="don't print the result")
    add("--save", metavar="FILE", help="save the whole derivation")
    add("--reproducer", metavar="PATH", help="save a failure to this .json file, or this folder")

    add = command.add_argument_group("to standard error").add_argument
    for when in ("before", "after"):
        add(f"--print-{when}", default="", metavar="PASSES", help=f"the IR {when} these passes")
        add(f"--print-{when}-all", action="store_true", help=f"the IR {when} every pass")
    add("--print-changed", action="store_true", help="the IR only where a pass changed it")
    add("--print-diff", action="store_true", help="the changes, with lineage, and not the IR")
    add("--print-on-failure", action="store_true", help="a failed pass's input and output")
    add("--print-pipeline", action="store_true", help="the pipeline, as --passes reads it")
    add("--timing", action="store_true", help="time by pass and by transaction step")
    add("--statistics", action="store_true", help="entities added, changed and erased")


def run(arguments: argparse.Namespace) -> int:
    workspace, file = Workspace(arguments.module), inputs.Argument.parse(arguments.file)
    loaded = inputs.load(file.path, inputs.read(file.path), workspace)
    _refuse_losses(arguments, file.path, loaded)
    cases = inputs.select(file, loaded, workspace)
    if arguments.output or arguments.save:
        inputs.only(cases, file.path)
    if len(cases) == 1:
        _run_one(cases[0], arguments.file, arguments, workspace)
        return 0
    failed = False
    for number, case in enumerate(cases, 1):
        if number > 1 and not arguments.quiet:
            say("// -----")
        try:
            _run_one(case, f"{file.path}@{number}", arguments, workspace)
        except (PassError, _InvalidProgram) as error:
            if arguments.traceback:
                raise
            failed = True
            if isinstance(error, PassError):
                report_failure(error, f"{file.path}@{number}: ")
            else:
                complain(f"error: {error}")
    return FAILED if failed else 0


def _refuse_losses(arguments: argparse.Namespace, path: str, loaded: History | list[Case]) -> None:
    """Only `-o` may replace the input, and only one that holds a single program."""
    others = {"--save": arguments.save, "--reproducer": arguments.reproducer}
    kept = [arguments.bindings] if arguments.bindings else []
    refuse_to_overwrite({"-o": arguments.output, **others}, kept)
    if isinstance(loaded, History) or len(loaded) != 1 or loaded[0].session != Session():
        others["-o"] = arguments.output
    refuse_to_overwrite(others, [path])


class _InvalidProgram(InputError):
    """One program of a file is invalid, which need not stop the others."""


def prepare(
    case: Case, name: str, arguments: argparse.Namespace, workspace: Workspace
) -> tuple[Pipeline, Case]:
    """The pipeline and the session that the arguments ask for, once the input is fit for them."""
    snapshot = case.snapshot
    source = snapshot.adapter.ir_type
    pipeline = workspace.resolve(lambda p: planning.pipeline_for(source, arguments, p))
    session = workspace.resolve(
        lambda p: bindings.session_for(pipeline, case.session, arguments, p.binding_types)
    )
    first = next(iter(pipeline), None)
    if first is None or "input" in first.contract.verify:
        try:
            snapshot.verify()
        except InvalidIR as error:
            raise _InvalidProgram(f"{name}: {error}") from None
    return pipeline, Case(snapshot, session)


def _run_one(case: Case, name: str, arguments: argparse.Namespace, workspace: Workspace) -> None:
    pipeline, (snapshot, session) = prepare(case, name, arguments, workspace)
    tables = [Timing()] * arguments.timing + [Statistics()] * arguments.statistics
    observers: list[Observer] = [_printer(pipeline, arguments), *tables]
    if arguments.reproducer:
        observers.append(SaveReproducer(arguments.reproducer))
    if arguments.print_pipeline:
        note(pipeline)
    try:
        manager = PassManager(observers=observers, replay=arguments.twice)
        derived: Derivation[Any] = manager.run(pipeline, snapshot, session)
    finally:
        for table in tables:
            note(table)
    if arguments.save:
        History.of(derived).save(arguments.save)
    if arguments.output:
        _write(derived.snapshot, arguments.output)
    elif not arguments.quiet:
        say(derived.snapshot)


def _printer(pipeline: Pipeline, arguments: argparse.Namespace) -> PrintIR:
    names = {pass_.contract.name for pass_ in pipeline}

    def selected(flag: str, text: str) -> list[str]:
        for name in (chosen := text.replace(",", " ").split()):
            if name not in names:
                raise InputError(f"{flag}: the pipeline has no {name!r}; {suggest(name, names)}")
        return chosen

    before = arguments.print_before_all or selected("--print-before", arguments.print_before)
    after = arguments.print_after_all or selected("--print-after", arguments.print_after)
    return PrintIR(
        before=before,
        after=after or arguments.print_diff or (arguments.print_changed and not before),
        only_changed=arguments.print_changed,
        as_diff=arguments.print_diff,
        on_failure=arguments.print_on_failure,
    )


def _write(snapshot: Snapshot[Any], path: str) -> None:
    if path == "-":
        sys.stdout.buffer.write(documents.dumps(SNAPSHOT_FORMAT.stamp(snapshot.to_data())))
    elif Path(path).suffix.lower() in snapshot.adapter.suffixes:
        snapshot.adapter.write(snapshot.ir, Path(path))
    else:
        snapshot.save(path)
