"""Following entities through the steps of a history."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from typing import Any

from blueprinting.diff import DiffLine, diff, origin_note, with_notes
from blueprinting.errors import InputError
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.lineage import Edge
from blueprinting.schema.text import printable, show_fields, show_value
from blueprinting.tools.history import History, HistoryStep


def explain(history: History, id: str, at: int | str | None = None) -> str:
    """What an entity came from and what it became, with the steps that touched either.

    The entity is that of snapshot `at`: by default the first that has the id.
    """
    number = _locate(history, id, at)
    family = [{id}]
    for step in reversed(history.steps[:number]):
        family.insert(0, _sources(step, family[0]))
    for step in history.steps[number:]:
        family.append(_targets(step, family[-1]))

    rows = [(_row(entity), "") for entity in _in_order(history.input, family[0])]
    sections = [(f"0 input ({history.input.schema_name})", rows)]
    for number, step in enumerate(history.steps, 1):
        heading = f"{number} {step.pass_name} ({step.snapshot.schema_name})"
        sections.append((heading, list(_changes(step, family[number - 1], family[number]))))
    return "\n".join(
        printable(line)
        for heading, rows in sections
        if rows
        for line in (heading, *(f"  {text}" for text in with_notes(rows)))
    )


def diff_steps(history: History, first: int | str = 0, last: int | str = -1) -> list[DiffLine]:
    """Two snapshots of a history, with the lineage of all the steps between them."""
    start, end = history.number(first), history.number(last)
    if start > end:
        raise InputError(f"snapshot {start} comes after {end}; give the earlier one first")
    steps = history.steps[start:end]
    return diff(history.snapshot(start), history.snapshot(end), _origins(steps), _erasures(steps))


def _locate(history: History, id: str, at: int | str | None) -> int:
    numbers = range(len(history.steps) + 1) if at is None else [history.number(at)]
    indexes = {n: index for n in numbers if (index := history.snapshot(n).index) is not None}
    if not indexes:
        name = history.snapshot(numbers[0]).schema_name
        raise InputError(f"{name} is a foreign IR, which has no ids or lineage; use diff")
    for number, index in indexes.items():
        if id in index:
            return number
    close = get_close_matches(id, {known for index in indexes.values() for known in index}, n=1)
    where = "no snapshot has an" if at is None else f"snapshot {numbers[0]} has no"
    raise InputError(f"{where} entity {id!r}" + "".join(f"; did you mean {c}?" for c in close))


def _distinct(edges: Iterable[Edge]) -> Iterable[Edge]:
    """By identity: hashing an edge of a thousand ends for each of them would be quadratic."""
    return {id(edge): edge for edge in edges}.values()


def _sources(step: HistoryStep, ids: set[str]) -> set[str]:
    edges = _distinct(step.origins[id] for id in ids if id in step.origins)
    return set(filter(step.keeps, ids)).union(*(edge.sources for edge in edges))


def _targets(step: HistoryStep, ids: set[str]) -> set[str]:
    edges = _distinct(edge for id in ids for edge in step.citations.get(id, ()))
    return set(filter(step.keeps, ids)).union(*(edge.targets for edge in edges))


def _in_order(snapshot: Snapshot[Any], ids: set[str]) -> list[Any]:
    return [entity for id, entity in (snapshot.index or {}).items() if id in ids]


def _row(entity: Any) -> str:
    return f"{show_value(entity.id)}  {type(entity).__name__}  {show_fields(entity)}".rstrip()


def _changes(step: HistoryStep, before: set[str], after: set[str]) -> Iterator[tuple[str, str]]:
    for entity in _in_order(step.source, before):
        if note := _erasure(step, entity.id):
            yield _row(entity), note
    old: dict[str, Any] = step.source.index or {}
    for entity in _in_order(step.snapshot, after):
        if entity.id in step.origins:
            yield _row(entity), origin_note(step.origins[entity.id])
        elif entity.id not in old:
            yield _row(entity), "added, with no lineage"
        elif _row(old[entity.id]) != _row(entity):
            yield _row(entity), "kept, and updated"


def _erasure(step: HistoryStep, id: str) -> str:
    """How an entity of the step's input came to nothing, if it did."""
    if step.keeps(id):
        return ""
    if edges := step.citations.get(id):
        return "" if edges[0].targets else f"erased as {edges[0].relation}"
    if (index := step.source.index) and (parent := index.parent(id)) and not step.keeps(parent.id):
        return f"erased with {show_value(parent.id)}"
    return "erased"


def _origins(steps: Sequence[HistoryStep]) -> dict[str, Edge]:
    """For each entity made on the way, one edge that stands for all that led to it."""
    made: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {}
    for step in steps:
        earlier, made = made, {id: made[id] for id in made if step.keeps(id)}
        for edge in step.edges:
            pasts = [earlier.get(id, ((), (id,))) for id in edge.sources]
            relations = dict.fromkeys([*(r for past, _ in pasts for r in past), edge.relation])
            sources = dict.fromkeys(id for _, ids in pasts for id in ids)
            made |= dict.fromkeys(edge.targets, (tuple(relations), tuple(sources)))
    return {id: Edge(" then ".join(rs), sources, (id,)) for id, (rs, sources) in made.items()}


def _erasures(steps: Sequence[HistoryStep]) -> dict[str, str]:
    """For each entity of the first input of which nothing is left, how its last descendant went."""
    fates: dict[str, str] = {}
    for step in reversed(steps):
        later, fates = fates, {}
        surviving: defaultdict[str, bool] = defaultdict(bool)
        for edge in step.edges:
            if edge.targets:
                lives = any(id not in later for id in edge.targets)
                for id in edge.sources:
                    surviving[id] |= lives
                    fates[id] = later.get(edge.targets[0], "")
        for id in step.source.index or ():
            if step.keeps(id):
                surviving[id] |= id not in later
                fates[id] = later.get(id, "")
            elif id not in fates:
                fates[id] = _erasure(step, id)
        fates = {id: note for id, note in fates.items() if not surviving[id]}
    return fates
