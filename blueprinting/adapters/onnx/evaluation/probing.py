"""Running a model node by node, several times abreast, with random rounding errors.

The spread of the samples shows how much of a result is settled by the model, and how much by luck.
"""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TypeProto,
    helper,
    numpy_helper,
)

from blueprinting.adapters.onnx.evaluation.results import have_their_shapes
from blueprinting.adapters.onnx.evaluation.rounding import EXACT, Noise
from blueprinting.adapters.onnx.evaluation.runtime import RuntimeRefusal, load_node
from blueprinting.adapters.onnx.evaluation.undefined import distance_to_a_jump, why_undefined
from blueprinting.adapters.onnx.ir.graphs import (
    Body,
    callee,
    declarations,
    input_names,
    opset_of,
    output_names,
    reads,
    specialized,
    subgraphs,
)
from blueprinting.errors import Inconclusive

MAX_ITERATIONS = 1000


class Spread(NamedTuple):
    samples: Sequence[Any]
    """The first has no added error. A value that no error reaches has only that one."""
    doubt: str | None = None
    """Why the value is not defined at all."""
    copied: bool = True
    """No arithmetic led to it, so that even the sign of a zero is settled."""

    def sample(self, number: int) -> Any:
        return self.samples[number if len(self.samples) > 1 else 0]


_ABSENT = Spread([None])
_Values = MutableMapping[str, Spread]


def probe(model: ModelProto, feeds: Mapping[str, Any], samples: int) -> list[Spread]:
    """The model's outputs."""
    given = {name: Spread([value]) for name, value in feeds.items()}
    try:
        with np.errstate(all="ignore"):
            return _Probe(model, samples).body(model.graph, given, {})
    except KeyError as name:  # the input of a pass that repairs, such as a sort
        raise Inconclusive(f"{name} is read before it is defined") from None
    except RuntimeRefusal as refusal:
        raise Inconclusive(f"it cannot be run node by node: {refusal}") from None


class _Probe:
    def __init__(self, model: ModelProto, samples: int) -> None:
        self.samples, self.random = samples, np.random.default_rng(samples)
        self.model = model
        imports = [o for owner in (*model.functions, model) for o in owner.opset_import]
        self.opsets = tuple({o.domain: o.version for o in imports}.items())
        self.opset = opset_of(model)

    def body(self, body: Body, given: Mapping[str, Spread], outer: _Values) -> list[Spread]:
        initializers = body.initializer if isinstance(body, GraphProto) else ()
        own = {tensor.name: Spread([numpy_helper.to_array(tensor)]) for tensor in initializers}
        values = ChainMap({"": _ABSENT, **own, **given}, outer)
        for node in body.node:
            results = zip(node.output, self.node(node, values), strict=False)
            values.update((name, result) for name, result in results if name)
        known = {name: spread.samples[0] for name, spread in values.maps[0].items()}
        if not have_their_shapes(declarations(body), known):
            raise Inconclusive("a value does not have its declared shape")
        return [values[name] for name in output_names(body)]

    def call(self, body: Body, arguments: Sequence[Spread], outer: _Values) -> list[Spread]:
        names = input_names(body)
        omitted = dict.fromkeys(names, _ABSENT) if isinstance(body, FunctionProto) else {}
        return self.body(body, omitted | dict(zip(names, arguments, strict=False)), outer)

    def node(self, node: NodeProto, values: _Values) -> list[Spread]:
        operands = [values[name] for name in node.input]
        try:
            if function := callee(self.model, node):
                return self.call(specialized(function, node), operands, {})
            if node.op_type == "If":
                wanted = "then_branch" if _settled(operands[0]) else "else_branch"
                return self.call(next(a.g for a in node.attribute if a.name == wanted), (), values)
            if node.op_type == "Loop":
                return self.loop(node, operands, values)
            return self.kernel(node, values)
        except RuntimeRefusal:
            raise  # it casts doubt on the whole probe, not on one value
        except Inconclusive as doubt:
            return [Spread([None], str(doubt))] * len(node.output)

    def loop(self, node: NodeProto, operands: list[Spread], values: _Values) -> list[Spread]:
        (body,) = subgraphs(node)
        limit, condition, *state = [*operands, _ABSENT][: max(2, len(operands))]
        trips, goes_on = _settled(limit), Spread([np.array(True)])
        rows: list[list[Spread]] = []
        while len(rows) != trips and (condition is _ABSENT or _settled(condition)):
            if len(rows) == MAX_ITERATIONS:
                raise Inconclusive(f"a Loop runs over {MAX_ITERATIONS} times")
            goes_on, *results = self.call(
                body, [Spread([np.array(len(rows))]), goes_on, *state], values
            )
            if condition is not _ABSENT:
                condition = goes_on
            elif not _settled(goes_on):
                raise Inconclusive("a Loop without a condition is told to stop")
            state = results[: len(state)]
            rows.append(results[len(state) :])
        if not rows:
            return state + [Spread([None], "a Loop collects nothing")] * len(node.output)
        return state + [self.stacked(column) for column in zip(*rows, strict=True)]

    def stacked(self, parts: Sequence[Spread]) -> Spread:
        _require_defined(parts)
        samples = [np.stack([part.sample(n) for part in parts]) for n in range(self.samples)]
        return Spread(samples, copied=False)

    def kernel(self, node: NodeProto, values: _Values) -> list[Spread]:
        sources = {name: values[name] for name in reads(node)}
        _require_defined(list(sources.values()))
        alone, noise = _standing_alone(node, sources), Noise(node, self.random)
        spreads = [values[name] for name in node.input]
        slots = {slot: spread for slot, spread in zip(alone.input, spreads, strict=True) if slot}
        slots |= {name: values[name] for name in reads(alone) if name not in slots}
        first = {slot: spread.samples[0] for slot, spread in slots.items()}
        loaded = load_node(alone, {slot: _type_of(v) for slot, v in first.items()}, self.opsets)
        rows = [loaded.run(first)]
        operands = [spread.samples[0] for spread in spreads]
        if doubt := why_undefined(node, operands, rows[0][0]):
            raise Inconclusive(doubt)
        is_exact = node.op_type in EXACT
        distance = distance_to_a_jump(node, operands, rows[0][0])
        if not is_exact or any(len(spread.samples) > 1 for spread in slots.values()):
            for number in range(1, self.samples):
                moved = distance_to_a_jump(node, [s.sample(number) for s in spreads], rows[0][0])
                if distance is not None and np.any(2 * abs(moved - distance) > abs(distance)):
                    raise Inconclusive(f"rounding decides the result of {node.op_type}")
                feeds = {
                    slot: noise.operand(position, spread.sample(number))
                    for position, (slot, spread) in enumerate(slots.items())
                }
                try:
                    rows.append([noise.result(value) for value in loaded.run(feeds)])
                except RuntimeRefusal:
                    raise Inconclusive(f"rounding decides whether {node.op_type} runs") from None
        copied = is_exact and all(spread.copied for spread in slots.values())
        columns = iter(zip(*rows, strict=True))
        results = [Spread(next(columns), None, copied) if name else _ABSENT for name in node.output]
        if node.op_type == "Dropout" and self.opset < 12:
            results[1:] = [Spread([None], "the mask of a Dropout before opset 12")]
        return results


def _require_defined(spreads: Sequence[Spread]) -> None:
    for spread in spreads:
        if spread.doubt:
            raise Inconclusive(spread.doubt)
        if len({getattr(sample, "shape", None) for sample in spread.samples}) > 1:
            raise Inconclusive("rounding decides a shape")


def _settled(spread: Spread) -> Any:
    """The one value that steers control flow, or None if it is left out."""
    _require_defined([spread])
    choices = {np.asarray(sample).item() for sample in spread.samples}
    if len(choices) > 1:
        raise Inconclusive("rounding decides which way control flows")
    return choices.pop()


def _standing_alone(node: NodeProto, sources: Mapping[str, Spread]) -> NodeProto:
    """The node with names by position, so that equal nodes share a session."""
    present = [name and sources[name] is not _ABSENT for name in node.input]
    return NodeProto(
        op_type=node.op_type,
        domain=node.domain,
        attribute=node.attribute,
        input=[f"#in{n}" if is_present else "" for n, is_present in enumerate(present)],
        output=[name and f"#out{n}" for n, name in enumerate(node.output)],
    )


def _type_of(value: Any) -> TypeProto:
    if isinstance(value, list) and value:
        return helper.make_sequence_type_proto(_type_of(value[0]))
    if not isinstance(value, np.ndarray):
        raise Inconclusive("the type of a value, such as an empty sequence, is not known")
    return helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(value.dtype), None)
