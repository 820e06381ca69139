"""The import directions that docs/architecture.md states."""

import ast
import re
from collections import defaultdict
from graphlib import TopologicalSorter
from importlib import import_module
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parents[1]
PACKAGES = ("blueprinting", "pytest_blueprinting", "stages")

# Each part imports only from those before it.
LAYERS = {
    "blueprinting": """errors frames schema files ir passes cases diff fuzzing adapters discovery
        tools pages gate cli""",
    "blueprinting.gate": """verdicts workers trials search documentation checks reporting catalogue
        search_loop supervision engine in_process""",
}


def module_name(path):
    return ".".join(path.relative_to(REPOSITORY).with_suffix("").parts)


SOURCES = {
    module_name(path): path.read_text()
    for package in PACKAGES
    for path in (REPOSITORY / package).rglob("*.py")
}


def imported_by(source):
    """Wherever the statement stands: in a function, or for type checkers alone."""
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def defining_module(name):
    while name and name not in SOURCES and f"{name}.__init__" not in SOURCES:
        name = name.rpartition(".")[0]
    return name if name in SOURCES or not name else f"{name}.__init__"


IMPORTS = [(module, name) for module, source in SOURCES.items() for name in imported_by(source)]
OWN_IMPORTS = {(module, found) for module, name in IMPORTS if (found := defining_module(name))}


@pytest.mark.parametrize("package", LAYERS)
def test_each_layer_imports_only_from_earlier_ones(package):
    order = [*LAYERS[package].split(), "__init__", "__main__"]

    def rank(module):
        return order.index(module.removeprefix(f"{package}.").partition(".")[0])

    inside = [pair for pair in OWN_IMPORTS if all(m.startswith(f"{package}.") for m in pair)]

    assert len(inside) > 100
    assert [(a, b) for a, b in inside if rank(b) > rank(a)] == []


def test_no_folders_import_each_other():
    """The few files directly in a package have their places among its folders, tested above."""
    folders = defaultdict(set)
    for pair in OWN_IMPORTS:
        importer, imported = (m if m.count(".") == 1 else m.rpartition(".")[0] for m in pair)
        if importer != imported and not importer.startswith("pytest_blueprinting"):
            folders[importer].add(imported)

    assert len(list(TopologicalSorter(folders).static_order())) > 30  # it raises on a cycle


@pytest.mark.parametrize(
    ("package", "forbidden"),
    [
        ("blueprinting", "pytest _pytest xdist hypothesis pytest_blueprinting stages"),
        ("pytest_blueprinting", "_pytest stages"),
        ("stages", "pytest pytest_blueprinting"),
    ],
)
def test_what_a_package_never_imports(package, forbidden):
    own = [(module, name) for module, name in IMPORTS if module.startswith(f"{package}.")]

    assert [pair for pair in own if pair[1].partition(".")[0] in forbidden.split()] == []


def test_the_stages_use_the_public_api_alone():
    used = {found for module, found in OWN_IMPORTS if module.startswith("stages.")}

    assert {module for module in used if not module.startswith("stages.")} <= {
        "blueprinting.__init__",
        "blueprinting.tools.__init__",
    }


def test_the_plugin_is_thin():
    plugin = [text for module, text in SOURCES.items() if module.startswith("pytest_blueprinting")]

    assert sum(text.count("\n") for text in plugin) <= 1200


def test_only_the_checks_know_their_names():
    names = "|".join(check.name for check in import_module("blueprinting.gate.checks").CHECKS)
    # A folder of the manual, the library coverage.py and an attribute are no checks.
    unrelated = re.compile(
        r'/ "docs" /|, "contract"\)|modules(\.get\(|\[)"coverage"|"coverage", "markdown_it"'
    )
    loops = re.compile(r"blueprinting\.gate\.(?!checks|documentation)|pytest_blueprinting")

    assert [
        module
        for module, text in SOURCES.items()
        if loops.match(module) and re.search(f'"({names})"', unrelated.sub("", text))
    ] == []


@pytest.mark.parametrize(
    ("module", "name"),
    [
        ("blueprinting.cases", "Reproducer"),
        ("blueprinting.diff", "show_diff"),
        ("blueprinting.pages", "write_page"),
        ("blueprinting.passes.authoring", "derivation"),
        ("blueprinting.tools", "History"),
        ("pytest_blueprinting.strategies", "from_schema"),
    ],
)
def test_a_module_that_the_manual_shows_is_the_home_of_its_names(module, name):
    assert f"{getattr(import_module(module), name).__module__}.".startswith(f"{module}.")
