"""One input, run once through the whole transaction, for every check to judge."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import LimitError
from blueprinting.fuzzing.symptoms import Symptom
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.workers.watchdog import Activity, Hang, announce, time_limit
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.state import Derivation, PassError
from blueprinting.passes.transaction import Transaction


class _Observed(Transaction):
    around_run: Callable[[], AbstractContextManager[Any]] = nullcontext

    def run(self) -> None:
        with self.around_run():
            super().run()


class Trial:
    """Exactly one of `after`, `error` and `escape` is set. It raises Blocked if it cannot start."""

    def __init__(
        self,
        subject: Subject,
        case: Case,
        *,
        seconds: float | None = None,
        around_run: Callable[[], AbstractContextManager[Any]] = nullcontext,
    ) -> None:
        self.case, self.before = case, subject.prepared(case)
        self.after: Derivation[Any] | None = None
        self.error: PassError | None = None
        self.escape: BaseException | None = None
        """A hang, or an exception such as SystemExit, that a transaction lets through."""
        self.inconclusive = False
        """Set by a check, so that the search builds on inputs that can be evaluated."""
        self.transaction = _Observed(subject.pass_, self.before, (), replay=True)
        self.transaction.around_run = around_run
        self.activity = Activity(subject.pack(case))
        announce(self.activity)
        try:
            with time_limit(seconds or subject.time_allowed(case.snapshot)):
                self.after = self.transaction.execute()
        except PassError as error:
            self.error = error
        except (Hang, SystemExit, GeneratorExit, KeyboardInterrupt) as escape:
            self.escape = escape

    @property
    def declined(self) -> bool:
        return bool(
            self.error and (self.error.declined or isinstance(self.error.cause, LimitError))
        )

    @property
    def output(self) -> Snapshot[Any] | None:
        return self.transaction.output

    @property
    def changed(self) -> bool:
        return self.after is not None and self.after.snapshot != self.before.snapshot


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
