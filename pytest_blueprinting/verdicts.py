"""What the gate concludes, as data that crosses process boundaries."""

from __future__ import annotations

from typing import Any, Literal

from msgspec import Struct

from blueprinting.diff import DiffLine


class Packed(Struct, frozen=True):
    """An input in transit: the canonical bytes of its IR, and its session as JSON data."""

    ir: bytes
    session: dict[str, Any]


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
    input_text: str = ""
    session_text: str = ""
    diff_title: str = "output"
    diff: list[DiffLine] = []
    before: dict[str, Any] | None = None
    after: dict[str, Any] | None = None
    """The input and, if there was one, the output, as `Snapshot.to_data` gives them."""
    fatal: bool = False
    """Whether running the input again would hang or end the interpreter."""
    saved: str = ""


class Verdict(Struct):
    status: Literal["passed", "failed", "skipped"]
    note: str = ""
    """The reason for a skip, or what a passing check measured."""
    failures: list[Failure] = []

    @staticmethod
    def failed(test: str, message: str, details: str = "") -> Verdict:
        return Verdict("failed", failures=[Failure(test=test, message=message, details=details)])


class SourceCoverage(Struct):
    """One function that `run()` entered."""

    file: str
    function: str
    first_line: int
    lines: list[str]
    missing_lines: list[int]
    missing_branches: list[tuple[int, int]]
    """From a line to a line, or to a negative number for leaving the function."""


class Strength(Struct):
    """How one relation fared against corrupted outputs."""

    shown: int = 0
    rejected: int = 0
    unnoticed: list[str] = []


class Report(Struct, kw_only=True):
    """Everything about one pass. `verdicts` is by test: `transaction`, `relation[folded]`..."""

    name: str
    verdicts: dict[str, Verdict] = {}
    tried: int = 0
    accepted: int = 0
    changed: int = 0
    declined: int = 0
    inconclusive: int = 0
    coverage: float | None = None
    sources: list[SourceCoverage] = []
    strength: dict[str, Strength] = {}
    notes: list[str] = []
    cut_short: str = ""
    """The first test that an input failed, after which the search is brief."""
    # What exploration leaves for the checks that follow it
    corpus: list[Packed] = []
    """Inputs that between them reach every branch that any input reached."""
    sample: list[tuple[Packed, str]] = []
    """Inputs to replay, each with the fingerprint that it gave after all the others."""
    arcs: dict[str, list[tuple[int, int]]] = {}

    def has_failed(self, test: str) -> bool:
        return test in self.verdicts and self.verdicts[test].status == "failed"

    def fail(self, failure: Failure) -> None:
        if not self.has_failed(failure.test):
            self.verdicts[failure.test] = Verdict("failed")
        self.verdicts[failure.test].failures.append(failure)
