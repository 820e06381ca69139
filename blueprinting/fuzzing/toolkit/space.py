"""What the fuzzer needs of an IR: ways to make, vary and shrink its programs."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Generic, TypeVar

from blueprinting.errors import GenerationError

T = TypeVar("T")


@dataclass(frozen=True)
class Hints:
    """What the gate has learnt about a pass, for a mutation to try."""

    constants: Sequence[int | float | str] = ()
    """Literals, and names of classes, in the code that the pass ran."""
    names: Sequence[str] = ()
    """Ids that the pass made up for this input, and may have assumed to be free."""
    focus: Sequence[str] = ()
    """Ids of the entities that the pass rewrote."""


class SearchSpace(Generic[T]):
    """The programs of one IR. Every method is optional, and none may edit what it is given."""

    schema_name: str
    input_cost: int = 1
    """Roughly how many native inputs could be tried in the time of one of these."""

    def generate(self, random: Random, size: int) -> T:
        """A program of about `size` entities. The gate verifies it, and drops it if invalid."""
        raise GenerationError(f"the adapter for {self.schema_name} does not define generate")

    def mutate(self, ir: T, random: Random, hints: Hints) -> T | None:
        """A small variation of `ir`, or None. The gate verifies it."""
        return None

    def rule_breaker(self) -> T | None:
        """A program on which `problems` raises, if `generate` or `mutate` has passed one over."""
        return None

    def smaller(self, ir: T) -> Iterable[T]:
        """Simpler programs, the boldest cuts first. They need not be valid."""
        return ()

    def kinds(self, ir: T) -> frozenset[str]:
        """The operators in a program. The fuzzer tells faults apart by those of reduced inputs."""
        return frozenset()

    def large_families(self) -> dict[str, Callable[[int], T]]:
        """For the `scale` check: by name (deep, wide), how to make a program of a given size."""
        return {}
