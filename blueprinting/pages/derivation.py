"""A derivation's page: its snapshots side by side, joined by lineage."""

from __future__ import annotations

from typing import Any

from blueprinting.diff import lines_of
from blueprinting.files import PathLike, write_file
from blueprinting.pages.document import document, element, json_data
from blueprinting.schema.text import printable
from blueprinting.tools.history import History


def write_page(path: PathLike, history: History, *, title: str = "derivation") -> None:
    """Write one HTML file in which a click on an entity lights up its lineage."""
    search = element(
        "input", id="search", type="search", placeholder="Find text", aria_label="Find text"
    )
    only = element("label", element("input", id="only", type="checkbox"), " Only the lineage")
    body = (
        element("header", element("h1", title), search, only),
        element("nav", id="steps", aria_label="Snapshots to show"),
        element("main", element("noscript", "This page needs JavaScript."), id="columns"),
        element("footer", id="detail", aria_live="polite"),
        json_data("data", _data(history)),
    )
    write_file(path, document("derivation", title, body, scripted=True))


def _data(history: History) -> dict[str, Any]:
    """Entities are line numbers, and texts are places in one table: most lines outlive a step."""
    texts: dict[str, int] = {}

    def place(text: str) -> int:
        return texts.setdefault(printable(text), len(texts))

    columns, idle = [], []
    before: dict[str, int] = {}
    for number, step in enumerate((None, *history.steps)):
        if step and not step.changed and not step.edges:
            idle.append({"number": number, "name": printable(step.pass_name)})
            continue
        snapshot = history.snapshot(number)
        lines = lines_of(snapshot)
        after = {line.id: at for at, line in enumerate(lines) if line.id is not None}
        origins = step.origins if step else {}
        edges = [
            (place(relation), [before[id] for id in sources], [after[id] for id in targets])
            for relation, sources, targets in (step.edges if step else ())
        ]
        columns.append(
            {
                "number": number,
                "name": printable(step.pass_name) if step else "input",
                "schema": printable(snapshot.schema_name),
                "digest": snapshot.digest[:12],
                "foreign": snapshot.index is None,
                "lines": [place(line.text) for line in lines],
                "ids": [-1 if line.id is None else place(line.id) for line in lines],
                "kept": [
                    -1 if id is None or id in origins else before.get(id, -1) for id, _ in lines
                ],
                "edges": edges,
            }
        )
        before = after
    return {"texts": list(texts), "columns": columns, "idle": idle}
