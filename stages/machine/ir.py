"""MachineIR: instructions, entry points and an ABI for a virtual machine with two queues a rank."""

from __future__ import annotations

from collections.abc import Iterator

from blueprinting import IR, Entity, Index, Record
from stages.concrete_plan.ir import DeviceGroup, Queue
from stages.distributed.actions import Action, mistyped
from stages.distributed.mesh import Mesh, Section, Shard, bytes_of
from stages.model.results import Results, agree
from stages.portable_plan.ir import Lifetime
from stages.portable_plan.work import Count


class Address(Record):
    segment: Lifetime
    offset: Count
    shard: Shard


class Execute(Entity):
    action: Action
    reads: tuple[Address, ...]
    writes: Address | None


class Signal(Entity):
    """Raise an event, for the rest of this run of the section."""

    event: Count


class Wait(Entity):
    """Hold this queue until the event is raised."""

    event: Count


Instruction = Execute | Signal | Wait


class EntryPoint(Record):
    """One queue's code for one section: `length` instructions from `start`."""

    section: Section
    queue: Queue
    start: Count
    length: Count


class ABI(Record):
    """What the machine gives a program.

    Each rank runs sections in the order of `mesh.schedule`. Its memory is the resident segment,
    zeroed, then scratch, then the frames. A forward run takes a frame, and its backward run
    frees it. A send does not wait for its receiver.
    """

    mesh: Mesh
    devices: tuple[DeviceGroup, ...]


class MachineIR(IR):
    schema_name = "stages.machine"
    schema_version = 1

    abi: ABI
    entry_points: tuple[EntryPoint, ...]
    code: tuple[Instruction, ...]

    def code_at(self, entry: EntryPoint) -> tuple[Instruction, ...]:
        return self.code[entry.start : entry.start + entry.length]

    def problems(self, index: Index) -> Iterator[str]:
        """The program is well formed. Races and deadlocks show when it runs."""
        mesh, devices, entries = self.abi.mesh, self.abi.devices, self.entry_points
        ends = [0, *(entry.start + entry.length for entry in entries)]
        if misfit := next(mesh.misfits(), None):
            yield misfit
        elif len(devices) != mesh.pipeline or any(e.section.chunk >= mesh.chunks for e in entries):
            yield f"the program does not fit {mesh.pipeline} stages of {mesh.interleave} chunks"
        elif any(group.frames < mesh.in_flight(stage) for stage, group in enumerate(devices)):
            yield "a stage has fewer frames than microbatches in flight"
        elif [*(entry.start for entry in entries), len(self.code)] != ends:
            yield "the entry points must cover the code, one after another"
        elif len({(entry.section, entry.queue) for entry in entries}) < len(entries):
            yield "a section has two entry points for one queue"
        else:
            for entry in entries:
                yield from _operand_problems(
                    self.code_at(entry), devices[mesh.stage(entry.section)], mesh
                )

    def evaluate(self, seed: int) -> Results:
        from stages.machine.interpreter import run

        return run(self, seed)

    def same_results(self, a: Results, b: Results) -> bool:
        return agree(a, b)


def _operand_problems(
    code: tuple[Instruction, ...], group: DeviceGroup, mesh: Mesh
) -> Iterator[str]:
    room = {
        "resident": group.resident_bytes,
        "scratch": group.scratch_bytes,
        "frame": group.frame_bytes,
    }
    for instruction in code:
        if isinstance(instruction, Execute):
            operands, y = tuple([x.shard for x in instruction.reads]), instruction.writes
            if problem := mistyped(instruction.action, operands, y.shard if y else None, mesh):
                yield f"{instruction.id}: {problem}"
                continue
            for x in (*instruction.reads, y) if y else instruction.reads:
                if x.segment in room and x.offset + bytes_of(x.shard, mesh) > room[x.segment]:
                    yield f"{instruction.id} reaches past the {x.segment} segment"
