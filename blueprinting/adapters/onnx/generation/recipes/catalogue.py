"""The list of recipes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from typing import NamedTuple

from blueprinting.adapters.onnx.generation.drafting.scope import Scope
from blueprinting.adapters.onnx.generation.drafting.values import Value

Build = Callable[[Scope, str, Value], Value]


class Recipe(NamedTuple):
    op: str
    """The operator that it adds; of an idiom, the one at its heart."""
    build: Build
    rank: int | None
    """The rank to give a new operand, if the recipe is particular."""


RECIPES: list[Recipe] = []
FAMILIES: defaultdict[str, list[Recipe]] = defaultdict(list)


def recipe(ops: str, families: str, rank: int | None = None) -> Callable[[Build], Build]:
    """List a function once for each of `ops`."""

    def enter(build: Build) -> Build:
        recipes = [Recipe(op, build, rank) for op in ops.split()]
        RECIPES.extend(recipes)
        for family in families.split():
            FAMILIES[family] += recipes
        return build

    return enter
