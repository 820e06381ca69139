"""What the project has told pytest about its passes, read without importing pytest."""

from __future__ import annotations

import configparser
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


class Settings(NamedTuple):
    bp_modules: list[str]
    pythonpath: list[str]


def read_settings(folder: Path) -> Settings:
    for name, keys in _PLACES:
        section: Any = _read(folder / name) if (folder / name).is_file() else None
        for key in keys:
            section = section.get(key) if isinstance(section, dict) else None
        if isinstance(section, dict):
            return Settings(*(_words(section.get(f, []), f"{name}: {f}") for f in Settings._fields))
    return Settings([], [])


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
