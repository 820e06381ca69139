"""Which files of a project may hold passes, and the names to import them by."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

from blueprinting.ir.lookup import EXTRAS

_TESTS = frozenset({"tests", "test"})
_NOT_SOURCE = frozenset({"docs", "doc", "build", "dist", "venv"})
_NEVER_SOURCE = frozenset({"site-packages", "node_modules", "__pycache__"})
_NOT_MODULES = re.compile(r"test_.*|.*_test|conftest|setup|noxfile|__main__")

# A file is imported only if its text suggests a pass, since importing a script would run it.
_DECLARES = re.compile(rb"(?<!def )\b(?:derivation|adopt)(?:\(| as )|\bDerivationPass\b")
_IMPORTS_US = re.compile(rb"\b(?:import|from)\b.*\b(?:blueprinting|derivation|adopt)\b")
_SUBCLASSES_A_PASS = re.compile(rb"^class\s+\w+\s*[(\[][^:]*Pass", re.MULTILINE)
_HAS_AN_ADAPTER = re.compile(rb"\bpass_base\s*=")


def python_files(root: Path, *, tests: bool = False) -> Iterator[Path]:
    """The project's own Python files: none in docs, hidden folders or virtual environments."""
    skipped = _NEVER_SOURCE if tests else _NEVER_SOURCE | _TESTS
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".")
            and name not in skipped
            and (name not in _NOT_SOURCE or "__init__.py" in files)
            and not any(Path(folder, name, mark).exists() for mark in ("pyvenv.cfg", "conda-meta"))
        )
        for path in (Path(folder, name) for name in sorted(files) if name.endswith(".py")):
            is_module = path.stem.isidentifier() and not _NOT_MODULES.fullmatch(path.stem)
            if (tests or is_module) and path.is_file():
                yield path


def find_modules(root: Path) -> dict[Path, str]:
    """The modules under `root`, in a flat or src layout, that may declare or adopt passes."""
    return {path: _importable(path, root) for path in _candidates(root)}


def pass_modules_in(package: ModuleType) -> list[str]:
    # A namespace package may have several folders. The first is the one that the project means.
    return [
        _dotted(Path(package.__name__) / path.relative_to(folder))
        for folder in map(Path, list(getattr(package, "__path__", ()))[:1])
        for path in _candidates(folder)
    ]


def _candidates(root: Path) -> list[Path]:
    sources = {path: path.read_bytes() for path in python_files(root)}
    libraries = [extra.package.encode() for extra in EXTRAS.values()]
    has_foreign_ir = any(
        _HAS_AN_ADAPTER.search(text) or any(library in text for library in libraries)
        for text in sources.values()
    )
    return [
        path
        for path, text in sources.items()
        if (_IMPORTS_US.search(text) and (_DECLARES.search(text) or _HAS_AN_ADAPTER.search(text)))
        or (has_foreign_ir and _SUBCLASSES_A_PASS.search(text))
    ]


def _importable(path: Path, root: Path) -> str:
    """The name that the project itself imports `path` by, with its base put on `sys.path`."""
    on_path = {Path(entry).resolve() for entry in sys.path if entry}
    base = path.parent
    while (base / "__init__.py").exists() or (
        base.is_relative_to(root)
        and base != root
        and base.name.isidentifier()
        and base.name != "src"
        and base.resolve() not in on_path
        and not _imports_a_sibling(path, base)
    ):
        base = base.parent
    put_on_path(base)
    return _dotted(path.relative_to(base))


def _imports_a_sibling(path: Path, folder: Path) -> bool:
    """Whether a folder without `__init__.py` is used as a base, and not as a namespace package."""
    imported = re.findall(rb"^(?:from|import) (\w+)", path.read_bytes(), re.MULTILINE)
    names = {name.decode() for name in imported} - sys.stdlib_module_names
    return any((folder / name).is_dir() or (folder / f"{name}.py").is_file() for name in names)


def _dotted(relative: Path) -> str:
    return ".".join((*relative.parts[:-1], relative.stem)).removesuffix(".__init__")


def put_on_path(folder: Path) -> None:
    """Ahead of the installed packages, so that the project's own modules win."""
    if folder.is_dir() and str(folder) not in sys.path[:1]:
        sys.path.insert(0, str(folder))
