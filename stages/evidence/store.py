"""Evidence about a target. It lives beside the IRs, and is in no digest."""

from __future__ import annotations

from typing import Protocol

from stages.hardware.estimates import Estimate, Request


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
