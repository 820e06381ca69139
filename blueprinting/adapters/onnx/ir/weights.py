"""The data of tensors, which may lie in other files, and may be too much for protobuf."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from pathlib import Path

import onnx_ir
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto
from onnx.checker import MAXIMUM_PROTOBUF
from onnx.external_data_helper import load_external_data_for_tensor
from onnx_ir import AttributeType, ExternalTensor, TensorProtocol

from blueprinting.errors import InputError, InvalidIR, LimitError, Problem, describe


def too_large() -> LimitError:
    return LimitError(
        "with its weights the model is over protobuf's limit of 2 GiB; "
        "use a smaller one, such as a few of its layers"
    )


def require_to_fit(sizes: Iterable[int]) -> None:
    if sum(sizes) > MAXIMUM_PROTOBUF:
        raise too_large()


def size_of(tensor: TensorProtocol) -> int:
    """By its shape, so that nothing is loaded or computed. Strings have no fixed width."""
    try:
        return tensor.nbytes
    except TypeError:
        return 0


def load(proto: ModelProto, folder: Path) -> None:
    """Bring in the external data of a file's model. onnx refuses any that lies outside `folder`."""
    tensors = external_in(proto)
    sizes = [size_of(onnx_ir.serde.deserialize_tensor(tensor)) for tensor in tensors]
    for tensor, size in zip(tensors, sizes, strict=True):
        if "length" not in _place(tensor):  # or onnx would read on to the end of the file
            tensor.external_data.add(key="length", value=str(size))
    require_to_fit(int(_place(tensor)["length"]) for tensor in tensors)
    for tensor in tensors:
        try:
            load_external_data_for_tensor(tensor, str(folder))
        except Exception as error:  # onnx's own class, OSError or ValueError
            raise InputError(
                f"cannot read its external data: {str(error).rstrip('.')}; "
                f"put a whole copy of {file_of(tensor)} beside it, not a link"
            ) from error


def embed(held: list[TensorProtocol], proto: ModelProto) -> None:
    """Copy the data of the external ones among `held_by(model)` into that model's proto.

    `external_data` stays as a note, which runtimes ignore. So moving a tensor out is a change.
    """
    if sources := [tensor for tensor in held if isinstance(tensor, ExternalTensor)]:
        for source, tensor in zip(sources, external_in(proto), strict=True):
            try:
                tensor.raw_data = data = source.tobytes()
                if len(data) < source.nbytes:
                    raise ValueError(f"{source.location} holds too few bytes")
            except (OSError, ValueError) as error:
                message = f"the external data of {source.name} cannot be read: {describe(error)}"
                raise InvalidIR(Problem(None, message)) from error
            tensor.ClearField("data_location")


def mentions_a_file(data: bytes) -> bool:
    """A quick test that is never wrongly False, since every external tensor has this key."""
    return b"location" in data


def lies_in_files(model: onnx_ir.Model) -> bool:
    return any(isinstance(tensor, ExternalTensor) for tensor in held_by(model))


def file_of(tensor: TensorProto) -> str | None:
    return _place(tensor).get("location")


def _place(tensor: TensorProto) -> dict[str, str]:
    return {entry.key: entry.value for entry in tensor.external_data}


# The two walks below meet the same tensors in the same order. onnx's and onnx_ir's own each leave
# out some of those in functions.


def held_by(model: onnx_ir.Model) -> list[TensorProtocol]:
    found = list(_held_by_graph(model.graph))
    for function in model.functions.values():
        found += _held_by_attributes(function.attributes.values())
        found += _held_by_nodes(function)
    return found


def _held_by_graph(graph: onnx_ir.Graph) -> Iterator[TensorProtocol]:
    constants = (value.const_value for value in graph.initializers.values())
    yield from (tensor for tensor in constants if tensor is not None)
    yield from _held_by_nodes(graph)


def _held_by_nodes(nodes: Iterable[onnx_ir.Node]) -> Iterator[TensorProtocol]:
    return _held_by_attributes(a for node in nodes for a in node.attributes.values())


def _held_by_attributes(attributes: Iterable[onnx_ir.Attr]) -> Iterator[TensorProtocol]:
    for attribute in (attribute for attribute in attributes if attribute.value is not None):
        match attribute.type:
            case AttributeType.TENSOR:
                yield attribute.value
            case AttributeType.TENSORS:
                yield from attribute.value
            case AttributeType.GRAPH:
                yield from _held_by_graph(attribute.value)
            case AttributeType.GRAPHS:
                for graph in attribute.value:
                    yield from _held_by_graph(graph)


def external_in(proto: ModelProto) -> list[TensorProto]:
    found = list(_in_graph(proto.graph))
    for function in proto.functions:
        found += _in_attributes(function.attribute_proto)
        found += _in_nodes(function.node)
    return [tensor for tensor in found if tensor.data_location == TensorProto.EXTERNAL]


def _in_graph(graph: GraphProto) -> Iterator[TensorProto]:
    yield from graph.initializer
    yield from _in_nodes(graph.node)


def _in_nodes(nodes: Iterable[NodeProto]) -> Iterator[TensorProto]:
    return _in_attributes(attribute for node in nodes for attribute in node.attribute)


def _in_attributes(attributes: Iterable[AttributeProto]) -> Iterator[TensorProto]:
    for attribute in attributes:
        yield from [attribute.t] if attribute.HasField("t") else attribute.tensors
        for graph in [attribute.g] if attribute.HasField("g") else attribute.graphs:
            yield from _in_graph(graph)
