"""The conftest files that adopt passes or implement hooks, which workers must import too."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from blueprinting.layout import put_on_path, python_files

_MAY_CONCERN_US = re.compile(rb"blueprinting|\badopt\b|[aA]dapter")
_CONCERNS_US = re.compile(rb"\badopt\(|\bblueprinting_\w+")


def find_conftests(
    root: Path, plugins: Iterable[object], errors: dict[str, BaseException]
) -> dict[Path, ModuleType]:
    """Also those that pytest has not met, so that one id reruns as in a full run."""
    modules = (plugin for plugin in plugins if isinstance(plugin, ModuleType))
    files = {Path(module.__file__ or ""): module for module in modules}
    found = {
        path: module
        for path, module in files.items()
        if path.name == "conftest.py" and _MAY_CONCERN_US.search(path.read_bytes())
    }
    for number, path in enumerate(python_files(root, tests=True)):
        if (
            path.name == "conftest.py"
            and path not in found
            and _CONCERNS_US.search(path.read_bytes())
        ):
            try:
                found[path] = import_conftest(path, f"conftest_{number}")
            except Exception as error:  # noqa: BLE001 - shown as a collection error
                errors[str(path.relative_to(root))] = error
    return dict(sorted(found.items()))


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
