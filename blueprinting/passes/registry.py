"""Which passes a module declares. The list lives in the module, and is reloaded with it."""

from __future__ import annotations

import sys
from types import FrameType, ModuleType
from typing import Any

_ATTRIBUTE = "__blueprinting_passes__"


def declare(declared: Any) -> None:
    """Record a pass class, or an adopted pass, under the module that is being imported.

    That is where its author sees it, even if a factory or a decorator elsewhere makes the call.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        module = sys.modules.get(frame.f_globals.get("__name__", ""))
        if frame.f_code.co_name == "<module>" and module and vars(module) is frame.f_globals:
            frame.f_globals.setdefault(_ATTRIBUTE, []).append(declared)
            return
        frame = frame.f_back


def declared_in(module: ModuleType) -> list[Any]:
    return list(vars(module).get(_ATTRIBUTE, ()))
