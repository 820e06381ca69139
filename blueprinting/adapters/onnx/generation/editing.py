"""Repairs that any edit of a finished model needs."""

from __future__ import annotations

from collections.abc import Collection

import onnx
from onnx import GraphProto, ModelProto, TypeProto, helper

from blueprinting.adapters.onnx.ir.graphs import (
    Body,
    bodies,
    copy_of,
    declarations,
    defined,
    graphs,
    keep,
    nested,
    nodes,
    output_names,
    reads,
    shape_of,
)
from blueprinting.adapters.onnx.verification.validity import REFUSALS


def _inferred(model: ModelProto) -> ModelProto:
    try:
        result = onnx.shape_inference.infer_shapes(model, data_prop=True)
    except REFUSALS:
        return copy_of(model)
    for info in [info for graph in graphs(result) for info in declarations(graph)]:
        for dim in info.type.tensor_type.shape.dim:
            if dim.dim_param.startswith("unk__"):
                dim.Clear()
    return result


def _types_of_initializers(graph: GraphProto) -> dict[str, TypeProto]:
    return {t.name: helper.make_tensor_type_proto(t.data_type, t.dims) for t in graph.initializer}


def _suits_an_output(type_: TypeProto) -> bool:
    return shape_of(type_) is not None or type_.HasField("sequence_type")


def types_in(model: ModelProto) -> dict[str, TypeProto]:
    """The types in the main graph, declared or inferred, of those values that could be outputs."""
    graph = _inferred(model).graph
    types = _types_of_initializers(graph)
    return types | {i.name: i.type for i in declarations(graph) if _suits_an_output(i.type)}


def types_everywhere(model: ModelProto) -> dict[str, TypeProto]:
    """The types in every graph. Where scopes share a name, the innermost has its way."""
    return {i.name: i.type for graph in graphs(_inferred(model)) for i in declarations(graph)}


def retype(model: ModelProto) -> None:
    """Infer the declared types afresh, after an edit that may have changed them."""
    for function in model.functions:
        del function.value_info[:]
    bare = copy_of(model)
    for graph in graphs(bare):
        del graph.value_info[:]
        constants = _types_of_initializers(graph)
        for info in graph.output:
            info.ClearField("type")
            if info.name in constants:
                info.type.CopyFrom(constants[info.name])
    for graph in graphs(bare)[1:]:
        for info in graph.input[2:]:  # what a Loop carries
            info.type.tensor_type.ClearField("shape")
    for graph, fresh in zip(graphs(model), graphs(_inferred(bare)), strict=True):
        types = _types_of_initializers(fresh)
        types |= {i.name: i.type for i in reversed(declarations(fresh)) if i.type.ByteSize()}
        keep(graph.value_info, lambda info: info.name in types)  # noqa: B023 - used at once
        for info in declarations(graph):
            new = types.get(info.name, TypeProto())
            if _suits_an_output(new) or graph is not model.graph:
                info.type.CopyFrom(new)
            else:  # the checker wants a rank for each output, and the old one is the best guess
                for dim in info.type.tensor_type.shape.dim:
                    dim.Clear()


def replace_uses(body: Body, old: str, new: str) -> None:
    """In nodes, and in subgraphs, but not among the outputs of `body`."""
    for inner in nested(body):
        for node in inner.node:
            if old in node.input:
                node.input[:] = [new if name == old else name for name in node.input]


def unused_names(model: ModelProto) -> set[str]:
    """The values, and the functions, that nothing reads."""
    unused: set[str] = set()
    for body in bodies(model):
        used = {name for node in body.node for name in reads(node)}.union(output_names(body))
        results = [node.output for node in body.node]
        partly_used = {name for names in results if used.intersection(names) for name in names}
        unused.update(set(defined(body)) - used - partly_used)
    return unused | {f.name for f in model.functions} - {node.op_type for node in nodes(model)}


def prune(model: ModelProto, spared: Collection[str] = ()) -> None:
    """Remove what no output needs, apart from `spared`."""
    for root in (model.graph, *model.functions):
        for body in reversed(list(nested(root))):
            _prune(body, spared)
    needed = {name for node in model.graph.node for name in reads(node)}
    needed.update(output_names(model.graph), spared)
    keep(model.graph.input, lambda info: info.name in needed)
    drop_uncalled_functions(model, spared)


def drop_uncalled_functions(model: ModelProto, spared: Collection[str] = ()) -> None:
    for _ in range(len(model.functions)):
        called = {(node.op_type, node.overload) for node in nodes(model)}
        keep(model.functions, lambda f: (f.name, f.overload) in called or f.name in spared)  # noqa: B023


def _prune(body: Body, spared: Collection[str]) -> None:
    needed = {*output_names(body), *spared}
    for position in reversed(range(len(body.node))):
        if needed.intersection(body.node[position].output):
            needed.update(reads(body.node[position]))
        else:
            del body.node[position]
    if isinstance(body, GraphProto):
        keep(body.initializer, lambda tensor: tensor.name in needed)
    present = set(defined(body))
    keep(body.value_info, lambda info: info.name in present)
