"""Builds the ModelIR of a decoder-only Transformer."""

from __future__ import annotations

from typing import Literal

from blueprinting import Record
from stages.model.axes import Sizes
from stages.model.ir import Input, ModelIR, Node, Operation, Output
from stages.model.operators import Operator, OperatorName


class Architecture(Record):
    """What tells one family of models from another. The defaults are Llama's."""

    norm: Literal["layer_norm", "rms_norm"] = "rms_norm"
    epsilon: float = 1e-6
    activation: Literal["gelu", "silu", "relu"] = "silu"
    gated: bool = True
    rotary_base: float | None = 10_000.0  # None for a learned table of positions.
    qkv_bias: bool = False
    projection_bias: bool = False
    mlp_bias: bool = False
    qk_norm: bool = False
    scaled_embedding: bool = False
    tied: bool = False
    embedding_dropout: float = 0.0
    attention_dropout: float = 0.0
    residual_dropout: float = 0.0


def build_transformer(architecture: Architecture, sizes: Sizes, layers: int) -> ModelIR:
    """The forward step from `tokens` to `logits`."""
    builder = TransformerBuilder(architecture, sizes)
    x = builder.embed()
    for _ in range(layers):
        builder.layer += 1
        x = builder.mlp(builder.attention(x))
    return builder.finish(x)


class TransformerBuilder:
    """Appends blocks to the current `layer`. Each takes and returns the id of a `bsh` tensor."""

    def __init__(self, architecture: Architecture, sizes: Sizes) -> None:
        self.architecture, self.sizes = architecture, sizes
        self.layer = 0
        self.nodes: list[Node] = []

    def embed(self) -> str:
        self.nodes.append(Input(id="tokens", role="tokens", axes="bs"))
        table = self._parameter("embedding", "vh")
        x = self._apply("embedded", "lookup", "vh,bs->bsh", table, "tokens")
        if self.architecture.scaled_embedding:
            x = self._apply("scaled", "scale", "bsh->bsh", x, constant=self.sizes.hidden**0.5)
        if self.architecture.rotary_base is None:
            self.nodes.append(Input(id="positions", role="positions", axes="bs"))
            table = self._parameter("position_embedding", "ph")
            where = self._apply("where", "lookup", "ph,bs->bsh", table, "positions")
            x = self._apply("placed", "add", "bsh,bsh->bsh", x, where)
        return self._dropout("embedded", x, "bsh", self.architecture.embedding_dropout)

    def attention(self, residual: str) -> str:
        x = self._norm("attention_norm", residual, "bsh")
        heads = {"q": "ngd", "k": "nd", "v": "nd"}
        q, k, v = self._linears(x, "h", heads, self.architecture.qkv_bias)
        q, k = self._position("q", q, "bsngd"), self._position("k", k, "bsnd")
        x = self._apply("scores", "matmul", "bsngd,btnd->bngst", q, k)
        x = self._apply("weights", "softmax", "bngst->bngst", x, constant=self.sizes.head_dim**-0.5)
        x = self._dropout("weights", x, "bngst", self.architecture.attention_dropout)
        x = self._apply("context", "matmul", "bngst,btnd->bsngd", x, v)
        (x,) = self._linears(x, "ngd", {"projection": "h"}, self.architecture.projection_bias)
        return self._join("attention", residual, x)

    def mlp(self, residual: str) -> str:
        x = self._norm("mlp_norm", residual, "bsh")
        branches = {"gate": "f", "up": "f"} if self.architecture.gated else {"up": "f"}
        x, *ups = self._linears(x, "h", branches, self.architecture.mlp_bias)
        x = self._apply("activated", self.architecture.activation, "bsf->bsf", x)
        for up in ups:
            x = self._apply("gated", "multiply", "bsf,bsf->bsf", x, up)
        (x,) = self._linears(x, "f", {"down": "h"}, self.architecture.mlp_bias)
        return self._join("mlp", residual, x)

    def finish(self, x: str) -> ModelIR:
        """Add the output head after the current layer."""
        layers = self.layer
        self.layer += 1
        x = self._norm("final_norm", x, "bsh")
        table = "0.embedding" if self.architecture.tied else self._parameter("head.weight", "vh")
        logits = self._apply("head", "matmul", "bsh,vh->bsv", x, table)
        nodes = (*self.nodes, Output(id="logits", value=logits))
        return ModelIR(sizes=self.sizes, layers=layers, nodes=nodes)

    def _linears(self, x: str, axes: str, outputs: dict[str, str], bias: bool) -> list[str]:
        # The matmuls stay side by side, so that one collective serves them all in either sweep.
        results = {}
        for name, out in outputs.items():
            weight = self._parameter(f"{name}.weight", axes + out)
            results[name] = self._apply(name, "matmul", f"bs{axes},{axes}{out}->bs{out}", x, weight)
        for name, out in outputs.items() if bias else ():
            operands = results[name], self._parameter(f"{name}.bias", out)
            results[name] = self._apply(
                f"{name}.biased", "add", f"bs{out},{out}->bs{out}", *operands
            )
        return list(results.values())

    def _norm(self, name: str, x: str, axes: str) -> str:
        norm, row = self.architecture.norm, axes[-1]
        parts = ("weight", "bias") if norm == "layer_norm" else ("weight",)
        parameters = [self._parameter(f"{name}.{part}", row) for part in parts]
        equation = f"{axes}{f',{row}' * len(parts)}->{axes}"
        return self._apply(name, norm, equation, x, *parameters, constant=self.architecture.epsilon)

    def _position(self, name: str, x: str, axes: str) -> str:
        if self.architecture.qk_norm:
            x = self._norm(f"{name}_norm", x, axes)
        if base := self.architecture.rotary_base:
            x = self._apply(f"{name}.rotated", "rotary", f"{axes}->{axes}", x, constant=base)
        return x

    def _join(self, name: str, residual: str, x: str) -> str:
        x = self._dropout(name, x, "bsh", self.architecture.residual_dropout)
        return self._apply(name, "add", "bsh,bsh->bsh", residual, x)

    def _dropout(self, name: str, x: str, axes: str, probability: float) -> str:
        if not probability:
            return x
        mask = self._apply(f"{name}.mask", "mask", axes, constant=probability)
        equation = f"{axes},{axes}->{axes}"
        return self._apply(f"{name}.dropped", "dropout", equation, x, mask, constant=probability)

    def _parameter(self, name: str, axes: str) -> str:
        self.nodes.append(Input(id=f"{self.layer}.{name}", role="parameter", axes=axes))
        return self.nodes[-1].id

    def _apply(
        self, name: str, kind: OperatorName, equation: str, *operands: str, constant: float = 0.0
    ) -> str:
        name = f"{self.layer}.{name}"
        stream = name if kind == "mask" else ""
        operator = Operator(name=kind, equation=equation, constant=constant, stream=stream)
        self.nodes.append(
            Operation(id=name, operator=operator, operands=operands, layer=self.layer)
        )
        return name
