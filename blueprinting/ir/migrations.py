"""Bringing the data of an older schema version up to the current one."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from blueprinting.errors import InputError, SchemaError, describe
from blueprinting.ir.adapter import IRAdapter
from blueprinting.schema.records import IR

Migration = Callable[[Any], Any]

_migrations: dict[tuple[type, int], Migration] = {}


def migration(ir_type: type[IR], *, from_version: int) -> Callable[[Migration], Migration]:
    """Register a function from the JSON data of `from_version` to that of the next version."""
    if not from_version < ir_type.schema_version:
        raise SchemaError(
            f"{ir_type.__name__} is at version {ir_type.schema_version}, "
            f"so there is nothing to migrate from version {from_version}"
        )

    def register(function: Migration) -> Migration:
        _migrations[ir_type, from_version] = function
        return function

    return register


def upgrade(adapter: IRAdapter[Any], version: int, data: Any) -> Any:
    current, name = adapter.schema_version, adapter.ir_type.__name__
    if version > current:
        raise InputError(
            f"schema_version: {version} is newer than {name}'s {current}; update the code"
        )
    for step in range(version, current):
        if (migrate := _migrations.get((adapter.ir_type, step))) is None:
            raise InputError(
                f"schema_version: {name} is at {current}, and nothing migrates from {step}; "
                f"register a function with @migration({name}, from_version={step})"
            )
        try:
            data = migrate(data)
        except Exception as error:
            raise InputError(f"ir: {migrate.__name__} failed: {describe(error)}") from error
    return data
