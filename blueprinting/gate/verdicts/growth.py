"""Whether measured times grow too fast. The caller does the timing."""

from __future__ import annotations

import math
from collections.abc import Callable

Point = tuple[int, float]
"""A number of entities, and the seconds that they took."""

# Sizes in entities. The middle one is well past Python's stack; the last only confirms a suspicion.
QUICK_LADDER, _SLOW_LADDER = (400, 3200, 12800), (400, 1200, 3600)
_SLOW = 0.015  # seconds at the first size
# Exponents of growth. Caches and n log n reach about 1.3; a quadratic term pushes towards 2.
_SUSPECT, _GUILTY = 1.3, 1.55
_TOO_QUICK_TO_JUDGE, _LONG_ENOUGH_TO_JUDGE = 0.02, 0.5


def confirmed_growth(timed: Callable[..., Point], *, only_the_stack: bool) -> list[Point]:
    """The times, if they grow too fast even when measured again."""
    points = [timed(QUICK_LADDER[0])]
    ladder = _SLOW_LADDER if points[0][1] > _SLOW else QUICK_LADDER
    points.append(timed(ladder[1]))
    if only_the_stack or exponent(*points) < _SUSPECT:
        if ladder is _SLOW_LADDER and points[1][1] < _LONG_ENOUGH_TO_JUDGE:
            timed(QUICK_LADDER[1], 1)  # for the depth of the stack
        return []
    if points[1][1] < _LONG_ENOUGH_TO_JUDGE:
        points.append(timed(ladder[2]))
    # Noise only ever adds time, so the best of more runs, taken in turn, can only acquit.
    for _ in range(1 if points[-1][1] > _LONG_ENOUGH_TO_JUDGE else 3):
        for at in (len(points) - 2, len(points) - 1):
            if points[-1][1] < _TOO_QUICK_TO_JUDGE or exponent(*points[-2:]) < _GUILTY:
                return []
            points[at] = min(points[at], timed(ladder[at], 1))
    return points if exponent(*points[-2:]) >= _GUILTY else []


def exponent(small: Point, large: Point) -> float:
    if large[0] < 2 * small[0]:
        return 0.0
    return math.log(max(large[1], 1e-5) / max(small[1], 1e-5)) / math.log(large[0] / small[0])


def projected(small: Point, large: Point, size: int) -> float:
    """The value at `size`, on the straight line through two points."""
    if large[0] < 2 * small[0]:
        return large[1]
    return large[1] + (large[1] - small[1]) / (large[0] - small[0]) * (size - large[0])
