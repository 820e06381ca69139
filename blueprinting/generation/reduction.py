"""Shrinking a failing input, through its adapter, while it keeps failing the same way."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from blueprinting.adapters.interface import Adapter
from blueprinting.cases import Case
from blueprinting.generation.simpler import simpler_records
from blueprinting.passes.session import Session
from blueprinting.snapshots.snapshot import Snapshot

_ENTITIES_AN_ATTEMPT = 60


def reduce(
    case: Case, still_fails: Callable[[Case], bool], *, attempts: int = 3000, valid: bool = True
) -> Case:
    """The simplest case found in `attempts` calls of `still_fails`, and a few seconds' work.

    It is offered only programs that verify, unless `valid` is false.
    """
    seen = {(case.snapshot.digest, case.session)}
    size = case.snapshot.adapter.size(case.snapshot.ir)
    entities_left = attempts * max(
        _ENTITIES_AN_ATTEMPT, size // 25
    )  # most candidates of a strict IR never get a run
    start = 0
    while True:
        # Going on from the last success spares the cuts that have just failed another try.
        for position, (ir, session) in islice(enumerate(_candidates(case)), start, None):
            if attempts <= 0 or (entities_left := entities_left - size - 1) <= 0:
                return case
            if (snapshot := pin(case.snapshot.adapter, ir)) is None or (
                snapshot.digest,
                session,
            ) in seen:
                continue
            seen.add((snapshot.digest, session))
            if valid and not is_valid(snapshot):
                continue
            attempts -= 1
            if still_fails(Case(snapshot, session)):
                case, start = Case(snapshot, session), position
                size = snapshot.adapter.size(snapshot.ir)
                break
        else:
            if start == 0:
                return case
            start = 0


def _candidates(case: Case) -> Iterator[tuple[Any, Session]]:
    snapshot, session = case
    for ir in snapshot.adapter.smaller(snapshot.copy_of_ir()):
        yield ir, session
    for binding in session.bindings:
        for simpler in simpler_records(binding):
            yield snapshot.copy_of_ir(), session.with_bindings(simpler)
    if session.seed:
        yield snapshot.copy_of_ir(), Session(*session.bindings)


def pin(adapter: Adapter[Any], ir: Any) -> Snapshot[Any] | None:
    """A snapshot of a made-up program, or None if it is too broken to encode."""
    try:
        return Snapshot(adapter, adapter.admit(ir)[0])
    except Exception:  # noqa: BLE001 - a foreign printer may raise anything on broken IR
        return None


def is_valid(snapshot: Snapshot[Any]) -> bool:
    try:
        snapshot.verify()
    except Exception:  # noqa: BLE001 - a rule that trips over a made-up program has refused it
        return False
    return True
