"""What all our JSON files share: a named, versioned format, and one entity a line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import msgspec

from blueprinting.errors import InputError, suggest

_encode = msgspec.json.Encoder().encode
_ALWAYS_SPREAD = ("ir", "steps", "lineage")


@dataclass(frozen=True)
class Format:
    name: str
    version: int
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"blueprinting.{self.name}"

    def stamp(self, body: dict[str, Any]) -> dict[str, Any]:
        return {"format": self.title, "format_version": self.version, **body}

    def describes(self, data: Any) -> bool:
        return isinstance(data, dict) and data.get("format") == self.title

    def open(self, data: Any) -> dict[str, Any]:
        """The body of a document of this format."""
        if not self.describes(data):
            raise InputError(f'not a {self.name} file, which has "format": "{self.title}"')
        version = data.get("format_version")
        if type(version) is not int or version < 1:
            raise InputError(f"format_version: expected an integer such as 1, not {version!r:.40}")
        if version > self.version:
            raise InputError(
                f"format_version: {version} is newer than {self.version}; upgrade blueprinting"
            )
        body = {key: data[key] for key in data if key not in ("format", "format_version")}
        self.check_keys(body)
        return body

    def check_keys(self, body: Any) -> None:
        if not isinstance(body, dict):
            raise InputError(f"expected a {self.name} object, with {', '.join(self.required)}")
        known = self.required + self.optional
        for key in body:
            if key not in known:
                raise InputError(f"unknown field {key!r}; {suggest(key, known)}")
        for key in self.required:
            if key not in body:
                raise InputError(f"the field {key!r} is missing")


def dumps(document: dict[str, Any]) -> bytes:
    """JSON for people to read and diff: each entity starts a line."""
    return b"".join((*_spread(document, b"\n"), b"\n"))


def _spread(data: dict[str, Any] | list[Any], newline: bytes) -> Iterator[bytes]:
    inner = newline + b"  "
    separator = inner
    if isinstance(data, list):
        yield b"["
        for member in data:
            yield separator
            yield from _value(member, inner)
            separator = b"," + inner
        yield newline + b"]"
        return
    is_entity = "@" in data and "id" in data
    separator, between = (b"", b", ") if is_entity else (inner, b"," + inner)
    yield b"{"
    for key, member in data.items():
        yield separator + _encode(key) + b": "
        if is_entity and isinstance(member, dict) and "id" in member:
            yield from (inner, *_value(member, inner))
        elif key in _ALWAYS_SPREAD and not is_entity and member and isinstance(member, dict | list):
            yield from _spread(member, inner)
        else:
            yield from _value(member, newline if is_entity else inner)
        separator = between
    yield b"}" if is_entity else newline + b"}"


def _value(data: Any, newline: bytes) -> Iterator[bytes]:
    compact = _encode(data)
    # Quotes inside strings are escaped, so these bytes can only be structure.
    if isinstance(data, dict | list) and (compact.find(b'{"@":', 1) > 0 or b'"ir":' in compact):
        members = data.values() if isinstance(data, dict) else data
        if "ir" in data or any(map(_holds_entity, members)):
            yield from _spread(data, newline)
            return
    yield msgspec.json.format(compact, indent=0)


def _holds_entity(data: Any) -> bool:
    if isinstance(data, dict):
        return "ir" in data or ("@" in data and "id" in data) or _holds_entity([*data.values()])
    return isinstance(data, list) and any(map(_holds_entity, data))
