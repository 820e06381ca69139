"""One input, run once through the whole transaction, for every check to judge."""

from __future__ import annotations

import traceback
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import LimitError
from blueprinting.frames import skip_reason
from blueprinting.fuzzing.symptoms import Symptom
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.workers.watchdog import (
    IDLE,
    Activity,
    Hang,
    allow_memory,
    doing,
    time_limit,
)
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.state import Derivation, PassError
from blueprinting.passes.transaction import Transaction
from blueprinting.passes.violations import FalseFlag


class _Observed(Transaction):
    around_run: Callable[[], AbstractContextManager[Any]] = nullcontext
    false_flag: FalseFlag | None = None

    def run(self) -> None:
        with self.around_run():
            super().run()

    def interface_changes(self) -> list[str]:
        """An adapter may evaluate the input to find them, and that is no run of the pass."""
        with doing(IDLE) if self.source.adapter.evaluator_may_crash else nullcontext():
            return super().interface_changes()

    def verify_output(self) -> None:
        """A false `modified` flag says nothing about the output, so the other checks go on."""
        try:
            super().verify_output()
        except FalseFlag as flag:
            self.false_flag = flag


class Trial:
    """Exactly one of `after`, `error` and `escape` is set. It raises Blocked if it cannot start."""

    def __init__(
        self,
        subject: Subject,
        case: Case,
        *,
        seconds: float | None = None,
        memory: int | None = None,
        around_run: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        self.case, self.before = case, subject.prepared(case)
        self.after: Derivation[Any] | None = None
        self.error: PassError | None = None
        self.escape: BaseException | None = None
        """What a transaction lets through: a hang, SystemExit, or the panic of a Rust library."""
        self.inconclusive = False
        """Set by a check, so that the search builds on inputs that can be evaluated."""
        self.transaction = _Observed(subject.pass_, self.before, (), replay=True)
        self.transaction.around_run = around_run
        seconds, usual = (
            seconds or subject.time_allowed(case.snapshot),
            subject.memory_allowed(case.snapshot),
        )
        self.activity = Activity(subject.pack(case), seconds)
        allow_memory(memory or usual)
        with doing(self.activity):
            try:
                with time_limit(seconds):
                    self.after = self.transaction.execute()
            except PassError as error:
                self.error = error
            except BaseException as escape:  # noqa: BLE001 - a finding like any other
                self.escape = escape
            if self.exhausts:
                # Its frames hold all that it allocated.
                traceback.clear_frames(self.cause.__traceback__ if self.cause else None)
        allow_memory(usual)

    @property
    def cause(self) -> BaseException | None:
        return self.error.cause if self.error else self.escape

    @property
    def exhausts(self) -> bool:
        """Whether it used up all its time or memory, as each further run of this input would."""
        return isinstance(self.cause, Hang | MemoryError)

    @property
    def skip(self) -> str | None:
        """The reason, if the pass asked pytest to skip it. The input then counts as declined."""
        return skip_reason(self.cause) if self.cause else None

    @property
    def declined(self) -> bool:
        is_refused = self.error is not None and self.error.declined
        return is_refused or isinstance(self.cause, LimitError) or self.skip is not None

    @property
    def output(self) -> Snapshot[Any] | None:
        return self.transaction.output

    @property
    def changed(self) -> bool:
        return self.after is not None and self.after.snapshot != self.before.snapshot

    @property
    def rewritten(self) -> bool:
        """Whether the pass itself changed the input, and not only a driver that it uses."""
        return self.changed and not self.transaction.result.incidental


@dataclass(frozen=True)
class Finding:
    """What a check has against one trial."""

    test: str
    message: str
    symptom: Symptom = field(default_factory=Symptom)
    """Reduction keeps this the same, so that it does not slip to another fault."""
    details: Callable[[], str] = str
    """Further lines. Most findings are steps of a reduction, which nobody reads."""
    cause: BaseException | None = None
    """An exception that passed through the user's code."""
    other: Snapshot[Any] | None = None
    """A second output, to compare the first with."""
