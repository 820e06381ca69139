"""Which Python files are a project's own, and the names to import them by."""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

_NEVER_SOURCE = frozenset({"site-packages", "node_modules", "__pycache__"})
# Deeper down these are names like any other: a compiler may well have a package `dist`.
_NOT_SOURCE_AT_THE_TOP = frozenset({"docs", "doc", "build", "dist", "venv"})
_MARKS_OF_A_TOP = ("pyproject.toml", "setup.py")
_MARKS_OF_AN_ENVIRONMENT = ("pyvenv.cfg", "conda-meta")
_TEST_FOLDERS = ("tests", "test")
_TEST_NAME = re.compile(r"test_.*|.*_test")
_TEST_DEFINITION = re.compile(rb"^(?:(?:async )?def (test\w*)|class (Test\w*))", re.MULTILINE)
_IMPORTS_A_RUNNER = re.compile(rb"^(?:import|from) (?:pytest|unittest)\b", re.MULTILINE)
# A pass module may skip itself for want of a library. Any other use is a test's.
_USES_A_RUNNER = re.compile(
    rb"\b(?:pytest|unittest)(?:\.| import | as )(?!(?:importorskip|skip|SkipTest)\b(?!,))[\w(*]"
)
# Wider than an identifier, since `import_module` takes `dead-code` and `01_fold`.
_MODULE_NAME = re.compile(r"[\w-]+")
_IMPORT = re.compile(rb"(?:^|;)[ \t]*(?:from (\w[\w.]*)|import (\w[\w., \t]*))", re.MULTILINE)


def python_files(root: Path) -> Iterator[Path]:
    """Tests too, but nothing in docs, builds, hidden folders or virtual environments."""
    seen = set()
    for folder, subfolders, files in os.walk(root, followlinks=True):
        here = Path(folder)
        is_top = "__init__.py" not in files and (
            here == root or any(mark in files for mark in _MARKS_OF_A_TOP)
        )
        seen.add(here.resolve())
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".")
            and name not in _NEVER_SOURCE
            and not (is_top and name in _NOT_SOURCE_AT_THE_TOP)
            and not any((here / name / mark).exists() for mark in _MARKS_OF_AN_ENVIRONMENT)
            and not _is_another_way_to(here / name, root, seen)
        )
        for path in (here / name for name in sorted(files) if name.endswith(".py")):
            if path.is_file() and not _is_another_way_to(path, root, seen):
                yield path


def _is_another_way_to(path: Path, root: Path, seen: set[Path]) -> bool:
    """Whether a link leads to something that the walk also reaches by its own name."""
    if not path.is_symlink():
        return False
    target, top = path.resolve(), root.resolve()
    if target in seen or top.is_relative_to(target):
        return True
    if not target.is_relative_to(top):
        return False
    parts = target.relative_to(top).parts
    is_left_out = parts[0] in (*_NOT_SOURCE_AT_THE_TOP, *_TEST_FOLDERS)
    is_hidden = any(part.startswith(".") for part in parts)
    return not (is_left_out or is_hidden or (target.is_file() and target.suffix != ".py"))


def source_files(root: Path) -> list[Path]:
    """The modules that are neither tests nor programs."""
    return split_modules(root)[0]


def split_modules(root: Path) -> tuple[list[Path], list[Path]]:
    """The source files, and the tests and programs that lie among them in a package.

    A pass may be named `loop_test`, so content decides.
    """
    files = [path for path in python_files(root) if _is_a_module(path, root)]
    tests = {path for path in files if path.name == "conftest.py" or _holds_tests(path)}
    folders = {folder for path in tests for folder in path.parents}
    if not _is_package(root):
        folders |= {root / name for name in _TEST_FOLDERS}
    left_out = {f for f in folders if _is_for_tests(f) and root in f.parents}
    sources, doubtful = [], []
    for path in files:
        if path not in tests and path.stem != "__main__" and left_out.isdisjoint(path.parents):
            sources.append(path)
        elif path.name != "conftest.py":
            suite = next((f for f in reversed(path.parents) if f in left_out), path)
            if _is_package(suite.parent):
                doubtful.append(path)
    return sources, doubtful


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").exists()


def _is_a_module(path: Path, root: Path) -> bool:
    """Not so a stray copy, such as `calc.old.py` or a package `calc (1)`."""
    folders = path.relative_to(root).parents[:-1]
    odd = (folder for folder in folders if not _MODULE_NAME.fullmatch(folder.name))
    return bool(_MODULE_NAME.fullmatch(path.stem)) and not any(_is_package(root / f) for f in odd)


def _is_for_tests(folder: Path) -> bool:
    """A subpackage `test` may be a dialect, or hold the passes for an instruction of that name."""
    is_subpackage = folder.name == "test" and _is_package(folder) and _is_package(folder.parent)
    return folder.name in _TEST_FOLDERS and not is_subpackage


def _holds_tests(path: Path) -> bool:
    if not _TEST_NAME.fullmatch(path.stem):
        return False
    text = path.read_bytes()
    names = [function or cls for function, cls in _TEST_DEFINITION.findall(text)]
    # Nothing refers to a test. The normalizer `test_and_set` is named in a declaration.
    has_test = any(
        len(re.findall(rb"\b%s\b" % name, text)) == 1
        and not re.search(rb"^class %s\s*\([^:]*Pass" % name, text, re.MULTILINE)
        and not _returns_a_value(name, text)
        for name in names
    )
    return has_test or bool(
        not names and _IMPORTS_A_RUNNER.search(text) and _USES_A_RUNNER.search(text)
    )


def _returns_a_value(function: bytes, text: bytes) -> bool:
    """A test does not, and a helper such as `test_bit` does. Only that function is parsed."""
    source = re.search(rb"(?ms)^def %s\b.*?(?=^[^\s)#]|\Z)" % function, text)
    try:
        pending = list(ast.iter_child_nodes(ast.parse(source[0]).body[0])) if source else []
    except (SyntaxError, ValueError):
        return False
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Return) and node.value:
            return True
        if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            pending += ast.iter_child_nodes(node)
    return False


def imported_names(text: bytes) -> set[str]:
    """The absolute names after `import` or `from`, less the standard library's."""
    clauses = (each for one, many in _IMPORT.findall(text) for each in (one or many).split(b","))
    names = {clause.split()[0].decode() for clause in clauses if clause.strip()}
    return {name for name in names if name.partition(".")[0] not in sys.stdlib_module_names}


def importable_name(path: Path, root: Path) -> str:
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
    return dotted(path.relative_to(base))


def _imports_a_sibling(path: Path, folder: Path) -> bool:
    """Whether a folder without `__init__.py` is used as a base, and not as a namespace package."""
    names = {name.partition(".")[0] for name in imported_names(path.read_bytes())}
    return any((folder / name).is_dir() or (folder / f"{name}.py").is_file() for name in names)


def dotted(relative: Path) -> str:
    return ".".join((*relative.parts[:-1], relative.stem)).removesuffix(".__init__")


def put_on_path(folder: Path) -> None:
    """Ahead of the installed packages, so that the project's own modules win."""
    if folder.is_dir() and str(folder) not in sys.path[:1]:
        sys.path.insert(0, str(folder))
