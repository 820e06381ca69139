"""Walking and editing ONNX protos, with their subgraphs and functions."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, MutableSequence
from typing import Any, TypeVar

from onnx import (
    FunctionProto,
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    TypeProto,
    ValueInfoProto,
    helper,
)

T = TypeVar("T")
Body = GraphProto | FunctionProto
Shape = tuple[int | str | None, ...]
"""Each dimension is a size, a symbol, or unknown."""


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute:
        if attribute.HasField("g"):
            yield attribute.g
        yield from attribute.graphs


def nested(body: Body) -> Iterator[Body]:
    """`body` and every graph inside it."""
    yield body
    for node in body.node:
        if node.attribute:
            for graph in subgraphs(node):
                yield from nested(graph)


def bodies(model: ModelProto) -> list[Body]:
    return [body for root in (model.graph, *model.functions) for body in nested(root)]


def graphs(model: ModelProto) -> list[GraphProto]:
    return [body for body in bodies(model) if isinstance(body, GraphProto)]


def nodes(model: ModelProto) -> list[NodeProto]:
    return [node for body in bodies(model) for node in body.node]


def tensors(model: ModelProto) -> list[TensorProto]:
    """The initializers, and the tensors in attributes."""
    found = [tensor for graph in graphs(model) for tensor in graph.initializer]
    return found + [a.t for node in nodes(model) for a in node.attribute if a.HasField("t")]


def input_names(body: Body) -> list[str]:
    return [entry if isinstance(entry, str) else entry.name for entry in body.input]


def output_names(body: Body) -> list[str]:
    return [entry if isinstance(entry, str) else entry.name for entry in body.output]


def defined(body: Body) -> list[str]:
    """The names that `body` itself gives a value, in order."""
    names = input_names(body)
    if isinstance(body, GraphProto):
        names += [tensor.name for tensor in body.initializer]
    names += [name for node in body.node for name in node.output if name]
    return list(dict.fromkeys(names))


def reads(node: NodeProto) -> list[str]:
    """The node's inputs, then what its subgraphs take from outside."""
    names = [name for name in node.input if name]
    for graph in subgraphs(node):
        own = set(defined(graph))
        used = [name for inner in graph.node for name in reads(inner)] + output_names(graph)
        names += [name for name in used if name not in own]
    return list(dict.fromkeys(names))


def attributes(node: NodeProto) -> dict[str, Any]:
    return {a.name: helper.get_attribute_value(a) for a in node.attribute if not a.ref_attr_name}


def shape_of(type_: TypeProto) -> Shape | None:
    """None for a tensor of unknown rank, and for anything but a tensor."""
    if not type_.tensor_type.HasField("shape"):
        return None
    dims = type_.tensor_type.shape.dim
    return tuple(d.dim_value if d.HasField("dim_value") else d.dim_param or None for d in dims)


def declarations(body: Body) -> list[ValueInfoProto]:
    interface = [*body.input, *body.output] if isinstance(body, GraphProto) else []
    return [*interface, *body.value_info]


def opset_of(model: ModelProto) -> int:
    return next((o.version for o in model.opset_import if o.domain in ("", "ai.onnx")), 0)


def copy_of(model: ModelProto) -> ModelProto:
    copy = ModelProto()
    copy.CopyFrom(model)
    return copy


def keep(items: MutableSequence[T], wanted: Callable[[T], object]) -> None:
    """Filter a repeated field in place."""
    for position in reversed(range(len(items))):
        if not wanted(items[position]):
            del items[position]


def rename(body: Body, names: Mapping[str, str]) -> None:
    """Rename definitions and uses alike, in every scope."""
    for inner in nested(body):
        lists = [names_ for node in inner.node for names_ in (node.input, node.output)]
        named: list[ValueInfoProto | TensorProto] = [*declarations(inner)]
        if isinstance(inner, GraphProto):
            named += inner.initializer
        else:
            lists += [inner.input, inner.output]
        for entries in lists:
            entries[:] = [names.get(name, name) for name in entries]
        for entry in named:
            entry.name = names.get(entry.name, entry.name)


def specialized(function: FunctionProto, call: NodeProto) -> FunctionProto:
    """The function with the attributes of one call filled in."""
    given = {a.name: a for a in (*function.attribute_proto, *call.attribute)}
    result = FunctionProto()
    result.CopyFrom(function)
    for node in [node for body in nested(result) for node in body.node]:
        for position, attribute in reversed(list(enumerate(node.attribute))):
            if attribute.ref_attr_name in given:
                name = attribute.name
                attribute.CopyFrom(given[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                del node.attribute[position]
    return result


def callee(model: ModelProto, node: NodeProto) -> FunctionProto | None:
    wanted = (node.domain, node.op_type, node.overload)
    return next((f for f in model.functions if (f.domain, f.name, f.overload) == wanted), None)
