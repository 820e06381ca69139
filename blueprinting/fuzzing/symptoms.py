"""When two failures are the same one.

A reducer must keep the failure that it began with, or it slips to whichever fault has the smallest
input. Messages cannot decide that, because they name entities, and those change at every step.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from blueprinting.errors import BrokenRule, InvalidIR
from blueprinting.frames import users_frames
from blueprinting.passes.state import PassError
from blueprinting.passes.violations import BrokenRelation, Divergence

_PLAIN_WORD = re.compile(r"(?<![\w'\"%])[a-z]{4,}(?![\w'\"])")


class Symptom(NamedTuple):
    """Equal for two failures that are taken to have one cause."""

    kind: object = None
    """What went wrong: a class of exception, perhaps at a step of some pass."""
    place: object = None
    """Where: a line of the user's, a predicate, an analysis."""


def symptom_of(error: BaseException) -> Symptom:
    if isinstance(error, PassError):
        inner = symptom_of(error.cause)
        return Symptom((error.pass_name, error.step, inner.kind), inner.place)
    if isinstance(error, BrokenRelation):
        return Symptom((BrokenRelation, type(error.__cause__)), (error.relation, error.label))
    if isinstance(error, BrokenRule) and error.__cause__:
        return Symptom(BrokenRule, symptom_of(error.__cause__))
    # These strike anywhere in a cycle or a second run, so no line identifies them.
    if isinstance(error, RecursionError | MemoryError | Divergence) or not isinstance(
        error, Exception
    ):
        return Symptom(type(error))
    if frames := users_frames(error):
        return Symptom(type(error), (frames[-1].filename, frames[-1].lineno))
    return Symptom(type(error), _last_word(error))


def _last_word(error: Exception) -> str | None:
    """What tells one rule's message from another's, whatever ids, classes and numbers it has."""
    text = error.problems[0].message if isinstance(error, InvalidIR) else str(error)
    words: list[str] = _PLAIN_WORD.findall(text.partition("\n")[0])
    return words[-1] if words else None
