"""Models as bytes, as files and as text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path

import onnx
import onnx_ir
from onnx import ModelProto, TensorProto
from onnx_ir.serde import SerdeError

from blueprinting.adapters.onnx.ir.graphs import bodies, graphs, keep, shape_of, tensors
from blueprinting.errors import InputError, InvalidIR, Problem, describe
from blueprinting.files import read_bytes, read_text, write_file

SHOWN_ELEMENTS = 256
_DATA_FIELDS = ("raw", "float", "double", "int32", "int64", "uint64", "string")


def to_proto(model: onnx_ir.Model) -> ModelProto:
    """The model, without the declarations that only repeat an initializer's own type.

    Loading adds those, so with them a model would differ from its own copy.
    """
    try:
        proto = onnx_ir.serde.serialize_model(model)
    except SerdeError as error:
        cause = describe(unwrapped(error, SerdeError))
        raise InvalidIR(Problem(None, f"onnx_ir cannot serialize it: {cause}")) from error
    for graph in graphs(proto):
        if graph.initializer:
            _drop_repeated_types(graph)
    return proto


def _drop_repeated_types(graph: onnx.GraphProto) -> None:
    own = {tensor.name: (tensor.data_type, tuple(tensor.dims)) for tensor in graph.initializer}
    keep(
        graph.value_info,
        lambda info: (
            info.name not in own
            or own[info.name] != (info.type.tensor_type.elem_type, shape_of(info.type))
            or info.doc_string
            or info.metadata_props
        ),
    )


def from_proto(proto: ModelProto) -> onnx_ir.Model:
    return onnx_ir.serde.deserialize_model(proto)


def encode(model: onnx_ir.Model) -> bytes:
    return bytes(to_proto(model).SerializeToString(deterministic=True))


def _is_text(path: Path) -> bool:
    return path.suffix.lower() == ".onnxtxt"


def read(path: Path) -> onnx_ir.Model:
    """A .onnxtxt file, or a .onnx file with any external data beside it."""
    content = read_text(path) if _is_text(path) else read_bytes(path)
    try:
        if isinstance(content, str):
            proto = onnx.parser.parse_model(content)
        else:
            proto = ModelProto.FromString(content)
            onnx.load_external_data_for_model(proto, str(path.parent))
        if not proto.HasField("graph"):
            raise ValueError("it has no graph")
        return from_proto(proto)
    except Exception as error:  # protobuf, the parser and onnx_ir share no exception class
        inner = unwrapped(error, SerdeError)
        cause = inner.args[0] if isinstance(inner, onnx.parser.ParseError) else inner
        text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
        raise InputError(f"{path}: cannot read it as an ONNX model: {one_line(text)}") from error


def unwrapped(error: BaseException, wrapper: type[Exception]) -> BaseException:
    """onnx_ir wraps an error at each level, in words that say only where it arose."""
    while isinstance(error, wrapper) and error.__cause__:
        error = error.__cause__
    return error


def one_line(message: object) -> str:
    return " ".join(str(message).split())


def write(model: onnx_ir.Model, path: Path) -> None:
    write_file(path, _text(to_proto(model)) + "\n" if _is_text(path) else encode(model))


def show(model: onnx_ir.Model) -> str:
    """ONNX's text form, without the elements of large tensors."""
    proto = to_proto(model)
    notes = [f"# {note}" for note in _hide_large_tensors(proto)]
    return "\n".join([_text(proto), *notes])


def _text(proto: ModelProto) -> str:
    """What the text form cannot hold, and a diff may need, follows in comments."""
    notes = [f"# {note}" for note in _annotations(proto)]
    for graph in graphs(proto):
        for info in graph.value_info:
            info.ClearField("metadata_props")
        _drop_repeated_types(graph)
    # The parser reads the defaults of a function's attributes, but the printer leaves them out.
    defaults: list[str] = []
    for function in proto.functions:
        for default in function.attribute_proto:
            function.attribute.append(f"default_{len(defaults)}__")
            holder = onnx.GraphProto(node=[onnx.NodeProto(op_type="N", attribute=[default])])
            defaults.append(onnx.printer.to_text(holder).partition("N <")[2].rpartition(">")[0])
    text = onnx.printer.to_text(proto)
    for number, declaration in enumerate(defaults):
        text = text.replace(f"default_{number}__", declaration)
    text = re.sub(r"(?ms)^<\n(.*?)\n>$", lambda header: f"<{one_line(header[1])}>", text)
    lines = [line.rstrip() for line in (*text.split("\n"), *notes) if line.strip()]
    if lines[1].endswith(" {"):  # as it stands with initializers, so that diffs stay short
        lines[1:2] = [lines[1].removesuffix(" {"), "{"]
    return "\n".join(lines)


def _annotations(proto: ModelProto) -> Iterator[str]:
    for body in bodies(proto):
        parts = [(f"{node.op_type} {', '.join(node.output)}", node) for node in body.node]
        for place, part in [(body.name, body), *parts]:
            if part.doc_string:
                yield f"doc_string of {one_line(place)}: {part.doc_string!r}"
            if properties := {entry.key: entry.value for entry in part.metadata_props}:
                yield f"metadata_props of {one_line(place)}: {properties}"


def _hide_large_tensors(proto: ModelProto) -> Iterator[str]:
    for tensor in tensors(proto):
        if prod(tensor.dims) > SHOWN_ELEMENTS and tensor.data_location != TensorProto.EXTERNAL:
            for field in _DATA_FIELDS:
                tensor.ClearField(f"{field}_data")
            yield f"the {prod(tensor.dims)} elements of {tensor.name or 'a Constant'} are not shown"
