"""Parsing the command line, and turning errors into one line and an exit code."""

from __future__ import annotations

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any, NoReturn

from blueprinting.cli import diff, explain, page, passes, reduce, replay, run
from blueprinting.cli.terminal import BAD_INPUT, FAILED, complain, report_failure
from blueprinting.cli.workspace import Workspace
from blueprinting.discovery.project import prefer_own_packages
from blueprinting.errors import BlueprintingError, InputError, suggest
from blueprinting.ir.hooks import plugins
from blueprinting.passes.state import PassError

_COMMANDS = (passes, run, diff, explain, page, replay, reduce)
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # as a shell reports SIGINT and SIGPIPE


def main(argv: Sequence[str] | None = None) -> int:
    # onnxruntime starts its telemetry at import, which may be the project's. Workers inherit this.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # An IR is very many objects and no cycles: the usual threshold costs a quarter of the time.
    arguments, thresholds = None, gc.get_threshold()
    gc.set_threshold(200_000)
    try:
        arguments = _parse(list(sys.argv[1:] if argv is None else argv))
        code: int | None = arguments.run(arguments)
        sys.stdout.flush()
    except BlueprintingError as error:
        if getattr(arguments, "traceback", False):
            raise
        if isinstance(error, PassError):
            report_failure(error)
            return FAILED
        complain(f"error: {error}")
        return BAD_INPUT
    except SystemExit as exit:
        if getattr(arguments, "traceback", None) is not False:  # argparse's, or a plugin's own
            raise
        complain(f"error: a pass called sys.exit({exit.code!r})")  # and 0 would pass for success
        return FAILED
    except KeyboardInterrupt:
        return _INTERRUPTED
    except BrokenPipeError:
        # Python flushes again on its way out, and would complain then.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return _PIPE_CLOSED
    finally:
        gc.set_threshold(*thresholds)
    return code or 0


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        complain(f"error: {message}; see {self.prog} --help")
        raise SystemExit(BAD_INPUT)


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *ignored: Any, **too: Any) -> None:
        print(f"blueprinting {version('blueprinting')}")
        parser.exit()


def _parse(argv: list[str]) -> argparse.Namespace:
    prefer_own_packages(Path.cwd())
    parser, commands = _parser()
    if argv and not argv[0].startswith("-") and argv[0] not in commands:
        Workspace()  # the project's own modules may add commands too
        parser, commands = _parser()
        if argv[0] not in commands:
            raise InputError(f"unknown command {argv[0]!r}; {suggest(argv[0], commands)}")
    return parser.parse_args(argv or ["--help"])


def _parser() -> tuple[argparse.ArgumentParser, list[str]]:
    parser = _Parser(prog="blueprinting", description="Run, inspect and debug compiler passes.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in _COMMANDS:
        name, summary = module.__name__.rpartition(".")[2], module.__doc__
        command = commands.add_parser(name, help=summary, description=summary)
        module.declare(command)
        command.add_argument(
            "-m",
            "--module",
            action="append",
            default=[],
            metavar="NAME",
            help="a module or package with passes (default: bp_modules, or those found here)",
        )
        command.add_argument("--traceback", action="store_true", help="show an error's traceback")
        command.set_defaults(run=module.run)
    plugins().hook.blueprinting_commands(commands=commands)
    return parser, list(commands.choices)
