"""Loading a project's passes, for the gate and for the command line."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType
from typing import Any

from blueprinting.discovery.conftests import load_conftests
from blueprinting.discovery.layout import find_modules, pass_modules_in, put_on_path
from blueprinting.discovery.settings import Settings
from blueprinting.errors import InputError, describe, suggest
from blueprinting.ir.hooks import register
from blueprinting.ir.lookup import foreign_adapters, load_extras_for
from blueprinting.passes import registry
from blueprinting.passes.adoption import AdoptedPass, adopt
from blueprinting.passes.contract import Pass
from blueprinting.schema.records import Record


@dataclass(frozen=True)
class Found:
    """A pass of the project. It has no instance if it cannot be built without arguments."""

    name: str
    module: str
    declaration: Any
    instance: Pass | None
    missing: str = ""


@dataclass
class Project:
    modules: list[ModuleType] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)
    import_errors: dict[str, BaseException] = field(default_factory=dict)

    @property
    def passes(self) -> list[Pass]:
        return [found.instance for found in self.found if found.instance]

    @property
    def binding_types(self) -> list[type[Record]]:
        return list(dict.fromkeys(b for pass_ in self.passes for b in pass_.contract.bindings))

    def named(self, name: str) -> Pass:
        for found in self.found:
            if found.name == name:
                if found.instance is None:
                    raise InputError(f"{name} {found.missing}")
                return found.instance
        raise InputError(f"unknown pass {name!r}; {suggest(name, (f.name for f in self.found))}")


def load_project(
    root: Path, names: Sequence[str] = (), loaded: Iterable[ModuleType] = ()
) -> Project:
    """Import the modules and packages in `names`, or else those found under `root`.

    `loaded` are modules that are imported already, such as conftests.
    """
    project, loaded = Project(), list(loaded)
    prefer_own_packages(root, names)
    for module in loaded:
        register(module)
    files = {} if names else find_modules(root)
    pending = list(names or files.values())
    while pending:
        name = pending.pop(0)
        try:
            module = import_module(name)
            register(module)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the caller reports each one
            project.import_errors[name] = error
            continue
        if module not in project.modules:
            project.modules.append(module)
            pending[:0] = pass_modules_in(module) if names else ()
    for path, name in files.items():
        winner = getattr(sys.modules.get(name), "__file__", None)
        if name not in project.import_errors and not (winner and path.samefile(winner)):
            project.import_errors[str(path.relative_to(root))] = InputError(
                f"`import {name}` gives {winner}; rename one of them, or make its folder a package"
            )
    project.found = _passes_in(project.modules, loaded, exported=bool(names))
    return project


def open_project(settings: Settings, loaded: Iterable[ModuleType] = ()) -> Project:
    """The project as the gate sees it: with the passes and hooks of its conftest files."""
    errors: dict[str, BaseException] = {}
    conftests = load_conftests(settings.root, settings.conftests, errors)
    project = load_project(settings.root, settings.modules, [*loaded, *conftests])
    project.import_errors |= errors
    return project


def prefer_own_packages(root: Path, names: Sequence[str] = ()) -> None:
    """Let the project's packages hide installed ones of the same names, before plugins load."""
    wanted = (*names, *(entry.module for entry in entry_points(group="blueprinting")))
    packages = {name.partition(".")[0] for name in wanted}
    for folder in (root, root / "src"):
        if any((folder / top).is_dir() or (folder / f"{top}.py").is_file() for top in packages):
            put_on_path(folder)


def _passes_in(modules: list[ModuleType], loaded: list[ModuleType], exported: bool) -> list[Found]:
    found = [
        _native_or_adopted(declared, module.__name__)
        for module in dict.fromkeys((*modules, *loaded))
        for declared in registry.declared_in(module)
    ]
    taken = {type(f.declaration.original) for f in found if isinstance(f.declaration, AdoptedPass)}
    for module in modules:
        listed = vars(module).get("__all__", ())
        for name, cls in list(vars(module).items()):
            if not isinstance(cls, type) or cls in taken or name.startswith("_"):
                continue
            is_own = f"{cls.__module__}.".startswith(f"{module.__name__}.")
            if (is_own or (exported and name in listed)) and (foreign := _adopted_class(cls)):
                taken.add(cls)
                found.append(foreign)
    return found


def _native_or_adopted(declared: Any, module: str) -> Found:
    name = declared.contract.name
    if not isinstance(declared, type):
        return Found(name, module, declared, declared)
    try:
        return Found(name, module, declared, declared())
    except TypeError as error:
        missing = f"cannot be built ({describe(error)}); take its options as a binding"
        return Found(name, module, declared, None, missing)


def _adopted_class(cls: type) -> Found | None:
    if inspect.isabstract(cls):
        return None
    if any("Pass" in base.__name__ for base in cls.__mro__[1:]):
        load_extras_for(cls)
    for adapter in foreign_adapters():
        if (
            adapter.pass_base
            and issubclass(cls, adapter.pass_base)
            and cls is not adapter.pass_base
        ):
            keywords = {"name": cls.__name__, **adapter.adoption(cls)}
            try:
                instance = cls()
            except Exception as error:  # noqa: BLE001 - shown as the reason for a skip
                missing = (
                    f"cannot be built without arguments ({describe(error)}); in a conftest.py, "
                    f"write adopt({cls.__name__}(...), ir={adapter.ir_type.__name__})"
                )
                return Found(keywords["name"], cls.__module__, cls, None, missing)
            adopted = adopt(instance, ir=adapter.ir_type, **keywords)
            return Found(keywords["name"], cls.__module__, cls, adopted)
    return None
