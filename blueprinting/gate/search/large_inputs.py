"""Families of inputs that come in any size, for measuring how a pass scales."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import islice
from random import Random
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import GenerationError, WriteError
from blueprinting.files import write_file
from blueprinting.fuzzing.spaces import search_space
from blueprinting.gate.search.sources import TIMEOUTS_TO_MAKE, Make, Sources, as_case
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.verdicts.growth import QUICK_LADDER
from blueprinting.gate.workers.watchdog import Hang, time_limit
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Pass

Family = Callable[[int], Case]

_MAKING_SECONDS = 0.004  # an entity: far more than usual, so that it seldom decides anything
_LEAST_MAKING_SECONDS = 10  # the first also pays for the generator's calibration


def families(
    subject: Subject,
    sources: Sources,
    adapter: IRAdapter[Any],
    downstream: tuple[IRAdapter[Any], ...] = (),
) -> Iterator[tuple[str, Family]]:
    """From the user's generator, from the schema, and from the passes that lower to this IR."""
    makers = sources.strategies(adapter.ir_type)
    if makers:
        yield "your strategy", partial(_from_strategy, subject, adapter, makers[0])
    for name, make in search_space(adapter).large_families().items():
        yield name, partial(_shared, subject, adapter, name, make, patient=not makers)
    for pass_ in sources.producers(adapter)[: not makers]:
        if pass_.contract.source not in downstream:
            upstream = families(subject, sources, pass_.contract.source, (*downstream, adapter))
            for name, family in islice(upstream, 2):
                yield (
                    f"{name}, through {pass_.contract.name}",
                    partial(_lowered, sources, pass_, family),
                )


def _from_strategy(subject: Subject, adapter: IRAdapter[Any], make: Make, size: int) -> Case:
    try:
        with time_limit(max(TIMEOUTS_TO_MAKE * subject.settings.timeout, size * _MAKING_SECONDS)):
            return as_case(make(Random(0), size), adapter, 0)
    except Hang:
        raise GenerationError(f"making {size} entities takes too long") from None


def _lowered(sources: Sources, pass_: Pass, family: Family, size: int) -> Case:
    return sources.lowered(pass_, family(size * 2 // 3), Random(0))


def _shared(
    subject: Subject,
    adapter: IRAdapter[Any],
    name: str,
    make: Callable[[int], Any],
    size: int,
    *,
    patient: bool,
) -> Case:
    """Large inputs are slow to make, so the passes of one run share them, and their failures."""
    path = subject.scratch / f"large-{sha256(f'{adapter.ir_type} {name}'.encode()).hexdigest()}"
    hopeless, path = path.with_suffix(".hopeless"), path.with_suffix(f".{size}")
    if hopeless.exists():
        raise GenerationError(hopeless.read_text())
    if path.exists():
        return as_case(Snapshot(adapter, adapter.decode(path.read_bytes())), adapter, 0)
    seconds = size * _MAKING_SECONDS
    seconds = (
        max(seconds * search_space(adapter).input_cost, _LEAST_MAKING_SECONDS)
        if patient
        else seconds / 32
    )
    try:
        with time_limit(seconds):
            data = adapter.encode(make(size))
    except (Hang, GenerationError) as error:
        reason = f"making {size} entities takes too long" if isinstance(error, Hang) else str(error)
        with suppress(WriteError):  # on a full disk, each pass finds out for itself
            if size <= QUICK_LADDER[1]:
                write_file(hopeless, reason)
        raise GenerationError(reason) from None
    with suppress(WriteError):
        write_file(path, data)
    return as_case(Snapshot(adapter, adapter.decode(data)), adapter, 0)
