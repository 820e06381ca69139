"""Cuts a model over a mesh, in the manner of Megatron-LM.

Each operation's equation alone decides how it is split. Whatever it needs of an operand that is
held otherwise, or elsewhere, becomes a collective or a send.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from blueprinting import PassContext, Record, Tag, Unsupported, replace
from stages.distributed.actions import (
    Action,
    Adam,
    Compute,
    Load,
    Move,
    MoveKind,
    Publish,
    adds_partials,
    can_split,
    moved,
    result_of,
)
from stages.distributed.ir import DistributedTaskIR, ShardTask
from stages.distributed.mesh import Mesh, Section, Shard, Stages
from stages.model.axes import Size
from stages.model.ir import Input, ModelIR, Node, Operation, Output, Update
from stages.model.operators import terms


class Strategy(Record):
    """How to divide a step. `microbatch` defaults to one sample in a pipeline, else to all."""

    tensor: Size = 1
    pipeline: Stages = 1
    data: Size = 1
    microbatch: Size | None = None
    interleave: Stages = 1
    sequence_parallel: bool = False


def mesh_for(model: ModelIR, strategy: Strategy) -> Mesh:
    """The mesh of a strategy. Declines one that does not divide the model."""
    sizes, data = model.sizes, strategy.data
    microbatch = strategy.microbatch or (1 if strategy.pipeline > 1 else sizes.batch // data or 1)
    if sizes.batch % (data * microbatch):
        parts = f"{data} data ranks x microbatches of {microbatch}"
        raise Unsupported(f"{parts} do not divide the batch of {sizes.batch}")
    mesh = Mesh(
        sizes=sizes,
        tensor=strategy.tensor,
        pipeline=strategy.pipeline,
        data=data,
        interleave=strategy.interleave,
        microbatches=sizes.batch // (data * microbatch),
    )
    misfits = list(mesh.misfits())
    if model.layers % mesh.chunks:
        chunks = f"{mesh.pipeline} pipeline stages x {mesh.interleave} chunks"
        misfits.append(f"{chunks} do not divide the {model.layers} layers")
    if strategy.sequence_parallel and not mesh.divides("s"):
        misfits.append(f"{mesh.tensor} tensor ranks do not divide the sequence of {sizes.sequence}")
    if misfits:
        raise Unsupported("; ".join(misfits))
    return mesh


class Sharder:
    """Builds the tasks of one model. `tag` makes the lineage of what comes from a node."""

    def __init__(self, model: ModelIR, context: PassContext, tag: Callable[[Node], Tag]) -> None:
        strategy = context.binding(Strategy)
        self.model, self.context, self.tag = model, context, tag
        self.mesh = mesh = mesh_for(model, strategy)
        # A vocabulary that the ranks do not divide, such as GPT-2's, stays whole on each.
        axes = "nfvs" if strategy.sequence_parallel else "nfv"
        self.splittable = [axis for axis in axes if mesh.tensor > 1 and mesh.divides(axis)]
        # A section is a list of slots, so that a task can still join one that is behind us.
        self.slots: dict[Section, list[list[ShardTask]]] = defaultdict(list)
        self.slot_of: dict[str, list[ShardTask]] = {}
        self.last_matmul: dict[Section, list[ShardTask]] = {}
        self.computed: dict[str, ShardTask] = {}
        self.copies: dict[str, dict[int, ShardTask]] = defaultdict(dict)
        self.arrived: dict[tuple[str, Section], ShardTask] = {}
        self.moves: dict[tuple[str, MoveKind, Section, str], ShardTask] = {}

    def run(self) -> DistributedTaskIR:
        nodes = self.model.nodes
        for node in nodes:
            if isinstance(node, Operation):
                self._compute(node)
            elif isinstance(node, Output):
                self._publish(node)
        for node in nodes:
            if isinstance(node, Input) and not self.copies[node.id]:
                self._load(node, Section(phase="forward", chunk=0), "")
            elif isinstance(node, Update):
                self._update(node)
        sections = sorted(self.slots, key=lambda section: section.order)
        tasks = (task for section in sections for slot in self.slots[section] for task in slot)
        return DistributedTaskIR(mesh=self.mesh, tasks=tuple(tasks))

    def _compute(self, node: Operation) -> None:
        operator, layers = node.operator, self.model.layers
        chunk = (min(max(node.layer, 1), layers) - 1) * self.mesh.chunks // layers
        section = Section(phase="forward" if node.phase == "forward" else "backward", chunk=chunk)
        operands = [self.computed[x] for x in node.operands if x in self.computed]
        local = tuple(_shard(task) for task in operands if task.section.chunk == chunk)
        # Adding before reducing saves a collective only if nothing else needs the terms reduced.
        if (
            len(local) == 2
            and adds_partials(operator, local)
            and all(len(self.context.index.users(x)) == 1 for x in node.operands)
        ):
            section, split = _latest(section, *(task.section for task in operands)), local[0].split
        else:
            section = _latest(section, *map(_ready, operands))
            split = next((axis for axis in self.splittable if can_split(operator, axis)), "")
            if not section.repeats and "b" in operator.equation:
                raise Unsupported(f"{node.id} needs a sum over the whole batch for each sample")
            wanted = zip(node.operands, terms(operator.equation).operands, strict=True)
            operands = [self._fetch(x, section, split if split in t else "") for x, t in wanted]
        compute = Compute(operator=operator, split=split)
        result = result_of(compute, tuple(map(_shard, operands)))
        task = self._add(node.id, self.tag(node), section, compute, operands, result)
        self.computed[node.id] = task
        if operator.name == "matmul":
            self.last_matmul[section] = self.slot_of[task.id]

    def _publish(self, node: Output) -> None:
        task = self.computed.get(node.value)
        section = _ready(task) if task else Section(phase="forward", chunk=0)
        operand = self._fetch(node.value, section, _shard(task).split if task else "")
        self._add(node.id, self.tag(node), section, Publish(name=node.id), [operand], None)

    def _update(self, node: Update) -> None:
        # Tied weights have a copy on each chunk that reads them, and every copy takes the step.
        name, origin = node.parameter, self.tag(node)
        for chunk, parameter in self.copies[name].items():
            section, held = Section(phase="update", chunk=chunk), _shard(parameter)
            gradient = self._fetch(node.gradient, section, held.split)
            shard = replace(held, axes=held.axes + "m", dtype="float32")
            load, state_id = Load(name=name, role="state"), self.context.fresh_id(f"{name}.state")
            state = self._add(state_id, origin, parameter.section, load, [], shard)
            step_id = self.context.fresh_id(f"{node.id}.{chunk}")
            self._add(step_id, origin, section, Adam(name=name), [gradient, parameter, state], None)

    def _fetch(self, name: str, section: Section, split: str) -> ShardTask:
        """A task that gives `section` the model's value `name`, complete and cut along `split`."""
        if (task := self.computed.get(name)) is None:
            task = self._load(self.context.index[name], section, split)
        elif _ready(task).repeats != section.repeats:
            raise Unsupported(f"{name} is needed once a step, but is not a sum over the batch")
        elif task.section.chunk == section.chunk:
            task = self._complete(task, section, split)
        else:
            forward = Section(phase="forward", chunk=section.chunk)
            here = self.arrived.get((name, section)) or self.arrived.get((name, forward))
            task = here or self._carry(self._complete(task, _ready(task), split), section)
            self.arrived[name, section] = task
        if _shard(task).split not in ("", split):
            task = self._move("all_gather", task, section)
        return task if _shard(task).split == split else self._move("slice", task, section, split)

    def _load(self, node: Input, section: Section, split: str) -> ShardTask:
        copies = self.copies[node.id]
        if node.role == "parameter":
            if section.chunk in copies:
                return copies[section.chunk]
            section = Section(phase="setup", chunk=section.chunk)
            split = next((axis for axis in self.splittable if axis in node.axes), "")
        name = self.context.fresh_id(node.id) if copies else node.id
        shard = Shard(axes=node.axes, dtype=node.dtype, split=split)
        load = Load(name=node.id, role=node.role)
        copies[section.chunk] = self._add(name, self.tag(node), section, load, [], shard)
        return copies[section.chunk]

    def _complete(self, task: ShardTask, section: Section, split: str) -> ShardTask:
        """Finish a partial sum. One over the batch is reduced once a step, in `section`."""
        if _shard(task).summed:
            task = self._move("accumulate", task, task.section)
            if _shard(task).summed:
                task = self._move("data_all_reduce", task, section)
        else:
            section = task.section
        if _shard(task).pending:
            task = self._move("reduce_scatter" if split else "all_reduce", task, section, split)
        return task

    def _carry(self, task: ShardTask, section: Section) -> ShardTask:
        """Send a value to another chunk. Ranks that hold the same one each send a slice of it."""
        source, shard = _ready(task), _shard(task)
        sliceable = self.mesh.tensor > 1 and self.mesh.divides("s") and shard.axes.count("s") == 1
        scatter = sliceable and not shard.split
        if scatter:
            task = self._move("slice", task, source, "s")
        # A message has one receiver, so sends are not shared as other moves are.
        task = self._new_move("receive", self._new_move("send", task, source, ""), section, "")
        return self._move("all_gather", task, section) if scatter else task

    def _move(self, kind: MoveKind, x: ShardTask, section: Section, split: str = "") -> ShardTask:
        # Shared within a section only: backward gathers again rather than keep a whole tensor.
        key = (x.id, kind, section, split)
        if key not in self.moves:
            self.moves[key] = self._new_move(kind, x, section, split)
        return self.moves[key]

    def _new_move(self, kind: MoveKind, x: ShardTask, section: Section, split: str) -> ShardTask:
        name, result = (
            self.context.fresh_id(f"{x.id}.{kind}"),
            moved(kind, _shard(x), split, self.mesh),
        )
        task = self._add(name, x.lineage, section, Move(kind=kind), [x], result)
        # Start early what other work can hide: a reduction as soon as its operand is there,
        # and the gather of a kept value before the previous matmul.
        if kind in ("accumulate", "all_reduce", "reduce_scatter") and x.section == section:
            self.slot_of[name] = self.slot_of[x.id]
            self.slot_of[name] += self.slots[section].pop()
        elif kind == "all_gather" and x.section != section and section in self.last_matmul:
            self.last_matmul[section][:0] = self.slots[section].pop()
        return task

    def _add(
        self,
        name: str,
        origin: Tag | None,
        section: Section,
        action: Action,
        operands: list[ShardTask],
        result: Shard | None,
    ) -> ShardTask:
        reads = tuple([operand.id for operand in operands])
        task = ShardTask(
            id=name, section=section, action=action, operands=reads, result=result, lineage=origin
        )
        self.slot_of[name] = [task]
        self.slots[section].append(self.slot_of[name])
        return task


def _shard(task: ShardTask) -> Shard:
    assert task.result is not None, "effects are not operands"
    return task.result


def _ready(task: ShardTask) -> Section:
    """The first section that can use the task's value whole."""
    if _shard(task).summed or (isinstance(task.action, Move) and task.action.kind == "accumulate"):
        return Section(phase="reduce", chunk=task.section.chunk)
    return task.section


def _latest(*sections: Section) -> Section:
    return max(sections, key=lambda section: section.order)
