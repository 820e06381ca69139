"""A graph under construction, whose nodes are typed as they are added."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from math import prod
from typing import Any, TypeVar

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, helper, numpy_helper

from blueprinting.adapters.onnx.evaluation.runtime import RuntimeRefusal, load_node
from blueprinting.adapters.onnx.generation.drafting.style import FLOAT, INT64, DType, Style
from blueprinting.adapters.onnx.generation.drafting.values import MisfitError, Value, require
from blueprinting.adapters.onnx.ir.graphs import Shape, reads
from blueprinting.adapters.onnx.verification.validity import REFUSALS

T = TypeVar("T")
MAX_ELEMENTS = 2048
MAX_RANK = 5
OPTIONAL = onnx.defs.OpSchema.FormalParameterOption.Optional

_SHORT_FORMS = {FLOAT: "value_float", INT64: "value_int", np.dtype(object): "value_string"}
_has_kernel: dict[tuple[object, ...], bool] = {}


@cache
def schema_of(op: str, opset: int) -> onnx.defs.OpSchema | None:
    try:
        schema = onnx.defs.get_schema(op, opset)
    except onnx.defs.SchemaError:
        return None
    return None if schema.deprecated else schema


@cache
def _parameters(op: str, opset: int) -> tuple[list[str], dict[str, Any]]:
    schema = schema_of(op, opset)
    if schema is None:
        raise MisfitError
    return [i.name for i in schema.inputs], {n: a.type for n, a in schema.attributes.items()}


class Scope:
    """The main graph, a subgraph (which has an `outer`), or the body of a function."""

    def __init__(
        self,
        style: Style,
        model: ModelProto,
        graph: GraphProto | None = None,
        outer: Scope | None = None,
    ) -> None:
        self.style, self.random, self.model, self.outer = style, style.random, model, outer
        self.graph = model.graph if graph is None else graph
        self.root: Scope = outer.root if outer else self
        self.is_main = graph is None
        self.depth: int = outer.depth + 1 if outer else 0
        self.own: list[Value] = []
        self.taken: set[str] = set(outer.taken) if outer else set()
        self.reserved: set[str] = set()
        """The names inside subgraphs of this one, which only other subgraphs may use again."""
        self.grow: Callable[[Scope, Value | None], Value]
        """Adds some of the model's favourite operators after a value."""
        if outer:
            self.grow = outer.grow

    # Choices

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def pick(self, choices: Sequence[T]) -> T:
        require(choices)
        return self.random.choice(choices)

    def maybe(self, *choices: T) -> T | None:
        """Half of the time nothing, so that a default applies."""
        return self.pick(choices) if self.chance(0.5) else None

    def axis(self, rank: int) -> int:
        """Counted from either end."""
        return self.from_either_end(self.pick([*range(rank), *range(rank)[-1:]]), rank)

    def axes(self, rank: int) -> list[int]:
        require(rank)
        chosen = self.random.sample(range(rank), min(rank, self.pick((1, 1, 1, 2, 2, rank))))
        return [self.from_either_end(axis, rank) for axis in chosen]

    def from_either_end(self, index: int, size: int) -> int:
        return index - size if self.chance(0.35) else index

    # Values

    def visible(self) -> list[Value]:
        return (self.outer.visible() if self.outer else []) + self.own

    def tensors(self) -> list[Value]:
        return [value for value in self.visible() if value.is_numeric]

    def name(self, prefix: str = "") -> str:
        """Free here, though a sibling scope or a function may well use it too."""
        number = len(self.taken)
        name = f"{prefix or self.style.prefix}{number}"
        if self.own and self.chance(self.style.clashing_names):
            name = f"{self.pick(self.own).name}_{self.pick((0, 1, 1, 2))}"  # as a renamer would
        while name in self.taken or name in self.root.taken or name in self.reserved:
            name = f"{prefix or self.style.prefix}{(number := number + 1)}"
        self.taken.add(name)
        return name

    def parameter(self, dtype: DType, shape: Shape) -> Value:
        """A new input of this very graph."""
        require(prod(d for d in shape if isinstance(d, int)) <= MAX_ELEMENTS)
        value = Value.of(self.name("x"), dtype, shape)
        self.graph.input.append(value.info)
        self.own.append(value)
        return value

    def input(self, dtype: DType, shape: Shape) -> Value:
        """A new input of the model, or of the function."""
        self.root.reserved |= self.taken
        return self.root.parameter(dtype, shape)

    def constant(self, values: Any, dtype: DType = INT64) -> Value:
        """In any of the forms that a constant can take."""
        data = np.asarray(values) if isinstance(values, np.ndarray) else np.array(values, dtype)
        require(data.size <= MAX_ELEMENTS)
        if self.chance(0.4):
            for value in self.visible():
                is_alike = value.shape == data.shape and value.dtype == data.dtype
                if is_alike and value.data is not None and value.data.tobytes() == data.tobytes():
                    return value
        if not self.root.is_main or self.chance(self.style.constant_nodes):
            return self.constant_node(data)
        value = Value.of(self.name("c"), data.dtype, data.shape, data)
        self.graph.initializer.append(numpy_helper.from_array(data, value.name))
        if self.is_main and data.dtype.kind in "fb" and self.chance(self.style.overridable):
            self.graph.input.append(value.info)
        self.own.append(value)
        return value

    def constant_node(self, data: NDArray[Any]) -> Value:
        has_short_form = self.style.opset >= 12 and data.dtype in _SHORT_FORMS and data.ndim < 2
        if has_short_form and data.size and self.chance(self.style.short_constants):
            form = _SHORT_FORMS[data.dtype] + "s" * data.ndim
            attribute = helper.make_attribute(form, data.tolist())
        else:
            attribute = helper.make_attribute("value", numpy_helper.from_array(data))
        value = Value.of(self.name("c"), data.dtype, data.shape, data)
        node = NodeProto(op_type="Constant", output=[value.name], attribute=[attribute])
        return self.append(node, [value])[0]

    def weights(self, dtype: DType, shape: Sequence[int]) -> Value:
        require(prod(shape) <= MAX_ELEMENTS)
        return self.constant(self.style.numbers(dtype, shape))

    def operand(self, dtype: DType, shape: Shape) -> Value:
        """A constant, a value that is there already, or a new input."""
        static = [size for size in shape if isinstance(size, int)]
        if len(static) == len(shape) and self.chance(self.style.constant_operands):
            return self.weights(dtype, static)
        alike = [v for v in self.tensors() if v.shape == shape and v.dtype == dtype]
        return self.pick(alike) if alike and self.chance(0.7) else self.input(dtype, shape)

    # Nodes

    def add(self, op: str, *inputs: Value | None, **named: Any) -> Value:
        return self.add_many(op, [True], *inputs, **named)[0]

    def add_many(
        self, op: str, outputs: Sequence[bool], *inputs: Value | None, **named: Any
    ) -> list[Value]:
        """Add a node with those of its outputs that are True.

        Each named argument becomes an attribute, an input or nothing, as the opset has it.
        `result` states the shape of an output that ONNX cannot infer.
        """
        input_names, attribute_types = _parameters(op, self.style.opset)
        node, operands = NodeProto(op_type=op), list(inputs)
        for key, given in named.items():
            if given is not None and key in attribute_types:
                plain = given.data if isinstance(given, Value) else given
                require(plain is not None)
                plain = plain.tolist() if isinstance(plain, np.ndarray) else plain
                kind: Any = int(attribute_types[key])
                node.attribute.append(helper.make_attribute(key, plain, attr_type=kind))
            elif given is not None and key in input_names:
                position = input_names.index(key)
                operands += [None] * (position + 1 - len(operands))
                operands[position] = given if isinstance(given, Value) else self.constant(given)
        if self.chance(0.1):  # an optional input can be left out, or named as ""
            schema = schema_of(op, self.style.opset)
            assert schema
            operands += [None for i in schema.inputs[len(operands) :] if i.option == OPTIONAL]
        else:
            while operands and operands[-1] is None:
                operands.pop()
        return self.place(node, operands, outputs, named.get("result"))

    def place(
        self,
        node: NodeProto,
        operands: Sequence[Value | None],
        outputs: Sequence[bool],
        result: Shape | None = None,
    ) -> list[Value]:
        """Wire up a node of the standard domain, and infer its outputs."""
        node.input[:] = [value.name if value else "" for value in operands]
        node.output[:] = [self.name() if is_wanted else "" for is_wanted in outputs]
        given = {value.name: value for value in operands if value}
        types = {name: value.type for name, value in given.items()}
        data = {
            name: numpy_helper.from_array(value.data)
            for name, value in given.items()
            if value.data is not None and value.data.size <= 2 * MAX_RANK
        }
        schema = schema_of(node.op_type, self.style.opset)
        if schema is None:
            raise MisfitError
        opsets = [helper.make_opsetid("", self.style.opset)]
        try:
            inferred = onnx.shape_inference.infer_node_outputs(
                schema, node, types, data, None, opsets
            )
        except (*REFUSALS, RuntimeError):
            raise MisfitError from None
        results = []
        for name in filter(None, node.output):
            type_ = inferred.get(name, TypeProto())
            if result is not None:
                type_ = helper.make_tensor_type_proto(type_.tensor_type.elem_type, result)
            results.append(Value.typed(name, type_))
        self._require_kernel(node, operands, results, types)
        return self.append(node, results)

    def _require_kernel(
        self,
        node: NodeProto,
        operands: Sequence[Value | None],
        results: Sequence[Value],
        types: dict[str, TypeProto],
    ) -> None:
        key = (node.op_type, self.style.opset, *(v and v.dtype for v in (*operands, *results[:1])))
        if key not in _has_kernel:
            try:
                load_node(node, types, (("", self.style.opset),))
                _has_kernel[key] = True
            except RuntimeRefusal as refusal:
                # Any other complaint is about this one node, and the finished model will show it.
                _has_kernel[key] = "implementation" not in str(refusal)
        require(_has_kernel[key])

    def append(self, node: NodeProto, results: list[Value]) -> list[Value]:
        """Add a node whose outputs are known."""
        for value in results:
            sizes = [size for size in value.shape if isinstance(size, int)]
            require(
                value.rank <= MAX_RANK
                and min(sizes, default=0) >= 0
                and prod(sizes) <= MAX_ELEMENTS
            )
        self.graph.node.append(node)
        self.own += results
        return results

    def unused(self) -> list[Value]:
        """The results of nodes that nothing reads yet."""
        used = {name for node in self.graph.node for name in reads(node)}
        used.update(info.name for info in self.graph.input)
        return [v for v in self.own if v.name not in used and v.data is None]

    def declare_types(self) -> None:
        interface = {info.name for info in (*self.graph.input, *self.graph.output)}
        self.graph.value_info.extend(
            value.info
            for value in self.own
            if value.name not in interface
            and value.data is None
            and self.chance(self.style.declared)
        )

    @contextmanager
    def attempt(self) -> Iterator[None]:
        """Take back what the block added, and go on after it, if it meets a misfit."""
        parts: list[Any] = [self.model.functions, self.root.own, self.root.graph.input]
        parts += [self.own, self.graph.node, self.graph.initializer]
        marks = [len(part) for part in parts]
        try:
            yield
        except MisfitError:
            for part, mark in zip(parts, marks, strict=True):
                del part[mark:]
