"""A hook of the framework's, by which a user's Hypothesis strategy feeds the gate."""

from __future__ import annotations

import sys
from typing import Any


def blueprinting_examples(strategy: Any, seed: int) -> list[Any] | None:
    """Values of the strategy, the same for the same seed."""
    # Every command imports this module. Whoever made a strategy has paid for Hypothesis already.
    hypothesis = sys.modules.get("hypothesis")
    if hypothesis is None or not isinstance(strategy, hypothesis.strategies.SearchStrategy):
        return None
    examples: list[Any] = []
    settings = hypothesis.settings(
        max_examples=200,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[hypothesis.Phase.generate],
        suppress_health_check=list(hypothesis.HealthCheck),
    )

    def collect(value: Any) -> None:
        examples.append(value)

    hypothesis.seed(seed)(settings(hypothesis.given(strategy)(collect)))()
    return examples
