"""The exact work of a task, for one rank and one run of its section."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import Annotated

from msgspec import Meta

from blueprinting import Record
from stages.distributed.actions import Action, Adam, Compute, Move
from stages.distributed.mesh import Mesh, Shard, bytes_of, shape_of
from stages.model.axes import WIDTH
from stages.model.operators import RULES

Count = Annotated[int, Meta(ge=0)]
ADAM_FLOPS = 12


class Work(Record):
    matmul_flops: Count = 0
    vector_flops: Count = 0
    memory_bytes: Count = 0  # Read from and written to the rank's own memory.
    message_bytes: Count = 0  # The whole tensor of a collective, or what a send carries.
    network_bytes: Count = 0  # What leaves the rank, if collectives run on a ring.

    def __add__(self, other: Work) -> Work:
        return Work(
            matmul_flops=self.matmul_flops + other.matmul_flops,
            vector_flops=self.vector_flops + other.vector_flops,
            memory_bytes=self.memory_bytes + other.memory_bytes,
            message_bytes=self.message_bytes + other.message_bytes,
            network_bytes=self.network_bytes + other.network_bytes,
        )


@lru_cache(maxsize=4096)
def fusable_work(
    action: Action,
    operands: tuple[Shard, ...],
    result: Shard,
    in_memory: tuple[bool, ...],
    mesh: Mesh,
) -> Work:
    """Of a computation or an accumulation.

    `in_memory` says of each operand, then of the result, whether it costs memory traffic.
    """
    sizes = [bytes_of(shard, mesh) for shard in (*operands, result)]
    traffic = [size * counted for size, counted in zip(sizes, in_memory, strict=True)]
    elements = prod(shape_of(result, mesh))
    if not isinstance(action, Compute):
        return Work(vector_flops=elements, memory_bytes=traffic[0] + 2 * sizes[1])
    rule = RULES[action.operator.name]
    if rule.access == "gather":
        traffic[0] = min(traffic[0], elements * WIDTH[operands[0].dtype])
    flops = rule.flops * action.points(mesh)
    if action.operator.name == "matmul":
        return Work(matmul_flops=flops, memory_bytes=sum(traffic))
    return Work(vector_flops=flops, memory_bytes=sum(traffic))


@lru_cache(maxsize=4096)
def unfusable_work(
    action: Action, operands: tuple[Shard, ...], result: Shard | None, mesh: Mesh
) -> Work:
    """Of any other action, which is a task by itself, so that all its operands are in memory."""
    sizes = [bytes_of(shard, mesh) if shard else 0 for shard in (*operands, result)]
    elements = prod(shape_of(result or operands[0], mesh))
    match action:
        case Adam():
            # The parameter is only written; the state is read and written.
            return Work(vector_flops=ADAM_FLOPS * elements, memory_bytes=sum(sizes) + sizes[2])
        case Move(kind="slice"):
            return Work(memory_bytes=2 * sizes[1])
        case Move(kind="send"):
            return Work(message_bytes=sizes[0], network_bytes=sizes[0])
        case Move(kind=kind) if kind != "receive":
            ranks = mesh.data if kind == "data_all_reduce" else mesh.tensor
            laps, whole = 2 if kind.endswith("all_reduce") else 1, max(sizes)
            return Work(message_bytes=whole, network_bytes=laps * whole * (ranks - 1) // ranks)
    return Work()
