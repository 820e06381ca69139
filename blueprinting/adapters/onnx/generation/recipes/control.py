"""Subgraphs and model-local functions."""

from __future__ import annotations

from onnx import AttributeProto, FunctionProto, GraphProto, NodeProto, helper

from blueprinting.adapters.onnx.generation.drafting.scope import Scope
from blueprinting.adapters.onnx.generation.drafting.style import BOOL, INT64
from blueprinting.adapters.onnx.generation.drafting.values import Value, require
from blueprinting.adapters.onnx.generation.recipes.catalogue import recipe
from blueprinting.adapters.onnx.ir.graphs import nested

MAX_DEPTH = 2
DOMAIN = "local"


def _inner(s: Scope, name: str) -> Scope:
    require(s.depth < MAX_DEPTH)
    return Scope(s.style, s.model, GraphProto(name=name), s)


def _like(inner: Scope, x: Value) -> Value:
    """A value that `inner` itself defines, with the type of `x`."""
    last = x
    for _ in range(inner.pick((0, 1, 1, 2, 3))):
        last = inner.grow(inner, last)
    taken = {info.name for info in (*inner.graph.input, *inner.graph.output)}
    alike = [v for v in inner.own if v.type == x.type and v.name not in taken]
    if alike and None not in x.shape and inner.chance(0.9):
        return alike[-1]
    static = [size for size in x.shape if isinstance(size, int)]
    if len(static) == x.rank and inner.chance(0.3):
        constant = inner.weights(x.dtype, static)
        is_own = inner.own and inner.own[-1] is constant
        return (
            constant if is_own and constant.name not in taken else inner.add("Identity", constant)
        )
    return inner.add("Identity", x)


def _closed(inner: Scope) -> AttributeProto:
    inner.declare_types()
    around = inner.outer
    while around:
        around.reserved |= inner.taken
        around = around.outer
    return helper.make_attribute(inner.graph.name, inner.graph)


def _condition(s: Scope, x: Value) -> Value:
    if s.chance(0.75) or x.dtype == BOOL or 0 in x.shape:
        return s.operand(BOOL, s.pick([(), (), (1,)]))
    measure = s.add("Size", x) if s.chance(0.5) else s.add("ReduceMax", x, keepdims=0)
    return s.add("Greater", measure, s.constant(2, measure.dtype))


@recipe("If", "control control")
def branch(s: Scope, op: str, x: Value) -> Value:
    condition = _condition(s, x)
    models = [x, *(s.pick(s.tensors()) for _ in range(s.chance(0.3)))]
    node = NodeProto(op_type=op, input=[condition.name])
    for name in ("then_branch", "else_branch"):
        inner = _inner(s, name)
        for model in models:
            inner.graph.output.append(_like(inner, model).info)
        node.attribute.append(_closed(inner))
    results = [Value.of(s.name(), model.dtype, model.shape) for model in models]
    node.output.extend(value.name for value in results)
    return s.append(node, results)[0]


@recipe("Loop", "control")
def loop(s: Scope, op: str, x: Value) -> Value:
    trips = s.pick((0, 1, 2, 3))
    inputs = [s.constant(trips).name, s.constant(True, BOOL).name if s.chance(0.6) else "", x.name]
    inner = _inner(s, "body")
    inner.parameter(INT64, ())
    goes_on, state = inner.parameter(BOOL, ()), inner.parameter(x.dtype, x.shape)
    inner.graph.output.append((goes_on if s.chance(0.2) else inner.add("Identity", goes_on)).info)
    inner.graph.output.append(_like(inner, state).info)
    shapes = [x.shape]
    if trips and s.chance(0.4):
        inner.graph.output.append(_like(inner, state).info)
        shapes.append((None, *x.shape))
    body = _closed(inner)
    results = [Value.of(s.name(), x.dtype, shape) for shape in shapes]
    outputs = [value.name for value in results]
    return s.append(NodeProto(op_type=op, input=inputs, output=outputs, attribute=[body]), results)[
        0
    ]


@recipe("function", "control control")
def call(s: Scope, op: str, x: Value) -> Value:
    """Define a function, and call it up to twice."""
    require(s.depth < MAX_DEPTH)
    inner = Scope(s.style, s.model, GraphProto())
    inner.grow, inner.depth = s.grow, s.depth + 1
    last = inner.parameter(x.dtype, x.shape)
    for _ in range(s.pick((1, 1, 2, 3))):
        last = inner.grow(inner, last)
    results = [value for value in inner.unused() if value.is_tensor][-2:]
    require(results)
    function = _function(inner, results)
    parameters = {value.name: value for value in inner.own}
    result = x
    for _ in range(0 if s.chance(s.style.dead) else s.pick((1, 1, 2))):
        rest = [parameters[name] for name in function.input[1:]]
        # A size that is unknown says nothing of how a second argument must match the first.
        require(all(None not in value.shape for value in rest))
        arguments = [x, *(s.operand(value.dtype, value.shape) for value in rest)]
        outputs = [Value.of(s.name(), value.dtype, value.shape) for value in results]
        node = NodeProto(op_type=function.name, domain=DOMAIN, overload=function.overload)
        node.input.extend(value.name for value in arguments)
        node.output.extend(value.name for value in outputs)
        node.attribute.extend(_passed(s, function))
        result = s.append(node, outputs)[-1]
        if result.type == x.type and None not in x.shape and s.chance(0.5):
            x = result
    _drop_some_defaults(s, function)
    s.model.functions.append(function)
    return result


def _function(inner: Scope, results: list[Value]) -> FunctionProto:
    number, is_overload = len(inner.model.functions), inner.depth == 1 and inner.chance(0.2)
    inner.declare_types()
    function = FunctionProto(
        name="f" if is_overload else f"f{number}",
        domain=DOMAIN,
        input=[info.name for info in inner.graph.input],
        output=[value.name for value in results],
        node=inner.graph.node,
        value_info=inner.graph.value_info,
        opset_import=[helper.make_opsetid("", inner.style.opset)],
    )
    if is_overload:
        function.overload = f"o{number}"
    inside = [node for body in nested(function) for node in body.node]
    if any(node.domain for node in inside):
        function.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    for attribute in [attribute for node in inside for attribute in node.attribute]:
        if not attribute.HasField("g") and inner.chance(0.4):
            default = function.attribute_proto.add()
            default.CopyFrom(attribute)
            default.name = f"a{len(function.attribute_proto)}"
            attribute.CopyFrom(
                AttributeProto(name=attribute.name, type=attribute.type, ref_attr_name=default.name)
            )
    return function


def _passed(s: Scope, function: FunctionProto) -> list[AttributeProto]:
    """Attributes for one call. Only floats vary, since they seldom decide a shape."""
    return [
        helper.make_attribute(default.name, default.f * s.pick((1, 2, 0.5)))
        if default.type == AttributeProto.FLOAT
        else default
        for default in function.attribute_proto
        if s.chance(0.7)
    ]


def _drop_some_defaults(s: Scope, function: FunctionProto) -> None:
    """An attribute that every call passes needs no default."""
    identity = (function.name, function.overload)
    calls = [node for node in s.graph.node if (node.op_type, node.overload) == identity]
    for position, default in reversed(list(enumerate(function.attribute_proto))):
        if all(default.name in [a.name for a in node.attribute] for node in calls) and s.chance(
            0.6
        ):
            function.attribute.append(default.name)
            del function.attribute_proto[position]
