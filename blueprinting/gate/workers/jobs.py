"""What both ends of a worker's connection know: how a job is asked for, and how it can end."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from blueprinting.discovery.project import Project
from blueprinting.discovery.settings import Settings
from blueprinting.errors import BlueprintingError
from blueprinting.gate.workers.watchdog import Activity

# Address order differs between interpreters about half the time, so eight rarely all agree.
INTERPRETERS = 8

# What an interpreter says once it has imported the project.
CAN_FORK, HAS_THREADS = b"F", b"T"


class Job(NamedTuple):
    """`function(site, *arguments)`, to be run in a process where no pass has run."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...] = ()
    interpreter: int = 0
    patience: float | None = None
    """Seconds without running any Python code, after which the worker is killed."""


class Answer(NamedTuple):
    value: Any = None
    error: Exception | None = None

    def unwrap(self) -> Any:
        if self.error:
            raise self.error
        return self.value


class Kept(NamedTuple):
    value: Any


class Runner(Protocol):
    def run(self, job: Job) -> Any:
        """The job's result. Raises WorkerError or Died."""

    def keep(self, value: Any) -> None:
        """Have `value` outlive this worker: if the job fails, it is in the error's `kept`."""


class Site(NamedTuple):
    """What a job works with."""

    settings: Settings
    project: Project
    scratch: Path
    """A folder that lasts as long as the run, and that all its workers share."""
    runner: Runner
    """For jobs of its own, in other workers."""


class WorkerError(BlueprintingError):
    """A job could not be done, for a reason outside the pass."""

    kept: Sequence[Any] = ()


class Skipped(WorkerError):
    """The user's code asked pytest to skip the test, as `pytest.importorskip` does."""


class Died(Exception):
    """A worker ended, or was killed because it no longer answered."""

    def __init__(self, activity: Activity, log: str, hung: bool, kept: list[Any]) -> None:
        super().__init__(activity, log, hung, kept)  # so that it can be pickled
        self.activity, self.log, self.hung, self.kept = activity, log, hung, kept

    def __str__(self) -> str:
        return "it hung, deaf to interrupts" if self.hung else "it ended the interpreter"
