"""The habits of one generated program.

If every program were drawn with the same probabilities, all would look alike: a little of
everything, and nothing twice. Faults hide in lopsided programs, made of few ingredients that meet
often. So each program first draws its own probabilities and its own few kinds of operation, and is
then made from those. This is swarm testing (Groce et al., ISSTA 2012).
"""

from __future__ import annotations

from collections.abc import Sequence
from random import Random
from typing import TypeVar

T = TypeVar("T")


class Habits:
    """The draws that a generator's style is built from."""

    def __init__(self, random: Random) -> None:
        self.random = random

    def one_of(self, *values: T) -> T:
        """One setting for this program. List a value twice to make it twice as likely."""
        return values[int(self.random.random() * len(values))]

    def some(self, choices: Sequence[T]) -> list[T]:
        """The few ingredients that this program is made of."""
        return self.random.choices(choices, k=self.one_of(1, 2, 3, 5, 12))

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability
