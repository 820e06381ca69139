"""The meaning of a ModelIR, against which every later stage is held."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from stages.model.ir import Input, ModelIR, Operation, Output, Update
from stages.model.numerics import Host, adam, apply
from stages.model.results import Array, Results, require_small, require_stable


@np.errstate(all="ignore")
def run(model: ModelIR, seed: int, parameters: Mapping[str, Array] | None = None) -> Results:
    """Evaluate on tensors made from `seed`, but for the `parameters` given."""
    inputs = {node.id: node.axes for node in model.nodes if isinstance(node, Input)}
    operators = (node.operator for node in model.nodes if isinstance(node, Operation))
    require_small(model.sizes, operators, inputs.values())
    host = Host(model.sizes, seed, parameters)
    values: dict[str, Array] = {}
    results: Results = {}
    for node in model.nodes:
        match node:
            case Input():
                values[node.id] = host.tensor(node.role, node.id, node.axes)
            case Operation():
                operands = [values[operand] for operand in node.operands]
                values[node.id] = apply(node.operator, operands, host, host.whole)
            case Output():
                results["output", node.id] = values[node.value]
            case Update(parameter=name):
                gradient = results["gradient", name] = values[node.gradient]
                state = host.tensor("state", name, inputs[name] + "m")
                results["parameter", name], results["state", name] = adam(gradient, state)
    return require_stable(results)
