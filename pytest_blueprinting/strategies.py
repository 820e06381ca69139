"""The gate's generator as a Hypothesis strategy, for your own property tests."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from itertools import islice
from random import Random
from typing import Any, TypeVar

from hypothesis import HealthCheck, Phase, given, reject, seed, settings
from hypothesis import strategies as st

from blueprinting import IR, Adapter, Index, InvalidIR, Record, verify
from blueprinting.adapters.lookup import adapter_for
from blueprinting.generation.generator import generate_record
from blueprinting.generation.simpler import removals, simplifications

__all__ = ["from_schema"]

T = TypeVar("T")

_SEEDS = st.binary(min_size=8, max_size=8)


def from_schema(
    value_type: type[T], *, min_size: int = 1, max_size: int = 30
) -> st.SearchStrategy[T]:
    """Valid values of an IR class, with roughly so many entities, or of any other record."""
    if issubclass(value_type, Record) and not issubclass(value_type, IR):
        return _SEEDS.map(lambda seed: generate_record(value_type, Random(seed)))
    # Three bytes an entity. Once shrinking has taken the first to zero, small values of the
    # others choose a way to remove the entity, and a way to simplify it.
    edits = st.binary(min_size=3 * max_size, max_size=3 * max_size)
    program = partial(_program, adapter_for(value_type), min_size)
    return st.builds(program, st.integers(min_size, max_size), _SEEDS, edits)


def _program(adapter: Adapter[Any], min_size: int, size: int, seed: bytes, edits: bytes) -> Any:
    program = adapter.generate(Random(seed), size)
    if not isinstance(program, IR):
        return program if _is_valid(program) else reject()
    index = Index(program)
    unlocked = [
        (id, at)
        for id, at in zip(reversed(index), range(0, len(edits), 3), strict=False)
        if not edits[at]
    ]
    steps: list[tuple[str, int, Any]] = [(id, edits[at + 1], removals) for id, at in unlocked]
    steps += [(id, edits[at + 2], simplifications) for id, at in unlocked]
    for id, byte, edits_of in steps:
        if byte <= 3 and id in index and (edits_of is not removals or len(index) > min_size):
            for edit in islice(edits_of(index, index[id]), byte, byte + 6):
                with suppress(TypeError, ValueError):
                    if _is_valid(edited := edit()):
                        index = Index(edited)
                        break
    return index.root


def _is_valid(program: Any) -> bool:
    try:
        verify(program)
    except (InvalidIR, LookupError, AttributeError):
        return False
    return True


def examples_of(strategy: st.SearchStrategy[T], number: int) -> list[T]:
    """Values of a user's strategy, the same for the same `number`, to feed the gate."""
    examples: list[T] = []

    @seed(number)
    @settings(
        max_examples=200,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def collect(value: T) -> None:
        examples.append(value)

    collect()
    return examples
