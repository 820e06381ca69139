"""The options of one run of the gate, as data that a worker process can be given."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from blueprinting.errors import InputError


def test_id(pass_name: str, test: str) -> str:
    return f"bp::{pass_name}::{test}"


def listed_modules(values: Iterable[str]) -> tuple[str, ...]:
    """Each value of the option may name several, with commas."""
    return tuple(name for value in values for name in value.split(",") if name)


class KnownFailure(NamedTuple):
    """One line of `bp_known_failures`."""

    pattern: str
    reason: str

    @staticmethod
    def parse(line: str) -> KnownFailure:
        pattern, *reason = line.split(maxsplit=1)
        if not reason:
            raise InputError(f"bp_known_failures: give a reason after {pattern}")
        return KnownFailure(pattern, reason[0].lstrip("#:-= ") or reason[0])

    def covers(self, pass_name: str, test: str) -> bool:
        """Only `*` and `?` are wild, since brackets are part of ids. A prefix covers all below."""
        escaped = re.escape(self.pattern.rstrip(":")).replace(r"\*", ".*").replace(r"\?", ".")
        return bool(re.fullmatch(rf"(?:bp::)?{escaped}(?:::.*|\[.*)?", test_id(pass_name, test)))


@dataclass(frozen=True)
class Settings:
    root: Path
    modules: tuple[str, ...] = ()
    conftests: dict[Path, str] = field(default_factory=dict)
    """The conftest files that pytest has loaded, each with the name of its module."""
    corpus: tuple[Path, ...] = ()
    inputs: int | None = None
    seed: int = 0
    fuzz: float | None = None
    timeout: float = 5.0
    memory: int = 4096
    """Megabytes that a worker may allocate."""
    update: bool = False
    coverage_floor: float = 0.0
    known_failures: tuple[KnownFailure, ...] = ()
    named: frozenset[str] = frozenset()
    """The passes that were asked for one by one."""
    export_coverage: bool = False
    """Whether pytest-cov is running, and should be told what the workers executed."""

    @property
    def given_inputs_only(self) -> bool:
        return self.inputs == 0 and not self.fuzz

    @property
    def pages(self) -> Path:
        return self.root / "docs" / "passes"

    def known_failure(self, pass_name: str, test: str) -> KnownFailure | None:
        return next((known for known in self.known_failures if known.covers(pass_name, test)), None)

    def shown(self, path: Path | str) -> str:
        """A path as briefly as the user would still recognise it."""
        if Path(path).is_relative_to(self.root) and "site-packages" not in str(path):
            return str(Path(path).relative_to(self.root))
        return re.sub(r".*/site-packages/", "", str(path))
