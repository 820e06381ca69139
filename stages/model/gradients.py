"""Reverse-mode differentiation: turns a forward step into a training step."""

from __future__ import annotations

from typing import cast

from blueprinting import PassContext, RelationContext, Tag, Unsupported, claim, relation, replace
from stages.model.ir import Input, ModelIR, Node, Operation, Output, Phase, Update, Value
from stages.model.operators import Operator, OperatorName, matmul_flops, terms


def differentiate(model: ModelIR, context: PassContext) -> ModelIR:
    effects = [node for node in model.nodes if isinstance(node, Output | Update)]
    operations = [node for node in model.nodes if isinstance(node, Operation)]
    if any(operation.phase != "forward" for operation in operations):
        raise Unsupported("the model already has a backward sweep")
    match effects:
        case [Output() as output] if _is_logits(context.index[output.value]):
            sweep = _Sweep(model, context)
        case _:
            raise Unsupported("the model's only effect must be an output of logits, with axes bsv")
    sweep.add_loss(output)
    for operation in reversed(operations):
        sweep.go_back_through(operation)
    sweep.add_updates()
    return replace(model, nodes=(*(n for n in model.nodes if n is not output), *sweep.nodes))


def _is_logits(value: Value) -> bool:
    return (value.axes, value.dtype) == ("bsv", "float16")


class _Sweep:
    def __init__(self, model: ModelIR, context: PassContext) -> None:
        self.model, self.context = model, context
        self.nodes: list[Node] = []
        self.phase: Phase = "forward"
        self.gradients: dict[str, str] = {}
        self.postponed: list[tuple[Operation, int]] = []

    def add_loss(self, output: Output) -> None:
        """The mean cross-entropy of the logits against new `labels`, and its gradient."""
        logits, origin, sizes = output.value, LOSS.of(output), self.model.sizes
        labels, mean = self.context.fresh_id("labels"), 1 / sizes.elements("bs")

        def apply(name: OperatorName, equation: str, *operands: str, constant: float = 0.0) -> str:
            operator = Operator(name=name, equation=equation, constant=constant)
            return self._append(f"loss.{name}", operator, operands, self.model.layers + 1, origin)

        self.nodes.append(Input(id=labels, role="tokens", axes="bs", lineage=origin))
        total = apply("logsumexp", "bsv->bs", logits)
        right = apply("scale", "bs->bs", apply("pick", "bsv,bs->bs", logits, labels), constant=-1.0)
        each = apply("add", "bs,bs->bs", total, right)
        loss = apply("scale", "->", apply("sum", "bs->", each), constant=mean)
        self.nodes.append(Output(id=self.context.fresh_id("loss"), value=loss, lineage=origin))
        self.phase = "backward"
        self.gradients[logits] = apply(
            "cross_entropy_grad", "bsv,bs,bs->bsv", logits, total, labels, constant=mean
        )

    def go_back_through(self, operation: Operation) -> None:
        if operation.id not in self.gradients:
            return
        # Nothing in the sweep waits for a weight's gradient. Put off until the gradient of the
        # matmuls' input is complete, it can hide the collective that this gradient needs.
        if operation.operator.name != "matmul":
            self._catch_up()
        for position, operand in enumerate(operation.operands):
            value = self.context.index[operand]
            if operation.operator.name == "matmul" and isinstance(value, Input):
                self.postponed.append((operation, position))
            elif value.dtype == "float16":
                self._contribute(operation, position)

    def add_updates(self) -> None:
        self._catch_up()
        for node in self.model.nodes:
            if isinstance(node, Input) and (gradient := self.gradients.get(node.id)):
                name, origin = self.context.fresh_id(f"{node.id}.update"), UPDATED.of(node)
                self.nodes.append(
                    Update(id=name, parameter=node.id, gradient=gradient, lineage=origin)
                )

    def _catch_up(self) -> None:
        for operation, position in self.postponed:
            self._contribute(operation, position)
        self.postponed.clear()

    def _contribute(self, operation: Operation, position: int) -> None:
        operand, gradient = operation.operands[position], self.gradients[operation.id]
        name, layer, origin = f"{operand}.grad", operation.layer, ADJOINT.of(operation)
        if rule := _adjoint(operation, position, gradient):
            gradient = self._append(name, *rule, layer, origin)
        if earlier := self.gradients.get(operand):
            term = terms(operation.operator.equation).operands[position]
            add = Operator(name="add", equation=f"{term},{term}->{term}")
            gradient = self._append(name, add, (earlier, gradient), layer, origin)
        self.gradients[operand] = gradient

    def _append(
        self, hint: str, operator: Operator, operands: tuple[str, ...], layer: int, origin: Tag
    ) -> str:
        operation = Operation(
            id=self.context.fresh_id(hint),
            operator=operator,
            operands=operands,
            layer=layer,
            phase=self.phase,
            lineage=origin,
        )
        self.nodes.append(operation)
        return operation.id


def _adjoint(
    operation: Operation, position: int, dy: str
) -> tuple[Operator, tuple[str, ...]] | None:
    """How to compute one operand's gradient from the result's; None where they are the same."""
    operator, operands = operation.operator, operation.operands
    inputs, y, _ = terms(operator.equation)
    x = inputs[position]

    def use(name: str, *reads: tuple[str, str]) -> tuple[Operator, tuple[str, ...]]:
        equation = ",".join([y, *(term for _, term in reads)]) + f"->{x}"
        constant = 0.0 if name == "sum" else operator.constant
        adjoint = Operator(name=cast(OperatorName, name), equation=equation, constant=constant)
        return adjoint, (dy, *(value for value, _ in reads))

    saved = list(zip(operands, inputs, strict=True))
    match operator.name, position:
        case "matmul" | "multiply" | "dropout" as name, _:
            return use(name, saved[1 - position])
        case ("add", _) | ("layer_norm", 2):
            return None if x == y else use("sum")
        case "scale", _:
            return use("scale")
        case "gelu" | "silu" | "relu" as name, _:
            return use(f"{name}_grad", saved[0])
        case "layer_norm" | "rms_norm" as name, 0:
            return use(f"{name}_grad", *saved[:2])
        case "layer_norm" | "rms_norm" as name, 1:
            return use(f"{name}_weight_grad", saved[0])
        case "softmax", _:
            return use("softmax_grad", (operation.id, y))
        case "rotary", _:
            return use("rotary_grad")
        case "lookup", _:
            return use("lookup_grad", saved[1])
    raise Unsupported(f"{operation.id}: there is no rule to differentiate {operator.name}")


def is_backward_work(old: Operation, new: tuple[Operation, ...], context: RelationContext) -> bool:
    """Each part has the type of an operand, and reads no forward value but the operation's own."""
    types = {context.source_index[operand].axes for operand in old.operands}
    saved = {x for part in new for x in part.operands if x in context.source_index}
    return saved <= {old.id, *old.operands} and all(
        (part.phase, part.layer) == ("backward", old.layer) and part.axes in types for part in new
    )


def costs_twice(old: Operation, new: tuple[Operation, ...], context: RelationContext) -> bool:
    backward = sum(matmul_flops(part.operator, context.target.sizes) for part in new)
    return backward == 2 * matmul_flops(old.operator, context.source.sizes)


def scores_the_logits(old: Output, new: tuple[Node, ...], context: RelationContext) -> bool:
    """The loss is one number, and depends on nothing of the model but its logits."""
    made = {part.id for part in new}
    read = {x for part in new if isinstance(part, Operation) for x in part.operands}
    losses = [context.target_index[part.value].axes for part in new if isinstance(part, Output)]
    return read - made == {old.value} and losses == [""]


def updates_it_once(old: Input, new: tuple[Update, ...], context: RelationContext) -> bool:
    """With a gradient from one of its readers. Only an addition passes one on unchanged."""
    readers = context.source_index.users(old.id)
    made = {part.id for reader in readers for part in context.targets(reader.id)}
    passed_on = any(reader.operator.name in ("add", "layer_norm") for reader in readers)
    return [(x.parameter, passed_on or x.gradient in made) for x in new] == [(old.id, True)]


ADJOINT = relation(
    "adjoint",
    source=Operation,
    target=tuple[Operation, ...],
    invariant=is_backward_work,
    claims=[claim("twice-the-flops", costs_twice)],
)
LOSS = relation("loss", source=Output, target=tuple[Node, ...], invariant=scores_the_logits)
UPDATED = relation("updated", source=Input, target=tuple[Update, ...], invariant=updates_it_once)
