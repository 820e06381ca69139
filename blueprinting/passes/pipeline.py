"""Sequences of passes, composed and planned from their contracts alone."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

from blueprinting.errors import ContractError
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.lookup import adapter_for
from blueprinting.passes.analyses import AnalysisKey
from blueprinting.passes.contract import Contract, Pass


class Pipeline:
    """Passes, pipelines and fixpoint groups, each taking the IR type that the last one gave."""

    def __init__(self, *members: Pass | Pipeline) -> None:
        for member in members:
            if isinstance(member, type):
                raise ContractError(f"a pipeline takes instances: write {member.__name__}()")
            if not isinstance(member, Pipeline) and not hasattr(member, "contract"):
                raise ContractError(f"{member!r} has no contract; use @derivation or adopt()")
        self.members = members
        for first, second in pairwise(pass_.contract for pass_ in self):
            _check_joint(first, second)

    def __iter__(self) -> Iterator[Pass]:
        """The passes, each once, in order."""
        for member in self.members:
            yield from member if isinstance(member, Pipeline) else (member,)

    def __str__(self) -> str:
        parts = (str(m) if isinstance(m, Pipeline) else m.contract.name for m in self.members)
        return ",".join(filter(None, parts))

    def __repr__(self) -> str:
        return f"<Pipeline {self}>"

    @staticmethod
    def plan(source: type, target: type, passes: Iterable[Pass]) -> Pipeline:
        """The fewest of `passes` from one IR type to another, with the analyses that they need."""
        available = list(passes)
        route = _route(adapter_for(source), adapter_for(target), available)
        return Pipeline(*route).with_producers(available)

    def with_producers(self, passes: Iterable[Pass]) -> Pipeline:
        """This pipeline, with one of `passes` inserted wherever a required analysis is missing."""
        available, fresh = list(passes), set[AnalysisKey[Any]]()
        planned: list[Pass | Pipeline] = []
        for member in self.members:
            if isinstance(member, Pipeline):
                planned.append(member.with_producers(available))
                fresh.clear()
            else:
                planned += _supplied(member, available, fresh, ())
        return self._like(planned)

    def _like(self, members: list[Pass | Pipeline]) -> Pipeline:
        return Pipeline(*members)


class Fixpoint(Pipeline):
    """Repeats its members until a round changes nothing, and fails if `limit` rounds all do."""

    def __init__(self, *members: Pass | Pipeline, limit: int = 10) -> None:
        super().__init__(*members)
        contracts = [pass_.contract for pass_ in self]
        if not contracts or type(limit) is not int or limit < 1:
            raise ContractError("a fixpoint group needs a pass, and a limit of at least 1")
        _check_joint(contracts[-1], contracts[0])
        self.limit = limit

    def __str__(self) -> str:
        return f"fixpoint[{self.limit}]({super().__str__()})"

    def _like(self, members: list[Pass | Pipeline]) -> Pipeline:
        return Fixpoint(*members, limit=self.limit)


def _check_joint(first: Contract, second: Contract) -> None:
    if first.target is not second.source:
        raise ContractError(
            f"{second.name} takes a {second.source.ir_type.__name__}, "
            f"but {first.name} before it gives a {first.target.ir_type.__name__}"
        )


def _route(source: IRAdapter[Any], target: IRAdapter[Any], passes: Sequence[Pass]) -> list[Pass]:
    routes: dict[IRAdapter[Any], list[list[Pass]]] = {source: [[]]}
    frontier = deque([source])
    while frontier:
        here = frontier.popleft()
        for pass_ in passes:
            if pass_.contract.source is here:
                if (there := pass_.contract.target) not in routes:
                    frontier.append(there)
                known = routes.setdefault(there, [])
                if not known or len(known[0]) == len(routes[here][0]) + 1:
                    known += [[*route, pass_] for route in routes[here][:2]]
    ends = f"from {source.ir_type.__name__} to {target.ir_type.__name__}"
    if target not in routes:
        raise ContractError(f"no passes lead {ends}")
    if len(routes[target]) > 1:
        choices = " or ".join(str(Pipeline(*route)) for route in routes[target][:2])
        raise ContractError(f"more than one way leads {ends} ({choices}); name the passes")
    return routes[target][0]


def _supplied(
    pass_: Pass, available: Sequence[Pass], fresh: set[AnalysisKey[Any]], waiting: tuple[Pass, ...]
) -> list[Pass]:
    """`pass_` after the producers that it needs. `fresh` tracks the analyses that are valid."""
    contract, planned = pass_.contract, []
    for key in contract.requires:
        if key not in fresh:
            producer = producer_of(
                key, contract.source, [p for p in available if p not in (*waiting, pass_)]
            )
            planned += _supplied(producer, available, fresh, (*waiting, pass_))
    if not _only_analyses(contract):
        fresh.intersection_update(contract.preserves)
    fresh.update(contract.produces)
    return [*planned, pass_]


def _only_analyses(contract: Contract) -> bool:
    """Without a relation, a native pass cannot change its IR, so every analysis stays valid."""
    return contract.source is contract.target and not contract.relations and not contract.adopted


def producer_of(key: AnalysisKey[Any], adapter: IRAdapter[Any], passes: Iterable[Pass]) -> Pass:
    """The pass to run for `key`: one that changes nothing, if there is one."""
    producers = [
        pass_
        for pass_ in passes
        if key in pass_.contract.produces
        and pass_.contract.source is adapter is pass_.contract.target
    ]
    if not producers:
        raise ContractError(
            f"the analysis {key.name} is required, but no pass over {adapter.ir_type.__name__} "
            "produces it"
        )
    return max(producers, key=lambda pass_: _only_analyses(pass_.contract))
