"""Finding the adapter for a type, a schema name or a file."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from blueprinting.errors import ContractError, InputError, suggest
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.hooks import plugins
from blueprinting.ir.native import NativeAdapter
from blueprinting.schema.records import IR

T = TypeVar("T")


class _Extra(NamedTuple):
    """An adapter that ships with us. It is imported only when its library is in play."""

    package: str
    suffixes: tuple[str, ...]


EXTRAS = {"onnx": _Extra("onnx_ir", (".onnx", ".onnxtxt")), "xdsl": _Extra("xdsl", (".mlir",))}


@cache
def _native(ir_type: type[IR]) -> NativeAdapter:
    return NativeAdapter(ir_type)


def load_extra(name: str) -> None:
    try:
        import_module(f"blueprinting.adapters.{name}")
    except ModuleNotFoundError as error:
        raise InputError(
            f"the {name} adapter needs {error.name}; install blueprinting with its [{name}] extra, "
            f"as in: pip install '.[{name}]' in its checkout"
        ) from None


def foreign_adapters() -> list[IRAdapter[Any]]:
    return list(chain.from_iterable(plugins().hook.blueprinting_adapters()))


def load_extras_for(cls: type) -> None:
    """Register our adapter for the library that `cls`, or a base of it, comes from."""
    packages = {base.__module__.partition(".")[0] for base in cls.__mro__}
    for name, extra in EXTRAS.items():
        if extra.package in packages:
            load_extra(name)


def adapter_for(ir_type: type) -> IRAdapter[Any]:
    if isinstance(ir_type, type):
        if issubclass(ir_type, IR):
            return _native(ir_type)
        load_extras_for(ir_type)
        for adapter in foreign_adapters():
            if issubclass(ir_type, adapter.ir_type):
                return adapter
    raise ContractError(
        f"{getattr(ir_type, '__name__', ir_type)} is not an IR; "
        "subclass blueprinting.IR, or register an Adapter for it"
    )


def adapter_for_file(path: Path) -> IRAdapter[Any] | None:
    suffix = path.suffix.lower()
    for name, extra in EXTRAS.items():
        if suffix in extra.suffixes:
            load_extra(name)
    return next((adapter for adapter in foreign_adapters() if suffix in adapter.suffixes), None)


def adapters_for_schema(name: str, version: int) -> list[IRAdapter[Any]]:
    """Among the classes already imported: a file never causes an import of what it names."""
    natives = [cls for cls in subclasses(IR) if "schema_name" in vars(cls)]
    matching = [cls for cls in natives if cls.schema_name == name]
    if matching:
        # After a reload there are several. Those that `import` would give now come first.
        matching.sort(key=lambda cls: (_is_live(cls), cls.schema_version == version))
        return list(map(_native, reversed(matching)))
    if name in EXTRAS:
        load_extra(name)
    foreign = {adapter.schema_name: adapter for adapter in foreign_adapters()}
    if name not in foreign:
        known = suggest(name, {*foreign, *(cls.schema_name for cls in natives)})
        raise InputError(f"unknown schema {name!r}; import the module that defines it ({known})")
    return [foreign[name]]


def _is_live(cls: type) -> bool:
    return getattr(sys.modules.get(cls.__module__), cls.__name__, None) is cls


def subclasses(cls: type[T]) -> Iterator[type[T]]:
    """At any depth, in the order of their definition."""
    for subclass in type.__subclasses__(cls):
        yield subclass
        yield from subclasses(subclass)
