"""Finding a project's passes, for the gate and for the command line."""

from __future__ import annotations

import inspect
import os
import re
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

from blueprinting.adapters.lookup import EXTRAS, foreign_adapters, load_extras_for
from blueprinting.errors import InputError, describe, suggest
from blueprinting.hooks import register
from blueprinting.passes import registry
from blueprinting.passes.adoption import AdoptedPass, adopt
from blueprinting.passes.contract import Pass
from blueprinting.schema.records import Record

_NOT_SOURCE = frozenset(
    ["tests", "test", "testing", "docs", "doc", "build", "dist", "site-packages", "node_modules", "venv", "__pycache__"]
)
_NOT_MODULES = re.compile(r"test_.*|.*_test|conftest|setup|noxfile|__main__")
# A file is imported only if its text suggests a pass, since importing a script would run it.
_DECLARES = re.compile(
    rb"@\s*(?:\w+\.)*derivation\b|\b(?:derivation|adopt)\s*\(|\b(?:derivation|adopt) as "
)
_IMPORTS_US = re.compile(rb"^\s*(?:from|import)\s.*\b(?:blueprinting|derivation|adopt)\b", re.M)
_SUBCLASSES_A_PASS = re.compile(rb"^\s*class\s+\w+\s*[(\[][^:]*Pass", re.M)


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


def find_modules(root: Path) -> list[str]:
    """The modules under `root`, in a flat or src layout, that may declare or adopt passes."""
    foreign = [extra.package for extra in EXTRAS.values()]
    foreign += [adapter.ir_type.__module__.partition(".")[0] for adapter in foreign_adapters()]
    sources = {path: path.read_bytes() for path in _source_files(root)}
    uses_foreign = any(name.encode() in text for text in sources.values() for name in foreign)
    return [
        _importable(path, root)
        for path, text in sources.items()
        if (_DECLARES.search(text) and _IMPORTS_US.search(text))
        or (uses_foreign and _SUBCLASSES_A_PASS.search(text))
    ]


def _source_files(root: Path) -> Iterator[Path]:
    for folder, subfolders, files in os.walk(root):
        inside_package = "__init__.py" in files
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".")
            and (name not in _NOT_SOURCE or (inside_package and not name.startswith("test")))
            and not any(Path(folder, name, mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
        )
        for name in sorted(files):
            stem = name.removesuffix(".py")
            if name.endswith(".py") and stem.isidentifier() and not _NOT_MODULES.fullmatch(stem):
                if (path := Path(folder, name)).is_file():
                    yield path


def _importable(path: Path, root: Path) -> str:
    """The name that the project itself imports `path` by, with its base put on `sys.path`."""
    on_path = {Path(entry).resolve() for entry in sys.path if entry}
    base = path.parent
    while base != root and (
        (base / "__init__.py").exists()
        or (base.name.isidentifier() and base.name != "src" and base.resolve() not in on_path)
    ):
        base = base.parent
    if (root / "__init__.py").exists() and base == root:
        base = root.parent
    put_on_path(base)
    return ".".join(path.relative_to(base).with_suffix("").parts).removesuffix(".__init__")


def put_on_path(folder: Path) -> None:
    """Ahead of the installed packages, so that the project's own `stages` wins over ours."""
    if folder.is_dir() and str(folder) not in sys.path[:1]:
        sys.path.insert(0, str(folder))


def load_project(
    root: Path, names: Sequence[str] = (), loaded: Iterable[ModuleType] = ()
) -> Project:
    """Import the modules and packages in `names`, or else those found under `root`.

    `loaded` are modules that are imported already, such as conftests.
    """
    project, loaded = Project(), list(loaded)
    for module in loaded:
        register(module)
    for folder in (root, root / "src") if names else ():
        if any(
            (folder / name.partition(".")[0]).with_suffix(s).exists()
            for name in names
            for s in ("", ".py")
        ):
            put_on_path(folder)
    pending = list(names or find_modules(root))
    while pending:
        name = pending.pop(0)
        try:
            module = import_module(name)
        except (Exception, SystemExit) as error:  # noqa: BLE001 - the caller reports each one
            project.import_errors[name] = error
            continue
        if module not in project.modules:
            project.modules.append(module)
            register(module)
            if names:
                pending[:0] = _submodules(module)
    project.found = _passes_in(project.modules, loaded, exported=bool(names))
    return project


def _submodules(package: ModuleType) -> list[str]:
    # A namespace package may have several folders. The first is the one that the project means.
    folders = [Path(folder) for folder in getattr(package, "__path__", ())][:1]
    return [
        ".".join((package.__name__, *path.relative_to(folder).with_suffix("").parts)).removesuffix(
            ".__init__"
        )
        for folder in folders
        for path in _source_files(folder)
        if path != folder / "__init__.py"
        and (_DECLARES.search(text := path.read_bytes()) or _SUBCLASSES_A_PASS.search(text))
    ]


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
