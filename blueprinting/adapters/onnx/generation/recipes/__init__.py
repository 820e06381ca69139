"""How to add each operator, and each idiom that exporters write, after a given value.

Families group what rewrites tend to match together. A recipe may be in several.
"""

from blueprinting.adapters.onnx.generation.recipes import (  # noqa: F401 - they fill the catalogue
    control,
    elementwise,
    indexing,
    layers,
    shapes,
)
from blueprinting.adapters.onnx.generation.recipes.catalogue import FAMILIES, RECIPES, Recipe

__all__ = ["FAMILIES", "RECIPES", "Recipe"]
