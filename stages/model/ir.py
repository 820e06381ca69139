"""ModelIR: tensors, operations, dataflow and effects, with no placement, device or time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Index, Ref
from stages.model.axes import Axes, DType, Sizes, are_parameter_axes
from stages.model.operators import Operator, axes_of, misuse, terms
from stages.model.results import Results, agree

MAX_LAYERS = 4096
Phase = Literal["forward", "recompute", "backward"]


class Input(Entity):
    """A tensor that the host supplies under this id."""

    role: Literal["parameter", "tokens", "positions"]
    axes: Axes

    @property
    def dtype(self) -> DType:
        return "float16" if self.role == "parameter" else "int32"

    def problems(self, index: Index) -> Iterator[str]:
        if not (are_parameter_axes(self.axes) if self.role == "parameter" else self.axes == "bs"):
            yield f"{self.axes!r} are not the axes of {self.role}"


class Operation(Entity):
    """A pure function of tensors. Layer 0 is the embedding, and the last is the output head."""

    operator: Operator
    operands: tuple[Ref[Value], ...]
    layer: Annotated[int, Meta(ge=0, le=MAX_LAYERS + 1)] = 0
    phase: Phase = "forward"

    @property
    def axes(self) -> str:
        return axes_of(terms(self.operator.equation).result)

    @property
    def dtype(self) -> DType:
        return "bool" if self.operator.name == "mask" else "float16"

    def problems(self, index: Index) -> Iterator[str]:
        operands = [index[operand] for operand in self.operands]
        if problem := misuse(self.operator, tuple((x.axes, x.dtype) for x in operands)):
            yield problem


Value = Input | Operation


class Output(Entity):
    """An effect: hand a value to the host under this id."""

    value: Ref[Value]


class Update(Entity):
    """An effect: an Adam step on a parameter, once every operation has read its old value."""

    parameter: Ref[Input]
    gradient: Ref[Operation]

    def problems(self, index: Index) -> Iterator[str]:
        parameter, gradient = index[self.parameter], index[self.gradient]
        if (parameter.axes, parameter.dtype) != (gradient.axes, gradient.dtype):
            yield f"{self.gradient} does not have the type of the parameter {self.parameter}"


Node = Input | Operation | Output | Update


def operands_of(node: Node) -> tuple[str, ...]:
    match node:
        case Operation():
            return node.operands
        case Output():
            return (node.value,)
        case Update():
            return (node.parameter, node.gradient)
    return ()


class ModelIR(IR):
    """One step of a model of `layers` Transformer layers, on a whole batch."""

    schema_name = "stages.model"
    schema_version = 1

    sizes: Sizes
    layers: Annotated[int, Meta(ge=1, le=MAX_LAYERS)]
    nodes: tuple[Node, ...]

    def problems(self, index: Index) -> Iterator[str]:
        updated, forward = set[str](), True
        for node in self.nodes:
            if isinstance(node, Operation):
                if node.layer > self.layers + 1:
                    yield f"{node.id} is in layer {node.layer}, past the head of {self.layers}"
                if node.phase == "forward" and not forward:
                    yield f"{node.id} is a forward operation after the backward sweep has begun"
                forward = node.phase == "forward"
            elif isinstance(node, Update):
                if node.parameter in updated:
                    yield f"{node.parameter} is updated twice"
                updated.add(node.parameter)

    def evaluate(self, seed: int) -> Results:
        from stages.model.reference import run

        return run(self, seed)

    def same_results(self, a: Results, b: Results) -> bool:
        return agree(a, b)
