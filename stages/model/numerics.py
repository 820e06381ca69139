"""The operators in NumPy, on float64 whatever the dtype, so that stages compare tightly."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any
from zlib import crc32

import numpy as np

from stages.model.axes import AXES, Sizes
from stages.model.operators import Operator, OperatorName, terms
from stages.model.results import Array

# The part of each axis that one rank holds.
Window = Mapping[str, slice]


class Host:
    """Supplies whole tensors by name, the same for a seed at every stage.

    `parameters` overrides the values of those that it names.
    """

    def __init__(self, sizes: Sizes, seed: int, parameters: Mapping[str, Array] | None = None):
        self.sizes = sizes
        self.whole: Window = {axis: slice(0, sizes.of(axis)) for axis in AXES}
        self._seed = seed
        self._parameters = parameters or {}
        self._made: dict[tuple[str, str, str], Array] = {}

    def tensor(self, role: str, name: str, axes: str) -> Array:
        if role == "parameter" and name in self._parameters:
            return self._parameters[name]
        key = (role, name, axes)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    def _make(self, role: str, name: str, axes: str) -> Array:
        shape = tuple(map(self.sizes.of, axes))
        random = np.random.default_rng(crc32(f"{self._seed}/{role}/{name}".encode()))
        match role:
            case "parameter":
                return random.uniform(-1, 1, shape)
            case "state":
                state = random.uniform(0.5, 1, shape)
                state[..., 0] = self.tensor("parameter", name, axes.removesuffix("m"))
                return state
            case "tokens":
                return random.integers(self.sizes.vocab, size=shape).astype(float)
            case "positions":
                return np.zeros(shape) + np.arange(shape[-1])
        return random.random(shape)


def adam(gradient: Array, state: Array) -> tuple[Array, Array]:
    """The new parameter and the new state."""
    mean = 0.9 * state[..., 1] + 0.1 * gradient
    square = 0.999 * state[..., 2] + 0.001 * gradient**2
    master = state[..., 0] - 0.01 * mean / (np.sqrt(square) + 1e-8)
    return np.asarray(master), np.stack([master, mean, square], axis=-1)


def apply(operator: Operator, operands: list[Array], host: Host, window: Window) -> Array:
    """The operator's result on the part of its axes that `window` gives."""
    (inputs, result, _), constant = terms(operator.equation), operator.constant
    value: Any
    match operator.name, operands:
        case "matmul" | "sum", _:
            value = np.einsum(operator.equation, *operands)
        case "mask", _:
            noise = host.tensor("noise", operator.stream, result)
            value = noise[tuple(window[axis] for axis in result)] >= constant
        case "rotary" | "rotary_grad", [x]:
            value = _rotate(x, constant, window["s"], 1 if operator.name == "rotary" else -1)
        case "lookup", [table, ids]:
            value = _one_hot(ids, window[inputs[0][0]]) @ table
        case "lookup_grad", [dy, ids]:
            value = np.einsum("bsv,bsh->vh", _one_hot(ids, window[result[0]]), dy)
        case "pick", [logits, ids]:
            value = (logits * _one_hot(ids, window["v"])).sum(-1)
        case "cross_entropy_grad", [logits, total, ids]:
            value = constant * (np.exp(logits - total[..., None]) - _one_hot(ids, window["v"]))
        case name, _:
            value = _FORMULAS[name](constant, *operands)
    return np.asarray(value, dtype=float)


def _one_hot(ids: Array, rows: slice) -> Any:
    # An id outside this rank's rows selects nothing, so the ranks' results add up to the whole.
    return (ids[..., None] == np.arange(rows.start, rows.stop)).astype(float)


def _rotate(x: Array, base: float, positions: slice, direction: int) -> Any:
    half = x.shape[-1] // 2
    steps = direction * np.arange(positions.start, positions.stop)
    angle = steps.reshape(-1, *[1] * (x.ndim - 2)) * base ** -(np.arange(half) / max(half, 1))
    cos, sin = np.cos(angle), np.sin(angle)
    a, b, odd = x[..., :half], x[..., half : 2 * half], x[..., 2 * half :]
    return np.concatenate([a * cos - b * sin, b * cos + a * sin, odd], axis=-1)


def _row_sum(x: Array) -> Any:
    return x.sum(-1, keepdims=True)


def _centre(x: Array) -> Any:
    return x - _row_sum(x) / x.shape[-1]


def _rms(epsilon: float, x: Array) -> Any:
    return np.sqrt(_row_sum(x * x) / x.shape[-1] + epsilon)


def _rms_norm(epsilon: float, x: Array, weight: Array) -> Any:
    return x / _rms(epsilon, x) * weight


def _rms_norm_grad(epsilon: float, dy: Array, x: Array, weight: Array) -> Any:
    rms, scaled = _rms(epsilon, x), dy * weight
    unit = x / rms
    return (scaled - unit * _row_sum(scaled * unit) / x.shape[-1]) / rms


def _rms_norm_weight_grad(epsilon: float, dy: Array, x: Array) -> Any:
    return _rms_norm(epsilon, x, dy).reshape(-1, x.shape[-1]).sum(0)


def _causal_softmax(factor: float, scores: Array) -> Any:
    visible = np.where(np.tri(scores.shape[-1], dtype=bool), factor * scores, -np.inf)
    weights = np.exp(visible - visible.max(-1, keepdims=True))
    return weights / _row_sum(weights)


def _sigmoid(x: Array) -> Any:
    return 0.5 + 0.5 * np.tanh(0.5 * x)


def _gelu_gate(x: Array) -> Any:
    return _sigmoid(_GELU * (x + 0.044715 * x * x * x))


def _gelu_grad(_: float, dy: Array, x: Array) -> Any:
    gate = _gelu_gate(x)
    return dy * gate * (1 + x * (1 - gate) * _GELU * (1 + 3 * 0.044715 * x * x))


_GELU = (8 / np.pi) ** 0.5
_FORMULAS: dict[OperatorName, Callable[..., Any]] = {
    "add": lambda _, x, y: x + y,
    "multiply": lambda _, x, y: x * y,
    "scale": lambda factor, x: factor * x,
    "dropout": lambda probability, x, mask: x * mask / (1 - probability),
    "gelu": lambda _, x: x * _gelu_gate(x),
    "gelu_grad": _gelu_grad,
    "silu": lambda _, x: x * _sigmoid(x),
    "silu_grad": lambda _, dy, x: dy * _sigmoid(x) * (1 + x * _sigmoid(-x)),
    "relu": lambda _, x: np.maximum(x, 0),
    "relu_grad": lambda _, dy, x: dy * (x > 0),
    "layer_norm": lambda epsilon, x, weight, bias: _rms_norm(epsilon, _centre(x), weight) + bias,
    "layer_norm_grad": lambda epsilon, dy, x, w: _centre(
        _rms_norm_grad(epsilon, dy, _centre(x), w)
    ),
    "layer_norm_weight_grad": lambda epsilon, dy, x: _rms_norm_weight_grad(epsilon, dy, _centre(x)),
    "rms_norm": _rms_norm,
    "rms_norm_grad": _rms_norm_grad,
    "rms_norm_weight_grad": _rms_norm_weight_grad,
    "softmax": _causal_softmax,
    "softmax_grad": lambda factor, dy, y: factor * y * (dy - _row_sum(dy * y)),
    "logsumexp": lambda _, x: np.logaddexp.reduce(x, axis=-1),
}
