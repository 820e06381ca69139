"""How long one task takes on a device."""

from __future__ import annotations

from typing import NamedTuple

from blueprinting import Record, Unsupported
from stages.distributed.actions import MoveKind
from stages.hardware.device import Device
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


def estimate_on(device: Device, request: Request) -> Estimate:
    """Divides a task's work by the rates of a device."""
    if request.transfer:
        return _transfer(device, request)
    work = request.work
    matrix = device.matrix_float16.seconds(work.matmul_flops)
    arithmetic = matrix + device.vector_float16.seconds(work.vector_flops)
    memory = device.hbm.seconds(work.memory_bytes)
    overlap = device.compute_and_memory_overlap
    return Estimate(max(arithmetic, memory) if overlap else arithmetic + memory)


def _transfer(device: Device, request: Request) -> Estimate:
    for link in sorted(device.links, key=lambda link: link.max_ranks):
        # Every group runs the same program, so each must lie within one block of the link.
        if request.devices <= link.max_ranks or link.max_ranks % request.span == 0:
            break
    else:
        raise Unsupported(f"no link of the device joins {request.devices} devices; add one")
    volume = {
        "send": link.ops.p2p,
        "all_gather": link.ops.all_gather,
        "reduce_scatter": link.ops.reduce_scatter,
    }.get(str(request.transfer), link.ops.all_reduce)
    size = request.work.message_bytes * volume.scale * (1 + volume.offset / request.ranks)
    seconds = link.latency_s + size / (link.bandwidth_bytes_per_s * link.efficiency_fraction)
    return Estimate(seconds, link.compute_usage_fraction)
