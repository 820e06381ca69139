"""A model's parameters and matmul FLOPs."""

from __future__ import annotations

from collections import Counter

from blueprinting import AnalysisKey, Record
from stages.model.ir import Input, ModelIR, Operation
from stages.model.operators import matmul_flops


class Counts(Record):
    """For the whole batch: 2mnk a matmul, with no discount for the causal mask."""

    parameters: int
    matmul_flops: int  # Without recomputation.
    recomputed_flops: int


COUNTS = AnalysisKey("counts", Counts)


def count(model: ModelIR) -> Counts:
    parameters, flops = 0, Counter[str]()
    for node in model.nodes:
        if isinstance(node, Input) and node.role == "parameter":
            parameters += model.sizes.elements(node.axes)
        elif isinstance(node, Operation):
            flops[node.phase] += matmul_flops(node.operator, model.sizes)
    return Counts(
        parameters=parameters,
        matmul_flops=flops["forward"] + flops["backward"],
        recomputed_flops=flops["recompute"],
    )
