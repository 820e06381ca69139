"""Shrinking a failing input of any IR, while it keeps failing in the same way.

The IR's search space lists simpler programs, the boldest cuts first. The first that still fails
replaces the input, and the list is asked for again. A new round does not start from the top: it
goes on from the position of the last success, since the cuts before that have just failed and
would mostly fail again. Reduction ends when a round from the top finds nothing, or when the budget
is spent. That is counted in runs and in entities, never in time, so the result is repeatable.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import BlueprintingError
from blueprinting.fuzzing.reduction.simpler import simpler_records
from blueprinting.fuzzing.spaces import search_space
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.session import Session

_ENTITIES_AN_ATTEMPT = 60


def reduce(
    case: Case, still_fails: Callable[[Case], bool], *, attempts: int = 3000, valid: bool = True
) -> Case:
    """The simplest case found in `attempts` calls of `still_fails`, and a few seconds' work.

    It is offered only programs that verify, unless `valid` is false.
    """
    adapter = case.snapshot.adapter
    seen = {(case.snapshot.digest, case.session)}
    size = adapter.size(case.snapshot.ir)
    # Most candidates of a strict IR never get a run, so making them has a budget too.
    entities_left = attempts * max(_ENTITIES_AN_ATTEMPT, size // 25)
    start = 0
    while True:
        for position, (ir, session) in islice(enumerate(_candidates(case)), start, None):
            entities_left -= size + 1
            if attempts <= 0 or entities_left <= 0:
                return case
            snapshot = pin(adapter, ir)
            if snapshot is None or (snapshot.digest, session) in seen:
                continue
            seen.add((snapshot.digest, session))
            if valid and not is_valid(snapshot):
                continue
            attempts -= 1
            if still_fails(Case(snapshot, session)):
                case, start = Case(snapshot, session), position
                size = adapter.size(snapshot.ir)
                break
        else:
            if start == 0:
                return case
            start = 0


def _candidates(case: Case) -> Iterator[tuple[Any, Session]]:
    snapshot, session = case
    for ir in search_space(snapshot.adapter).smaller(snapshot.copy_of_ir()):
        yield ir, session
    for binding in session.bindings:
        for simpler in simpler_records(binding):
            yield snapshot.copy_of_ir(), session.with_bindings(simpler)
    if session.seed:
        yield snapshot.copy_of_ir(), Session(*session.bindings)


def pin(adapter: IRAdapter[Any], ir: Any) -> Snapshot[Any] | None:
    """A snapshot of a made-up program, or None if it is too broken to encode."""
    try:
        return Snapshot(adapter, adapter.admit(ir)[0])
    except Exception:  # noqa: BLE001 - a foreign printer may raise anything on broken IR
        return None


def is_valid(snapshot: Snapshot[Any]) -> bool:
    try:
        snapshot.verify()
    except BlueprintingError:
        return False
    return True
