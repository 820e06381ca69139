"""Models of any size, with something in them for the usual passes to do."""

from __future__ import annotations

import onnx_ir
from onnx import parser

from blueprinting.adapters.onnx.ir.storage import from_proto

_STEPS = (
    "{y} = Add ({x}, k{n})",
    "{y} = Relu ({x})",
    "{y} = Identity ({x})",
    "{y} = Mul ({x}, one)",
    "unused{n} = Neg ({x})\n{y} = Neg ({x})",
    "c{n} = Constant <value = float[2] {{1, {n}}}> ()\n{y} = Sub ({x}, c{n})",
    "{y} = Transpose <perm = [1, 0]> ({x})",
    "{y} = Transpose <perm = [1, 0]> ({x})",
)
_NODES_A_STEP = 10 / 8


def deep(size: int) -> onnx_ir.Model:
    """One chain."""
    count = _steps(size)
    return _model([f"v{n - 1}" if n else "x" for n in range(count)], [count - 1])


def wide(size: int) -> onnx_ir.Model:
    """One input with many users, each of them an output."""
    count = _steps(size)
    return _model(["x"] * count, list(range(count)))


def _steps(size: int) -> int:
    return max(1, round(size / _NODES_A_STEP))


def _model(sources: list[str], outputs: list[int]) -> onnx_ir.Model:
    lines = [_STEPS[n % len(_STEPS)].format(x=x, y=f"v{n}", n=n) for n, x in enumerate(sources)]
    weights = [f"float k{n} = {{{n // 16}}}" for n in range(0, len(sources), len(_STEPS))]
    results = ", ".join(f"float[2,2] v{n}" for n in outputs)
    text = "\n".join(
        [
            '<ir_version: 10, opset_import: ["" : 18]>',
            f"g (float[2,2] x) => ({results}) <float one = {{1}}, {', '.join(weights)}> {{",
            *lines,
            "}",
        ]
    )
    return from_proto(parser.parse_model(text))
