"""Loading a project's passes, for the gate and for the command line."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path
from types import ModuleType

from blueprinting.discovery.conftests import Conftests, listed_plugins
from blueprinting.discovery.declaring import declaring_files
from blueprinting.discovery.found import Found, passes_in
from blueprinting.discovery.layout import (
    dotted,
    importable_name,
    put_on_path,
    source_files,
    split_modules,
)
from blueprinting.discovery.settings import Settings
from blueprinting.discovery.stubs import stubs_undone
from blueprinting.errors import InputError, suggest
from blueprinting.frames import is_installed, is_users, skip_reason
from blueprinting.ir.hooks import register
from blueprinting.passes.contract import Pass
from blueprinting.schema.records import Record


@dataclass
class Project:
    modules: list[ModuleType] = field(default_factory=list)
    found: list[Found] = field(default_factory=list)
    import_errors: dict[str, BaseException] = field(default_factory=dict)
    skipped: dict[str, str] = field(default_factory=dict)
    """The modules that asked pytest to skip them, or that the gate left out, with the reasons."""

    @property
    def passes(self) -> list[Pass]:
        return [found.instance for found in self.found if found.instance and not found.is_variant]

    @property
    def binding_types(self) -> list[type[Record]]:
        passes = (found.instance for found in self.found if found.instance)
        return list(dict.fromkeys(b for pass_ in passes for b in pass_.contract.bindings))

    def named(self, name: str) -> Pass:
        for found in self.found:
            if found.name == name:
                if found.instance is None:
                    raise InputError(f"{name} {found.missing}")
                return found.instance
        raise InputError(f"unknown pass {name!r}; {suggest(name, (f.name for f in self.found))}")


def load_project(root: Path, names: Sequence[str] = ()) -> Project:
    """Import the modules and packages in `names`, or else those under `root` that have passes."""
    project = Project()
    prefer_own_packages(root, names)
    _import_modules(project, root, names)
    project.found = passes_in(project.modules, exported=bool(names))
    return project


def open_project(settings: Settings, loaded: Iterable[ModuleType] = ()) -> Project:
    """The project as the gate sees it: with its conftest files, and any modules in `loaded`."""
    project, root = Project(), settings.root
    prefer_own_packages(root, settings.modules)
    conftests, extra = Conftests(root, settings.conftests), list(loaded)
    sources = cache(lambda: {path.resolve() for path in source_files(root)})

    def load(paths: list[Path]) -> None:
        for path in paths:
            # Whatever else a conftest needs, pytest reports when it collects that folder.
            books = project if path in conftests.essential else Project()
            with stubs_undone(sources()):
                name = os.path.relpath(path, root)
                if module := _imported(books, name, partial(conftests.load, path)):
                    add(module)

    def add(module: ModuleType) -> None:
        extra.append(module)
        for name in listed_plugins(module):
            plugin = _imported(project, name, partial(import_module, name))
            if plugin and plugin not in extra:
                add(plugin)

    for module in extra:
        register(module)
    load(conftests.first)
    _import_modules(project, root, settings.modules)
    own = {name for name, module in sys.modules.items() if _is_projects(module, root)}
    load(conftests.touching(own))
    modules = list(dict.fromkeys((*project.modules, *extra)))
    project.found = passes_in(modules, exported=bool(settings.modules))
    project.skipped |= _left_out(project, modules, settings)
    return project


def _left_out(project: Project, gated: list[ModuleType], settings: Settings) -> dict[str, str]:
    """The tests and programs in a package that declare passes, lest one be lost in silence."""
    root, folders = settings.root, [settings.root]
    if settings.modules:
        packages = (module for module in project.modules if module.__name__ in settings.modules)
        folders = [Path(folder) for each in packages for folder in getattr(each, "__path__", ())]
    imported = {file.resolve() for file in map(_file_of, gated) if file}
    reasons = {}
    for folder in (folder for folder in folders if _is_under(folder, root)):
        sources, doubtful = split_modules(folder)
        doubtful = [path for path in doubtful if path.resolve() not in imported]
        for path in declaring_files(doubtful, sources) if doubtful else ():
            reasons[str(path.relative_to(root))] = (
                "it is a program, so it is not imported; declare its passes in another module"
                if path.stem == "__main__"
                else "it looks like a test, so its passes are not gated; if it is not one, rename "
                "it or name it with --bp-module"
            )
    return reasons


def prefer_own_packages(root: Path, names: Sequence[str] = ()) -> None:
    """Let the project's packages hide installed ones of the same names, before plugins load."""
    packages = _plugin_packages() | {name.partition(".")[0] for name in names}
    for folder in (root, root / "src"):
        if any((folder / top).is_dir() or (folder / f"{top}.py").is_file() for top in packages):
            put_on_path(folder)


@cache
def _plugin_packages() -> set[str]:
    return {entry.module.partition(".")[0] for entry in entry_points(group="blueprinting")}


def _imported(project: Project, name: str, load: Callable[[], ModuleType]) -> ModuleType | None:
    try:
        module = load()
        register(module)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # noqa: BLE001 - the caller reports each one
        if reason := skip_reason(error):
            project.skipped[name] = reason
        else:
            project.import_errors[name] = error
        return None
    return module


def _import_modules(project: Project, root: Path, names: Sequence[str]) -> None:
    """Import what may declare a pass. Then take every module of the project that has come in."""
    files: list[Path] = []
    if names:
        for name in names:
            if package := _import(project, name):
                files += _import_package(project, package, root)
    else:
        files = source_files(root)
        chosen = {path: importable_name(path, root) for path in declaring_files(files)}
        for path, name in chosen.items():
            winner = _file_of(module) if (module := _import(project, name)) else path
            if not (winner and path.samefile(winner)):
                project.import_errors[str(path.relative_to(root))] = InputError(
                    f"`import {name}` gives {winner}; rename one of them, or make its folder a "
                    "package"
                )
    own = {path.resolve() for path in files}
    own -= {file.resolve() for file in map(_file_of, project.modules) if file}
    file_names = {path.name for path in own}
    for module in list(sys.modules.values()):
        file = _file_of(module)
        if file and file.name in file_names and file.resolve() in own:
            own.remove(file.resolve())
            _import(project, module.__name__)


def _import_package(project: Project, package: ModuleType, root: Path) -> list[Path]:
    folders = list(dict.fromkeys(map(Path, getattr(package, "__path__", ()))))
    if package.__name__.partition(".")[0] in _plugin_packages():
        # A namespace package of the project's own does not merge with a plugin's of that name.
        folders = [folder for folder in folders if _is_under(folder, root)] or folders[:1]
    names = {
        path: dotted(Path(package.__name__) / path.relative_to(folder))
        for folder in folders
        for path in source_files(folder)
    }
    for path in declaring_files(list(names)):
        _import(project, names[path])
    return list(names)


def _import(project: Project, name: str) -> ModuleType | None:
    module = _imported(project, name, partial(import_module, name))
    if module and module not in project.modules:
        project.modules.append(module)
    return module


def _file_of(module: object) -> Path | None:
    """None for a module of another class too, since asking would wake one that loads lazily."""
    file = vars(module).get("__file__") if type(module) is ModuleType else None
    return Path(file) if isinstance(file, str) else None


def _is_under(path: Path, root: Path) -> bool:
    return path.is_relative_to(root) and not is_installed(f"{path}/")


def _is_projects(module: object, root: Path) -> bool:
    file = _file_of(module)
    return file is not None and _is_under(file, root) and is_users(str(file))
