"""list the passes, or show the contracts of some"""

from __future__ import annotations

import argparse
import inspect
import json
from collections.abc import Iterator
from textwrap import shorten

from msgspec import NODEFAULT

from blueprinting.cli.bindings import defaults
from blueprinting.cli.terminal import note, say
from blueprinting.cli.workspace import Workspace
from blueprinting.discovery.found import Found
from blueprinting.discovery.project import Project
from blueprinting.errors import InputError, suggest
from blueprinting.passes.adoption import AdoptedPass
from blueprinting.passes.contract import Contract
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.text import show_value
from blueprinting.schema.typecheck import spell
from blueprinting.tools.tables import table

_TRAITS = ("deterministic", "seeded", "keeps_results", "keeps_interface", "superlinear")


def declare(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("names", nargs="*", metavar="PASS", help="show the whole contract of these")
    add("-v", "--verbose", action="store_true", help="show the whole contract of each")
    add("--all", action="store_true", help="include the passes of installed plugins")
    add("--json", action="store_true", help="print the contracts as JSON")


def run(arguments: argparse.Namespace) -> int:
    workspace = Workspace(arguments.module)
    own = list(workspace.project.found)
    if arguments.all or not (own or arguments.module or arguments.names):
        workspace.add_offered()
    found = workspace.resolve(lambda project: _named(arguments.names, project))
    if not found:
        raise InputError("no pass was found; name its module with --module NAME")
    if arguments.json:
        contracts = [f.instance.contract for f in found if f.instance]
        print(json.dumps([{**c.to_data(), "digest": c.digest} for c in contracts], indent=2))
        for unbuilt in (f for f in found if not f.instance):
            note(f"warning: {unbuilt.name} {unbuilt.missing}")
    elif arguments.names or arguments.verbose:
        say("\n\n".join(map(_in_full, found)))
    else:
        heading = ["pass", "revision", "from", "to", "needs", "summary"]
        say(table([heading, *map(_in_brief, found)], text_columns=len(heading)))
        if found == own and not arguments.all and workspace.offered():
            note("Installed plugins offer more passes: add --all.")
    return 0


def _named(names: list[str], project: Project) -> list[Found]:
    known = {found.name: found for found in reversed(project.found)}
    for name in names:
        if name not in known:
            raise InputError(f"unknown pass {name!r}; {suggest(name, known)}")
    return [known[name] for name in names] or project.found


def _summary(found: Found) -> str:
    declared = found.declaration
    text = (declared.original if isinstance(declared, AdoptedPass) else declared).__doc__
    return " ".join(inspect.cleandoc(text or "").partition("\n\n")[0].split())


def _in_brief(found: Found) -> list[object]:
    if found.instance is None:
        return [found.name, "", "", "", "", found.missing]
    contract = found.instance.contract
    needs = [b.__name__ for b in contract.bindings] + [key.name for key in contract.requires]
    summary = shorten(_summary(found), 90, placeholder=" ...")
    ends = contract.source.schema_name, contract.target.schema_name
    return [found.name, contract.revision, *ends, ", ".join(needs), summary]


def _in_full(found: Found) -> str:
    if found.instance is None:
        return f"{found.name} {found.missing}"
    contract = found.instance.contract
    rows = [["", *row] for row in _terms(contract) if row[1]]
    heading = f"{found.name}, revision {contract.revision}, in {found.module}"
    summary = [f"  {text}"] if (text := _summary(found)) else []
    return "\n".join([heading, *summary, table(rows, text_columns=3)])


def _terms(contract: Contract) -> Iterator[tuple[str, str]]:
    data, (lowest, highest) = contract.to_data(), contract.accepts
    versions = f"version {lowest}" if lowest == highest else f"versions {lowest} to {highest}"
    yield "input", f"{contract.source.ir_type.__name__} ({data['source']}, {versions})"
    target = f"{data['target']}, version {data['target_version']}"
    yield "output", f"{contract.target.ir_type.__name__} ({target})"
    for binding in contract.bindings:
        for name, default in defaults(binding).items():
            value = "" if default is NODEFAULT else f" = {show_value(default)}"
            yield "binding", f"{binding.__name__}.{name}: {spell(own_fields(binding)[name])}{value}"
        if not own_fields(binding):
            yield "binding", binding.__name__
    for kind in ("requires", "preserves", "produces"):
        yield kind, ", ".join(f"{name}: {shape}" for name, shape in data[kind].items())
    for name, relation in data["relations"].items():
        source, target = (" | ".join(relation[end]) or "None" for end in ("source", "target"))
        yield "relation", f"{name}: {source} -> {target} ({relation['cardinality']})"
        yield "  invariant", relation["invariant"]
        yield "  claims", ", ".join(relation["claims"])
    yield "normal form", data["normalizer"] or "none: the pass is adopted"
    yield "mutation", contract.mutation
    yield "verifies", ", ".join(contract.verify) or "nothing"
    for trait in _TRAITS:
        yield trait.replace("_", " "), "yes" if data[trait] else "no"
    yield "digest", contract.digest
