"""An observer that prints the IR around passes."""

from __future__ import annotations

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any, TextIO

from blueprinting.diff import diff, show_diff
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.state import PassCheckpoint, PassError
from blueprinting.schema.text import printable
from blueprinting.tools.history import History, HistoryStep
from blueprinting.tools.provenance import diff_steps

Selection = bool | str | Collection[str]


@dataclass(frozen=True, kw_only=True)
class PrintIR:
    """Prints to `file`, or to standard error. `before` and `after` are True, or names of passes.

    `on_failure` prints the input of a pass that fails, and how any refused output differs from it.
    """

    before: Selection = False
    after: Selection = False
    only_changed: bool = False
    as_diff: bool = False
    on_failure: bool = False
    file: TextIO | None = None

    def __call__(self, checkpoint: PassCheckpoint) -> None:
        name = checkpoint.record.pass_name
        if self.only_changed and not checkpoint.record.changed:
            return
        if _selects(self.before, name):
            self._print(f"before {name}", checkpoint.source)
        if _selects(self.after, name) and self.as_diff:
            step = HistoryStep.of(checkpoint)
            changes = show_diff(diff_steps(History(step.source, step.session, (step,))))
            self._print(f"changes by {name}", checkpoint.snapshot, changes or "(none)")
        elif _selects(self.after, name):
            self._print(f"after {name}", checkpoint.snapshot)

    def failed(self, error: PassError) -> None:
        name, source = error.pass_name, error.last_good
        if source and (self.on_failure or _selects(self.before, name)):
            self._print(f"before {name}, which failed", source)
        if source and self.on_failure and error.output:
            changes = show_diff(diff(source, error.output), context=1)
            self._print(f"refused changes by {name}", error.output, changes or "(none)")

    def _print(self, title: str, snapshot: Snapshot[Any], text: str | None = None) -> None:
        heading = f"// ----- {title}: {snapshot.schema_name} {snapshot.digest[:12]}"
        body = str(snapshot) if text is None else text
        print(printable(f"{heading}\n{body}"), file=self.file or sys.stderr, flush=True)


def _selects(selection: Selection, name: str) -> bool:
    return selection in (True, name) if isinstance(selection, bool | str) else name in selection
