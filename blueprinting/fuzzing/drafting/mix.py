"""The style of one native program."""

from __future__ import annotations

from dataclasses import dataclass, field
from random import Random
from typing import Literal

from blueprinting.fuzzing.toolkit.style import Habits

CARELESS = 10**9
"""A `slack` that lets any number of entities go unused."""


@dataclass
class Mix:
    weights: dict[type, float] = field(default_factory=dict)
    liveness: float = 0.8
    """The chance that an operand is one that nothing uses yet."""
    slack: int = 3
    """How many entities may wait for a user before only users are made."""
    twins: float = 0.0
    repeats: float = 0.05
    reach: float = 0.0
    """The chance of an operand from outside the enclosing entities."""
    loops: float = 0.1
    reuse: float = 0.3
    edginess: float = 0.15
    numbers: Literal["confusable", "extreme"] | None = None
    """Most numbers are zeros and ones, which `==` confuses; or bounds and tiny, which overflow."""
    modest: bool = False
    """Whether integers without an upper bound stay small."""
    style: Literal["deep", "wide"] | None = None

    @staticmethod
    def drawn(random: Random, weights: dict[type, float]) -> Mix:
        one_of = Habits(random).one_of
        uneven = random.random() < 0.6
        return Mix(
            {cls: w * one_of(1, 1, 0.1, 3) for cls, w in weights.items()} if uneven else weights,
            liveness=one_of(0.9, 0.8, 0.7, 0.6, 0.3),
            slack=one_of(2, 2, 3, 3, 4, 6, CARELESS),
            twins=one_of(0.0, 0.1, 0.15, 0.3),
            repeats=one_of(0.02, 0.1, 0.25),
            reach=one_of(0.0, 0.1, 0.4),
            loops=one_of(0.0, 0.1, 0.3),
            reuse=one_of(0.15, 0.4, 0.7),
            edginess=one_of(0.0, 0.1, 0.15, 0.4),
            numbers=one_of(*[None] * 9, "confusable", "confusable", "extreme"),
        )
