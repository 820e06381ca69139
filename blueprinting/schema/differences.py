"""Pointing at the place where two long values differ."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Set
from itertools import islice
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import asdict

from blueprinting.schema.records import Record
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.text import show_value

_READABLE = 120  # characters that can still be compared by eye
_MOST_SHOWN = 3
_MOST_KEPT = 20  # differing members of one collection
_DEEPEST = 40  # DeepDiff overflows the stack at about 150


class Change(NamedTuple):
    path: tuple[str, ...]
    """Field names, keys and positions, outermost first."""
    before: str
    after: str


def show_both(before: Any, after: Any, show: Callable[[Any], str]) -> tuple[str, str]:
    """A line for each of two values: the whole of short ones, and of long ones what differs."""
    lines = show(before), show(after)
    if max(map(len, lines)) <= _READABLE:
        return lines
    found = changes(before, after)
    if not found:
        return f"{lines[0]:.{_READABLE}}...", f"{lines[1]:.{_READABLE}}..."
    more = ", and more" if len(found) > _MOST_SHOWN else ""
    shown = [("".join(f"[{key}]" for key in c.path), c) for c in found[:_MOST_SHOWN]]
    return (
        ", ".join(f"{place} is {change.before}".lstrip() for place, change in shown) + more,
        ", ".join(f"{place} is {change.after}".lstrip() for place, change in shown) + more,
    )


def changes(before: Any, after: Any) -> list[Change]:
    """The first few places at which two values differ, in the order of their members."""
    from deepdiff import DeepDiff  # slow to import, and seldom needed

    # DeepDiff takes a second for ten thousand members, so it gets only those that differ.
    old, new = _disagreeing(_plain(before, _DEEPEST), _plain(after, _DEEPEST))
    found = [
        Change(tuple(level.path(output_format="list")), *_texts(level.t1, level.t2))
        for kind in DeepDiff(old, new, view="tree", threshold_to_diff_deeper=0).values()
        for level in kind
    ]
    return sorted(found, key=lambda change: [(len(key), key) for key in change.path])


def _plain(value: Any, depth: int) -> dict[str, Any] | str:
    """Collections as dicts, and scalars as text: DeepDiff cannot tell 0.0 from -0.0."""
    members = _members(value) if depth else None
    if members is None:
        return show_value(value)
    return {key: _plain(member, depth - 1) for key, member in members.items()}


def _members(value: Any) -> Mapping[str, Any] | None:
    if isinstance(value, Record):
        return {name: getattr(value, name) for name in own_fields(type(value))}
    if isinstance(value, Struct):
        return asdict(value)
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping):
        return {show_value(key): member for key, member in value.items()}
    if isinstance(value, Set):
        return dict.fromkeys(sorted(map(show_value, value)), "present")
    if isinstance(value, tuple | list):
        return {str(at): member for at, member in enumerate(value)}
    return _members(value.tolist()) if hasattr(value, "tolist") else None  # an array


def _disagreeing(old: Any, new: Any) -> tuple[Any, Any]:
    """Two plain values, less the members on which they agree."""
    if not (isinstance(old, dict) and isinstance(new, dict)):
        return old, new
    keys = islice((key for key in old | new if old.get(key) != new.get(key)), _MOST_KEPT)
    pairs = {key: _disagreeing(old.get(key), new.get(key)) for key in keys}
    return (
        {key: pair[0] for key, pair in pairs.items() if key in old},
        {key: pair[1] for key, pair in pairs.items() if key in new},
    )


def _texts(old: Any, new: Any) -> tuple[str, str]:
    """Two leaves, each from a little before the first character at which they part."""
    old, new = (
        side if isinstance(side, str) else "present" if isinstance(side, dict) else "absent"
        for side in (old, new)
    )
    if max(len(old), len(new)) <= _READABLE // 2:
        return old, new
    parting = next((at for at, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), None)
    start = max(0, (min(len(old), len(new)) if parting is None else parting) - 10)
    return f"...{old[start:]:.40}...", f"...{new[start:]:.40}..."
