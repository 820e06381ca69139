"""The pass under test, in its project."""

from __future__ import annotations

import inspect
import sys
import sysconfig
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import Any

import blueprinting
from blueprinting import (
    ContractError,
    Derivation,
    Pass,
    PassError,
    PassManager,
    Pipeline,
    Session,
    Snapshot,
    Unsupported,
)
from blueprinting.cases import Case
from blueprinting.generation.reduction import is_valid
from blueprinting.passes.analyses import Product
from blueprinting.passes.evaluation import Evaluation, evaluate, prepare
from blueprinting.passes.pipeline import producer_of
from blueprinting.project import Project
from blueprinting.schema.canonical import comparable
from blueprinting.schema.records import Record
from pytest_blueprinting.processes.watchdog import Activity, Hang, announce, time_limit
from pytest_blueprinting.settings import Settings
from pytest_blueprinting.verdicts import Packed

_OURS = tuple(f"{Path(file).parent}/" for file in (blueprinting.__file__, __file__))
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class Blocked(Exception):
    """Another pass, which had to run first, failed or declined."""


def is_users(filename: str) -> bool:
    """Whether code belongs neither to us nor to Python."""
    is_standard = filename.startswith(_STANDARD_LIBRARY) and "site-packages" not in filename
    return not (is_standard or filename.startswith((*_OURS, "<")))


class Subject:
    def __init__(self, settings: Settings, project: Project, pass_: Pass) -> None:
        self.settings, self.project, self.pass_ = settings, project, pass_
        self.contract, self.name, self.adapter = (
            pass_.contract,
            pass_.contract.name,
            pass_.contract.source,
        )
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
        return "input" not in self.contract.verify or is_valid(snapshot)

    def time_allowed(self, snapshot: Snapshot[Any]) -> float:
        """The timeout, and as much again for each 10 kB (some 300 entities) of input."""
        return self.settings.timeout * (1 + len(snapshot.data) / 10_000)

    def run_helpers(self, passes: list[Pass], state: Derivation[Any]) -> Derivation[Any]:
        """Run passes other than the one under test. Their faults are for their own tests."""
        for pass_ in passes:
            if (name := pass_.contract.name) in self.avoided:
                raise Blocked(f"{name} hangs or ends the interpreter")
            announce(Activity(helper=name))
            try:
                with time_limit(self.time_allowed(state.snapshot) / 2):
                    state = _MANAGER.run(pass_, state)
            except PassError as error:
                raise Blocked(str(error)) from None
            except (Hang, SystemExit):
                self.avoided.add(name)
                raise Blocked(f"{name} hangs or ends the interpreter") from None
            announce(Activity())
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

    def fingerprint(self, case: Case, function: Callable[..., Any] | None = None) -> str:
        """A digest of the output, lineage and products, or a few words for why there are none."""
        try:
            state = self.prepared(case)
        except Blocked:
            return "blocked"
        announce(Activity("replay", self.pack(case)))
        try:
            result = self.run_bare(state, function)
            target = self.contract.target
            content = sha256(target.comparable(target.encode(result.ir)))
            for key in self.contract.produces:
                content.update(comparable(Product(key, result.products[key]).data))
        except Unsupported:
            return "declined"
        except (Exception, Hang, SystemExit) as error:  # noqa: BLE001 - an outcome like any other
            return f"raised {type(error).__name__}"
        return content.hexdigest()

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
        is_local = filename.startswith(f"{self.settings.root}/") and "site-packages" not in filename
        return is_users(filename) and (is_local or filename.startswith(self.own_paths))


_MANAGER = PassManager()
