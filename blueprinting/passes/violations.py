"""The ways in which a transaction's own checks refuse a pass."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from blueprinting.errors import BlueprintingError


class Violation(BlueprintingError):
    """The pass did something that its contract rules out."""

    def __init__(self, message: str, entities: Iterable[str] = ()) -> None:
        super().__init__(message)
        self.entities = tuple(entities)


class BrokenRelation(Violation):
    """An invariant or a claim was false, or raised the exception in `__cause__`."""

    def __init__(
        self, relation: str, label: str, predicate: Any, instance: str, entities: Iterable[str]
    ) -> None:
        super().__init__(f"it broke {label} of {relation}{instance}", entities)
        self.relation, self.label, self.predicate = relation, label, predicate
        self.instance = instance


class FalseFlag(Violation):
    """An adopted pass misreported whether it changed anything. Its output may well be sound."""


class Unsettled(Violation):
    """A fixpoint group, begun from the derivation `start`, was still changing at its limit."""

    def __init__(self, group: Any, start: Any) -> None:
        super().__init__(f"{group} still changed the program in its last round; raise its limit")
        self.group, self.start = group, start


class Divergence(Violation):
    """A second evaluation gave something else, which is in `other` if it gave anything."""

    def __init__(self, message: str, other: Any, *, from_normalizer: bool) -> None:
        super().__init__(message)
        self.other, self.from_normalizer = other, from_normalizer
