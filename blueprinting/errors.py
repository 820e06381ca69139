"""The exceptions that callers raise or catch. `PassError` lives beside the transaction."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import NamedTuple


class BlueprintingError(Exception):
    """An error whose message is written for the user, and needs no traceback."""


class SchemaError(BlueprintingError, TypeError):
    """A record, entity or IR class is declared wrongly."""


class ContractError(BlueprintingError):
    """A pass is declared wrongly, or does what its contract does not allow."""


class InputError(BlueprintingError, ValueError):
    """A file or an argument cannot be used."""


class LimitError(InputError):
    """A value is past a stated limit of the framework, which is not the fault of a pass."""


class WriteError(InputError):
    """A file cannot be written: the disk is full, say, or read-only."""

    def __init__(self, message: str, cause: str | None = None) -> None:
        super().__init__(message)
        self.cause = cause
        """In the system's words, which are the same for every file."""


class BrokenRule(BlueprintingError):
    """A `problems` method raised the exception in `__cause__`, and did not yield a message."""


class GenerationError(BlueprintingError):
    """No valid input could be made."""


class Unsupported(BlueprintingError):
    """Raised by a pass to decline its input."""


class Inconclusive(BlueprintingError):
    """Raised by `evaluate` when the program has no result to compare: too large, or it traps."""


class Unrunnable(Inconclusive):
    """An evaluator refuses a program. That excuses an input, but is held against an output."""


class Problem(NamedTuple):
    """One broken rule. `entity` is None for a rule about the whole IR."""

    entity: str | None
    message: str

    def __str__(self) -> str:
        return self.message if self.entity is None else f"{self.entity}: {self.message}"


class InvalidIR(BlueprintingError, ValueError):
    """A value breaks its field types or the rules of its IR."""

    def __init__(self, *problems: Problem) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        hidden = len(self.problems) - 3
        listed = "; ".join(map(str, self.problems[:3]))
        return f"{listed}; and {hidden} more" if hidden > 0 else listed


def describe(error: BaseException) -> str:
    """An exception in a few words. Ours explain themselves; others need their type."""
    if isinstance(error, BlueprintingError):
        return str(error)
    return f"{type(error).__name__}: {error}" if str(error) else type(error).__name__


def suggest(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name."""
    names = sorted(known)
    if close := get_close_matches(str(name), names, n=1):
        return f"did you mean {close[0]}?"
    return f"the choices are {', '.join(names)}" if names else "there are none"
