"""The scalar types, and their values as Python numbers.

An integer is held signed, so `true` is -1. A float is held already rounded to its type.
"""

from __future__ import annotations

import math
import struct
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from random import Random

from xdsl.ir import Attribute

from blueprinting.adapters.xdsl.ir.encoding import text_of

_WIDEST = 4096
"""In bits. Python refuses to print the numbers of a much wider type."""


@dataclass(frozen=True)
class Integer:
    name: str
    width: int

    @property
    def lowest(self) -> int:
        return -(1 << self.width - 1)

    @property
    def corners(self) -> tuple[float, ...]:
        return 0, -1, self.lowest, -self.lowest - 1

    def wrap(self, value: int) -> int:
        half = 1 << self.width - 1
        return (value + half) % (2 * half) - half

    def unsigned(self, value: int) -> int:
        return value % (1 << self.width)

    def sample(self, random: Random, extreme: float) -> int:
        """Mostly a small number, and with probability `extreme` one from anywhere in the range."""
        if self is INDEX:  # a run in which an index overflows proves nothing
            extreme /= 4
        if random.random() >= extreme:
            return self.wrap(random.choice((0, 0, 1, 1, -1, 2, 3, *[random.randint(-9, 9)] * 4)))
        power = 1 << random.randrange(self.width)
        limits = (self.lowest, self.lowest + 1, -self.lowest - 1, self.width, self.width - 1)
        return self.wrap(random.choice((*limits, power, power - 1, random.getrandbits(self.width))))


@dataclass(frozen=True)
class Float:
    name: str
    width: int
    precision: int
    packing: str

    @property
    def max_exponent(self) -> int:
        return 1 << self.width - self.precision - 1

    @property
    def corners(self) -> tuple[float, ...]:
        return 0.0, -0.0, math.nan, math.inf

    def round(self, value: float) -> float:
        """To the nearest, ties to even. An int is rounded once, not by way of a double."""
        if isinstance(value, int):
            excess = max(value.bit_length() - self.precision, 0)
            value = round(Fraction(value, 1 << excess)) << excess
            if value.bit_length() > self.max_exponent:
                return math.inf if value > 0 else -math.inf
            return float(value)
        if self.width == 64 or not math.isfinite(value):
            return value
        unit = max(math.frexp(value)[1], 3 - self.max_exponent) - self.precision
        steps = round(math.ldexp(value, -unit))
        overflows = steps.bit_length() + unit > self.max_exponent
        return math.copysign(math.inf if overflows else math.ldexp(steps, unit), value)

    def to_bits(self, value: float) -> int:
        return int.from_bytes(struct.pack(self.packing, value)[: self.width // 8], signed=True)

    def from_bits(self, bits: int) -> float:
        data = bits.to_bytes(self.width // 8, signed=True)
        return float(
            struct.unpack(self.packing, data.ljust(struct.calcsize(self.packing), b"\0"))[0]
        )

    def sample(self, random: Random, extreme: float) -> float:
        if random.random() >= extreme:
            return random.choice(
                (0.0, -0.0, 1.0, 1.0, -1.0, 2.0, 0.5, 3.0, random.randint(-20, 40) / 4)
            )
        ulp = 2.0 ** (1 - self.precision)
        largest = math.ldexp(2 - ulp, self.max_exponent - 1)
        least = math.ldexp(ulp, 2 - self.max_exponent)
        limits = (*[math.inf, math.nan, 0.0] * 2, largest, least, 1 + ulp, 2 / ulp)
        magnitude = random.choice((*limits, 0.1, 1 / 3, random.uniform(0, 300)))
        return self.round(-magnitude if random.random() < 0.4 and magnitude >= 0 else magnitude)


Scalar = Integer | Float

BOOL, I32, INDEX = Integer("i1", 1), Integer("i32", 32), Integer("index", 64)
# A bf16 is the upper half of an f32.
FLOATS = (
    Float("f16", 16, 11, ">e"),
    Float("bf16", 16, 8, ">f"),
    Float("f32", 32, 24, ">f"),
    Float("f64", 64, 53, ">d"),
)


@cache
def scalar_named(name: str) -> Scalar | None:
    if name[0] == "i" and name[1:].isdigit() and 0 < int(name[1:]) <= _WIDEST:
        return Integer(name, int(name[1:]))
    return next((scalar for scalar in (INDEX, *FLOATS) if scalar.name == name), None)


def scalar_of(type: Attribute) -> Scalar | None:
    return scalar_named(text_of(type))
