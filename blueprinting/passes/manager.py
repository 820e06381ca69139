"""Running pipelines."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from blueprinting.errors import ContractError, InvalidIR, LimitError
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.analyses import AnalysisStore
from blueprinting.passes.contract import Pass
from blueprinting.passes.pipeline import Fixpoint, Pipeline
from blueprinting.passes.session import Session
from blueprinting.passes.state import Derivation, PassError, Step
from blueprinting.passes.transaction import Observer, Transaction
from blueprinting.passes.violations import Unsettled


class PassManager:
    """Runs each pass as a transaction. It keeps nothing between runs, so threads may share it.

    An observer is called with each checkpoint, and rejects it by raising, or by returning
    something false other than None.
    If it has a method `failed`, that is called with any PassError before it is raised.
    With `replay`, every deterministic pass runs twice and must agree with itself.
    """

    def __init__(self, *, observers: Iterable[Observer] = (), replay: bool = False) -> None:
        self._observers, self._replay = tuple(observers), replay

    def run(
        self,
        pipeline: Pipeline | Pass,
        start: Any,
        session: Session | None = None,
        *,
        analyses: AnalysisStore | None = None,
    ) -> Derivation[Any]:
        """Run from an IR or a Snapshot, or go on from an earlier Derivation."""
        if not isinstance(pipeline, Pipeline):
            pipeline = Pipeline(pipeline)
        if not isinstance(session, Session | None):
            raise ContractError(f"wrap the bindings in a session: Session({session!r})")
        try:
            state = _first_state(pipeline, start)
            if session is not None:
                state = replace(state, session=session)
            if analyses is not None:
                state = replace(state, analyses=analyses)
            return self._run(pipeline, state)
        except PassError as error:
            for observer in self._observers:
                if hasattr(observer, "failed"):
                    observer.failed(error)
            raise

    def _run(self, member: Pipeline | Pass, state: Derivation[Any]) -> Derivation[Any]:
        if not isinstance(member, Pipeline):
            return Transaction(member, state, self._observers, self._replay).execute()
        start = state
        for _ in range(member.limit if isinstance(member, Fixpoint) else 1):
            digest = state.snapshot.digest
            for inner in member.members:
                state = self._run(inner, state)
            if not isinstance(member, Fixpoint) or state.snapshot.digest == digest:
                return state
        culprit = next(c for c in reversed(state.checkpoints) if c.record.changed)
        raise PassError(culprit.contract, Step.COMMIT, Unsettled(member, start), state)


_NO_BINDINGS = Session()


def _first_state(pipeline: Pipeline, start: Any) -> Derivation[Any]:
    if isinstance(start, Derivation):
        return start
    try:
        return Derivation(
            start if isinstance(start, Snapshot) else Snapshot.of(start), _NO_BINDINGS
        )
    except (ContractError, InvalidIR, LimitError) as error:
        step = Step.INPUT_TYPE if isinstance(error, ContractError) else Step.VERIFY_INPUT
        for first in pipeline:
            raise PassError(first.contract, step, error, None) from error
        raise
