"""Typed lineage relations: how entities of the output may come from those of the input."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from types import new_class
from typing import Any

from blueprinting.errors import ContractError
from blueprinting.schema.records import Entity, Tag

Predicate = Callable[[Any, Any, Any], object]


class Cardinality(Enum):
    ONE_TO_ONE = "one to one"
    DECOMPOSITION = "decomposition"
    FUSION = "fusion"
    MANY_TO_MANY = "many to many"
    GENERATED = "generated"
    ERASED = "erased"
    ROOT = "root"


@dataclass(frozen=True)
class Claim:
    name: str
    holds: Predicate


@dataclass(frozen=True)
class Relation:
    name: str
    cardinality: Cardinality
    source: tuple[type, ...]
    target: tuple[type, ...]
    invariant: Predicate
    claims: tuple[Claim, ...]

    @cached_property
    def _tag(self) -> type[Tag]:
        return new_class("Tag", (Tag,), exec_body=lambda body: body.update(made_by=self))

    def of(self, *sources: Entity) -> Tag:
        """The `lineage` of an entity that this relation makes from `sources`."""
        try:
            if len(sources) == 1:
                return self._tag(self.name, (sources[0].id,))
            return self._tag(self.name, tuple([source.id for source in sources]))
        except AttributeError:
            raise ContractError(
                f"{self.name}.of() takes the source entities themselves, one argument each"
            ) from None

    @property
    def predicates(self) -> list[tuple[str, Predicate]]:
        """The invariant and the claims, each with the words that name it."""
        named = [(f"the claim {claim.name}", claim.holds) for claim in self.claims]
        return [(f"the invariant {function_name(self.invariant)}", self.invariant), *named]


def function_name(function: object) -> str:
    function = getattr(function, "func", function)  # a functools.partial
    return str(getattr(function, "__qualname__", type(function).__qualname__))
