"""Near copies of numbers, attributes and nodes: what a careless pass takes for equal."""

from __future__ import annotations

from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import AttributeProto, NodeProto, numpy_helper

from blueprinting.adapters.onnx.generation.drafting.scope import OPTIONAL, Scope, schema_of
from blueprinting.adapters.onnx.generation.drafting.style import Style, as_dtype
from blueprinting.adapters.onnx.generation.drafting.values import Value, require
from blueprinting.adapters.onnx.ir.graphs import subgraphs


def varied_array(style: Style, data: NDArray[Any]) -> NDArray[Any]:
    random, result = style.random, data.copy()
    if not data.size or data.dtype.kind not in "fiub":
        return result
    place = random.randrange(data.size)
    if data.dtype.kind == "b":
        result.flat[place] = not data.flat[place]
    elif data.dtype.kind != "f":
        # Small steps only, since it may be a size or a count of iterations.
        old = int(data.flat[place])
        result.flat[place] = as_dtype(
            random.choice((old + 1, old - 1, -old, 0, 1)) * 1.0, data.dtype
        )
    elif random.random() < 0.4:
        result = np.asarray(-data)
    elif random.random() < 0.5:
        result[...] = as_dtype(style.number(), data.dtype)
    else:
        near = float(data.flat[place]) * 1.001 + 1e-9
        result.flat[place] = as_dtype(random.choice((near, style.number())), data.dtype)
    return result


def vary_attribute(style: Style, node: NodeProto) -> None:
    """Change one attribute, drop it, or add one that was left to its default."""
    random, schema = style.random, schema_of(node.op_type, style.opset)
    given = {attribute.name for attribute in node.attribute}
    defaults = [a.default_value for _, a in sorted(schema.attributes.items())] if schema else []
    absent = [default for default in defaults if default.name and default.name not in given]
    if absent and (not given or random.random() < 0.4):
        node.attribute.append(random.choice(absent))
        attribute = node.attribute[-1]
    elif given:
        attribute = random.choice(node.attribute)
        if node.op_type != "Constant" and not attribute.ref_attr_name and random.random() < 0.15:
            node.attribute.remove(attribute)
            return
    else:
        return
    if not attribute.ref_attr_name:
        _vary(style, attribute)


def _vary(style: Style, attribute: AttributeProto) -> None:
    if attribute.type == AttributeProto.FLOAT:
        is_constant = attribute.name.startswith("value")
        factor = style.random.choice((1, 2, 0.5, 1.001))
        attribute.f = (
            float(varied_array(style, np.array(attribute.f)))
            if is_constant
            else attribute.f * factor
        )
    elif attribute.type == AttributeProto.INT and attribute.i in (0, 1):
        attribute.i = 1 - attribute.i
    elif attribute.type == AttributeProto.INT:
        attribute.i += style.random.choice((1, -1))
    elif attribute.type == AttributeProto.FLOATS:
        attribute.floats[:] = varied_array(style, np.array(attribute.floats)).tolist()
    elif attribute.type == AttributeProto.INTS:
        attribute.ints[:] = style.random.sample(list(attribute.ints), len(attribute.ints))
    elif attribute.type == AttributeProto.TENSOR:
        data = varied_array(style, numpy_helper.to_array(attribute.t))
        attribute.t.CopyFrom(numpy_helper.from_array(data))


def _nearly(s: Scope, data: NDArray[Any]) -> NDArray[Any]:
    """The same numbers, or almost. Integers may be shapes or axes, and stay as they are."""
    return varied_array(s.style, data) if data.dtype.kind == "f" and s.chance(0.7) else data


def _lookalike(s: Scope, data: NDArray[Any]) -> NDArray[Any]:
    """For a constant that nothing reads yet: perhaps the same bytes in another shape or type."""
    if data.dtype.kind in "if" and data.itemsize >= 4 and not data.any() and s.chance(0.3):
        return data.view(f"{'i' if data.dtype.kind == 'f' else 'f'}{data.itemsize}")
    return data[None] if s.chance(0.15) else _nearly(s, data)


def add_twin(s: Scope, among: int = 4) -> Value:
    """Repeat one of the last nodes, exactly or with one difference."""
    original = s.pick([node for node in s.graph.node[-among:] if not node.domain])
    require(not any(subgraphs(original)))
    known = {value.name: value for value in s.visible()}
    require(all(name in known for name in (*original.input, *original.output) if name))
    first = known[s.pick([name for name in original.output if name])]
    if first.data is not None:
        return s.constant_node(_lookalike(s, first.data))
    node = NodeProto(op_type=original.op_type, attribute=original.attribute)
    operands = [known.get(name) for name in original.input]
    outputs = [bool(name) for name in original.output]
    schema = schema_of(node.op_type, s.style.opset)
    optional = [o.option == OPTIONAL for o in schema.outputs] if schema else []
    constants = [(n, v.data) for n, v in enumerate(operands) if v and v.data is not None]
    if any(optional) and s.chance(0.7):
        outputs = [not is_optional or s.chance(0.65) for is_optional in optional]
    elif constants and s.chance(0.5):
        position, data = s.pick(constants)
        operands[position] = s.constant(_nearly(s, data))
    elif (
        len(operands) == 2 and all(v and v.dtype == first.dtype for v in operands) and s.chance(0.3)
    ):
        require(first.dtype.kind == "f")
        operands.reverse()
    elif s.chance(0.4):
        vary_attribute(s.style, node)
    results = s.place(node, operands, outputs)
    # What follows should read what only the twin has, or the difference would not matter.
    gained = [new for new, old in zip_longest(node.output, original.output) if new and not old]
    return s.pick([value for value in results if value.name in gained] or results)
