"""Reads the source, so that imports in functions and under TYPE_CHECKING count too."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
LAYERS = [
    "model", "distributed", "portable_plan", "hardware", "concrete_plan", "machine", "evidence",
]  # fmt: skip


def imported_names(path):
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_every_folder_is_a_layer():
    assert {path.parent.name for path in ROOT.glob("stages/*/*.py")} == set(LAYERS)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_folder_imports_only_from_those_before_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]

    upward = [
        f"{path.name} imports {name}"
        for path in (ROOT / "stages" / layer).rglob("*.py")
        for name in imported_names(path)
        if name.startswith("stages.") and name.split(".")[1] not in allowed
    ]

    assert upward == []
