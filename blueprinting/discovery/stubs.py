"""Keeping the stubs of a conftest away from the passes, which the gate must run as written."""

from __future__ import annotations

import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, cached_property
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

_NAMED = (FunctionType, type, type(cache(abs)))
_DESCRIPTORS = (staticmethod, classmethod, property, cached_property)


@contextmanager
def stubs_undone(sources: Collection[Path]) -> Iterator[None]:
    """Put back the functions, classes and methods of `sources` that the block replaces.

    Variables keep their new values, since setting those is how a conftest sets a project up.
    """
    originals = _Originals(sources)
    sys.meta_path.insert(0, originals)
    try:
        yield
    finally:
        sys.meta_path.remove(originals)
        originals.restore()


class _Originals:
    """A finder too, to see a module that the block imports before the block can change it."""

    def __init__(self, sources: Collection[Path]) -> None:
        self._sources, self._file_names = sources, {path.name for path in sources}
        self._is_importing = False
        self._modules = [
            module
            for module in list(sys.modules.values())
            if type(module) is ModuleType and self._is_source(vars(module).get("__file__"))
        ]
        self._record()

    def _is_source(self, file: object) -> bool:
        if not isinstance(file, str) or file.rpartition("/")[2] not in self._file_names:
            return False
        return Path(file).resolve() in self._sources

    def _record(self) -> None:
        classes = [
            value
            for module in self._modules
            for value in vars(module).values()
            if issubclass(type(value), type) and value.__module__ == module.__name__
        ]
        self._namespaces = [(owner, dict(vars(owner))) for owner in (*self._modules, *classes)]

    def restore(self) -> None:
        for owner, before in self._namespaces:
            now = vars(owner)
            for name, value in before.items():
                if now.get(name) is not value and _is_definition(name, value):
                    setattr(owner, name, value)
            for name in now.keys() - before.keys() if isinstance(owner, type) else ():
                if any(_is_definition(name, vars(base).get(name)) for base in owner.__mro__[1:]):
                    delattr(owner, name)  # it hides an inherited method, such as `run`

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        others = sys.meta_path[sys.meta_path.index(self) + 1 :]
        answers = (f.find_spec(name, path, target) for f in others if hasattr(f, "find_spec"))
        found = next(filter(None, answers), None)
        if found and isinstance(found.loader, SourceFileLoader) and self._is_source(found.origin):
            self._watch(found.loader)
        return found

    def _watch(self, loader: SourceFileLoader) -> None:
        def execute(module: ModuleType) -> None:
            del vars(loader)["exec_module"]
            self._modules.append(module)
            if self._is_importing or self not in sys.meta_path:
                return loader.exec_module(module)
            # The module must not import a stub. What it replaces itself is the project's doing.
            self.restore()
            self._is_importing = True
            try:
                return loader.exec_module(module)
            finally:
                self._is_importing = False
                self._record()

        vars(loader)["exec_module"] = execute


def _is_definition(name: str, value: Any) -> bool:
    """Whether `def` or `class` bound the name. A variable that holds a callback is not one."""
    if issubclass(type(value), _NAMED):
        is_decorated = "<locals>" in getattr(value, "__qualname__", "")
        return is_decorated or getattr(value, "__name__", name) == name
    return issubclass(type(value), _DESCRIPTORS)
