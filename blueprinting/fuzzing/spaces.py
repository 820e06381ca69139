"""The search space of any IR: a foreign adapter is its own, and a schema implies one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cache, cached_property
from random import Random
from typing import Any

from blueprinting.fuzzing.generator import Generator
from blueprinting.fuzzing.reduction.simpler import simpler_programs
from blueprinting.fuzzing.toolkit.space import Hints, SearchSpace
from blueprinting.ir.adapter import IRAdapter
from blueprinting.schema.records import IR
from blueprinting.schema.traversal import descendants


@cache
def search_space(adapter: IRAdapter[Any]) -> SearchSpace[Any]:
    return adapter if isinstance(adapter, SearchSpace) else NativeSpace(adapter.ir_type)


class NativeSpace(SearchSpace[IR]):
    def __init__(self, ir_type: type[IR]) -> None:
        self._ir_type, self.schema_name = ir_type, ir_type.schema_name

    @cached_property
    def _generator(self) -> Generator:
        return Generator(self._ir_type)

    def generate(self, random: Random, size: int) -> IR:
        return self._generator.generate(random, size)

    def mutate(self, ir: IR, random: Random, hints: Hints) -> IR | None:
        return self._generator.mutate(ir, random, hints)

    def rule_breaker(self) -> IR | None:
        return self._generator.rule_breaker()

    def smaller(self, ir: IR) -> Iterable[IR]:
        return simpler_programs(ir)

    def kinds(self, ir: IR) -> frozenset[str]:
        return frozenset(type(entity).__name__ for entity in descendants(ir))

    def large_families(self) -> dict[str, Callable[[int], IR]]:
        return self._generator.large_families()
