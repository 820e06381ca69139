"""DistributedTaskIR: shards, collectives and sends on a logical mesh, with no device or route."""

from __future__ import annotations

from collections.abc import Iterator

from blueprinting import IR, Entity, Index, Ref
from stages.distributed.actions import Action, Compute
from stages.distributed.dataflow import Flow, dataflow_problems
from stages.distributed.mesh import Mesh, Section, Shard
from stages.model.results import Results, agree


class ShardTask(Entity):
    """An action that every rank of one pipeline stage takes, and the shard that it yields."""

    section: Section
    action: Action
    operands: tuple[Ref[ShardTask], ...]
    result: Shard | None


class DistributedTaskIR(IR):
    """The program of one microbatch and of the end of the step, section by section."""

    schema_name = "stages.distributed"
    schema_version = 1

    mesh: Mesh
    tasks: tuple[ShardTask, ...]

    def flows(self) -> list[Flow]:
        return [
            Flow(t.id, t.section, t.action, t.operands, t.id if t.result else None, t.result)
            for t in self.tasks
        ]

    def matmul_flops(self) -> int:
        """For the whole step on all ranks, with what replicas repeat counted once."""
        return sum(
            2 * action.points(self.mesh) * self.mesh.parts(action.operator.equation, action.split)
            for action in (task.action for task in self.tasks)
            if isinstance(action, Compute) and action.operator.name == "matmul"
        )

    def problems(self, index: Index) -> Iterator[str]:
        return dataflow_problems(self.mesh, self.flows())

    def evaluate(self, seed: int) -> Results:
        from stages.distributed.simulation import simulate

        return simulate(self.mesh, self.flows(), seed)

    def same_results(self, a: Results, b: Results) -> bool:
        return agree(a, b)
