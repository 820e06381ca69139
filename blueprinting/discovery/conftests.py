"""The conftest files that adopt passes or implement hooks, which workers must import too."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from blueprinting.discovery.layout import put_on_path, python_files

_MAY_CONCERN_US = re.compile(rb"blueprinting|\badopt\b|[aA]dapter")
_CONCERNS_US = re.compile(rb"\badopt\(|\bblueprinting_\w+")


def load_conftests(
    root: Path, loaded: Mapping[Path, str], errors: dict[str, BaseException]
) -> list[ModuleType]:
    """Also those that pytest has not loaded, so that one id reruns as in a full run."""
    names = {
        path: name for path, name in loaded.items() if _MAY_CONCERN_US.search(path.read_bytes())
    }
    for number, path in enumerate(python_files(root, tests=True)):
        if path.name == "conftest.py" and _CONCERNS_US.search(path.read_bytes()):
            names.setdefault(path, f"conftest_{number}")
    modules = []
    for path, name in sorted(names.items()):
        try:
            modules.append(_import_conftest(path, name))
        except Exception as error:  # noqa: BLE001 - shown as a collection error
            errors[os.path.relpath(path, root)] = error
    return modules


def _import_conftest(path: Path, name: str) -> ModuleType:
    base = path.parent
    while (base / "__init__.py").exists():
        base = base.parent
    if base != path.parent:
        name = ".".join(path.relative_to(base).with_suffix("").parts)
    if str(base) not in sys.path:
        put_on_path(base)
    if getattr(sys.modules.get(name), "__file__", None) != str(path):
        specification = spec_from_file_location(name, path)
        assert specification and specification.loader
        sys.modules[name] = module_from_spec(specification)
        specification.loader.exec_module(sys.modules[name])
    return sys.modules[name]
