"""Running a pass or a function, and weighing its `modified` flag."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import onnx_ir
from onnx import GraphProto, ModelProto
from onnx_ir.passes import PassError, PassResult, PreconditionError

from blueprinting.adapters.onnx.ir.graphs import bodies, keep
from blueprinting.adapters.onnx.ir.storage import to_proto, unwrapped
from blueprinting.errors import Unsupported
from blueprinting.ir.adapter import Applied

ForeignPass = Callable[[onnx_ir.Model], Any]


def apply(foreign_pass: ForeignPass, model: onnx_ir.Model) -> Applied[onnx_ir.Model]:
    """The output, with the pass's flag where the bytes may be held against it."""
    before = to_proto(model)
    result = _call(foreign_pass, model)
    if not isinstance(result, PassResult):
        # A function that edits in place returns nothing, or a count of its edits.
        return Applied(model if result is None or isinstance(result, int) else result)
    if not isinstance(result.model, onnx_ir.Model):
        return Applied(result.model)
    after = to_proto(result.model)
    if after.SerializeToString() != before.SerializeToString():
        is_binding = result.modified or _program(before) != _program(after)
    else:
        # It may have changed what no file holds, such as a value's `meta`. But if it says so
        # again, then no loop that waits for it to settle would ever end.
        is_binding = not result.modified or _call(foreign_pass, result.model).modified
    return Applied(result.model, bool(result.modified) if is_binding else None)


def _call(foreign_pass: ForeignPass, model: onnx_ir.Model) -> Any:
    try:
        return foreign_pass(model)
    except (PassError, PreconditionError) as wrapped:
        error = unwrapped(wrapped, PassError)
    if isinstance(error, PreconditionError):
        raise Unsupported(": ".join(str(e) for e in (error, error.__cause__) if e)) from error
    raise error


def _program(model: ModelProto) -> bytes:
    """Strip the model of inferred types and of the order of its initializers, and encode it.

    Passes note types in passing, and owe nobody a `modified` for that.
    """
    for body in bodies(model):
        keep(body.value_info, lambda info: info.doc_string or info.metadata_props)
        for info in body.value_info:
            info.ClearField("type")
        if isinstance(body, GraphProto):
            body.initializer.sort(key=lambda tensor: tensor.name)
            for info in (*body.input, *body.output):
                info.ClearField("type")  # the main graph's are held to the interface
    return bytes(model.SerializeToString())
