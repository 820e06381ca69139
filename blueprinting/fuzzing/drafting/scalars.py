"""Numbers, strings and literals: edges mixed with ordinary values, and many repeats."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from random import Random
from typing import Any, NamedTuple

from blueprinting.fuzzing.drafting.building import DeadEnd
from blueprinting.fuzzing.drafting.mix import Mix
from blueprinting.fuzzing.drafting.patterns import matching
from blueprinting.schema.shapes import Choice, Many, Scalar
from blueprinting.schema.typecheck import fits, spell

_POWERS = [2**bits for bits in (3, 4, 5, 6, 7, 8, 15, 16, 31, 32, 53, 63, 64)]
_WIDE_INTEGERS = [
    sign * (power + step) for power in _POWERS for step in (0, -1, 1) for sign in (1, -1)
]
_COMMON: dict[type, list[Any]] = {
    int: [0, 1, 2, 0, 1, -1, 3, 4, 2, 8, -2],
    float: [0.0, 1.0, -0.0, 2.0, -1.0, 0.5, 0.0, -0.0, 1.0, 3.0],
    str: ["a", "b", "x", "y", "f", "main"],
    bytes: [b"", b"a", b"\x00", b"ab"],
}
_RARE: dict[type, list[Any]] = {
    float: [math.inf, -math.inf, math.nan, math.nan, 1e308, -1e308, 5e-324, 1e-9, 0.1, 1e16],
    str: ["", "A", "0", "a.b", "a b", "a_1", "ab", "é"],
    bytes: [b"\xff\xfe", b"\x00\x00", b"0123456789"],
}


class _Stock(NamedTuple):
    common: list[Any]
    edges: list[Any]
    low: Any
    high: Any


class Palette:
    """The scalars of one input."""

    def __init__(self, random: Random, mix: Mix, hints: Sequence[Any] = ()) -> None:
        self._random, self._chance = random, random.random
        self._reuse, self._edginess, self._hints = mix.reuse, mix.edginess, hints
        self._numbers = mix.numbers
        self._modest, self._large = mix.modest, mix.style is not None
        self._used: dict[Scalar, list[Any]] = {}
        self._tuples: list[tuple[Any, ...]] = []
        self._everything: list[Any] = []
        self._menus: dict[Choice, Sequence[Any]] = {}

    def pick(self, among: Sequence[Any]) -> Any:
        return among[int(self._chance() * len(among))]

    def choice(self, shape: Choice) -> Any:
        """Some inputs lean on a few of the values, since rewrites match on like neighbours."""
        if self._hints:
            return self.favouring_hints(shape.values)
        if (menu := self._menus.get(shape)) is None:
            favourites = [self.pick(shape.values) for _ in range(self.pick((0, 0, 1, 2, 2)))]
            menu = self._menus[shape] = (*shape.values, *favourites * (2 * len(shape.values)))
        return menu[int(self._chance() * len(menu))]

    def other(self, shape: Choice, value: Any) -> Any:
        return self.favouring_hints([each for each in shape.values if each != value] or [value])

    def favouring_hints(self, among: Sequence[Any]) -> Any:
        """One of these literals, enum members or classes: often one that the pass names."""
        hinted = [each for each in among if _name(each) in self._hints]
        return self.pick(hinted if hinted and self._chance() < 0.6 else among)

    def scalar(self, shape: Scalar) -> Any:
        if shape.type not in _COMMON:
            return self._chance() < 0.5 if shape.type is bool else None
        if self._numbers and shape.type in (int, float) and self._chance() < 0.85:
            stock = _stock(shape)
            extremes = (stock.low, stock.high, -1, stock.low, -1, 0, 1, 2)
            value = _converted(
                shape, self.pick(extremes if self._numbers == "extreme" else (0.0, -0.0, 1.0))
            )
        else:
            value = self._hinted(shape)
        if value is not None:
            return value
        used = self._used.setdefault(shape, [])
        if self._everything and self._chance() < self._reuse and not self._large:
            if used and self._chance() < 0.7:
                return self.pick(used)
            if (value := _converted(shape, self.pick(self._everything))) is not None:
                return value
        used.append(value := self._fresh(shape))
        self._everything.append(value)
        return value

    def remember(self, shape: Scalar, value: Any) -> None:
        if shape.type in _COMMON:
            self._used.setdefault(shape, []).append(value)
            self._everything.append(value)

    def remember_tuple(self, shape: Many, value: Any) -> None:
        if shape.type is tuple and type(shape.item) is Scalar:
            self._tuples.append(value)

    def familiar_tuple(self, shape: Many) -> tuple[Any, ...] | None:
        """At times an earlier tuple, reordered or not, or a permutation: shapes, and axes."""
        if shape.type is not tuple or type(shape.item) is not Scalar:
            return None
        if self._tuples and self._chance() < self._reuse + 0.1:
            members, is_shuffled = list(self.pick(self._tuples)), self._chance() < 0.4
        elif self._chance() < 0.25:
            members, is_shuffled = list(range(self.pick((2, 3, 3, 4)))), True
        else:
            return None
        if is_shuffled:
            self._random.shuffle(members)
        if not fits(shape, value := tuple(members)):
            return None
        self._tuples.append(value)
        return value

    def lookalike(self, shape: Scalar, value: Any) -> Any:
        """A value of `shape` that careless code could take for `value`, or else any."""
        if type(value) is shape.type is float:
            value = self.pick((-value, -value, -value, value + 1, value * 2))
        elif type(value) is shape.type is int:
            value = self.pick((value + 1, value - 1, -value, value * 2))
        elif type(value) is shape.type:
            value = not value if shape.type is bool else None
        converted = _converted(shape, value)
        return self.scalar(shape) if converted is None else converted

    def _hinted(self, shape: Scalar) -> Any:
        if not self._hints or self._chance() < 0.5:
            return None
        hint = self.pick(
            [h for h in self._hints if (type(h) is str) == (shape.type is str)] or [None]
        )
        if type(hint) is int and self._chance() < 0.25:
            hint += self.pick((1, -1))
        return _converted(shape, hint)

    def _fresh(self, shape: Scalar) -> Any:
        stock, chance = _stock(shape), self._chance()
        if self._large and shape.type is str and shape.bounds is None:
            return f"s{len(self._everything)}"  # names must often be unique
        is_count = self._modest and shape.type is int and stock.high is None
        if chance < self._edginess and stock.edges and not is_count:
            return self.pick(stock.edges)
        if chance < 0.3 + self._edginess + self._reuse / 2 and stock.common:
            return self.pick(stock.common)
        for _ in range(30):
            value = self._ordinary(shape, stock)
            if shape.bounds is None or fits(shape, value):
                return value
        if not stock.common + stock.edges:
            raise DeadEnd(f"found no {spell(shape)} within {shape.bounds}")
        return self.pick(stock.common + stock.edges)

    def _ordinary(self, shape: Scalar, stock: _Stock) -> Any:
        bounds, low, high = shape.bounds, stock.low, stock.high
        if shape.type in (str, bytes):
            if bounds and bounds.pattern:
                return matching(bounds.pattern, self._random)
            length = max(1 + int(self._chance() * 3), bounds.min_length or 0 if bounds else 0)
            text = "".join(self._random.choices("abcxyz", k=length))
            return text if shape.type is str else text.encode()
        if low is None or high is None or self._chance() < 0.6:
            # Stay near zero, or near the bound that excludes it: such numbers are often sizes.
            start = -8 if low is None else max(low, -8)
            start = start if high is None or high > start else high - 24
            low, high = start, start + 24 if high is None else min(high, start + 24)
        step = bounds and bounds.multiple_of
        if shape.type is int:
            value = self._random.randint(int(low), int(high))
            return value * step if step and not fits(shape, value) else value
        value = low * (1 - (share := self._chance())) + high * share
        return float(round(value / step) * step) if step else self.pick((round(value, 2), value))


def _name(value: Any) -> Any:
    return value.__name__ if isinstance(value, type) else getattr(value, "name", value)


def _converted(shape: Scalar, value: Any) -> Any:
    """`value` as a `shape`, if it is equal to one: 1 gives True and 1.0."""
    if type(value) is not shape.type:
        numbers = (bool, int, float)
        if type(value) not in numbers or shape.type not in numbers or not abs(value) <= 2**53:
            return None
        if shape.type(value) != value:
            return None
        value = shape.type(value)
    if shape.bounds is None:
        return value
    stock = _stock(shape)
    # A huge count could only make a sound pass run out of time or memory.
    too_big = (
        shape.type is int
        and stock.high is None
        and stock.low is not None
        and value > stock.low + 1024
    )
    return value if not too_big and fits(shape, value) else None


@cache
def _stock(shape: Scalar) -> _Stock:
    kind, bounds = shape.type, shape.bounds
    low = high = None
    edges: list[Any] = list(_RARE.get(kind, ()))
    if bounds and kind in (int, float):
        low = bounds.ge if bounds.gt is None else _next(kind, bounds.gt, 1)
        high = bounds.le if bounds.lt is None else _next(kind, bounds.lt, -1)
    if kind is int and (low is None) == (high is None):
        edges += _WIDE_INTEGERS
    edges = [value for value in edges if fits(shape, value)]
    limits = [kind(v) for v in (low, high) if v is not None]
    limits += [v + step for v in limits for step in (1, -1) if kind is int]
    if kind is int and low is not None and high is not None:
        limits += [(low + high + 1) // 2, high]
    limits = [value for value in limits if fits(shape, value)]
    edges += limits * max(1, len(edges) // max(1, len(limits)))
    return _Stock([value for value in _COMMON[kind] if fits(shape, value)], edges, low, high)


def _next(kind: type, bound: float, direction: int) -> Any:
    return bound + direction if kind is int else math.nextafter(bound, direction * math.inf)


def simpler_scalars(shape: Scalar, value: Any) -> list[Any]:
    """Values of `shape` that read more easily than `value`, the plainest first."""
    if shape.type is bool:
        return [False] if value else []
    if shape.type not in _COMMON or value in ("", b""):
        return []
    ladder = list(dict.fromkeys(_stock(shape).common))
    if shape.type in (int, float):
        ladder = [
            *sorted(ladder, key=lambda v: (abs(v), v < 0))[:4],
            *filter(None, [_stock(shape).low]),
        ]
    spelled = [repr(step) for step in ladder] if shape.type is not int else ladder
    own = repr(value) if shape.type is not int else value
    if own in spelled:
        return ladder[: spelled.index(own)]
    if shape.type is int:
        ladder = [step for step in ladder if abs(step) < abs(value)]
        ladder += [value // 2**8, value // 2, value - 1] if value > 0 else [-value, -(-value // 2)]
    elif shape.type is float and math.isfinite(value) and value != round(value):
        ladder.append(float(round(value)))
    elif shape.type in (str, bytes) and len(value) > 1:
        ladder.append(value[: len(value) // 2])
    return [step for step in ladder if type(step) is shape.type and fits(shape, step)]
