"""Observers that tabulate each pass: where its time went, and how much it changed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from blueprinting.passes.state import PassCheckpoint, PassRecord, Step
from blueprinting.schema.records import rank
from blueprinting.schema.text import printable
from blueprinting.schema.traversal import nesting_fields, shell


class Timing:
    """Host wall time by pass and by transaction step. Print it for a table in milliseconds."""

    def __init__(self) -> None:
        self.records: list[PassRecord] = []

    def __call__(self, checkpoint: PassCheckpoint) -> None:
        self.records.append(checkpoint.record)

    def __str__(self) -> str:
        steps = [step for step in Step if step < Step.CHECKPOINT]  # a record holds no later ones
        runs = defaultdict(list)
        for record in self.records:
            runs[record.pass_name].append(record)

        def row(name: str, records: list[PassRecord]) -> list[object]:
            times = [sum(record.step_ns[step - 1] for record in records) for step in steps]
            return [name, len(records), *(f"{ns / 1e6:.2f}" for ns in (*times, sum(times)))]

        titles = [step.title.rpartition(" ") for step in steps]
        return table(
            [
                ["time in ms", "", *(title[0] for title in titles), ""],
                ["pass", "runs", *(title[2] for title in titles), "total"],
                *(row(name, records) for name, records in runs.items()),
                row("total", self.records),
            ]
        )


class Counts(NamedTuple):
    """Entities, matched by id. A foreign IR has no ids, and so only sizes."""

    pass_name: str
    before: int
    after: int
    added: int | None = None
    changed: int | None = None
    erased: int | None = None


class Statistics:
    """The entities that each run of a pass added, changed and erased. Print it for a table."""

    def __init__(self) -> None:
        self.counts: list[Counts] = []

    def __call__(self, checkpoint: PassCheckpoint) -> None:
        name, sides = checkpoint.record.pass_name, (checkpoint.source, checkpoint.snapshot)
        old, new = (snapshot.index for snapshot in sides)
        if old is None or new is None:
            before, after = (snapshot.adapter.size(snapshot.ir) for snapshot in sides)
            self.counts.append(Counts(name, before, after))
            return
        shared = old.keys() & new.keys()
        changed = sum(_differ(old[id], new[id]) for id in shared)
        added, erased = len(new) - len(shared), len(old) - len(shared)
        self.counts.append(Counts(name, len(old), len(new), added, changed, erased))

    def __str__(self) -> str:
        rows = (["-" if cell is None else cell for cell in counts] for counts in self.counts)
        return table([["pass", *Counts._fields[1:]], *rows])


def _differ(old: Any, new: Any) -> bool:
    """In their own fields, and exactly: `==` would miss 0.0 becoming -0.0."""
    if old is new or type(old) is not type(new):
        return old is not new
    if nesting_fields(type(old)):
        old, new = shell(old), shell(new)
    return rank(old) != rank(new)


def table(rows: Sequence[Sequence[object]], *, text_columns: int = 1) -> str:
    """Aligned plain text. The first `text_columns` go to the left, and numbers to the right."""
    cells = [[printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if at < text_columns else cell.rjust(width)
            for at, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in cells
    )
