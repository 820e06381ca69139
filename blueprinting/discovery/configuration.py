"""What the project has told pytest about its passes, read without importing pytest."""

from __future__ import annotations

import configparser
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from blueprinting.errors import InputError
from blueprinting.files import read_text, read_toml

# Each file with its section, in the order in which pytest looks.
_PLACES = (
    ("pytest.toml", ["pytest"]),
    ("pytest.ini", ["pytest"]),
    ("pyproject.toml", ["tool", "pytest", "ini_options"]),
    ("pyproject.toml", ["tool", "pytest"]),
    ("tox.ini", ["pytest"]),
    ("setup.cfg", ["tool:pytest"]),
)


class Configuration(NamedTuple):
    bp_modules: list[str]
    pythonpath: list[str]
    addopts: list[str]


def read_configuration(folder: Path) -> Configuration:
    name, section = _section(folder) or ("", {})
    keys = Configuration._fields
    return Configuration(*(_words(section.get(key, []), f"{name}: {key}") for key in keys))


def find_root(start: Path) -> Path:
    """The folder that pytest, started in `start`, would take for the project's."""
    folders = (start, *start.parents)
    configured = (folder for folder in folders if _section(folder))
    packaged = (
        f for mark in ("pyproject.toml", "setup.py") for f in folders if (f / mark).exists()
    )
    return next(chain(configured, packaged), start)


def _section(folder: Path) -> tuple[str, dict[str, Any]] | None:
    """The name of the file that configures pytest, and pytest's part of it."""
    for name, keys in _PLACES:
        if (folder / name).is_file():
            section: Any = _read(folder / name)
            for key in keys:
                section = section.get(key) if isinstance(section, dict) else None
            if isinstance(section, dict) or name.startswith(
                "pytest."
            ):  # which counts even if empty
                return name, section or {}
    return None


def _read(path: Path) -> dict[str, Any]:
    if path.suffix == ".toml":
        return read_toml(path)
    parser = configparser.ConfigParser(interpolation=None, strict=False, allow_no_value=True)
    try:
        parser.read_string(read_text(path), path.name)
    except configparser.Error as error:
        raise InputError(f"{path.name}: {error}") from None
    return {name: dict(section) for name, section in parser.items()}


def _words(value: Any, place: str) -> list[str]:
    words = value.split() if isinstance(value, str) else value
    if not isinstance(words, list) or not all(isinstance(word, str) for word in words):
        raise InputError(f"{place}: expected a list of strings")
    return words
