"""The logical mesh, the shards that its ranks hold, and the order in which they run sections."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from math import prod
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from blueprinting import Record
from stages.model.axes import WIDTH, Axes, DType, Size, Sizes

MAX_STAGES = 1024
Stages = Annotated[int, Meta(ge=1, le=MAX_STAGES)]
Phase = Literal["setup", "forward", "backward", "reduce", "update"]
_PHASES = {"setup": 0, "forward": 1, "backward": 2, "reduce": 3, "update": 4}


class Shard(Record):
    """What one rank holds of a tensor. The batch axis always means one microbatch."""

    axes: Axes
    dtype: DType
    split: Annotated[str, Meta(max_length=1)] = ""  # The axis cut across the tensor ranks.
    pending: Literal["", "sum", "logsumexp"] = ""  # How the tensor ranks' values still combine.
    summed: Literal["", "microbatch", "replica"] = ""  # How far a sum over the batch has come.

    @property
    def is_partial(self) -> bool:
        return bool(self.pending or self.summed)


class Section(Record):
    """A part of a step that runs as a unit, on the pipeline stage that holds its chunk of layers.

    `forward` and `backward` run once a microbatch, the other phases once a step.
    """

    phase: Phase
    chunk: Annotated[int, Meta(ge=0)]

    @property
    def repeats(self) -> bool:
        return self.phase in ("forward", "backward")

    @property
    def order(self) -> tuple[int, int]:
        """Data flows only to sections that are later in this order."""
        descending = self.phase in ("backward", "reduce")
        return _PHASES[self.phase], -self.chunk if descending else self.chunk

    def __str__(self) -> str:
        return f"{self.phase} {self.chunk}"


class Run(NamedTuple):
    """One execution of a section."""

    phase: Phase
    chunk: int
    microbatch: int = 0


class Mesh(Record):
    """`tensor` x `data` ranks share the program of each of the `pipeline` stages."""

    sizes: Sizes
    tensor: Size = 1
    pipeline: Stages = 1
    data: Size = 1
    interleave: Stages = 1  # Chunks on each stage.
    microbatches: Size = 1  # For each data rank.

    @property
    def chunks(self) -> int:
        return self.pipeline * self.interleave

    def stage(self, section: Section) -> int:
        return section.chunk % self.pipeline

    def length(self, axis: str, split: str) -> int:
        """One rank's part of an axis."""
        parts = self.data * self.microbatches if axis == "b" else 1
        return self.sizes.of(axis) // (self.tensor if axis == split else parts)

    def parts(self, axes: str, split: str) -> int:
        """How many ranks and microbatches each take a different part of these axes."""
        samples = self.data * self.microbatches if "b" in axes else 1
        return samples * (self.tensor if split else 1)

    def divides(self, axis: str) -> bool:
        return self.sizes.of(axis) % self.tensor == 0

    def misfits(self) -> Iterator[str]:
        sizes = self.sizes
        for axis, what in (("n", "key-value heads"), ("f", "feed-forward units")):
            if not self.divides(axis):
                yield f"{self.tensor} tensor ranks do not divide the {sizes.of(axis)} {what}"
        if sizes.batch % (self.data * self.microbatches):
            parts = f"{self.data} data ranks x {self.microbatches} microbatches"
            yield f"{parts} do not divide the batch of {sizes.batch}"
        if self.interleave > 1 and self.pipeline == 1:
            yield f"interleaving {self.interleave} chunks needs at least 2 pipeline stages"
        if self.interleave > 1 and self.microbatches % self.pipeline:
            stages = f"the {self.pipeline} pipeline stages"
            yield f"interleaving needs {stages} to divide the {self.microbatches} microbatches"

    def in_flight(self, stage: int) -> int:
        """The most forward runs of a stage that wait for their backward run at one time."""
        later = self.pipeline - stage - 1
        lead = later if self.interleave == 1 else 2 * later + (self.interleave - 1) * self.pipeline
        return min(lead + 1, self.microbatches * self.interleave)

    def schedule(self, stage: int) -> Iterator[Run]:
        """A stage's step: one forward, one backward (Narayanan et al. 2021, arXiv:2104.04473)."""
        chunks = range(stage, self.chunks, self.pipeline)
        runs, lead = self.microbatches * self.interleave, self.in_flight(stage) - 1

        def nth(phase: Phase, number: int, order: range) -> Run:
            turn, offset = divmod(number, self.pipeline)
            lap, place = divmod(turn, self.interleave)
            return Run(phase, order[place], lap * self.pipeline + offset)

        yield from (Run("setup", chunk) for chunk in chunks)
        for number in range(runs + lead):
            if number < runs:
                yield nth("forward", number, chunks)
            if number >= lead:
                yield nth("backward", number - lead, chunks[::-1])
        yield from (Run("reduce", chunk) for chunk in reversed(chunks))
        yield from (Run("update", chunk) for chunk in chunks)


@lru_cache(maxsize=4096)
def shape_of(shard: Shard, mesh: Mesh) -> tuple[int, ...]:
    return tuple(mesh.length(axis, shard.split) for axis in shard.axes)


@lru_cache(maxsize=4096)
def bytes_of(shard: Shard, mesh: Mesh) -> int:
    return prod(shape_of(shard, mesh)) * WIDTH[shard.dtype]
