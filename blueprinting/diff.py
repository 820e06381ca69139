"""What changed between two snapshots, entity by entity."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any, Literal, NamedTuple

from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.lineage import Edge
from blueprinting.schema.differences import changes
from blueprinting.schema.records import Record
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.text import Line, listing, printable, show_value
from blueprinting.schema.traversal import shell

_LONG_LINE = 100
_FEW = 8  # of an edge's sources: to go through all for each of its targets would be quadratic


class DiffLine(NamedTuple):
    sign: Literal[" ", "-", "+"]
    id: str | None
    text: str
    note: str = ""


def diff(
    before: Snapshot[Any],
    after: Snapshot[Any],
    origins: Mapping[str, Edge] | None = None,
    fates: Mapping[str, str] | None = None,
) -> list[DiffLine]:
    """Both listings merged. By id, `origins` has lineage for `after`, `fates` notes for `before`.

    Native entities pair up by id, and follow their sources. A foreign IR is compared as lines of
    its own text.
    """
    origins, fates = origins or {}, fates or {}
    merged: list[DiffLine] = []
    for removed, added, same in _align(lines_of(before), lines_of(after)):
        gone = [DiffLine("-", *line, fates.get(line.id or "", "")) for line in removed]
        rank_of = {line.id: rank for rank, line in enumerate(removed, 1) if line.id}
        shown = 0 if rank_of else len(gone)
        merged += gone[:shown]
        for line in added:
            edge = origins.get(line.id or "")
            sources = edge.sources[-_FEW:] if edge else (line.id or "",)
            upto = max([shown, *(rank_of.get(id, 0) for id in sources)])
            if not (edge or line.id in rank_of):
                upto = len(gone)
            merged += gone[shown:upto]
            shown, notes = upto, [origin_note(edge)]
            if len(line.text) > _LONG_LINE and line.id in rank_of:
                notes.append(_changed_fields(before, after, line.id))
            merged.append(DiffLine("+", *line, "; ".join(filter(None, notes))))
        merged += gone[shown:]
        merged += [DiffLine(" ", *line, origin_note(origins.get(line.id or ""))) for line in same]
    return merged


def show_diff(lines: list[DiffLine], context: int = 0) -> str:
    """The changed lines, each with `context` unchanged ones around it."""
    picked, done = [], 0
    for at, line in enumerate(lines):
        if line.sign != " " or line.note:
            picked += lines[max(done, at - context) : at + context + 1]
            done = at + context + 1
    rows = [(f"{sign} {text}", note) for sign, _, text, note in picked]
    return printable("\n".join(with_notes(rows)))


def with_notes(rows: Sequence[tuple[str, str]]) -> list[str]:
    """Each text with its note, in a column of its own where the text is short enough."""
    width = min(62, max((len(text) for text, _ in rows), default=0))
    return [f"{text:{width}}   {note}".rstrip() for text, note in rows]


def origin_note(edge: Edge | None) -> str:
    if edge is None:
        return ""
    sources = ", ".join(map(show_value, edge.sources[:_FEW]))
    if (more := len(edge.sources) - _FEW) > 0:
        sources += f" and {more} more"
    return f"{edge.relation} from {sources}" if sources else edge.relation


def lines_of(snapshot: Snapshot[Any]) -> list[Line]:
    if isinstance(snapshot.ir, Record):
        return listing(snapshot.ir)
    return [Line(None, text) for text in str(snapshot).splitlines()]


def _align(old: list[Line], new: list[Line]) -> list[tuple[list[Line], list[Line], list[Line]]]:
    """Runs of removed, added and unchanged lines."""
    old_keys, new_keys = list(map(_key, old)), list(map(_key, new))
    runs, old_at, new_at = [], 0, 0
    for old_start, new_start, size in _matching_blocks(old_keys, new_keys):
        runs.append(
            (old[old_at:old_start], new[new_at:new_start], new[new_start : new_start + size])
        )
        old_at, new_at = old_start + size, new_start + size
    return runs


def _key(line: Line) -> object:
    """A line without the padding of its columns, which depends on the other lines."""
    if line.id is None:
        return line.text
    indent = len(line.text) - len(line.text.lstrip())
    return line.id, indent, *line.text[indent + len(show_value(line.id)) :].split(maxsplit=1)


def _matching_blocks(old: list[Any], new: list[Any]) -> Iterator[tuple[int, int, int]]:
    """As difflib's, which is quadratic, and so gets only the gaps between unique lines."""
    old_at = new_at = 0
    for old_end, new_end in (*_anchors(old, new), (len(old), len(new))):
        gaps = old[old_at:old_end], new[new_at:new_end]
        if not set(gaps[0]).isdisjoint(gaps[1]):
            for old_start, new_start, size in SequenceMatcher(None, *gaps).get_matching_blocks():
                yield old_at + old_start, new_at + new_start, size
        yield old_end, new_end, 1
        old_at, new_at = old_end + 1, new_end + 1


def _anchors(old: list[Any], new: list[Any]) -> list[tuple[int, int]]:
    """The most lines that each side has once and in the same order, found in n log n."""
    in_old, in_new = Counter(old), Counter(new)
    position = {key: at for at, key in enumerate(old) if in_old[key] == 1 == in_new.get(key)}
    ends: list[int] = []
    chains: list[Any] = []
    for new_at, key in enumerate(new):
        if (old_at := position.get(key)) is not None:
            length = bisect_left(ends, old_at)
            ends[length : length + 1] = [old_at]
            chains[length : length + 1] = [(old_at, new_at, chains[length - 1] if length else None)]
    pairs, link = [], chains[-1] if chains else None
    while link:
        old_at, new_at, link = link
        pairs.append((old_at, new_at))
    return pairs[::-1]


def _changed_fields(before: Snapshot[Any], after: Snapshot[Any], id: str | None) -> str:
    """Point into a line that is too long to compare by eye."""
    old, new = (side.index.get(id or "") if side.index else None for side in (before, after))
    if not isinstance(old, Record) or not isinstance(new, type(old)):
        return ""
    paths, old, new = [], shell(old), shell(new)
    for name in own_fields(type(old)):
        values = getattr(old, name), getattr(new, name)
        if (text := show_value(values[0])) != show_value(values[1]):
            paths += _changed_paths(name, *values) if len(text) > _LONG_LINE // 2 else [name]
    more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
    return f"differs in {', '.join(paths[:3])}{more}" if paths else ""


def _changed_paths(field: str, old: Any, new: Any) -> list[str]:
    return [".".join((field, *change.path)) for change in changes(old, new)]
