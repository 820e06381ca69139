"""The tensor operators that every stage computes with, and the rules that each obeys."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

from msgspec import Meta

from blueprinting import Record
from stages.model.axes import DType, Sizes, are_axes

OperatorName = Literal[
    "matmul", "add", "multiply", "scale", "sum", "mask", "dropout",
    "gelu", "gelu_grad", "silu", "silu_grad", "relu", "relu_grad",
    "layer_norm", "layer_norm_grad", "layer_norm_weight_grad",
    "rms_norm", "rms_norm_grad", "rms_norm_weight_grad",
    "softmax", "softmax_grad", "rotary", "rotary_grad", "lookup", "lookup_grad",
    "logsumexp", "pick", "cross_entropy_grad",
]  # fmt: skip


class Operator(Record):
    """What to compute, apart from its operands: `matmul` with the equation `bsh,hf->bsf`.

    `constant` is the factor, epsilon, probability or base of an operator that has one.
    Masks that share a `stream` are the same mask.
    """

    name: OperatorName
    equation: Annotated[str, Meta(max_length=48)]
    constant: Annotated[float, Meta(ge=-1e12, le=1e12)] = 0.0
    stream: str = ""

    def __str__(self) -> str:
        return f"{self.name} {self.equation}"


class Rule(NamedTuple):
    """How an operator may be used, and what it costs."""

    equations: str  # A regular expression.
    flops: int  # For each point of the equation's axes, counted from the formula in `numerics`.
    # An elementwise operator maps point to point; a row operator needs its last axis whole;
    # a gather reads only the points of its first operand that it returns.
    access: Literal["elementwise", "row", "gather", "other"]
    constants: tuple[float, float] = (0.0, 0.0)
    last_operand: DType | None = None  # Where it is not a float.


_UNARY, _BINARY = r"(\w*)->\1", r"(\w*),\1->\1"
_ROWS = r"(\w*([^b,]))"  # Samples are independent, so a row never runs along the batch.
_FACTOR, _PROBABILITY = (-4096.0, 4096.0), (0.0, 0.99)
_EPSILON, _BASE = (1e-12, 1.0), (1.0, 1e12)

RULES: dict[OperatorName, Rule] = {
    "matmul": Rule(r"\w+,\w+->\w+", 2, "other"),
    "add": Rule(r"(\w*(\w*)),\2->\1", 1, "elementwise"),
    "multiply": Rule(_BINARY, 1, "elementwise"),
    "scale": Rule(_UNARY, 1, "elementwise", _FACTOR),
    "sum": Rule(r"\w+(\w*)->\1", 1, "other"),
    "mask": Rule(r"\w+", 1, "elementwise", _PROBABILITY),  # No operands, so no arrow.
    "dropout": Rule(_BINARY, 2, "elementwise", _PROBABILITY, "bool"),
    "gelu": Rule(_UNARY, 9, "elementwise"),
    "gelu_grad": Rule(_BINARY, 18, "elementwise"),
    "silu": Rule(_UNARY, 4, "elementwise"),
    "silu_grad": Rule(_BINARY, 8, "elementwise"),
    "relu": Rule(_UNARY, 1, "elementwise"),
    "relu_grad": Rule(_BINARY, 2, "elementwise"),
    "layer_norm": Rule(_ROWS + r",\2,\2->\1", 7, "row", _EPSILON),
    "layer_norm_grad": Rule(_ROWS + r",\1,\2->\1", 13, "row", _EPSILON),
    "layer_norm_weight_grad": Rule(_ROWS + r",\1->\2", 7, "row", _EPSILON),
    "rms_norm": Rule(_ROWS + r",\2->\1", 4, "row", _EPSILON),
    "rms_norm_grad": Rule(_ROWS + r",\1,\2->\1", 9, "row", _EPSILON),
    "rms_norm_weight_grad": Rule(_ROWS + r",\1->\2", 5, "row", _EPSILON),
    "softmax": Rule(r"(\w*st)->\1", 6, "row", _FACTOR),
    "softmax_grad": Rule(r"(\w*st),\1->\1", 5, "row", _FACTOR),
    "rotary": Rule(r"(bs\w+)->\1", 3, "row", _BASE),
    "rotary_grad": Rule(r"(bs\w+)->\1", 3, "row", _BASE),
    "lookup": Rule(r"[vp]h,bs->bsh", 0, "gather", last_operand="int32"),
    "lookup_grad": Rule(r"bsh,bs->[vp]h", 0, "other", last_operand="int32"),
    "logsumexp": Rule(r"bsv->bs", 4, "other"),
    "pick": Rule(r"bsv,bs->bs", 0, "gather", last_operand="int32"),
    "cross_entropy_grad": Rule(r"bsv,bs,bs->bsv", 4, "elementwise", _FACTOR, "int32"),
}


class Terms(NamedTuple):
    """An equation, taken apart."""

    operands: tuple[str, ...]
    result: str
    axes: str  # Each letter once, in order of appearance.


@lru_cache(maxsize=1024)
def terms(equation: str) -> Terms:
    operands, arrow, result = equation.rpartition("->")
    axes = "".join(dict.fromkeys(operands.replace(",", "") + result))
    return Terms(tuple(operands.split(",")) if arrow else (), result, axes)


def axes_of(term: str) -> str:
    """The axes of the tensor that a term stands for: only equations tell `t` from `s`."""
    return term.replace("t", "s")


def matmul_flops(operator: Operator, sizes: Sizes) -> int:
    return 2 * sizes.elements(terms(operator.equation).axes) if operator.name == "matmul" else 0


@lru_cache(maxsize=4096)
def misuse(operator: Operator, operands: tuple[tuple[str, DType], ...]) -> str | None:
    """Why the operator cannot be applied to operands of these (axes, dtype), if it cannot."""
    rule, (wanted, result, axes) = RULES[operator.name], terms(operator.equation)
    every = (*wanted, result)
    if not (re.fullmatch(rule.equations, operator.equation) and all(map(are_axes, every))):
        return f"{operator.equation!r} is not an equation of {operator.name}"
    if operator.name == "matmul" and any("".join(every).count(axis) < 2 for axis in axes):
        return f"{operator}: each axis of a matmul must be in two of its three terms"
    low, high = rule.constants
    if not low <= operator.constant <= high:
        return f"{operator}: the constant {operator.constant} is not between {low} and {high}"
    given = [axes for axes, _ in operands]
    if given != [axes_of(term) for term in wanted]:
        return f"{operator} is applied to operands with the axes {given}"
    for position, (_, dtype) in enumerate(operands, 1):
        kind = rule.last_operand if position == len(operands) and rule.last_operand else "float"
        if not dtype.startswith(kind):
            return f"{operator}: operand {position} is {dtype}, not {kind}"
    return None
