"""Simpler models, for shrinking a failing one."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import onnx_ir
from onnx import ModelProto, numpy_helper

from blueprinting.adapters.onnx.evaluation.results import runs
from blueprinting.adapters.onnx.generation.drafting.values import MisfitError, require
from blueprinting.adapters.onnx.generation.editing import prune, unused_names
from blueprinting.adapters.onnx.generation.models import if_sound
from blueprinting.adapters.onnx.ir.graphs import copy_of, nodes
from blueprinting.adapters.onnx.reduction.cuts import Edit, cuts, drop_last_user
from blueprinting.adapters.onnx.reduction.simplifications import shorten_names, simplifications


def smaller(original: ModelProto) -> Iterator[onnx_ir.Model]:
    """Only valid ones, and only ones that run if the original does."""
    must_run = runs(original.SerializeToString())
    # ONNX defines such a Clip, but a reader would blame the input rather than the pass.
    may_cross = _has_crossed_bounds(original)
    # A cut takes with it what it leaves unused, but what was unused before may be the trigger.
    spared = unused_names(original)
    clearings = [partial(prune, spared=spared - {name}) for name in sorted(spared)]
    pruning: list[Edit] = [prune, *cuts(original), *clearings, *simplifications(original)]
    exact: list[Edit] = [
        *(partial(drop_last_user, n) for n in range(len(original.graph.node))),
        shorten_names,
    ]
    for number, edit in enumerate([*pruning, *exact]):
        model = copy_of(original)
        with suppress(MisfitError):
            edit(model)
            if number < len(pruning):
                prune(model, spared)
            require(may_cross or not _has_crossed_bounds(model))
            if model != original and (candidate := if_sound(model, must_run=must_run)):
                yield candidate


def _has_crossed_bounds(model: ModelProto) -> bool:
    constants = {tensor.name: tensor for tensor in model.graph.initializer}
    for node in nodes(model):
        bounds = [constants[name] for name in node.input[1:] if name in constants]
        if node.op_type == "Clip" and len(bounds) == 2:
            low, high = map(numpy_helper.to_array, bounds)
            if low.size == high.size == 1 and low > high:
                return True
    return False
