"""A program as a function of bytes, such that smaller bytes give a simpler program.

That is what a shrinker of bytes, such as Hypothesis's, needs. A seed decides the generated program,
and cannot usefully shrink. Beside it each entity has three bytes. While the first is not zero they
do nothing, so they cost nothing in generation. Once shrinking has taken it to zero, small values
of the other two choose a way to remove the entity, and a way to simplify it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import islice
from random import Random
from typing import Any

from blueprinting.errors import BrokenRule, InvalidIR
from blueprinting.fuzzing.reduction.simpler import Edit, removals, simplifications
from blueprinting.fuzzing.spaces import search_space
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.snapshot import verify
from blueprinting.schema.index import Index
from blueprinting.schema.records import IR

BYTES_AN_ENTITY = 3
_LARGEST_CHOICE = 3
_EDITS_TRIED = 6


def program_from_bytes(
    adapter: IRAdapter[Any], min_size: int, size: int, seed: bytes, edits: bytes
) -> Any:
    """None if a foreign IR's generator gave an invalid program."""
    program = search_space(adapter).generate(Random(seed), size)
    if not isinstance(program, IR):
        return program if _is_valid(program) else None
    index = Index(program)
    places = zip(reversed(index), range(0, len(edits), BYTES_AN_ENTITY), strict=False)
    unlocked = [(id, at) for id, at in places if edits[at] == 0]
    for id, at in unlocked:
        if len(index) > min_size:
            index = _edited(index, id, removals, edits[at + 1])
    for id, at in unlocked:
        index = _edited(index, id, simplifications, edits[at + 2])
    return index.root


def _edited(
    index: Index, id: str, edits_of: Callable[[Index, Any], Iterator[Edit]], choice: int
) -> Index:
    if choice <= _LARGEST_CHOICE and id in index:
        for edit in islice(edits_of(index, index[id]), choice, choice + _EDITS_TRIED):
            with suppress(TypeError, ValueError):
                if _is_valid(edited := edit()):
                    return Index(edited)
    return index


def _is_valid(program: Any) -> bool:
    try:
        verify(program)
    except (InvalidIR, BrokenRule):
        return False
    return True
