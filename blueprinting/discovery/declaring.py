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
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import Flag, auto
from functools import cache, cached_property
from importlib.machinery import PathFinder
from pathlib import Path

from blueprinting.discovery.layout import imported_names, source_files
from blueprinting.frames import is_installed
from blueprinting.ir.lookup import EXTRAS


class _Role(Flag):
    NONE = 0
    MAKER = auto()
    BASE = auto()
    MAKES_MAKERS = auto()
    """A class whose instances have a method that declares, as a registry of rules has."""


_OURS = {"derivation": _Role.MAKER, "adopt": _Role.MAKER, "DerivationPass": _Role.BASE}
_FOREIGN_PASS = re.compile(r"\w*Pass\w*|Sequential")
_LIBRARIES = frozenset(extra.package for extra in EXTRAS.values())
_COMPOUND = (ast.If, ast.For, ast.While, ast.With, ast.Try, ast.TryStar, ast.Match)
_OUR_IMPORT = re.compile(rb"from +blueprinting\b")  # what it gives is known without reading it
_WHOLE_IMPORT = re.compile(rb"\b(?:from|import)[ \t](?:\\\r?\n|\([^)]*\)|[^\n])*")
_PASS_BASE = re.compile(rb"\bpass_base\b[^=\n]*=\s*[\w.]*?(\w+)\s*(?:#.*)?$", re.MULTILINE)


def declaring_files(files: Sequence[Path], beside: Iterable[Path] = ()) -> list[Path]:
    """Of `files`, those to import. They may take their makers and bases from files `beside`."""
    modules = {path: _Module(path) for path in (*files, *beside)}
    modules = _within_reach([modules[path] for path in files], modules)
    modules |= {path: _Module(path) for path in _kits(modules.values()) if path not in modules}
    names = _Names(modules.values())
    is_settled = False
    while not is_settled:
        is_settled = True
        for module in modules.values():
            if names.may_concern(module) and module.read(names):
                is_settled = False
    return [path for path in files if modules[path].declares]


def _within_reach(start: list[_Module], modules: dict[Path, _Module]) -> dict[Path, _Module]:
    """Adapters, and what `start` may import, however indirectly. Parsing all would be slow."""
    by_stem = defaultdict(list)
    for module in modules.values():
        by_stem[module.stem].append(module)
    adapters = [each for each in modules.values() if _PASS_BASE.search(each.text)]
    pending, reached = list(start), {*start, *adapters}
    while pending:
        for statement in _WHOLE_IMPORT.findall(pending.pop().text):
            if _OUR_IMPORT.match(statement):
                continue
            for word in re.findall(rb"\w+", statement):
                imported = by_stem.pop(word.decode(), [])
                pending += imported
                reached.update(imported)
    return {path: module for path, module in modules.items() if module in reached}


def _kits(modules: Iterable[_Module]) -> Iterator[Path]:
    """The files of other packages that are built on ours, and so may offer makers and bases."""
    tops = {top for module in modules for top in module.tops}
    for top in sorted(tops - {"blueprinting", "pytest_blueprinting"}):
        found = PathFinder.find_spec(top)
        if found and found.submodule_search_locations:
            for folder in map(Path, found.submodule_search_locations):
                if any(b"blueprinting" in path.read_bytes() for path in folder.glob("*.py")):
                    yield from source_files(folder)
        elif found and found.origin and found.origin.endswith(".py"):
            yield Path(found.origin)


def _imported_tops(text: bytes) -> set[str]:
    return {name.partition(".")[0] for name in imported_names(text)}


@cache
def _libraries_under(top: str) -> set[str]:
    """What an installed package is built on, as onnxscript is on onnx_ir."""
    found = PathFinder.find_spec(top)
    folders = (found.submodule_search_locations if found else None) or ()
    files = (path for each in folders if is_installed(each) for path in Path(each).glob("*.py"))
    return {library for path in files for library in _imported_tops(path.read_bytes())}


class _Names:
    """The makers and bases that are known so far, by the last part of their module's name."""

    def __init__(self, modules: Collection[_Module]) -> None:
        self.exports: defaultdict[str, dict[str, _Role]] = defaultdict(dict)
        texts = [module.text for module in modules]
        self._pass_bases = {name.decode() for text in texts for name in _PASS_BASE.findall(text)}
        adapters = (text for text in texts if _PASS_BASE.search(text))
        self._adapted = {top for text in adapters for top in _imported_tops(text)}
        self._adapted -= {"blueprinting"}
        self._modules = modules
        self._has_foreign_ir = bool(self._pass_bases) or any(_LIBRARIES & m.tops for m in modules)

    def role(self, dotted: str) -> _Role:
        """Of a name as it is imported: `package.module.name`."""
        *packages, name = dotted.split(".")
        if packages[:1] == ["blueprinting"]:
            return _OURS.get(name, _Role.NONE)
        if name in self._pass_bases or self._is_foreign_base(packages, name):
            return self.exports[packages[-1]].get(name, _Role.NONE) | _Role.BASE
        return self.exports[packages[-1]].get(name, _Role.NONE)

    def _is_foreign_base(self, packages: list[str], name: str) -> bool:
        """Whether it is named like a pass class, and comes from a library that has an adapter."""
        if not _FOREIGN_PASS.fullmatch(name) or packages[0] in sys.stdlib_module_names:
            return False
        # Elsewhere than in the libraries that we know, a Sequential is a neural network.
        libraries = _LIBRARIES if name == "Sequential" else _LIBRARIES | self._adapted
        sources = {packages[0]}
        for module in (each for each in self._modules if each.stem in packages):
            sources |= module.tops  # it may hand the library on, as in `from compat import ir`
        return any(
            source in libraries or not libraries.isdisjoint(_libraries_under(source))
            for source in sources
        )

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
            or (bool(module.bases) and self._may_import_a_library(module))
        )

    def _may_import_a_library(self, module: _Module) -> bool:
        return self._has_foreign_ir or any(_LIBRARIES & _libraries_under(t) for t in module.tops)


class _Module:
    def __init__(self, path: Path) -> None:
        self._path, self.text = path, path.read_bytes()
        self.stem = path.parent.name if path.stem == "__init__" else path.stem
        self._roles: dict[str, _Role] = {}
        self._imports: dict[str, str] = {}
        self._stars: list[str] = []
        self._uses: dict[ast.AST, list[ast.AST]] = {}  # a module is read once in each round
        self.declares = bool(_PASS_BASE.search(self.text))  # an adapter, which others' passes need

    @cached_property
    def words(self) -> set[str]:
        return set(re.findall(r"\w+", self.text.decode(errors="replace")))

    @cached_property
    def tops(self) -> set[str]:
        return _imported_tops(self.text)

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
        exports = names.exports[self.stem]
        exports |= {name: role | exports.get(name, role) for name, role in self._roles.items()}
        return self._roles != before

    def _read_statement(self, statement: ast.stmt, names: _Names) -> None:
        if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
            decorators = [getattr(each, "func", each) for each in statement.decorator_list]
            if any(self._role(each, names) for each in decorators):
                self.declares = True
                self._add(statement.name, _Role.BASE)
            for expression in _in_heading(statement):
                self._read_statement(ast.Expr(expression), names)
            has_maker = any(self._has_maker(inner, names) for inner in statement.body)
            if isinstance(statement, ast.ClassDef):
                self._read_class_body(statement, names)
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
        if not isinstance(getattr(statement, "value", None), ast.Lambda):
            self.declares |= any(_Role.MAKER in role for role in (*called, *handed))
            self.declares |= any(self._builds_a_class(call, names) for call in calls)
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            role = self._held(statement.value, names)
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

    def _read_class_body(self, node: ast.ClassDef, names: _Names) -> None:
        """It runs on import, but the names that it binds are not the module's."""
        outer = dict(self._roles)
        for statement in _run_on_import(node.body):
            self._read_statement(statement, names)
        self._roles = outer

    def _held(self, value: ast.AST, names: _Names) -> _Role:
        """The role of a value, with those of the lambdas, members and alternatives in it."""
        if isinstance(value, ast.Lambda):
            return _Role.MAKER if self._has_maker(value.body, names) else _Role.NONE
        role = self._role(value, names)
        if isinstance(value, ast.Call):  # as in cache(lambda name: make(name))
            arguments = (*value.args, *(keyword.value for keyword in value.keywords))
            parts: Iterable[ast.AST] = (a for a in arguments if isinstance(a, ast.Lambda))
        else:
            parts = ast.iter_child_nodes(value)
        for part in parts:
            role |= self._held(part, names)
        return role

    def _subclasses(self, node: ast.ClassDef, names: _Names) -> bool:
        bases = (getattr(base, "func", base) for base in node.bases)
        return any(self._role(base, names) for base in bases)

    def _builds_a_class(self, call: ast.Call, names: _Names) -> bool:
        builder = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
        return builder in ("type", "new_class") and any(
            self._role(base, names)
            for bases in call.args[1:2]
            for base in getattr(bases, "elts", ())
        )

    def _has_maker(self, body: ast.AST, names: _Names) -> bool:
        if body not in self._uses:
            self._uses[body] = _uses_in(body)
        return any(
            _Role.MAKER in self._role(node, names)
            or (isinstance(node, ast.ClassDef) and self._subclasses(node, names))
            or (isinstance(node, ast.Call) and self._builds_a_class(node, names))
            for node in self._uses[body]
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
        elif not attributes and node.id not in self._roles:
            for star in self._stars:
                role |= names.role(f"{star}.{node.id}")  # a library's pass class, perhaps
        return role

    def _add(self, name: str, role: _Role) -> None:
        if role:
            self._roles[name] = role | self._roles.get(name, role)


def _uses_in(body: ast.AST) -> list[ast.AST]:
    """The nodes that may name a maker or build a class, with each plain name once."""
    kinds = (ast.Name, ast.Attribute, ast.ClassDef, ast.Call)
    nodes = (node for node in ast.walk(body) if isinstance(node, kinds))
    return list({getattr(node, "id", node): node for node in nodes}.values())


def _in_heading(node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef) -> Iterator[ast.expr]:
    """What a definition evaluates at once: its decorators, and its bases or its defaults."""
    yield from node.decorator_list
    if isinstance(node, ast.ClassDef):
        yield from (*node.bases, *(keyword.value for keyword in node.keywords))
    else:
        yield from filter(None, (*node.args.defaults, *node.args.kw_defaults))


def _run_on_import(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Simple statements and definitions, out of any `if`, loop, `try` or `with` around them."""
    for statement in body:
        if isinstance(statement, ast.If) and (holds := _on_import(statement.test)) is not None:
            yield from _run_on_import(statement.body if holds else statement.orelse)
        elif isinstance(statement, _COMPOUND):
            if isinstance(statement, ast.For):
                yield ast.Assign([statement.target], statement.iter)
            for child in ast.iter_child_nodes(statement):
                if isinstance(child, ast.expr | ast.withitem):
                    yield ast.Expr(child if isinstance(child, ast.expr) else child.context_expr)
                else:
                    inner = [child] if isinstance(child, ast.stmt) else getattr(child, "body", [])
                    yield from _run_on_import(inner)
        else:
            yield statement


def _on_import(test: ast.expr) -> bool | None:
    """The value of a condition, if it follows from the module not being the main program."""
    match test:
        case ast.UnaryOp(ast.Not(), operand):
            return None if (holds := _on_import(operand)) is None else not holds
        case ast.BoolOp(connective, values):
            decisive = isinstance(connective, ast.Or)
            return decisive if decisive in map(_on_import, values) else None
        case ast.Compare(left, [operator], [right]):
            sides = {ast.unparse(side) for side in (left, *getattr(right, "elts", [right]))}
            if sides - {"'__mp_main__'"} == {"__name__", "'__main__'"}:
                return isinstance(operator, ast.NotEq | ast.NotIn | ast.IsNot)
    return None
