"""One evaluation of a pass or of its normalizer, with nothing checked yet."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from blueprinting.ir.adapter import Applied
from blueprinting.passes.analyses import AnalysisKey
from blueprinting.passes.context import PassContext
from blueprinting.passes.contract import Contract, PassResult
from blueprinting.passes.state import Derivation


class Evaluation(NamedTuple):
    ir: Any
    products: Mapping[AnalysisKey[Any], Any]
    modified: bool | None = None
    drew_random: bool = False
    incidental: bool = False


def prepare(
    contract: Contract, state: Derivation[Any], *, isolate_analyses: bool = False
) -> tuple[Any, PassContext]:
    """The arguments of one evaluation. Its required analyses must be in `state`."""
    analyses = {
        key: product.copy_of_value() if isolate_analyses else product.value
        for key in contract.requires
        if (product := state.analyses.product(state.address(key)))
    }
    snapshot = state.snapshot
    if contract.mutation == "immutable":
        return snapshot.ir, PassContext(contract, state.session, analyses, lambda: snapshot.index)
    ir = snapshot.copy_of_ir()
    return ir, PassContext(contract, state.session, analyses, lambda: snapshot.adapter.index(ir))


def evaluate(
    function: Callable[[Any, PassContext], Any], ir: Any, context: PassContext
) -> Evaluation:
    result = function(ir, context)
    drew_random = context._random is not None
    if isinstance(result, PassResult):
        return Evaluation(result.ir, result.products, None, drew_random)
    if isinstance(result, Applied):
        return Evaluation(result.ir, {}, result.modified, drew_random, result.incidental)
    return Evaluation(result, {}, None, drew_random)
