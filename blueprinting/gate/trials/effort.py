"""How much work the gate spends on each input of an IR."""

from __future__ import annotations

from typing import Any, NamedTuple

from blueprinting.ir.snapshot import Snapshot


class Effort(NamedTuple):
    cost: int
    """How many native inputs take as long as one of these."""
    traced_finely_below: int
    """Bytes of input under which the search follows instructions, and not only lines."""
    evaluated_thrice_below: int
    """Bytes of output under which results are compared on three seeds, and not on one."""

    @staticmethod
    def for_cost(cost: int) -> Effort:
        """A costly IR runs a library's code, where both refinements would double the time."""
        return Effort(cost, 0, 0) if cost > 1 else Effort(cost, 6000, 3000)

    def traces_instructions(self, snapshot: Snapshot[Any]) -> bool:
        return len(snapshot.data) < self.traced_finely_below

    def seeds(self, snapshot: Snapshot[Any]) -> int:
        return 3 if len(snapshot.data) < self.evaluated_thrice_below else 1
