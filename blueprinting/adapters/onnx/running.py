"""Running a pass or a function, and holding it to what it says of itself."""

from __future__ import annotations

from collections.abc import Callable
from inspect import ismethod
from typing import Any

import onnx_ir
from onnx import GraphProto, ModelProto
from onnx_ir.passes import PassBase, PassError, PassResult, PreconditionError

from blueprinting.adapters.onnx.ir import weights
from blueprinting.adapters.onnx.ir.graphs import bodies, graphs, keep
from blueprinting.adapters.onnx.ir.storage import decode, encode, one_line
from blueprinting.adapters.onnx.watching import Watch
from blueprinting.errors import InvalidIR, Unsupported
from blueprinting.ir.adapter import Applied
from blueprinting.passes.violations import Violation

ForeignPass = Callable[[onnx_ir.Model], Any]


def apply(foreign_pass: ForeignPass, model: onnx_ir.Model) -> Applied[onnx_ir.Model]:
    """The output, with the pass's flag where the bytes may be held against it."""
    before = encode(model)
    watch = Watch(before)
    result = _call(foreign_pass, model, watch)
    if isinstance(foreign_pass, PassBase) and not foreign_pass.changes_input:
        _require_untouched(model, before)
    if isinstance(result, PassResult):
        output, modified = result.model, bool(result.modified)
    else:  # a function that edits in place returns nothing, or a count of its edits
        output, modified = model if result is None or isinstance(result, int) else result, None
    if not isinstance(output, onnx_ir.Model):
        return Applied(output)
    try:
        after = encode(output)
    except InvalidIR:
        return Applied(output)  # for the transaction to refuse as an output
    incidental = after != before and watch.is_incidental(after)
    has_moved_data = weights.mentions_a_file(after) and weights.lies_in_files(output)
    if after == before:
        # It may have changed what the bytes do not hold, such as a value's `meta`. But if it says
        # so again, then no loop that waits for it to settle would ever end.
        if modified and (has_moved_data or not _call(foreign_pass, output, Watch(after)).modified):
            modified = None
    elif modified is False and _program(before) == _program(after):
        # Passes note types in passing, and owe nobody a `modified` for that.
        modified, incidental = None, True
    if has_moved_data:
        output = decode(after)  # the pass's next run may overwrite those files
    return Applied(output, modified, incidental)


def _call(foreign_pass: ForeignPass, model: onnx_ir.Model, watch: Watch) -> Any:
    try:
        with watch.installed():
            return _rebound(foreign_pass)(model)
    except (PassError, PreconditionError) as wrapped:
        chain: list[BaseException] = [wrapped]
    while isinstance(chain[-1], PassError) and chain[-1].__cause__:
        chain.append(chain[-1].__cause__)
    error = chain[-1]
    if not isinstance(error, PreconditionError):
        raise error
    reason = one_line(": ".join(str(e) for e in (error, error.__cause__) if e))
    for passes in filter(None, map(watch.late_failures.get, chain)):
        earlier, later = (type(pass_).__name__ for pass_ in passes)
        raise Violation(
            f"{later} refused the model that {earlier} left ({reason}); "
            "only the first pass of a pipeline may decline an input"
        ) from error
    raise Unsupported(reason) from error


def _rebound(foreign_pass: Any) -> Any:
    """A method that was bound before the watch began, as in `adopt(rules.apply_to_model)`."""
    is_rule_set = ismethod(foreign_pass) and foreign_pass.__name__ == "apply_to_model"
    return foreign_pass.__self__.apply_to_model if is_rule_set else foreign_pass


def _require_untouched(model: onnx_ir.Model, before: bytes) -> None:
    try:
        now = encode(model)
    except InvalidIR:
        now = b""
    if now != before and _in_order(now) != _in_order(before):
        raise Violation(
            "it edited the model that it was given, though its changes_input is False; "
            "edit a model.clone(), or make it an InPlacePass"
        )


def _in_order(data: bytes) -> bytes:
    """onnx_ir's CheckerPass, for one, takes large initializers out and puts them back last."""
    model = ModelProto.FromString(data)
    for graph in graphs(model):
        graph.initializer.sort(key=lambda tensor: tensor.name)
    return bytes(model.SerializeToString())


def _program(data: bytes) -> bytes:
    """The model without its inferred types and the order of its initializers."""
    model = ModelProto.FromString(_in_order(data))
    for body in bodies(model):
        keep(body.value_info, lambda info: info.doc_string or info.metadata_props)
        for info in body.value_info:
            info.ClearField("type")
        if isinstance(body, GraphProto):
            for info in (*body.input, *body.output):
                info.ClearField("type")  # the main graph's are held to the interface
    return bytes(model.SerializeToString())
