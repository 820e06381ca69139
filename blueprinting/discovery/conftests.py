"""The conftest files that workers import: for their passes and hooks, and for their set-up."""

from __future__ import annotations

import re
import sys
from collections.abc import Collection, Mapping
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

from blueprinting.discovery.declaring import declaring_files
from blueprinting.discovery.layout import dotted, imported_names, put_on_path, python_files
from blueprinting.frames import is_installed, is_users

_HAS_A_HOOK = re.compile(rb"\bblue\w*_\w+|\bregister\(.*[aA]dapter")


class Conftests:
    """All are judged by their text and their place, so that one id reruns as in a full run."""

    def __init__(self, root: Path, loaded: Mapping[Path, str]) -> None:
        """`loaded` are those that pytest has imported, each with the name of its module."""
        files = list(python_files(root))
        found = [path for path in files if path.name == "conftest.py"]
        self._names = {path: f"conftest_{n}" for n, path in enumerate(found)} | dict(loaded)
        self._texts = {path: path.read_bytes() for path in sorted(self._names)}
        self.essential = set(declaring_files(list(self._texts), files) if self._texts else ())
        """Those that declare passes or implement hooks, so that a failure to import is an error."""
        self.essential |= {path for path, text in self._texts.items() if _HAS_A_HOOK.search(text)}
        always = {root / "conftest.py", *loaded}
        always |= {path for path, text in self._texts.items() if b"pytest_plugins" in text}
        self.first = [path for path in self._texts if path in always or path in self.essential]
        """Those to import before the project, whose import they may well set up."""

    def touching(self, modules: Collection[str]) -> list[Path]:
        """The others that import one of these modules, and so may set something up in it."""
        return [
            path
            for path, text in self._texts.items()
            if path not in self.first and not imported_names(text).isdisjoint(modules)
        ]

    def load(self, path: Path) -> ModuleType:
        """As pytest does by default: under its package's name, if it has one."""
        name, base = self._names[path], path.parent
        while (base / "__init__.py").exists():
            base = base.parent
        if base != path.parent:
            name = dotted(path.relative_to(base))
        if str(base) not in sys.path:
            put_on_path(base)
        if getattr(sys.modules.get(name), "__file__", None) != str(path):
            specification = spec_from_file_location(name, path)
            assert specification and specification.loader
            sys.modules[name] = module_from_spec(specification)
            specification.loader.exec_module(sys.modules[name])
        return sys.modules[name]


def listed_plugins(module: ModuleType) -> list[str]:
    """The names in its `pytest_plugins`, less the installed plugins that offer the gate nothing."""
    listed = vars(module).get("pytest_plugins") or ()
    names = listed.split(",") if isinstance(listed, str) else listed
    return [name for name in names if _may_serve_the_gate(name)]


def _may_serve_the_gate(plugin: str) -> bool:
    try:
        specification = find_spec(plugin)
    except Exception:  # noqa: BLE001 - importing it shows the error
        return True
    # pytest knows its own plugins by short names, and itself reports one that is missing.
    file = specification.origin if specification else None
    if not file or not file.endswith(".py") or not is_users(file):
        return False
    text = Path(file).read_bytes()
    return not is_installed(file) or b"pytest_plugins" in text or bool(_HAS_A_HOOK.search(text))
