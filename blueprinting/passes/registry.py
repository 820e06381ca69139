"""Which passes a module declares. The list lives in the module, and is reloaded with it."""

from __future__ import annotations

from types import ModuleType
from typing import Any

_ATTRIBUTE = "__blueprinting_passes__"


def declare(module_globals: dict[str, Any], declared: Any) -> None:
    """Record a pass class, or an adopted pass, under the module that declared it."""
    module_globals.setdefault(_ATTRIBUTE, []).append(declared)


def declared_in(module: ModuleType) -> list[Any]:
    return list(vars(module).get(_ATTRIBUTE, ()))
