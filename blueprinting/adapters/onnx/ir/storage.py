"""Models as bytes, as files and as text."""

from __future__ import annotations

import re
from collections.abc import Iterator
from math import prod
from pathlib import Path

import onnx
import onnx_ir
from google.protobuf.message import EncodeError  # type: ignore[import-untyped]
from onnx import ModelProto
from onnx_ir.serde import SerdeError

from blueprinting.adapters.onnx.ir import weights
from blueprinting.adapters.onnx.ir.graphs import bodies, graphs, keep, shape_of, tensors
from blueprinting.errors import InputError, InvalidIR, LimitError, Problem, describe
from blueprinting.files import naming, read_bytes, read_text, write_file

SHOWN_ELEMENTS = 256
_LONGEST_CAUSE = 300
# For strings that are not UTF-8, and for data that does not fit its tensor's shape.
_UNPRINTABLE = (UnicodeDecodeError, onnx.shape_inference.InferenceError)
_DATA_FIELDS = ("raw", "float", "double", "int32", "int64", "uint64", "string")


def to_proto(model: onnx_ir.Model) -> ModelProto:
    """The model, without the declarations that only repeat an initializer's own type.

    Loading adds those, so with them a model would differ from its own copy.
    """
    try:
        held = weights.held_by(model)
        weights.require_to_fit(map(weights.size_of, held))
        proto = onnx_ir.serde.serialize_model(model)
    except LimitError:
        raise
    except Exception as error:  # a pass may have put anything anywhere
        cause = describe(unwrapped(error, SerdeError))
        raise InvalidIR(Problem(None, f"onnx_ir cannot serialize it: {cause}")) from error
    weights.embed(held, proto)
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
    proto = to_proto(model)
    try:
        data = bytes(proto.SerializeToString(deterministic=True))
    except (EncodeError, ValueError):  # which of the two depends on protobuf's release
        raise weights.too_large() from None
    weights.require_to_fit([len(data)])
    return data


def decode(data: bytes) -> onnx_ir.Model:
    proto = ModelProto.FromString(data)
    # `encode` embeds all data. Bytes from elsewhere must not get a file of their choosing read.
    if weights.mentions_a_file(data) and weights.external_in(proto):
        raise InputError("the model refers to external data; give its .onnx file instead")
    return from_proto(proto)


def _is_text(path: Path) -> bool:
    return path.suffix.lower() == ".onnxtxt"


def read(path: Path) -> onnx_ir.Model:
    """A .onnxtxt or .onnx file, with any external data beside it."""
    try:
        content = read_text(path) if _is_text(path) else read_bytes(path)
    except LimitError as error:
        raise LimitError(f"{error}; save its weights as external data, or use fewer") from None
    with naming(path):
        try:
            proto = _parse(content)
            weights.load(proto, path.parent)
            model = from_proto(proto)
            encode(model)  # while the file can still be named
        except InputError:
            raise
        except Exception as error:  # protobuf, the parser and onnx_ir share no exception class
            message = f"{_cause(error)}; {_fix(path, error)}"
            raise InputError(f"cannot read it as an ONNX model: {message}") from error
    return model


def _parse(content: str | bytes) -> ModelProto:
    if isinstance(content, str):
        proto = onnx.parser.parse_model(content)
    else:
        proto = ModelProto.FromString(content)
    if not proto.HasField("graph"):
        raise ValueError("it has no graph")
    if any(graph.sparse_initializer for graph in graphs(proto)):  # it would drop them in silence
        raise NotImplementedError("onnx_ir does not support sparse initializers")
    return proto


def _cause(error: Exception) -> str:
    inner = unwrapped(error, SerdeError)
    cause = inner.args[0] if isinstance(inner, onnx.parser.ParseError) else inner
    text = cause.decode(errors="replace") if isinstance(cause, bytes) else str(cause)
    if len(text) > _LONGEST_CAUSE:  # the parser quotes a whole line, however long
        text = f"{text[: _LONGEST_CAUSE // 2]} ... {text[-_LONGEST_CAUSE // 2 :]}"
    return one_line(text).rstrip(".") or type(inner).__name__


def _fix(path: Path, error: Exception) -> str:
    if isinstance(unwrapped(error, SerdeError), NotImplementedError):
        return "use a model without them"
    if _is_text(path):
        return "correct it, or write it anew with onnx.save"
    return "export it again, or fetch all of it if it is cut short or a Git LFS pointer"


def unwrapped(error: BaseException, wrapper: type[Exception]) -> BaseException:
    """onnx_ir wraps an error at each level, in words that say only where it arose."""
    while isinstance(error, wrapper) and error.__cause__:
        error = error.__cause__
    return error


def one_line(message: object) -> str:
    return " ".join(str(message).split())


def write(model: onnx_ir.Model, path: Path) -> None:
    try:
        content = _text(to_proto(model)) + "\n" if _is_text(path) else encode(model)
    except _UNPRINTABLE as error:
        message = f"ONNX's text form cannot hold this model: {_cause(error)}; write a .onnx file"
        raise InputError(f"{path}: {message}") from error
    write_file(path, content)


def show(model: onnx_ir.Model) -> str:
    """ONNX's text form, without the elements of large tensors."""
    proto = to_proto(model)
    notes = [f"# {note}" for note in _hide_large_tensors(proto)]
    try:
        text = _text(proto)
    except _UNPRINTABLE:
        text = f"# ONNX's text form cannot hold this model, so this is protobuf's\n{proto}".rstrip()
    return "\n".join([text, *notes])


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
    for tensor in tensors(proto):
        if file := weights.file_of(tensor):
            yield f"{tensor.name or 'a Constant'} is stored in {file!r}"


def _hide_large_tensors(proto: ModelProto) -> Iterator[str]:
    for tensor in tensors(proto):
        if prod(tensor.dims) > SHOWN_ELEMENTS:
            for field in _DATA_FIELDS:
                tensor.ClearField(f"{field}_data")
            yield f"the {prod(tensor.dims)} elements of {tensor.name or 'a Constant'} are not shown"
