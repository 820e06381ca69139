"""What the gate finds out about a pass. It is plain data, since it crosses between processes."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from blueprinting.diff import DiffLine
from blueprinting.pages.graph import Node


class Packed(Struct, frozen=True):
    """An input in transit: the canonical bytes of its IR, and its session as JSON data."""

    ir: bytes
    session: dict[str, Any]


class Exhibit(Struct):
    """A program as a failure shows it."""

    text: str
    nodes: list[Node] | None = []
    """Its graph: empty for a foreign IR, and None if it is too large to draw."""
    marked: list[str | None] = []
    """The ids that differ from the other side's."""


class Failure(Struct, kw_only=True):
    test: str
    message: str
    """What went wrong, starting with the name of the pass."""
    details: str = ""
    """Further lines: results that differ, the frames that raised."""
    input: Packed | None = None
    original: Packed | None = None
    """The input as it was found, before reduction."""
    size: int = 0
    original_size: int = 0
    session_text: str = ""
    before: Exhibit | None = None
    after: Exhibit | None = None
    diff_title: str = "output"
    diff: list[DiffLine] = []
    fatal: bool = False
    """Whether running the input again would hang or end the interpreter."""
    saved: str = ""


class Verdict(Struct, frozen=True):
    """What one test found. `outcomes.py` decides what that means for the run."""

    status: Literal["passed", "failed", "blocked", "untested", "skipped"]
    """`untested`: the check applies, but could not be carried out. `skipped`: it was not wanted."""
    reason: str = ""
    """For those two. That of `untested` follows the name of the pass, and says what to supply."""
    blocker: str = ""
    """The test whose failure kept this one from running."""
    failures: tuple[Failure, ...] = ()

    @staticmethod
    def failed(test: str, message: str, details: str = "") -> Verdict:
        return Verdict("failed", failures=(Failure(test=test, message=message, details=details),))

    @staticmethod
    def blocked_by(test: str) -> Verdict:
        return Verdict("blocked", blocker=test)


PASSED = Verdict("passed")


class Outcome(Struct, frozen=True):
    """How a selected test ends."""

    status: Literal["passed", "failed", "skipped", "xfailed"]
    reason: str = ""
    """Empty for a pass, and for a failure that the test's verdict explains."""


class ListedLine(Struct, frozen=True):
    number: int
    text: str
    mark: Literal["partial", "unreached"] | None = None
    note: str = ""


class Listing(Struct):
    """One function of the user's, with what a check has to say about its lines."""

    title: str
    place: str
    lines: list[ListedLine]


class Report(Struct, kw_only=True):
    """Everything about one pass. Its dicts are by test: `transaction`, `relation[folded]`..."""

    name: str
    verdicts: dict[str, Verdict] = {}
    outcomes: dict[str, Outcome] = {}
    tried: int = 0
    accepted: int = 0
    declined: int = 0
    rewritten: int = 0
    """Inputs that the pass itself changed, and not only a driver that it uses."""
    cut_short: str = ""
    """The test whose failure ended the search early. A known failure never does."""
    is_swept_up: bool = False
    """Whether the pass is an installed package's, and the project has not asked for it by name."""
    excuse: str = ""
    """The reason, if the pass's own code asked pytest to skip it."""
    fatal: str = ""
    """A test that found a hang or a crash, after which the pass is not run unguarded."""
    only_measured: list[str] = []
    """Tests that had no bound to fall short of in this run."""
    figures: dict[str, str] = {}
    """Cells of the summary's table, by the title of a check's column."""
    notes: list[str] = []
    remarks: list[str] = []
    """Details of what was measured, for those who ask."""
    listings: list[Listing] = []
    executed: dict[str, list[tuple[int, int]]] = {}
    """By file, the jumps between lines that workers took, for pytest-cov."""

    def has_failed(self, test: str) -> bool:
        return test in self.verdicts and self.verdicts[test].status == "failed"

    def fail(self, failure: Failure) -> None:
        earlier = self.verdicts[failure.test].failures if self.has_failed(failure.test) else ()
        self.verdicts[failure.test] = Verdict("failed", failures=(*earlier, failure))

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    @property
    def failures(self) -> list[Failure]:
        return [failure for verdict in self.verdicts.values() for failure in verdict.failures]


def share(part: float, whole: float) -> str:
    """A percentage in which only all is 100%, and only none is 0%."""
    if not whole:
        return "-"
    if part <= 0 or part >= whole:
        return "0%" if part <= 0 else "100%"
    return f"{min(max(round(100 * part / whole), 1), 99)}%"
