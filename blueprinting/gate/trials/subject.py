"""The pass under test, in its project."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from blueprinting.cases import Case
from blueprinting.errors import BrokenRule, ContractError, InvalidIR, describe
from blueprinting.frames import is_installed, is_users, skip_reason
from blueprinting.fuzzing.spaces import search_space
from blueprinting.gate.trials.effort import Effort
from blueprinting.gate.verdicts.report import Packed
from blueprinting.gate.workers.jobs import Job, Runner, Site
from blueprinting.gate.workers.watchdog import (
    Activity,
    Hang,
    doing,
    limit_stretches,
    note_progress,
    time_limit,
)
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Pass
from blueprinting.passes.evaluation import Evaluation, evaluate, prepare
from blueprinting.passes.manager import PassManager
from blueprinting.passes.pipeline import Pipeline, producer_of
from blueprinting.passes.session import Session
from blueprinting.passes.state import Derivation, PassError
from blueprinting.schema.records import Record

T = TypeVar("T")

_MOST_TIMEOUTS = 24
_SHORTEST_STRETCH = 10  # seconds, which leave room for our own work under a very short timeout
_COPIES_OF_AN_INPUT = 50  # as bytes, as objects, before and after, and in an evaluator
_NO_SESSION = Session()


class Blocked(Exception):
    """Another pass, which had to run first, failed or declined."""

    def __init__(self, message: str, skip: str | None = None) -> None:
        super().__init__(message)
        self.skip = skip
        """The reason, if that pass asked pytest to skip."""


class PassWorkers(NamedTuple):
    """Runs functions of one pass's `Subject`, each in a process where no pass has run."""

    runner: Runner
    name: str

    def call(
        self,
        function: Callable[..., T],
        *arguments: Any,
        interpreter: int = 0,
        patience: float | None = None,
    ) -> T:
        job = Job(_with_subject, (self.name, function, arguments), interpreter, patience)
        note_progress()
        return cast(T, self.runner.run(job))


def _with_subject(site: Site, name: str, function: Callable[..., T], arguments: Any) -> T:
    limit_stretches(max(_MOST_TIMEOUTS * site.settings.timeout, _SHORTEST_STRETCH))
    return function(Subject(site, site.project.named(name), name), *arguments)


class Subject:
    def __init__(self, site: Site, pass_: Pass, name: str | None = None) -> None:
        self.settings, self.project, self.scratch = site.settings, site.project, site.scratch
        self.pass_, self.contract, self.name = pass_, pass_.contract, name or pass_.contract.name
        self.adapter, self.space = self.contract.source, search_space(self.contract.source)
        self.effort = Effort.for_cost(self.space.input_cost)
        self.workers = PassWorkers(site.runner, self.name)
        self.avoided: set[str] = set()
        """Other passes that hung or died while they made inputs for this one."""

    def with_producers(self, pass_: Pass) -> list[Pass]:
        return list(Pipeline(pass_).with_producers(self.project.passes))

    @cached_property
    def prelude(self) -> list[Pass]:
        """The producers of the analyses that the pass requires, or preserves."""
        producers = []
        for key in self.contract.preserves:
            if key not in self.contract.requires:
                with suppress(ContractError):  # the `analyses` check says so
                    producers.append(producer_of(key, self.adapter, self.project.passes))
        return list(Pipeline(*producers, self.pass_).with_producers(self.project.passes))[:-1]

    @cached_property
    def binding_types(self) -> list[type[Record]]:
        return [b for pass_ in (*self.prelude, self.pass_) for b in pass_.contract.bindings]

    @cached_property
    def known_bindings(self) -> list[type[Record]]:
        """All that a stored session may name. Of two with one name, this pass's own wins."""
        return [*self.project.binding_types, *self.binding_types]

    def pack(self, case: Case) -> Packed:
        return Packed(case.snapshot.data, case.session.to_data())

    def unpack(self, packed: Packed) -> Case:
        snapshot = Snapshot(self.adapter, self.adapter.decode(packed.ir))
        return Case(snapshot, Session.from_data(packed.session, self.known_bindings))

    def own(self, case: Case) -> Case | None:
        """A loaded case as this pass's input, or None. Two classes may share a schema's name."""
        if case.snapshot.adapter is self.adapter:
            return case
        is_namesake = case.snapshot.schema_name == self.adapter.schema_name
        return (
            Case(
                Snapshot.from_data(case.snapshot.to_data(), self.adapter.ir_type, verify=False),
                case.session,
            )
            if is_namesake
            else None
        )

    def size(self, case: Case) -> int:
        snapshot = case.snapshot
        return snapshot.adapter.size(snapshot.ir) if snapshot.index is None else len(snapshot.index)

    def accepts(self, snapshot: Snapshot[Any]) -> bool:
        """Also if a rule raises on it, which is a fault that its trial is to show."""
        try:
            with suppress(BrokenRule):
                if "input" in self.contract.verify:
                    snapshot.verify()
        except InvalidIR:
            return False
        return True

    def time_allowed(self, snapshot: Snapshot[Any]) -> float:
        """The timeout; as much again for each 300 entities, up to a point; and for each 10 MB.

        Bytes alone would give a model hours for its weights, which passes merely carry along.
        """
        size = len(snapshot.data)
        entities = size / 30 if size < 30_000 else self.size(Case(snapshot, _NO_SESSION))
        return self.settings.timeout * (1 + min(entities / 300, _MOST_TIMEOUTS) + size / 10**7)

    def memory_allowed(self, snapshot: Snapshot[Any]) -> int:
        return (self.settings.memory << 20) + _COPIES_OF_AN_INPUT * len(snapshot.data)

    def run_helpers(self, passes: list[Pass], state: Derivation[Any]) -> Derivation[Any]:
        """Run passes other than the one under test. Their faults are for their own tests."""
        for pass_ in passes:
            if (name := pass_.contract.name) in self.avoided:
                raise Blocked(f"{name} hangs or ends the interpreter")
            try:
                with (
                    doing(Activity(helper=name)),
                    time_limit(self.time_allowed(state.snapshot) / 2),
                ):
                    state = _MANAGER.run(pass_, state)
            except BaseException as error:  # noqa: BLE001 - whatever it is, it is not our pass's
                cause = error.cause if isinstance(error, PassError) else error
                if isinstance(cause, Hang | MemoryError):
                    self.avoided.add(name)  # each further try would cost as much
                told = (
                    str(error)
                    if isinstance(error, PassError)
                    else f"{name} raised {describe(error)}"
                )
                raise Blocked(told, skip_reason(cause)) from None
        return state

    def prepared(self, case: Case) -> Derivation[Any]:
        """The state that the pass starts from."""
        return self.run_helpers(self.prelude, Derivation(*case))

    def run_bare(
        self, state: Derivation[Any], function: Callable[..., Any] | None = None
    ) -> Evaluation:
        """The pass alone, outside any transaction."""
        try:
            with time_limit(self.time_allowed(state.snapshot)):
                return evaluate(function or self.pass_.run, *prepare(self.contract, state))
        finally:
            state.snapshot.restore()

    @cached_property
    def own_paths(self) -> tuple[str, ...]:
        implementation: Any = getattr(self.pass_, "original", self.contract.normalizer)
        implementation = inspect.unwrap(getattr(implementation, "func", implementation))
        module = sys.modules.get(implementation.__module__)
        package = implementation.__module__.partition(".")[0]
        if not (file := getattr(module, "__file__", None)):
            return ()
        if package == self.adapter.ir_type.__module__.partition(".")[0] and self.contract.adopted:
            return (f"{Path(file).parent}/",)  # the rest of that package is the IR, not the pass
        return tuple(
            f"{folder}/" for folder in getattr(sys.modules.get(package), "__path__", ())
        ) or (file,)

    def owns(self, filename: str) -> bool:
        """Whether code is the project's own or, for an installed pass, of that pass's package."""
        is_local = filename.startswith(f"{self.settings.root}/") and not is_installed(filename)
        return is_users(filename) and (is_local or filename.startswith(self.own_paths))


_MANAGER = PassManager()
