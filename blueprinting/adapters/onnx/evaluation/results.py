"""What a model computes on the inputs of one seed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto

from blueprinting.adapters.onnx.evaluation.feeds import Signature, Trial
from blueprinting.adapters.onnx.evaluation.runtime import EndlessLoop, Loaded, RuntimeRefusal
from blueprinting.adapters.onnx.ir.graphs import nodes, output_names, shape_of
from blueprinting.errors import Inconclusive

_LISTED = 6


class Program:
    def __init__(self, data: bytes) -> None:
        self.model = ModelProto.FromString(data)
        self.signature = Signature(self.model.graph)
        self.outputs = output_names(self.model.graph)
        if b"BatchNormalization" in data and any(map(_would_crash, nodes(self.model))):
            raise RuntimeRefusal("onnxruntime crashes on a BatchNormalization with a blank output")
        self.loaded = Loaded(data)

    def keeps_its_word(self, run: Run) -> bool:
        """Whether it ran, and gave outputs of the shapes that it declares."""
        if isinstance(run.outputs, RuntimeRefusal):
            return False
        values = run.feeds | dict(zip(self.outputs, run.outputs, strict=True))
        return have_their_shapes([*self.model.graph.input, *self.model.graph.output], values)


def _would_crash(node: NodeProto) -> bool:
    return node.op_type == "BatchNormalization" and "" in node.output


# A model is run for several seeds in a row, by turns with what a pass made of it.
_program = lru_cache(maxsize=3)(Program)


class Run(NamedTuple):
    trial: Trial
    feeds: dict[str, Any]
    outputs: list[Any] | RuntimeRefusal


@dataclass
class Results:
    program: Program
    runs: dict[Trial, Run]

    def __repr__(self) -> str:
        _, feeds, outputs = next(r for r in self.runs.values() if isinstance(r.outputs, list))
        assert isinstance(outputs, list)
        return f"{listing(dict(zip(self.program.outputs, outputs, strict=True)))}{at(feeds)}"


def evaluate(data: bytes, seed: int) -> Results:
    """Raises RuntimeRefusal unless the model runs in some trial."""
    program = _program(data)
    trials = [t for t in Trial if t is not Trial.OVERRIDES or program.signature.optional]
    runs = {trial: _run(program, seed, trial) for trial in trials}
    refusals = [run.outputs for run in runs.values() if isinstance(run.outputs, RuntimeRefusal)]
    if len(refusals) == len(runs):
        raise refusals[0]
    return Results(program, runs)


def _run(program: Program, seed: int, trial: Trial) -> Run:
    feeds = program.signature.feeds(seed, trial)
    try:
        return Run(trial, feeds, program.loaded.run(feeds))
    except EndlessLoop:
        raise
    except RuntimeRefusal as refusal:
        return Run(trial, feeds, refusal)


def runs(data: bytes) -> bool:
    """Whether the model runs on positive inputs. The checker accepts many that never could."""
    try:
        program = _program(data)
        return program.keeps_its_word(_run(program, 0, Trial.POSITIVE))
    except Inconclusive:
        return False


def have_their_shapes(declared: Iterable[ValueInfoProto], values: Mapping[str, Any]) -> bool:
    """A pass may rely on what a model declares, so a model that breaks its word proves nothing."""
    symbols: dict[str, int] = {}
    for info in declared:
        shape, value = shape_of(info.type), values.get(info.name)
        if shape is None or not isinstance(value, np.ndarray):
            continue
        if len(shape) != value.ndim:
            return False
        for dim, size in zip(shape, value.shape, strict=True):
            expected = symbols.setdefault(dim, size) if isinstance(dim, str) else dim
            if expected not in (size, None, -1):
                return False
    return True


def at(feeds: dict[str, Any]) -> str:
    return f"  for {listing(feeds)}" if feeds else ""


def listing(values: dict[str, Any]) -> str:
    return ", ".join(f"{name} = {text_of(value)}" for name, value in values.items())


def text_of(value: Any) -> str:
    """A value on one line, with as many digits as tell it from its neighbours."""
    if isinstance(value, np.ndarray) and value.ndim == 0:
        return str(value[()])
    if isinstance(value, np.ndarray) and value.size > _LISTED:
        first = ", ".join(map(str, value.flat[:_LISTED]))
        return f"[{first}, ...] of shape {list(value.shape)}"
    if isinstance(value, np.ndarray | list):
        return f"[{', '.join(map(text_of, value))}]"
    return str(value)
