"""Runs actions on NumPy arrays, one for each rank and microbatch."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from stages.distributed.actions import COLLECTIVES, Action, Adam, Compute, Load, Publish, move_kind
from stages.distributed.dataflow import Flow
from stages.distributed.mesh import Mesh, Shard
from stages.model.axes import AXES
from stages.model.numerics import Host, Window, adam, apply
from stages.model.results import Array, Results, require_small, require_stable

_UPDATED = ("gradient", "parameter", "state")


class Lane(NamedTuple):
    """One rank of a pipeline stage, at work on one microbatch."""

    microbatch: int
    data: int
    tensor: int


class Simulator:
    """Gives each action its meaning, and puts the ranks' results together for the host."""

    def __init__(self, mesh: Mesh, actions: Iterable[tuple[Action, Shard | None]], seed: int):
        pairs = list(actions)
        require_small(
            mesh.sizes,
            (action.operator for action, _ in pairs if isinstance(action, Compute)),
            (y.axes.removesuffix("m") for action, y in pairs if y and isinstance(action, Load)),
        )
        self.mesh, self.host = mesh, Host(mesh.sizes, seed)
        self._windows: dict[tuple[Lane, str], Window] = {}
        self._reports: dict[Any, tuple[Array, Array]] = {}

    def perform(
        self,
        action: Action,
        operands: list[Array],
        shards: Sequence[Shard],
        result: Shard | None,
        lane: Lane,
    ) -> list[Array]:
        """What one lane writes: the result, or Adam's parameter and state. Not for collectives."""
        match action:
            case Compute():
                window = self._window(lane, action.split)
                return [apply(action.operator, operands, self.host, window)]
            case Load() if result:
                whole = self.host.tensor(action.role, action.name, result.axes)
                return [whole[self._part(result, lane)]]
            case Publish():
                self._report(("output", action.name), operands[0], shards[0], lane)
                return []
            case Adam():
                arrays = [operands[0], *adam(operands[0], operands[2])]
                for what, array, shard in zip(_UPDATED, arrays, shards, strict=True):
                    self._report((what, action.name), array, shard, lane)
                return arrays[1:]
        if result and move_kind(action) == "slice":
            return [self._cut(operands[0], result)[lane.tensor]]
        return operands

    def peers(self, action: Action, lane: Lane) -> list[Lane]:
        """The lanes that take part in a collective, in rank order."""
        if move_kind(action) == "data_all_reduce":
            return [Lane(lane.microbatch, rank, lane.tensor) for rank in range(self.mesh.data)]
        return [Lane(lane.microbatch, lane.data, rank) for rank in range(self.mesh.tensor)]

    def exchange(self, action: Action, parts: list[Array], x: Shard, y: Shard) -> list[Array]:
        """What a collective leaves with each of its peers."""
        kind = move_kind(action)
        if kind == "all_gather":
            whole = np.concatenate(parts, axis=x.axes.index(x.split))
        else:
            combine = np.logaddexp if x.pending == "logsumexp" else np.add
            whole = np.asarray(combine.reduce(parts))
        return self._cut(whole, y) if kind == "reduce_scatter" else [whole] * len(parts)

    def results(self) -> Results:
        # The mean of what replicas report: one that is wrong spoils it, in whatever order they ran.
        return {key: np.asarray(total / count) for key, (total, count) in self._reports.items()}

    def _report(self, key: tuple[str, str], array: Array, shard: Shard, lane: Lane) -> None:
        if key not in self._reports:
            shape = tuple(map(self.mesh.sizes.of, shard.axes))
            self._reports[key] = np.zeros(shape), np.zeros(shape)
        (total, count), part = self._reports[key], self._part(shard, lane)
        total[part] += array
        count[part] += 1

    def _cut(self, array: Array, shard: Shard) -> list[Array]:
        return np.split(array, self.mesh.tensor, axis=shard.axes.index(shard.split))

    def _part(self, shard: Shard, lane: Lane) -> tuple[Any, ...]:
        window = self._window(lane, shard.split)
        return (*[window[axis] for axis in shard.axes], ...)

    def _window(self, lane: Lane, split: str) -> Window:
        if (lane, split) not in self._windows:
            window = dict(self.host.whole)
            block = lane.data * self.mesh.microbatches + lane.microbatch
            for axis, number in (("b", block), (split, lane.tensor)):
                if axis in AXES:
                    length = self.mesh.length(axis, split)
                    window[axis] = slice(number * length, (number + 1) * length)
            self._windows[lane, split] = window
        return self._windows[lane, split]


@np.errstate(all="ignore")
def simulate(mesh: Mesh, flows: Sequence[Flow], seed: int) -> Results:
    """Run a program in its written order, each action on all lanes at once."""
    simulator = Simulator(mesh, ((flow.action, flow.shard) for flow in flows), seed)
    counts = (mesh.microbatches, mesh.data, mesh.tensor)
    every = [Lane(*lane) for lane in product(*map(range, counts))]
    first = every[: mesh.data * mesh.tensor]
    values: dict[str, dict[Lane, Array]] = {}
    types: dict[str, Shard] = {}
    for _, section, action, reads, writes, shard in flows:
        lanes, kind = every if section.repeats else first, move_kind(action)
        operands, shards = [values[name] for name in reads], [types[name] for name in reads]
        value: dict[Lane, Array] = {}
        for lane in lanes:
            if kind == "accumulate":
                total = Lane(0, lane.data, lane.tensor)
                value[total] = value.get(total, 0) + operands[0][lane]
            elif kind not in COLLECTIVES:
                arrays = [operand[lane] for operand in operands]
                for array in simulator.perform(action, arrays, shards, shard, lane):
                    value[lane] = array
            elif lane not in value and shard:
                peers = simulator.peers(action, lane)
                parts = [operands[0][peer] for peer in peers]
                parts = simulator.exchange(action, parts, shards[0], shard)
                value.update(zip(peers, parts, strict=True))
        if writes is not None and shard:
            if section.phase == "setup":
                value = {lane: value[Lane(0, lane.data, lane.tensor)] for lane in every}
            values[writes], types[writes] = value, shard
    return require_stable(simulator.results())
