"""The options of one run, as data that a worker process can be given."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    root: Path
    scratch: Path
    """A folder that lasts as long as the run."""
    modules: tuple[str, ...] = ()
    corpus: tuple[Path, ...] = ()
    inputs: int | None = None
    seed: int = 0
    fuzz: float | None = None
    timeout: float = 5.0
    update: bool = False
    coverage_floor: float = 0.0
    known_failures: tuple[tuple[str, str], ...] = ()
    """Regular expressions for test ids, each with a reason."""
    export_coverage: bool = False
    """Whether pytest-cov is running, and should be told what the workers executed."""

    @property
    def given_inputs_only(self) -> bool:
        return self.inputs == 0 and not self.fuzz

    @property
    def pages(self) -> Path:
        return self.root / "docs" / "passes"

    def known_failure(self, pass_name: str, test: str) -> str | None:
        """The reason for which this test is expected to fail, if it is."""
        id = f"bp::{pass_name}::{test}"
        return next(
            (why for pattern, why in self.known_failures if re.fullmatch(pattern, id)), None
        )

    def shown(self, path: Path | str) -> str:
        """A path as briefly as the user would still recognise it."""
        if Path(path).is_relative_to(self.root) and "site-packages" not in str(path):
            return str(Path(path).relative_to(self.root))
        return re.sub(r".*/site-packages/", "", str(path))
