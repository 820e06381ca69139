"""Evidence about a target. It lives beside the IRs, and is in no digest."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from blueprinting import Record
from stages.distributed.actions import MoveKind
from stages.portable_plan.work import Work


class Request(Record):
    """One task to estimate. A transfer joins `ranks` ranks.

    Its group lies within a block of `span` consecutive devices, of `devices` in all.
    """

    work: Work
    transfer: MoveKind | None = None
    ranks: int = 1
    span: int = 1
    devices: int = 1


class Estimate(NamedTuple):
    seconds: float
    compute_share: float = 0.0  # What a transfer takes from computation that runs beside it.


class Provider(Protocol):
    @property
    def revision(self) -> str:
        """Changes whenever an answer could."""

    def estimate(self, request: Request) -> Estimate: ...


class EvidenceStore:
    """Estimates by (request, provider revision), so each is asked for once and none goes stale."""

    def __init__(self) -> None:
        self._estimates: dict[tuple[Request, str], Estimate] = {}

    def estimate(self, request: Request, provider: Provider) -> Estimate:
        address = (request, provider.revision)
        if address not in self._estimates:
            self._estimates[address] = provider.estimate(request)
        return self._estimates[address]

    def __len__(self) -> int:
        return len(self._estimates)
