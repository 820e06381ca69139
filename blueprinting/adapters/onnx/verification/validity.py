"""Whether a model is valid, and whether its callers can still call it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np
import onnx
import onnx_ir

from blueprinting.adapters.onnx.evaluation.results import evaluate
from blueprinting.adapters.onnx.ir.storage import encode, one_line
from blueprinting.errors import Inconclusive

REFUSALS = (onnx.checker.ValidationError, onnx.shape_inference.InferenceError, ValueError)


def problems(data: bytes) -> Iterator[str]:
    try:
        onnx.checker.check_model(data, full_check=True)
    except REFUSALS as error:
        yield f"onnx.checker: {one_line(error)}"


def interface_changes(source: onnx_ir.Model, target: onnx_ir.Model) -> Iterator[str]:
    before, after = source.graph, target.graph
    # A value that stands twice in the interface can only be told apart by renaming it.
    uses = Counter(value.name for value in (*before.inputs, *before.outputs))
    offered = {value.name for value in after.inputs}
    for name in (value.name for value in before.inputs if value.name in before.initializers):
        if name not in offered and uses[name] == 1:
            yield f"the input {name}, which has a default, can no longer be given"
        elif name not in after.initializers and uses[name] == 1:
            yield f"the input {name} lost its default"
    required = [[v for v in g.inputs if v.name not in g.initializers] for g in (before, after)]
    outputs = [list(g.outputs) for g in (before, after)]
    for role, (old, new) in ("input", required), ("output", outputs):
        if len(old) != len(new) or any(
            a.name != b.name and uses[a.name] == 1 for a, b in zip(old, new, strict=True)
        ):
            yield f"the {role}s changed from {_names(old)} to {_names(new)}"
            continue
        for a, b in zip(old, new, strict=True):
            if _contradicts(a, b) or (role == "input" and _turns_away(source, a, b)):
                yield f"the {role} {a.name} changed from {_type(a)} to {_type(b)}"


def _contradicts(old: onnx_ir.Value, new: onnx_ir.Value) -> bool:
    if old.type != new.type or old.shape is None or new.shape is None:
        return old.type != new.type
    return len(old.shape) != len(new.shape) or any(
        isinstance(a, int) and isinstance(b, int) and a != b
        for a, b in zip(old.shape, new.shape, strict=True)
    )


def _turns_away(source: onnx_ir.Model, old: onnx_ir.Value, new: onnx_ir.Value) -> bool:
    """Whether an input has a fixed size now, where the model used to work with another."""
    pairs = enumerate(zip(old.shape or (), new.shape or (), strict=False))
    fixed = {axis: b for axis, (a, b) in pairs if isinstance(b, int) and not isinstance(a, int)}
    if not fixed:
        return False
    shapes = []
    for seed in range(3):
        with suppress(Inconclusive):
            results = evaluate(encode(source), seed)
            good = filter(results.program.keeps_its_word, results.runs.values())
            shapes += [np.shape(run.feeds[str(old.name)]) for run in good]
    return not shapes or any(shape[axis] != fixed[axis] for shape in shapes for axis in fixed)


def _names(values: Sequence[onnx_ir.Value]) -> str:
    return f"({', '.join(str(value.name) for value in values)})"


def _type(value: onnx_ir.Value) -> str:
    return f"{value.type}{'' if value.shape is None else value.shape}"
