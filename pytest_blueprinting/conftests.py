"""The conftest files that adopt passes or implement hooks, which workers must import too."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from blueprinting.layout import put_on_path, python_files

_CONCERNS_US = re.compile(rb"blueprinting|\badopt\b|[aA]dapter")


def find_conftests(root: Path, plugins: Iterable[object]) -> dict[Path, ModuleType]:
    """All of them, not only those that pytest has met, so that one id reruns as in a full run."""
    files = {Path(file): p for p in plugins if (file := getattr(p, "__file__", None))}
    loaded = {
        f: m for f, m in files.items() if f.name == "conftest.py" and isinstance(m, ModuleType)
    }
    paths = {*loaded, *(p for p in python_files(root, tests=True) if p.name == "conftest.py")}
    return {
        path: loaded.get(path) or import_conftest(path, f"conftest_{number}")
        for number, path in enumerate(sorted(paths))
        if _CONCERNS_US.search(path.read_bytes())
    }


def import_conftest(path: Path, name: str) -> ModuleType:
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
