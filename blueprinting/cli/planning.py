"""A pipeline from `--passes` and `--to`."""

from __future__ import annotations

import argparse

from blueprinting.discovery.project import Project
from blueprinting.errors import InputError, suggest
from blueprinting.files import naming
from blueprinting.passes.pipeline import Pipeline
from blueprinting.tools.pipeline_text import parse_pipeline


def declare(command: argparse.ArgumentParser) -> None:
    command.add_argument(
        "-p",
        "--passes",
        action="append",
        default=[],
        metavar="PIPELINE",
        help="passes in order, as in a,fixpoint[5](b,c); the analyses that they need are added",
    )
    command.add_argument("--to", metavar="IR", help="then the fewest passes that lead to this IR")


def pipeline_for(source: type, arguments: argparse.Namespace, project: Project) -> Pipeline:
    with naming("--passes"):
        parts = [parse_pipeline(text, project.named) for text in arguments.passes]
    members = [member for part in parts for member in part.members]
    contracts = [pass_.contract for pass_ in Pipeline(*members)]
    if contracts and (first := contracts[0]).source.ir_type is not source:
        wanted, given = (f"{c.__module__}.{c.__name__}" for c in (first.source.ir_type, source))
        raise InputError(f"{first.name} takes a {wanted}, but the input is a {given}")
    if arguments.to is not None:
        reached = contracts[-1].target.ir_type if contracts else source
        members += Pipeline.plan(reached, _ir_named(arguments.to, project), project.passes).members
    return Pipeline(*members).with_producers(project.passes)


def _ir_named(name: str, project: Project) -> type:
    """By schema name, by the last part of that, or by class name."""
    adapters = {a for p in project.passes for a in (p.contract.source, p.contract.target)}
    exact = [adapter for adapter in adapters if adapter.schema_name == name]
    matching = exact or [
        adapter
        for adapter in adapters
        if name.lower()
        in (adapter.ir_type.__name__.lower(), adapter.schema_name.rpartition(".")[2].lower())
    ]
    if len(matching) != 1:
        names = (adapter.schema_name for adapter in matching or adapters)
        problem = f"{name!r} is ambiguous" if matching else f"unknown IR {name!r}"
        raise InputError(f"--to: {problem}; {suggest('' if matching else name, names)}")
    return matching[0].ir_type
