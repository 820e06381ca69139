"""Observers for a `PassManager`: they hold checkpoints against what no single pass can know."""

from __future__ import annotations

from typing import Annotated, NamedTuple

from msgspec import Meta

from blueprinting import BlueprintingError, PassCheckpoint, Record
from stages.concrete_plan.ir import ConcretePlanIR
from stages.distributed.ir import DistributedTaskIR
from stages.evidence.cost import CostView
from stages.evidence.store import EvidenceStore, Provider
from stages.model.counts import count
from stages.model.ir import ModelIR
from stages.portable_plan.ir import PortablePlanIR, matmul_flops_of


class Discrepancy(BlueprintingError):
    """An observer's reason to reject a checkpoint."""


def conserve_work(checkpoint: PassCheckpoint) -> None:
    """Rejects any pass, yours too, that changes the matmul FLOPs of a model once it is lowered."""
    if isinstance(checkpoint.ir, ModelIR):
        return
    before, after = _matmul_flops(checkpoint.source.ir), _matmul_flops(checkpoint.ir)
    if before is not None and after is not None and before != after:
        raise Discrepancy(f"the step had {before:,} matmul FLOPs, and now has {after:,}")


def _matmul_flops(ir: object) -> int | None:
    match ir:
        case ModelIR():
            counts = count(ir)
            return counts.matmul_flops + counts.recomputed_flops
        case DistributedTaskIR():
            return ir.matmul_flops()
        case PortablePlanIR():
            return matmul_flops_of(ir.mesh, ir.tasks)
        case ConcretePlanIR():
            return matmul_flops_of(ir.mesh, ir.launches)
    return None


class Profile(Record):
    """What was measured of a real step."""

    step_seconds: Annotated[float, Meta(gt=0)]
    peak_bytes: Annotated[int, Meta(gt=0)] | None = None


class Comparison(NamedTuple):
    pass_name: str
    quantity: str
    predicted: float
    measured: float

    @property
    def error(self) -> float:
        return self.predicted / self.measured - 1


class ProfileCheck:
    """Compares each concrete plan's cost view with a profile, and keeps the `comparisons`.

    With a `tolerance`, it rejects a plan whose relative error is larger.
    """

    def __init__(self, profile: Profile, provider: Provider, tolerance: float | None = None):
        self.comparisons: list[Comparison] = []
        self._profile, self._provider, self._tolerance = profile, provider, tolerance
        self._store = EvidenceStore()

    def __call__(self, checkpoint: PassCheckpoint) -> None:
        if not isinstance(checkpoint.ir, ConcretePlanIR):
            return
        view = CostView(checkpoint.ir, self._provider, self._store)
        for quantity in ("step_seconds", "peak_bytes"):
            if (measured := getattr(self._profile, quantity)) is None:
                continue
            predicted = getattr(view, quantity)
            found = Comparison(checkpoint.record.pass_name, quantity, predicted, measured)
            self.comparisons.append(found)
            if self._tolerance is not None and abs(found.error) > self._tolerance:
                raise Discrepancy(
                    f"{quantity} is predicted as {predicted:.4g} and measured as {measured:.4g}, "
                    f"an error of {found.error:+.1%} against a tolerance of {self._tolerance:.1%}"
                )
