"""What a pass, and an invariant, may look at."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from random import Random
from typing import Any, TypeVar

from blueprinting.errors import ContractError
from blueprinting.passes.analyses import AnalysisKey
from blueprinting.passes.contract import Contract
from blueprinting.passes.session import Session
from blueprinting.schema.index import Index
from blueprinting.schema.records import Record

R = TypeVar("R", bound=Record)
T = TypeVar("T")


class _Bound:
    def __init__(self, contract: Contract, session: Session) -> None:
        self._contract, self._session = contract, session

    def binding(self, binding_type: type[R]) -> R:
        """A binding that the pass declared."""
        found = self._session.get(binding_type) if binding_type in self._contract.bindings else None
        if found is None:
            name = getattr(binding_type, "__name__", binding_type)
            raise ContractError(f"it asked for the binding {name}; declare bindings=[{name}]")
        return found


class PassContext(_Bound):
    """Hands one evaluation of a pass what its contract declared, and nothing else."""

    def __init__(
        self,
        contract: Contract,
        session: Session,
        analyses: Mapping[AnalysisKey[Any], Any],
        make_index: Callable[[], Index | None],
    ) -> None:
        super().__init__(contract, session)
        self._analyses, self._make_index = analyses, make_index
        self._random: Random | None = None
        self._issued: dict[str, int] = {}

    def analysis(self, key: AnalysisKey[T]) -> T:
        """The product of an analysis that the pass requires, for its input."""
        if key not in self._contract.requires:
            name = getattr(key, "name", key)
            raise ContractError(f"it asked for the analysis {name}; list its key in requires=[...]")
        product: T = self._analyses[key]
        return product

    def random(self) -> Random:
        """The generator of this evaluation, which starts from the session's seed."""
        if not self._contract.seeded:
            raise ContractError("it asked for random numbers; declare seeded=True")
        if self._random is None:
            self._random = Random(self._session.seed)
        return self._random

    @cached_property
    def index(self) -> Index:
        """The entities of the input."""
        if (index := self._make_index()) is None:
            raise ContractError(f"{self._contract.source.schema_name} has no entities to index")
        return index.with_own_cache()

    def fresh_id(self, hint: str = "t") -> str:
        """An id that neither the input nor an earlier call has: `hint`, `hint.1`, `hint.2`..."""
        taken = self.index if issubclass(self._contract.source.ir_type, Record) else ()
        id = hint
        while id in taken or id in self._issued:
            self._issued[hint] = self._issued.get(hint, 0) + 1
            id = f"{hint}.{self._issued[hint]}"
        self._issued[id] = 0
        return id


class RelationContext(_Bound):
    """Both sides of a pass, for its invariants."""

    def __init__(
        self,
        contract: Contract,
        session: Session,
        source_index: Index,
        target_index: Index,
        targets: Callable[[str], tuple[Any, ...]],
    ) -> None:
        super().__init__(contract, session)
        self.source: Any = source_index.root
        self.target: Any = target_index.root
        self._source_index, self._target_index = source_index, target_index
        self.targets = targets
        """The entities that the source entity with this id became, in the output's order."""

    @cached_property
    def source_index(self) -> Index:
        return self._source_index.with_own_cache()

    @cached_property
    def target_index(self) -> Index:
        return self._target_index.with_own_cache()
