"""What committed transactions leave behind. All of it is immutable."""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Generic, TypeVar

from blueprinting.errors import BlueprintingError, InvalidIR, Unsupported, describe
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.analyses import Address, AnalysisKey, AnalysisStore
from blueprinting.passes.contract import Contract
from blueprinting.passes.lineage import Lineage
from blueprinting.passes.session import Session
from blueprinting.schema.text import printable

A = TypeVar("A")
T = TypeVar("T")


class Step(IntEnum):
    INPUT_TYPE = 1
    REQUIREMENTS = 2
    VERIFY_INPUT = 3
    RUN = 4
    OUTPUT_TYPE = 5
    VERIFY_OUTPUT = 6
    LINEAGE = 7
    NORMAL_FORM = 8
    INVARIANTS = 9
    CHECKPOINT = 10
    OBSERVERS = 11
    PUBLISH = 12
    COMMIT = 13

    @property
    def title(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class PassRecord:
    pass_name: str
    revision: int
    contract_digest: str
    input_digest: str
    output_digest: str
    duration_ns: int = field(compare=False)
    """Host wall time of the transformation alone. It predicts nothing about the program."""
    step_ns: tuple[int, ...] = field(compare=False, repr=False)
    """Host wall time of steps 1 to 9, which precede the record."""

    @property
    def changed(self) -> bool:
        return self.input_digest != self.output_digest


@dataclass(frozen=True)
class PassCheckpoint:
    """A verified step, as observers see it before anything is published."""

    contract: Contract
    record: PassRecord
    session: Session
    source: Snapshot[Any]
    snapshot: Snapshot[Any]
    lineage: Lineage

    @property
    def ir(self) -> Any:
        return self.snapshot.ir


@dataclass(frozen=True, eq=False)
class Derivation(Generic[T]):
    """A snapshot, the analyses known so far, and the steps that led here."""

    snapshot: Snapshot[T]
    session: Session
    analyses: AnalysisStore = field(default_factory=AnalysisStore)
    # A chain and not a tuple, so that a commit costs the same however many came before.
    _previous: Derivation[Any] | None = field(default=None, repr=False)
    _last: PassCheckpoint | None = field(default=None, repr=False)

    @property
    def ir(self) -> T:
        return self.snapshot.ir

    @property
    def checkpoints(self) -> tuple[PassCheckpoint, ...]:
        found, state = [], self
        while state._previous and state._last:
            found.append(state._last)
            state = state._previous
        return tuple(reversed(found))

    @property
    def records(self) -> tuple[PassRecord, ...]:
        return tuple(checkpoint.record for checkpoint in self.checkpoints)

    def address(self, key: AnalysisKey[Any]) -> Address:
        return Address(self.snapshot.digest, key, self.session.fingerprint)

    def analysis(self, key: AnalysisKey[A]) -> A:
        """The product of an analysis for the current snapshot and session."""
        if (product := self.analyses.product(self.address(key))) is None:
            raise KeyError(f"no pass has produced or preserved {key.name} for this snapshot")
        value: A = product.value
        return value

    def after(self, checkpoint: PassCheckpoint, analyses: AnalysisStore) -> Derivation[Any]:
        return Derivation(checkpoint.snapshot, self.session, analyses, self, checkpoint)


class PassError(BlueprintingError):
    """A transaction failed, and changed nothing."""

    def __init__(
        self,
        contract: Contract,
        step: Step,
        cause: Exception,
        derivation: Derivation[Any] | None,
        output: Snapshot[Any] | None = None,
    ) -> None:
        self.contract, self.pass_name, self.step, self.cause = contract, contract.name, step, cause
        self.derivation = derivation
        """Everything committed before this pass. None if the first input was ill-typed."""
        self.output = output
        """The refused output, if the pass got as far as a well-typed one."""
        self.entities: tuple[str, ...] = getattr(cause, "entities", ())
        if isinstance(cause, InvalidIR):
            self.entities = tuple(dict.fromkeys(p.entity for p in cause.problems if p.entity))
        what = "declined its input" if self.declined else f"failed at step {step} ({step.title})"
        super().__init__(printable(f"{contract.name} {what}: {describe(cause)}"))

    @property
    def declined(self) -> bool:
        return isinstance(self.cause, Unsupported) and self.step is Step.RUN

    @property
    def last_good(self) -> Snapshot[Any] | None:
        return self.derivation.snapshot if self.derivation else None
