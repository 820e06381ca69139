"""The virtual machine. It trusts nothing that earlier stages proved, so their faults show."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product
from math import prod
from random import Random

import numpy as np

from blueprinting import BlueprintingError
from stages.concrete_plan.ir import require_room
from stages.distributed.actions import COLLECTIVES, move_kind
from stages.distributed.mesh import Run, shape_of
from stages.distributed.simulation import Lane, Simulator
from stages.machine.ir import Address, Execute, Instruction, MachineIR, Signal, Wait
from stages.model.axes import WIDTH
from stages.model.results import Array, Results


class Deadlock(BlueprintingError):
    """Ranks have work left, and none can go on."""


class _Cluster:
    """What the ranks share: the program, the host, the wires and the collectives under way."""

    def __init__(self, program: MachineIR, seed: int) -> None:
        self.abi, self.random = program.abi, Random(seed)
        executes = [x for x in program.code if isinstance(x, Execute)]
        actions = ((x.action, x.writes.shard if x.writes else None) for x in executes)
        self.simulator = Simulator(self.abi.mesh, actions, seed)
        self.streams: dict[tuple[str, int], list[tuple[Instruction, ...]]] = {}
        for entry in program.entry_points:
            key = (entry.section.phase, entry.section.chunk)
            self.streams.setdefault(key, []).append(program.code_at(entry))
        self.wires: dict[tuple[int, Lane], Array] = {}
        self.offered: dict[tuple[str, Lane], Array] = {}
        self.delivered: dict[tuple[str, Lane], Array] = {}
        self.progress = 0


class _Rank:
    """One device. Its methods are generators that yield the instruction they are held at."""

    def __init__(self, cluster: _Cluster, stage: int, data: int, tensor: int) -> None:
        self.cluster, self.stage, self.lane = cluster, stage, Lane(0, data, tensor)
        self.mesh, self.group = cluster.abi.mesh, cluster.abi.devices[stage]
        # A float64 for each byte: offsets and overlaps are real, and arithmetic stays exact enough
        # to compare. NaN marks memory that holds no value.
        self.memory = np.full(self.group.peak_bytes, np.nan)
        self.memory[: self.group.resident_bytes] = 0
        self.bases = {"resident": 0, "scratch": self.group.resident_bytes}
        self.registers: dict[int, Array] = {}
        self.events = set[int]()

    def step(self) -> Iterator[str]:
        free = list(range(self.mesh.in_flight(self.stage)))
        taken: dict[tuple[int, int], int] = {}
        for run in self.mesh.schedule(self.stage):
            frame = 0
            if run.phase == "forward":
                frame = taken[run.chunk, run.microbatch] = free.pop()
            elif run.phase == "backward":
                free.append(frame := taken.pop((run.chunk, run.microbatch)))
            frames = self.group.resident_bytes + self.group.scratch_bytes
            self.bases["frame"] = frames + frame * self.group.frame_bytes
            yield from self._section(run)

    def _section(self, run: Run) -> Iterator[str]:
        self.lane, self.events = Lane(run.microbatch, *self.lane[1:]), set()
        self.memory[self.bases["scratch"] :][: self.group.scratch_bytes] = np.nan
        queues = [self._queue(code) for code in self.cluster.streams.get(run[:2], ())]
        while queues:
            self.cluster.random.shuffle(queues)
            held = {queue: next(queue, None) for queue in queues}
            queues = [queue for queue in queues if held[queue] is not None]
            if queues:
                yield " and ".join(sorted(str(held[queue]) for queue in queues))

    def _queue(self, code: tuple[Instruction, ...]) -> Iterator[str]:
        for instruction in code:
            # Long bursts let one queue run far ahead of the other, which is what exposes a race.
            if self.cluster.random.random() < 0.1:
                self.cluster.progress += 1
                yield instruction.id
            match instruction:
                case Execute():
                    yield from self._execute(instruction)
                case Signal():
                    self.events.add(instruction.event)
                case Wait():
                    while instruction.event not in self.events:
                        yield instruction.id
            self.cluster.progress += 1

    def _execute(self, instruction: Execute) -> Iterator[str]:
        cluster, action, y = self.cluster, instruction.action, instruction.writes
        kind, reads = move_kind(action), instruction.reads
        while kind == "receive" and (reads[0].offset, self.lane) not in cluster.wires:
            yield instruction.id
        operands, shards = [self._load(x) for x in reads], [x.shard for x in reads]
        if y and kind in COLLECTIVES:
            mine = (instruction.id, self.lane)
            keys = [(instruction.id, lane) for lane in cluster.simulator.peers(action, self.lane)]
            cluster.offered[mine] = operands[0]
            cluster.progress += 1
            if all(key in cluster.offered for key in keys):
                parts = [cluster.offered.pop(key) for key in keys]
                results = cluster.simulator.exchange(action, parts, shards[0], y.shard)
                cluster.delivered.update(zip(keys, results, strict=True))
            while mine not in cluster.delivered:
                yield instruction.id
            self._store(y, cluster.delivered.pop(mine))
        elif y and kind == "accumulate":
            self._store(y, self._load(y) + operands[0])
        else:
            shard = y.shard if y else None
            results = cluster.simulator.perform(action, operands, shards, shard, self.lane)
            for address, array in zip((y,) if y else reads[1:], results, strict=True):
                self._store(address, array)

    def _cells(self, x: Address) -> Array:
        """A view of the bytes at an address, with a last axis for the bytes of each element."""
        shape = (*shape_of(x.shard, self.mesh), WIDTH[x.shard.dtype])
        start = self.bases[x.segment] + x.offset
        return self.memory[start : start + prod(shape)].reshape(shape)

    def _load(self, x: Address) -> Array:
        if x.segment in self.bases:
            return self._cells(x)[..., 0].copy()
        if x.segment == "wire":
            array = self.cluster.wires.pop((x.offset, self.lane), None)
        else:
            array = self.registers.get(x.offset)
        shape = shape_of(x.shard, self.mesh)
        return array if array is not None and array.shape == shape else np.full(shape, np.nan)

    def _store(self, x: Address, array: Array) -> None:
        if x.segment in self.bases:
            self._cells(x)[...] = array[..., None]
        elif x.segment == "wire":
            self.cluster.wires[x.offset, self.lane] = array
        else:
            self.registers[x.offset] = array


@np.errstate(all="ignore")
def run(program: MachineIR, seed: int) -> Results:
    """Run one step on every rank, interleaving ranks and queues as `seed` decides."""
    cluster, mesh = _Cluster(program, seed), program.abi.mesh
    require_room(mesh, program.abi.devices)
    places = product(range(mesh.pipeline), range(mesh.data), range(mesh.tensor))
    ranks = [(device, _Rank(cluster, *place).step()) for device, place in enumerate(places)]
    while ranks:
        before = cluster.progress
        cluster.random.shuffle(ranks)
        held = {device: next(rank, None) for device, rank in ranks}
        ranks = [(device, rank) for device, rank in ranks if held[device] is not None]
        if ranks and cluster.progress == before:
            stuck = [f"device {device} at {held[device]}" for device, _ in sorted(ranks)[:4]]
            raise Deadlock(f"deadlock on {len(ranks)} devices: {'; '.join(stuck)}")
    return cluster.simulator.results()
