"""A session from `--bindings FILE`, `--bind Name.field=VALUE` and `--seed`, in that order."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from msgspec import NODEFAULT
from msgspec.structs import fields as declared_fields

from blueprinting.cli.terminal import complain
from blueprinting.errors import InputError
from blueprinting.files import naming, parse_json, read_json, read_toml
from blueprinting.passes.pipeline import Pipeline
from blueprinting.passes.session import Session
from blueprinting.schema.records import Record
from blueprinting.schema.reflection import own_fields, record_shape
from blueprinting.schema.shapes import Records, Scalar, Shape, options

_PYTHON_WORDS = {"True": "true", "False": "false", "None": "null"}  # as listings print them


def declare(command: argparse.ArgumentParser) -> None:
    group = command.add_argument_group("bindings")
    group.add_argument(
        "--bind", action="append", default=[], metavar="NAME.FIELD=VALUE", help="set one field"
    )
    group.add_argument("--bindings", metavar="FILE", help="TOML or JSON, with a table a binding")
    group.add_argument("--seed", type=int, help="the seed of seeded passes (default: 0)")


def session_for(
    pipeline: Pipeline, given: Session, arguments: argparse.Namespace, known: Iterable[type[Record]]
) -> Session:
    """`given` under the arguments, and with defaults for other bindings that `pipeline` needs."""
    types = {cls.__name__: cls for cls in (*known, *map(type, given.bindings))}
    data, places = given.to_data(), []
    if path := arguments.bindings:
        tables = read_json(path) if Path(path).suffix.lower() == ".json" else read_toml(path)
        if not isinstance(tables, dict):
            raise InputError(f"{path}: expected an object with a member for each binding")
        if not tables:
            complain(f"warning: {path} sets nothing")
        data["seed"] = tables.pop("seed", data["seed"])
        if type(data["seed"]) is not int:
            raise InputError(f"{path}: seed: expected an integer")
        data["bindings"] = _merged(data["bindings"], tables)
        places.append(path)
    for assignment in arguments.bind:
        data["bindings"] = _merged(data["bindings"], _assigned(assignment, types))
    if arguments.seed is not None:
        data["seed"] = arguments.seed
    with naming(" with ".join(places + ["--bind"] * bool(arguments.bind))):
        session = Session.from_data(data, types.values())
    for pass_ in pipeline:
        for binding in pass_.contract.bindings:
            if session.get(binding) is None:
                session = session.with_bindings(_default(binding, pass_.contract.name))
    return session


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict) and new.get("@") in (None, old.get("@")):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


def _assigned(assignment: str, types: dict[str, type[Record]]) -> Any:
    target, equals, text = (part.strip() for part in assignment.partition("="))
    if not equals or not all(path := target.split(".")):
        raise InputError(f"--bind {assignment}: expected NAME.FIELD=VALUE")
    value: Any = text
    if not _takes_text(types.get(path[0]), path[1:]):
        try:
            value = parse_json(_PYTHON_WORDS.get(text, text))
        except InputError:
            value = text  # a bare word; the field's type has the last say
    for key in reversed(path):
        value = {key: value}
    return value


def _takes_text(binding: type[Record] | None, path: list[str]) -> bool:
    """Whether the field is a `str`, for which 123 and true are text like any other."""
    shape: Shape | None = record_shape(binding) if binding else None
    for name in path:
        records = [o for o in options(shape) if isinstance(o, Records)] if shape else []
        shape = own_fields(records[0].declared[0]).get(name) if records else None
    return isinstance(shape, Scalar) and shape.type is str


def _default(binding: type[Record], user: str) -> Record:
    if missing := [name for name, default in defaults(binding).items() if default is NODEFAULT]:
        flags = " ".join(f"--bind {binding.__name__}.{name}=VALUE" for name in missing)
        raise InputError(f"{user} needs the binding {binding.__name__}; give {flags}")
    return binding()


def defaults(binding: type[Record]) -> dict[str, Any]:
    """The default of each field, or NODEFAULT."""
    return {
        field.name: field.default if field.default_factory is NODEFAULT else field.default_factory()
        for field in declared_fields(binding)
    }
