"""ConcretePlanIR: devices, queues, synchronisation and offsets. It is correct at any speed."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Inconclusive, Index, Record, Ref
from stages.distributed.actions import COLLECTIVES, move_kind
from stages.distributed.mesh import Mesh
from stages.model.results import Results, agree
from stages.portable_plan.ir import Buffer, Task, evaluate_plan, plan_problems
from stages.portable_plan.work import Count

Queue = Literal["compute", "network"]
MOST_BYTES = 2**27


class Target(Record):
    """What a plan must know of a device to be correct on it. None sets no limit on memory."""

    capacity_bytes: Annotated[int, Meta(ge=1)] | None = None
    alignment: Literal[4, 16, 64, 256] = 256


class DeviceGroup(Record):
    """The consecutive devices of one pipeline stage, tensor rank first, and the memory of each."""

    first_device: Count
    resident_bytes: Count
    scratch_bytes: Count
    frame_bytes: Count
    frames: Count

    @property
    def peak_bytes(self) -> int:
        return self.resident_bytes + self.scratch_bytes + self.frames * self.frame_bytes


def require_room(mesh: Mesh, devices: tuple[DeviceGroup, ...]) -> None:
    """Refuse to evaluate a plan whose memory the virtual machine could not hold."""
    if sum(group.peak_bytes for group in devices) * mesh.data * mesh.tensor > MOST_BYTES:
        raise Inconclusive("the devices' memory is too large to simulate")


class Allocation(Buffer):
    """A buffer at a byte offset in its lifetime's segment. Registers and wires have numbers."""

    offset: Count


class Launch(Task):
    """A task on a queue. It starts after the queue's previous launch and those that it `waits` for.

    A section ends when both of its queues have.
    """

    queue: Queue
    waits: tuple[Ref[Launch], ...]


def queue_for(task: Task) -> Queue:
    networked = move_kind(task.steps[0].action) in (*COLLECTIVES, "send", "receive")
    return "network" if networked else "compute"


class ConcretePlanIR(IR):
    schema_name = "stages.concrete_plan"
    schema_version = 1

    mesh: Mesh
    target: Target
    devices: tuple[DeviceGroup, ...]
    allocations: tuple[Allocation, ...]
    launches: tuple[Launch, ...]

    @property
    def peak_bytes(self) -> int:
        """The memory that the fullest device needs."""
        return max(group.peak_bytes for group in self.devices)

    def problems(self, index: Index) -> Iterator[str]:
        from stages.concrete_plan.safety import hazards

        problems = list(plan_problems(self.mesh, self.allocations, self.launches))
        return iter(problems) if problems else hazards(self)

    def evaluate(self, seed: int) -> Results:
        require_room(self.mesh, self.devices)
        # The verifier has shown that no order of the queues and no offset can change this.
        return evaluate_plan(self.mesh, self.allocations, self.launches, seed)

    def same_results(self, a: Results, b: Results) -> bool:
        return agree(a, b)
