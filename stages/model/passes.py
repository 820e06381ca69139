"""The passes that produce a ModelIR."""

from __future__ import annotations

from blueprinting import DerivationPass, PassContext, PassResult, derivation
from stages.model import cleanup, counts, gradients, recomputation
from stages.model.ir import ModelIR


def count_work(model: ModelIR, context: PassContext) -> PassResult[ModelIR]:
    return PassResult(model, {counts.COUNTS: counts.count(model)})


@derivation("count-work", revision=1, normalizer=count_work, produces=[counts.COUNTS])
class CountWork(DerivationPass[ModelIR, ModelIR]):
    """Count the model's parameters and matmul FLOPs."""


@derivation(
    "eliminate-common-subexpressions",
    revision=1,
    normalizer=cleanup.merge_duplicates,
    relations=[cleanup.MERGED],
)
class EliminateCommonSubexpressions(DerivationPass[ModelIR, ModelIR]):
    """Merge the operations of one layer and phase that compute the same value."""


@derivation(
    "eliminate-dead-operations", revision=1, normalizer=cleanup.drop_dead, relations=[cleanup.DEAD]
)
class EliminateDeadOperations(DerivationPass[ModelIR, ModelIR]):
    """Drop the operations that no effect depends on."""


@derivation(
    "differentiate",
    revision=1,
    normalizer=gradients.differentiate,
    relations=[gradients.LOSS, gradients.ADJOINT, gradients.UPDATED],
    keeps_results=False,
)
class Differentiate(DerivationPass[ModelIR, ModelIR]):
    """Turn a forward step into a training step: a loss, a backward sweep and Adam updates."""


@derivation(
    "recompute",
    revision=1,
    normalizer=recomputation.recompute,
    relations=[recomputation.REPEATED, recomputation.REWIRED],
    bindings=[recomputation.Recomputation],
)
class Recompute(DerivationPass[ModelIR, ModelIR]):
    """Repeat forward operations in the backward sweep, so that their results need not be kept."""
