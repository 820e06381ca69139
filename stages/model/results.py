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

MOST_ELEMENTS = 2**16
MOST_POINTS = 2**23
MOST_LANES = 256
LARGEST_RESULT = 1e6


def require_small(sizes: Sizes, operators: Iterable[Operator], tensors: Iterable[str]) -> None:
    """Refuse to evaluate a real model. Lowering changes none of this, so all stages agree."""
    equations = {terms(operator.equation) for operator in operators}
    shapes = {equation.result for equation in equations}.union(tensors)
    if (
        any(sizes.elements(axes) > MOST_ELEMENTS for axes in shapes)
        or any(sizes.elements(equation.axes) > MOST_POINTS for equation in equations)
        # No strategy makes more pairs of a rank and a microbatch than this.
        or sizes.batch * sizes.kv_heads > MOST_LANES
    ):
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
