"""Which files may declare a pass when they are imported, told without running any.

Importing a script would run it, so only these files are imported. What passes there really are is
then asked of the registry and the class tree, so this errs towards importing.

Two kinds of name spread from module to module until nothing changes. A *maker* declares a pass when
it is called: `derivation`, `adopt`, and any function or class whose body uses a maker. A *base*
declares one when it is subclassed: `DerivationPass`, a foreign pass class, a subclass of a base,
and whatever a maker returns. Names spread through assignments and through every form of import. A
file is chosen if, on import, it calls a maker or subclasses a base. Using a pass is not enough.
"""

from __future__ import annotations

import ast
import re
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from enum import Flag, auto
from functools import cached_property
from importlib.machinery import PathFinder
from pathlib import Path

from blueprinting.discovery.layout import imported_names, source_files
from blueprinting.ir.lookup import EXTRAS


class _Role(Flag):
    NONE = 0
    MAKER = auto()
    BASE = auto()
    MAKES_MAKERS = auto()
    """A class whose instances have a method that declares, as a registry of rules has."""


_OURS = {"derivation": _Role.MAKER, "adopt": _Role.MAKER, "DerivationPass": _Role.BASE}
_FOREIGN_PASS = re.compile(r"\w*Pass\w*|Sequential")
_PASS_BASE = re.compile(rb"\bpass_base\b[^=\n]*=\s*[\w.]*?(\w+)\s*(?:#.*)?$", re.MULTILINE)


def declaring_files(files: Sequence[Path], beside: Iterable[Path] = ()) -> list[Path]:
    """Of `files`, those to import. They may take their makers and bases from files `beside`."""
    modules = {path: _Module(path) for path in (*files, *beside)}
    modules |= {path: _Module(path) for path in _kits(modules.values()) if path not in modules}
    names = _Names(modules.values())
    is_settled = False
    while not is_settled:
        is_settled = True
        for module in modules.values():
            if names.may_concern(module) and module.read(names):
                is_settled = False
    return [path for path in files if modules[path].declares]


def _kits(modules: Iterable[_Module]) -> Iterator[Path]:
    """The files of other packages that are built on ours, and so may offer makers and bases."""
    tops = {name.partition(".")[0] for module in modules for name in imported_names(module.text)}
    for top in sorted(tops - {"blueprinting", "pytest_blueprinting"}):
        found = PathFinder.find_spec(top)
        if found and found.submodule_search_locations:
            for folder in map(Path, found.submodule_search_locations):
                if any(b"blueprinting" in path.read_bytes() for path in folder.glob("*.py")):
                    yield from source_files(folder)
        elif found and found.origin and found.origin.endswith(".py"):
            yield Path(found.origin)


class _Names:
    """The makers and bases that are known so far, by the last part of their module's name."""

    def __init__(self, modules: Iterable[_Module]) -> None:
        self.exports: defaultdict[str, dict[str, _Role]] = defaultdict(dict)
        texts = [module.text for module in modules]
        self._pass_bases = {name.decode() for text in texts for name in _PASS_BASE.findall(text)}
        libraries = [extra.package.encode() for extra in EXTRAS.values()]
        self._has_foreign_ir = bool(self._pass_bases) or any(
            library in text for text in texts for library in libraries
        )

    def role(self, dotted: str) -> _Role:
        """Of a name as it is imported: `package.module.name`."""
        *packages, name = dotted.split(".")
        if packages[:1] == ["blueprinting"]:
            return _OURS.get(name, _Role.NONE)
        is_foreign = self._has_foreign_ir and _FOREIGN_PASS.fullmatch(name)
        if name in self._pass_bases or (is_foreign and packages[0] not in sys.stdlib_module_names):
            return self.exports[packages[-1]].get(name, _Role.NONE) | _Role.BASE
        return self.exports[packages[-1]].get(name, _Role.NONE)

    def star(self, module: str) -> Iterable[str]:
        return _OURS if module == "blueprinting" else list(self.exports[module.rpartition(".")[2]])

    def is_pass_base(self, name: str) -> bool:
        return name in self._pass_bases

    def may_concern(self, module: _Module) -> bool:
        """Parsing is slow, and most files of a large project name nothing of interest."""
        known = {*_OURS, *self._pass_bases, *(n for each in self.exports.values() for n in each)}
        return (
            not known.isdisjoint(module.words)
            or b"import *" in module.text
            or (self._has_foreign_ir and any(map(_FOREIGN_PASS.fullmatch, module.bases)))
        )


class _Module:
    def __init__(self, path: Path) -> None:
        self._path, self.text = path, path.read_bytes()
        self._stem = path.parent.name if path.stem == "__init__" else path.stem
        self._roles: dict[str, _Role] = {}
        self._imports: dict[str, str] = {}
        self._stars: list[str] = []
        self.declares = bool(_PASS_BASE.search(self.text))  # an adapter, which others' passes need

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text.decode(errors="replace")))

    @cached_property
    def bases(self) -> list[str]:
        return [word for word in self.words if "Pass" in word or word == "Sequential"]

    @cached_property
    def _statements(self) -> list[ast.stmt] | None:
        try:
            tree = ast.parse(self.text)
        except (SyntaxError, ValueError):
            return None
        for node in ast.walk(tree):
            self._note_import(node)
        return list(_run_on_import(tree.body))

    def _note_import(self, node: ast.AST) -> None:
        if isinstance(node, ast.Import):
            for alias in node.names:
                top = alias.name.partition(".")[0]
                self._imports[alias.asname or top] = alias.name if alias.asname else top
        elif isinstance(node, ast.ImportFrom):
            source = node.module or self._path.absolute().parents[node.level - 1].name
            for alias in node.names:
                if alias.name == "*":
                    self._stars.append(source)
                else:
                    self._imports[alias.asname or alias.name] = f"{source}.{alias.name}"

    def read(self, names: _Names) -> bool:
        """Learn from what is known so far. Whether that added anything."""
        if self._statements is None:
            # Importing it runs nothing, and shows the error, which is better than a lost pass.
            self.declares = not self.words.isdisjoint(_OURS) or bool(self.bases)
            return False
        before = dict(self._roles)
        self._imports |= {name: f"{s}.{name}" for s in self._stars for name in names.star(s)}
        for name in self._imports:
            self._add(name, self._role(ast.Name(name), names))
        for statement in self._statements:
            self._read_statement(statement, names)
        exports = names.exports[self._stem]
        exports |= {name: role | exports.get(name, role) for name, role in self._roles.items()}
        return self._roles != before

    def _read_statement(self, statement: ast.stmt, names: _Names) -> None:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            decorators = [getattr(each, "func", each) for each in statement.decorator_list]
            if any(self._role(each, names) for each in decorators):
                self.declares = True
                self._add(statement.name, _Role.BASE)
            has_maker = any(self._has_maker(inner, names) for inner in statement.body)
            if isinstance(statement, ast.ClassDef):
                if self._subclasses(statement, names):
                    self.declares = True
                    self._add(statement.name, _Role.BASE)
                elif has_maker or names.is_pass_base(statement.name):
                    self._add(statement.name, _Role.BASE | _Role.MAKER | _Role.MAKES_MAKERS)
            elif has_maker:
                self._add(statement.name, _Role.MAKER)
            return
        calls = [node for node in ast.walk(statement) if isinstance(node, ast.Call)]
        called = [self._role(call.func, names) for call in calls]
        # As in map(make, names) or type(name, (Base,), body).
        handed = [self._role(each, names) for call in calls for each in call.args]
        self.declares |= any(_Role.MAKER in role for role in (*called, *handed))
        self.declares |= any(self._builds_a_class(call, names) for call in calls)
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            role = self._role(statement.value, names)
            if any(_Role.MAKER in each for each in called):
                role |= _Role.BASE
            if any(_Role.MAKES_MAKERS in r for r in called) or any(
                _Role.MAKER in r for r in handed
            ):
                role |= _Role.MAKER
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            for target in (node for each in targets for node in ast.walk(each)):
                if isinstance(target, ast.Name):
                    self._add(target.id, role)

    def _subclasses(self, node: ast.ClassDef, names: _Names) -> bool:
        bases = (getattr(base, "func", base) for base in node.bases)
        return any(self._role(base, names) for base in bases)

    def _builds_a_class(self, call: ast.Call, names: _Names) -> bool:
        builder = ast.unparse(call.func).rpartition(".")[2]
        return builder in ("type", "new_class") and any(
            self._role(base, names)
            for bases in call.args[1:2]
            for base in getattr(bases, "elts", ())
        )

    def _has_maker(self, body: ast.AST, names: _Names) -> bool:
        return any(
            _Role.MAKER in self._role(node, names)
            or (isinstance(node, ast.ClassDef) and self._subclasses(node, names))
            or (isinstance(node, ast.Call) and self._builds_a_class(node, names))
            for node in ast.walk(body)
        )

    def _role(self, node: ast.AST, names: _Names) -> _Role:
        """Of a name, of an attribute of one, or of a generic class with its arguments."""
        attributes: list[str] = []
        while isinstance(node, ast.Subscript | ast.Attribute):
            if isinstance(node, ast.Attribute):
                attributes.insert(0, node.attr)
            node = node.value
        if not isinstance(node, ast.Name):
            return _Role.NONE
        role = self._roles.get(node.id, _Role.NONE)
        if node.id in self._imports:
            parts = [*self._imports[node.id].split("."), *attributes]
            for end in range(2, len(parts) + 1):
                role |= names.role(".".join(parts[:end]))
        elif self._stars and not attributes and node.id not in self._roles:
            role |= names.role(f"{self._stars[0]}.{node.id}")  # a library's pass class, perhaps
        return role

    def _add(self, name: str, role: _Role) -> None:
        if role:
            self._roles[name] = role | self._roles.get(name, role)


def _run_on_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Simple statements and definitions, out of any `if`, loop, `try` or `with` around them."""
    for statement in body:
        if isinstance(statement, ast.If) and "__main__" in ast.unparse(statement.test):
            yield from _run_on_import(statement.orelse)
        elif isinstance(statement, ast.If | ast.For | ast.While | ast.With | ast.Try | ast.Match):
            for child in ast.iter_child_nodes(statement):
                if isinstance(child, ast.expr):
                    yield ast.Expr(child)
                else:
                    inner = [child] if isinstance(child, ast.stmt) else getattr(child, "body", [])
                    yield from _run_on_import(inner)
        else:
            yield statement
