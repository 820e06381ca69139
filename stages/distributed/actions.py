"""What a rank can do with shards, and the type law of each action. Every later stage uses them."""

from __future__ import annotations

from functools import lru_cache
from math import prod
from typing import Literal

from blueprinting import Record, replace
from stages.distributed.mesh import Mesh, Shard
from stages.model.axes import are_parameter_axes
from stages.model.operators import RULES, Operator, axes_of, misuse, terms

Collective = Literal["all_reduce", "all_gather", "reduce_scatter", "data_all_reduce"]
MoveKind = Literal[Collective, "slice", "accumulate", "send", "receive"]
COLLECTIVES = ("all_reduce", "all_gather", "reduce_scatter", "data_all_reduce")


class Load(Record):
    """Take this rank's shard of a tensor from the host."""

    name: str
    role: Literal["parameter", "state", "tokens", "positions"]

    def __str__(self) -> str:
        return f"load {self.role}"


class Compute(Record):
    """Apply an operator, with the axis `split` of its equation cut across the tensor ranks."""

    operator: Operator
    split: str = ""

    def points(self, mesh: Mesh) -> int:
        """How many points of the equation's axes fall to one rank and microbatch."""
        return prod(mesh.length(axis, self.split) for axis in terms(self.operator.equation).axes)

    def __str__(self) -> str:
        return str(self.operator)


class Move(Record):
    """Change where or how a tensor is held, but not which tensor it is.

    Collectives join the tensor ranks, except `data_all_reduce`. `accumulate` adds up the
    microbatches in float32. The result of a `send` is a message, for one `receive`.
    """

    kind: MoveKind

    def __str__(self) -> str:
        return self.kind


class Publish(Record):
    """Hand this rank's shard of an output to the host."""

    name: str

    def __str__(self) -> str:
        return "publish"


class Adam(Record):
    """Given a gradient, a parameter and its state, update the last two in place."""

    name: str

    def __str__(self) -> str:
        return "adam"


Action = Load | Compute | Move | Publish | Adam


def move_kind(action: Action) -> MoveKind | None:
    return action.kind if isinstance(action, Move) else None


def can_split(operator: Operator, axis: str) -> bool:
    """Whether ranks that each take a part of this axis can compute the operator between them."""
    operands, _, axes = terms(operator.equation)
    in_one_row = RULES[operator.name].access == "row" and axis == operands[0][-1]
    two_sequences = axis in ("s", "t") and "t" in axes
    return axis in set(axes) and axis != "b" and not in_one_row and not two_sequences


def adds_partials(operator: Operator, operands: tuple[Shard, ...]) -> bool:
    """Partial sums that are held alike add up to a partial sum, with no collective."""
    if operator.name != "add" or "t" in operator.equation or operands[0] != operands[-1]:
        return False
    return operands[0].is_partial and operands[0].pending != "logsumexp"


def result_of(compute: Compute, operands: tuple[Shard, ...]) -> Shard:
    operator, split = compute.operator, compute.split
    if adds_partials(operator, operands):
        return operands[0]
    _, result, axes = terms(operator.equation)
    combine: Literal["sum", "logsumexp"] = "logsumexp" if operator.name == "logsumexp" else "sum"
    return Shard(
        axes=axes_of(result),
        dtype=operands[0].dtype if operands else "bool",
        split=split if split in result else "",
        pending="" if split in result else combine,
        summed="microbatch" if "b" in axes and "b" not in result else "",
    )


@lru_cache(maxsize=4096)
def mistyped(
    action: Action, operands: tuple[Shard, ...], result: Shard | None, mesh: Mesh
) -> str | None:
    """Why the action does not turn these shards into that one, if it does not.

    Where no action of a program is mistyped, the shards of each tensor rebuild it.
    """
    if isinstance(action, Compute):
        if problem := misuse(action.operator, tuple((x.axes, x.dtype) for x in operands)):
            return problem
        fits = _fits_operator(action, operands, mesh) and result == result_of(action, operands)
    else:
        fits = _fits_action(action, operands, result, mesh)
    if not fits:
        return f"{action} cannot turn {list(operands)} into {result}"
    if result and (split := result.split):
        whole = split == "b" or result.pending or result.axes.count(split) != 1
        if whole or not mesh.divides(split):
            return f"{result} cannot be split over {mesh.tensor} tensor ranks"
    return None


def _fits_operator(compute: Compute, operands: tuple[Shard, ...], mesh: Mesh) -> bool:
    operator, split = compute.operator, compute.split
    if split and not (can_split(operator, split) and mesh.divides(split)):
        return False
    return (adds_partials(operator, operands) or not any(x.is_partial for x in operands)) and all(
        shard.split == (split if split in term else "")
        for shard, term in zip(operands, terms(operator.equation).operands, strict=True)
    )


def _fits_action(action: Action, operands: tuple[Shard, ...], y: Shard | None, mesh: Mesh) -> bool:
    match action, operands, y:
        case Load(), (), Shard(axes=axes, dtype=dtype, is_partial=False):
            if action.role == "parameter":
                return dtype == "float16" and are_parameter_axes(axes)
            if action.role == "state":
                return dtype == "float32" and axes[-1:] == "m" and are_parameter_axes(axes[:-1])
            return (axes, dtype) == ("bs", "int32")
        case Move(), (x,), Shard() as result:
            return result == moved(action.kind, x, result.split, mesh)
        case Publish(), (x,), None:
            return not x.is_partial
        case Adam(), (gradient, parameter, state), None:
            like_it = replace(parameter, axes=parameter.axes + "m", dtype="float32")
            return state == like_it and gradient in (parameter, replace(parameter, dtype="float32"))
    return False


def moved(kind: MoveKind, x: Shard, split: str, mesh: Mesh) -> Shard | None:
    """What a move makes of `x`, or None if it does not apply. Some cut the axis `split`."""
    match kind:
        case "all_reduce" if x.pending:
            return replace(x, pending="")
        case "reduce_scatter" if x.pending and split:
            return replace(x, pending="", split=split)
        case "all_gather" if x.split:
            return replace(x, split="")
        case "slice" if split and not x.split:
            return replace(x, split=split)
        case "accumulate" if x.summed == "microbatch":
            return replace(x, dtype="float32", summed="replica" if mesh.data > 1 else "")
        case "data_all_reduce" if x.summed == "replica":
            return replace(x, summed="")
        case "send" | "receive":
            return x
    return None
