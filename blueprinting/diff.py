"""What changed between two snapshots, entity by entity."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from blueprinting.passes.lineage import Edge
from blueprinting.schema.records import Record
from blueprinting.schema.shapes import own_fields
from blueprinting.schema.text import Line, listing, printable, show_value
from blueprinting.schema.traversal import shell
from blueprinting.snapshots.snapshot import Snapshot

_LONG_LINE = 100


class DiffLine(NamedTuple):
    sign: Literal[" ", "-", "+"]
    id: str | None
    text: str
    note: str = ""


def diff(
    before: Snapshot[Any], after: Snapshot[Any], origins: Mapping[str, Edge] | None = None
) -> list[DiffLine]:
    """Both listings merged. `origins` has the lineage of entities in `after`, by id.

    Native entities pair up by id. A foreign IR is compared as lines of its own text.
    """
    old, new, origins = _lines(before), _lines(after), origins or {}
    merged: list[DiffLine] = []
    for removed, added, same in _align(old, new):
        merged += [DiffLine("-", *line) for line in removed]
        for line in added:
            notes = [_origin(origins.get(line.id or ""))]
            if len(line.text) > _LONG_LINE:
                notes.append(_changed_fields(before, after, line.id))
            merged.append(DiffLine("+", *line, "; ".join(filter(None, notes))))
        merged += [DiffLine(" ", *line, _origin(origins.get(line.id or ""))) for line in same]
    return merged


def show_diff(lines: list[DiffLine], context: int = 0) -> str:
    """The changed lines, each with `context` unchanged ones around it."""
    changed = [at for at, line in enumerate(lines) if line.sign != " " or line.note]
    shown = sorted({near for at in changed for near in range(at - context, at + context + 1)})
    picked = [lines[at] for at in shown if 0 <= at < len(lines)]
    width = min(60, max((len(line.text) for line in picked), default=0))
    return "\n".join(
        printable(f"{s} {text:{width}}   {note}".rstrip()) for s, _, text, note in picked
    )


def _lines(snapshot: Snapshot[Any]) -> list[Line]:
    if isinstance(snapshot.ir, Record):
        return listing(snapshot.ir)
    return [Line(None, text) for text in str(snapshot).splitlines()]


def _align(old: list[Line], new: list[Line]) -> list[tuple[list[Line], list[Line], list[Line]]]:
    """Runs of removed, added and unchanged lines."""
    old_keys, new_keys = ([(line.id, *line.text.split()) for line in side] for side in (old, new))
    if any(line.id for line in old):
        blocks = _ascending_matches(old_keys, new_keys)
    else:
        blocks = list(SequenceMatcher(None, old_keys, new_keys).get_matching_blocks())
    runs, old_at, new_at = [], 0, 0
    for old_start, new_start, size in blocks:
        runs.append(
            (old[old_at:old_start], new[new_at:new_start], new[new_start : new_start + size])
        )
        old_at, new_at = old_start + size, new_start + size
    return runs


def _ascending_matches(old: list[Any], new: list[Any]) -> list[tuple[int, int, int]]:
    """The longest run of equal lines in the same order, in n log n because ids are unique."""
    position = {key: at for at, key in enumerate(old)}
    ends: list[int] = []
    chains: list[Any] = []
    for new_at, key in enumerate(new):
        if (old_at := position.get(key)) is not None:
            length = bisect_left(ends, old_at)
            ends[length : length + 1] = [old_at]
            chains[length : length + 1] = [(old_at, new_at, chains[length - 1] if length else None)]
    blocks, link = [(len(old), len(new), 0)], chains[-1] if chains else None
    while link:
        old_at, new_at, link = link
        blocks.append((old_at, new_at, 1))
    return blocks[::-1]


def _origin(edge: Edge | None) -> str:
    if edge is None:
        return ""
    sources = ", ".join(map(show_value, edge.sources))
    return f"{edge.relation} from {sources}" if sources else edge.relation


def _changed_fields(before: Snapshot[Any], after: Snapshot[Any], id: str | None) -> str:
    """Point into a line that is too long to compare by eye."""
    old, new = ((snapshot.index or {}).get(id or "") for snapshot in (before, after))
    if not isinstance(old, Record) or not isinstance(new, type(old)):
        return ""
    from deepdiff import DeepDiff  # slow to import, and seldom needed

    changes = DeepDiff(
        _plain(shell(old)), _plain(shell(new)), view="tree", threshold_to_diff_deeper=0
    )
    paths = sorted(
        change.path(output_format="list") for kind in changes.values() for change in kind
    )
    return (
        f"differs in {', '.join('.'.join(map(str, path)) for path in paths[:3])}" if paths else ""
    )


def _plain(value: Any) -> Any:
    """Records as dicts, and scalars as text: DeepDiff cannot tell 0.0 from -0.0."""
    if isinstance(value, Record):
        return {name: _plain(getattr(value, name)) for name in own_fields(type(value))}
    if isinstance(value, Mapping):
        return {show_value(key): _plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return {str(at): _plain(each) for at, each in enumerate(value)}
    return show_value(value)
