"""A small native IR as a picture: each entity under those that it refers to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple

from blueprinting.pages.document import Markup, element
from blueprinting.schema.index import Index
from blueprinting.schema.text import show_fields, show_value
from blueprinting.schema.traversal import references

LARGEST_GRAPH = 40
"""Entities. A larger picture tells less than the listing beside it."""

_WIDTH, _HEIGHT, _GAP = 190, 38, 26
_LETTERS = 24  # that fit in a box; its tooltip has the rest


class Node(NamedTuple):
    """One box, as plain data: it is drawn in a process that has not imported the IR."""

    id: str | None
    """None for the root."""
    title: str
    fields: str
    uses: list[str]
    parent: str | None


def nodes_of(index: Index) -> list[Node]:
    """The IR may be invalid."""
    nodes = [
        Node(
            id,
            f"{show_value(id)} {type(entity).__name__}",
            show_fields(entity),
            list(references(entity)),
            getattr(index.parent(id), "id", None),
        )
        for id, entity in index.items()
    ]
    root = index.root
    if uses := list(references(root)):
        nodes.append(Node(None, type(root).__name__, show_fields(root), uses, None))
    return nodes


def graph(nodes: list[Node], marked: Collection[str | None], mark: str) -> Markup:
    """An SVG in which the entities in `marked` have the class `mark`."""
    at = _layout(nodes)
    width, height = (max((p[axis] for p in at.values()), default=0) for axis in (0, 1))
    return element(
        "svg",
        (_arrows(node, at) for node in nodes),
        (_box(node, *at[node.id], mark if node.id in marked else None) for node in nodes),
        width=width + _WIDTH + 2 * _GAP,
        height=height + _HEIGHT + 2,
        role="img",
    )


def _layout(nodes: list[Node]) -> dict[str | None, tuple[int, int]]:
    """Only earlier entities push one down, so cycles through a Link are harmless."""
    depth: dict[str | None, int] = {}
    rows = defaultdict(list)
    for node in nodes:
        above = [depth[id] for id in (*node.uses, node.parent) if id is not None and id in depth]
        depth[node.id] = max(above, default=-1) + 1
        rows[depth[node.id]].append(node.id)
    widest, pitch = max(map(len, rows.values()), default=0), _WIDTH + _GAP
    return {
        id: (1 + (widest - len(ids) + 2 * column) * pitch // 2, 1 + row * (_HEIGHT + _GAP))
        for row, ids in rows.items()
        for column, id in enumerate(ids)
    }


def _arrows(node: Node, at: dict[str | None, tuple[int, int]]) -> Iterator[Markup]:
    ends = [(id, "use") for id in node.uses if id in at]
    ends += [(node.parent, "nest")] if node.parent is not None else []
    x, y = at[node.id]
    for number, (id, kind) in enumerate(ends, 1):
        (x0, y0), port = at[id], x + _WIDTH * number // (len(ends) + 1)
        if y - y0 == _HEIGHT + _GAP:
            middle = x0 + _WIDTH // 2
            curve = f"M{middle} {y0 + _HEIGHT} C{middle} {y} {port} {y0 + _HEIGHT} {port} {y}"
        else:  # round the side, or it would hide behind the rows between
            side, half = max(x0, x) + _WIDTH + 2 * _GAP, _HEIGHT // 2
            start, end = f"{x0 + _WIDTH} {y0 + half + 4}", f"{x + _WIDTH} {y + half - 4}"
            curve = f"M{start} C{side} {y0 + half + 4} {side} {y + half - 4} {end}"
        yield element("path", d=curve, class_=kind)


def _box(node: Node, x: int, y: int, mark: str | None) -> Markup:
    lines = node.title, node.fields
    short = [line if len(line) <= _LETTERS else f"{line[: _LETTERS - 1]}…" for line in lines]
    return element(
        "g",
        element("title", " ".join(lines)),
        element("rect", x=x, y=y, width=_WIDTH, height=_HEIGHT, rx=5),
        element("text", short[0], x=x + 8, y=y + 16, class_="name"),
        element("text", short[1], x=x + 8, y=y + 31),
        class_=mark,
    )
