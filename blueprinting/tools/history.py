"""A whole derivation as plain values, and its file."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from blueprinting.errors import InputError, suggest
from blueprinting.files import PathLike, naming, read_json, write_file
from blueprinting.ir import documents
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.lineage import Edge
from blueprinting.passes.state import Derivation, PassCheckpoint

DERIVATION_FORMAT = documents.Format("derivation", 1, required=("session", "input", "steps"))


@dataclass(frozen=True, eq=False)
class HistoryStep:
    """One committed pass. An entity of `snapshot` that no edge made was kept under its id."""

    pass_name: str
    revision: int
    contract_digest: str
    session: Any
    """As data, so that a history can be read without the classes of its bindings."""
    source: Snapshot[Any]
    snapshot: Snapshot[Any]
    edges: tuple[Edge, ...]

    @staticmethod
    def of(checkpoint: PassCheckpoint) -> HistoryStep:
        record = checkpoint.record
        return HistoryStep(
            record.pass_name,
            record.revision,
            record.contract_digest,
            checkpoint.session.to_data(),
            checkpoint.source,
            checkpoint.snapshot,
            tuple(checkpoint.lineage),
        )

    @property
    def changed(self) -> bool:
        return self.source.digest != self.snapshot.digest

    @cached_property
    def origins(self) -> dict[str, Edge]:
        """The edge that made each entity of the output, by id."""
        return {id: edge for edge in self.edges for id in edge.targets}

    @cached_property
    def citations(self) -> dict[str, list[Edge]]:
        """The edges that cite each entity of the input, by id."""
        citing = defaultdict(list)
        for edge in self.edges:
            for id in edge.sources:
                citing[id].append(edge)
        return dict(citing)

    def keeps(self, id: str) -> bool:
        before, after = self.source.index or (), self.snapshot.index or ()
        return id in before and id in after and id not in self.origins


@dataclass(frozen=True, eq=False)
class History:
    """What a derivation went through. Snapshot 0 is its input, and snapshot N follows step N."""

    input: Snapshot[Any]
    session: Any
    steps: tuple[HistoryStep, ...]

    @staticmethod
    def of(derivation: Derivation[Any]) -> History:
        if steps := tuple(map(HistoryStep.of, derivation.checkpoints)):
            return History(steps[0].source, steps[0].session, steps)
        return History(derivation.snapshot, derivation.session.to_data(), ())

    def snapshot(self, at: int | str = -1) -> Snapshot[Any]:
        number = self.number(at)
        return self.steps[number - 1].snapshot if number else self.input

    def number(self, at: int | str) -> int:
        """The snapshot meant by a number, negative from the end, or by the name of a pass.

        Of several runs of that pass, it is the last that changed anything.
        """
        if isinstance(at, str):
            runs = sorted(enumerate(self.steps, 1), key=lambda run: run[1].changed)
            numbers = {step.pass_name: number for number, step in runs}
            if at not in numbers:
                raise InputError(f"no step ran {at!r}; {suggest(at, numbers)}")
            return numbers[at]
        count = len(self.steps) + 1
        if not -count <= at < count:
            raise InputError(f"there is no snapshot {at}; they go from 0 to {count - 1}")
        return at % count

    def save(self, path: PathLike) -> None:
        """Write atomically. The file holds no times, so equal derivations give equal files."""
        steps = [_step_data(step, self.session) for step in self.steps]
        body = {"session": self.session, "input": self.input.to_data(), "steps": steps}
        write_file(path, documents.dumps(DERIVATION_FORMAT.stamp(body)))

    @staticmethod
    def load(path: PathLike) -> History:
        """Read a file, and check each digest. Its IR classes must already be imported."""
        data = read_json(path)
        with naming(path):
            return History.from_document(data)

    @staticmethod
    def from_document(data: Any) -> History:
        body = DERIVATION_FORMAT.open(data)
        with naming("input"):
            # No snapshot is verified here: a pass that repairs IR takes invalid input.
            first = source = Snapshot.from_data(body["input"], verify=False)
        if not isinstance(body["steps"], list):
            raise InputError("steps: expected a list")
        steps, stated_digest = [], body["input"].get("digest")
        for number, step_data in enumerate(body["steps"], 1):
            with naming(f"step {number}"):
                steps.append(step := _read_step(step_data, source, body["session"]))
                if step.snapshot is not source:
                    # As the file states them, since a migration gives a snapshot another digest.
                    if stated_digest and step.snapshot.parent not in (None, stated_digest):
                        raise InputError(
                            "its parent is not the snapshot before; is a step missing?"
                        )
                    source, stated_digest = step.snapshot, step_data["snapshot"].get("digest")
        return History(first, body["session"], tuple(steps))


class _StoredStep(msgspec.Struct, forbid_unknown_fields=True):
    pass_name: str = msgspec.field(name="pass")
    revision: int
    contract_digest: str
    session: dict[str, Any] | None = None
    snapshot: dict[str, Any] | None = None
    lineage: tuple[Edge, ...] = ()


def _step_data(step: HistoryStep, session: Any) -> dict[str, Any]:
    """Without what repeats: the history's own session, or an unchanged snapshot."""
    data = {
        "pass": step.pass_name,
        "revision": step.revision,
        "contract_digest": step.contract_digest,
    }
    if step.session != session:
        data["session"] = step.session
    if step.changed:
        data["snapshot"] = step.snapshot.to_data() | {"parent": step.source.digest}
    if step.edges:
        data["lineage"] = list(step.edges)
    return data


def _read_step(data: Any, source: Snapshot[Any], session: Any) -> HistoryStep:
    try:
        stored = msgspec.convert(data, _StoredStep)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise InputError(str(error)) from None
    snapshot = source
    if stored.snapshot is not None:
        snapshot = Snapshot.from_data(stored.snapshot, verify=False)
    before, after = source.index or (), snapshot.index or ()
    for relation, sources, targets in stored.lineage:
        for ids, index, side in ((sources, before, "input"), (targets, after, "output")):
            for id in ids:
                if id not in index:
                    raise InputError(f"lineage: {relation} names {id!r}, which its {side} lacks")
    return HistoryStep(
        stored.pass_name,
        stored.revision,
        stored.contract_digest,
        stored.session or session,
        source,
        snapshot,
        stored.lineage,
    )
