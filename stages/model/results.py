"""What `evaluate` returns at every stage, and when two such results are the same."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Literal, TypeAlias

from blueprinting import Inconclusive
from stages.model.axes import Sizes
from stages.model.operators import Operator, terms

if TYPE_CHECKING:
    from numpy.typing import NDArray

Array: TypeAlias = "NDArray[Any]"
# Each output by its name, and for each updated parameter its gradient, new value and new state.
Results: TypeAlias = "dict[tuple[Literal['output', 'gradient', 'parameter', 'state'], str], Array]"

MOST_POINTS = 2**16
MOST_LANES = 256
LARGEST_RESULT = 1e6


def require_small(sizes: Sizes, operators: Iterable[Operator], tensors: Iterable[str]) -> None:
    """Refuse to evaluate a real model. Lowering changes none of this, so all stages agree."""
    spaces = {terms(operator.equation).axes for operator in operators}.union(tensors)
    # No strategy makes more pairs of a rank and a microbatch than samples times key-value heads.
    if sizes.elements("bn") > MOST_LANES or any(sizes.elements(x) > MOST_POINTS for x in spaces):
        raise Inconclusive("the model is too large to evaluate")


def require_stable(results: Results) -> Results:
    """Refuse results so large that the order of a sum could change them."""
    if not all(abs(array).max() <= LARGEST_RESULT for array in results.values()):
        raise Inconclusive("the model's values blow up")
    return results


def agree(a: Results, b: Results) -> bool:
    """Equal but for rounding in float64. NaN, which marks a value never written, equals nothing."""
    return a.keys() == b.keys() and all(
        a[key].shape == b[key].shape
        and abs(a[key] - b[key]).max() <= 1e-7 * (1 + abs(a[key]).max())
        for key in a
    )
