"""Edits that keep the nodes of a model, and make it easier to read."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, TensorProto, numpy_helper

from blueprinting.adapters.onnx.generation.drafting.values import require
from blueprinting.adapters.onnx.generation.editing import retype
from blueprinting.adapters.onnx.ir.graphs import (
    attributes,
    bodies,
    callee,
    declarations,
    defined,
    graphs,
    input_names,
    keep,
    nested,
    nodes,
    opset_of,
    output_names,
    rename,
    shape_of,
    tensors,
)
from blueprinting.adapters.onnx.reduction.cuts import Edit

USUAL_OPSET = 18
_Change = Callable[[NDArray[Any]], Any]


def simplifications(model: ModelProto) -> Iterator[Edit]:
    """Each leads one way only, so that reduction comes to an end."""
    yield from (_drop_declarations, _drop_annotations, _drop_unused_opsets, _drop_defaulted_inputs)
    yield _drop_unused_parameters
    for position, node in enumerate(nodes(model)):
        for index in range(len(node.attribute) * (node.op_type != "Constant")):
            yield partial(_drop_attribute, position, index)
        if len(node.input) > 1:
            yield from (partial(_drop_operand, position, n) for n in range(len(node.input)))
        if len(node.output) > 1:
            yield partial(_drop_last_output, position)
    for position, node in enumerate(model.graph.node):
        if node.op_type == "Constant":
            yield partial(_lift_constant, position)
    yield from _smaller_shapes(model)
    for other in (TensorProto.FLOAT16, TensorProto.DOUBLE, TensorProto.INT32, TensorProto.INT64):
        yield partial(_use_float, other)
    for position in range(len(tensors(model))):
        yield from (partial(_change_tensor, position, change) for change in _SIMPLER_NUMBERS)
    if opset_of(model) != USUAL_OPSET:
        yield _use_usual_opset


def _drop_declarations(model: ModelProto) -> None:
    for body in bodies(model):
        del body.value_info[:]


def _drop_annotations(model: ModelProto) -> None:
    for part in (model, *bodies(model), *nodes(model)):
        part.ClearField("doc_string")
        part.ClearField("metadata_props")
    for node in nodes(model):
        node.ClearField("name")
    model.ClearField("producer_name")
    model.ClearField("producer_version")


def _drop_unused_opsets(model: ModelProto) -> None:
    domains = {"", *(node.domain for node in nodes(model))}
    keep(model.opset_import, lambda opset: opset.domain in domains)


def _drop_defaulted_inputs(model: ModelProto) -> None:
    defaults = {tensor.name for tensor in model.graph.initializer}
    keep(model.graph.input, lambda info: info.name not in defaults)


def _drop_unused_parameters(model: ModelProto) -> None:
    for function in model.functions:
        used = {a.ref_attr_name for b in nested(function) for n in b.node for a in n.attribute}
        keep(function.attribute, used.__contains__)
        calls = [node for node in nodes(model) if callee(model, node) is function]
        for given in (function.attribute_proto, *(call.attribute for call in calls)):
            keep(given, lambda attribute: attribute.name in used)  # noqa: B023 - used at once


def _drop_attribute(position: int, index: int, model: ModelProto) -> None:
    del nodes(model)[position].attribute[index]
    retype(model)


def _drop_operand(position: int, index: int, model: ModelProto) -> None:
    del nodes(model)[position].input[index]
    retype(model)


def _drop_last_output(position: int, model: ModelProto) -> None:
    name = nodes(model)[position].output.pop()
    keep(model.graph.output, lambda info: info.name != name)
    retype(model)


def _lift_constant(position: int, model: ModelProto) -> None:
    node = model.graph.node[position]
    ((form, value),) = attributes(node).items()
    require(form == "value" or form.startswith(("value_int", "value_float")))
    if form != "value":
        value = numpy_helper.from_array(np.array(value, "i8" if "int" in form else "f4"))
    model.graph.initializer.append(value)
    model.graph.initializer[-1].name = node.output[0]
    del model.graph.node[position]


def _smaller_shapes(model: ModelProto) -> Iterator[Edit]:
    shapes = [shape_of(info.type) or () for info in model.graph.input]
    shapes += [tuple(t.dims) for t in tensors(model) if t.data_type != TensorProto.INT64]
    for rank in sorted({len(shape) for shape in shapes} - {0}, reverse=True):
        yield from (partial(_drop_axis, rank, axis) for axis in range(rank))
    for old in dict.fromkeys(size for shape in shapes for size in shape):
        for new in (1, 2, 3):
            if not isinstance(old, int) or new < old or (old, new) == (0, 1):
                yield partial(_resize, old, new, None)
                yield from (partial(_resize, old, new, n) for n in range(max(map(len, shapes))))


def _data_tensors(model: ModelProto) -> list[TensorProto]:
    """Those that do not look like a shape or a list of axes."""
    return [t for t in tensors(model) if t.data_type != TensorProto.INT64 or len(t.dims) > 1]


def _drop_axis(rank: int, axis: int, model: ModelProto) -> None:
    """From every input and constant of that rank."""
    for info in model.graph.input:
        if len(dims := info.type.tensor_type.shape.dim) == rank:
            del dims[axis]
    for tensor in _data_tensors(model):
        if len(tensor.dims) == rank and tensor.dims[axis]:
            _store(tensor, numpy_helper.to_array(tensor).take(0, axis))
    retype(model)


def _resize(old: int | str | None, new: int, axis: int | None, model: ModelProto) -> None:
    """Wherever that size stands, or only on one axis."""
    for info in model.graph.input:
        for n, size in enumerate(shape_of(info.type) or ()):
            if size == old and axis in (None, n):
                info.type.tensor_type.shape.dim[n].dim_value = new
    for tensor in _data_tensors(model):
        kept = [
            new if size == old and axis in (None, n) else size for n, size in enumerate(tensor.dims)
        ]
        if kept != list(tensor.dims):
            data = numpy_helper.to_array(tensor)[tuple(map(slice, kept))]
            _store(tensor, np.resize(data, kept))
    retype(model)


def _use_float(old: int, model: ModelProto) -> None:
    for graph in graphs(model):
        for info in declarations(graph):
            if info.type.tensor_type.elem_type == old:
                info.type.tensor_type.elem_type = TensorProto.FLOAT
    for tensor in tensors(model):
        if tensor.data_type == old:
            with np.errstate(over="ignore"):
                _store(tensor, numpy_helper.to_array(tensor).astype("f4"))


def _is_plain(data: NDArray[Any]) -> bool:
    return not data.any() or bool((data == 1).all())


def _rounded(data: NDArray[Any]) -> Any:
    return np.round(data) if data.dtype.kind == "f" else data


_SIMPLER_NUMBERS: tuple[_Change, ...] = (
    lambda data: np.zeros_like(data) if data.dtype.kind == "f" else data,
    lambda data: data if _is_plain(data) else np.ones_like(data),
    lambda data: np.full_like(data, data.flat[0]),
    _rounded,
)


def _change_tensor(position: int, change: _Change, model: ModelProto) -> None:
    tensor = tensors(model)[position]
    require(prod(tensor.dims))
    old = numpy_helper.to_array(tensor)
    require(old.dtype.kind in "fiu")
    new = np.asarray(change(old))
    require(new.tobytes() != old.tobytes())
    _store(tensor, new)
    if old.dtype.kind != "f":
        retype(model)


def _store(tensor: TensorProto, data: Any) -> None:
    tensor.CopyFrom(numpy_helper.from_array(np.asarray(data), tensor.name))


def _use_usual_opset(model: ModelProto) -> None:
    for opset in [o for owner in (model, *model.functions) for o in owner.opset_import]:
        if not opset.domain:
            opset.version = USUAL_OPSET


def shorten_names(model: ModelProto) -> None:
    """Inputs become x, constants c, outputs y and the rest t. Shared names stay shared."""
    numbers = {letter: count() for letter in "xcyt"}
    names: dict[str, str] = {}
    for body in bodies(model):
        constants = (
            [tensor.name for tensor in body.initializer] if isinstance(body, GraphProto) else []
        )
        constants += [node.output[0] for node in body.node if node.op_type == "Constant"]
        roles = ("c", constants), ("x", input_names(body)), ("y", output_names(model.graph))
        for name in defined(body):
            if name not in names:
                letter = next((letter for letter, members in roles if name in members), "t")
                names[name] = f"{letter}{next(numbers[letter]) or ''}"
    for root in (model.graph, *model.functions):
        rename(root, names)
    model.graph.name = "g"
