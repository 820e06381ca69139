"""A deep or a wide input overflows the stack, or cost grows much faster than size."""

from __future__ import annotations

import gc
import math
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from hashlib import sha256
from itertools import islice
from random import Random
from typing import TYPE_CHECKING, Any

from blueprinting import Adapter, Derivation, InvalidIR, Pass, Snapshot, Unsupported, write_file
from blueprinting.cases import Case
from blueprinting.errors import GenerationError, describe
from blueprinting.passes.evaluation import evaluate, prepare
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.failures import frames
from pytest_blueprinting.processes.watchdog import Hang, time_limit
from pytest_blueprinting.search.sources import Sources, as_case
from pytest_blueprinting.subject import Blocked, Subject
from pytest_blueprinting.verdicts import Verdict

if TYPE_CHECKING:
    from pytest_blueprinting.processes.pool import Pool

Family = Callable[[int], Case]

# The middle size is well past Python's stack. The last is only to confirm a suspicion.
_SMALL, _LARGE, _CONFIRMING = 400, 3200, 12800
# Exponents of growth. Caches and n log n reach about 1.3; a quadratic term pushes towards 2.
_SUSPECT, _GUILTY = 1.3, 1.55
_TOO_QUICK_TO_JUDGE = 0.02


class Scale(Check):
    name = "scale"

    def audit(self, pool: Pool) -> Verdict:
        if self.subject.settings.given_inputs_only:
            return Verdict("skipped", "it needs generated inputs")
        if any(f.fatal for verdict in self.report.verdicts.values() for f in verdict.failures):
            return Verdict("skipped", "blocked by transaction")
        return pool.call(self.subject.name, _measure)


def _measure(subject: Subject) -> Verdict:
    sources, excuse, measured = Sources(subject), "its adapter makes no large inputs", []
    for name, family in _families(subject, sources, subject.adapter, ()):
        try:
            if verdict := _judge(subject, name, partial(_prepared, subject, sources, family)):
                return verdict
            measured.append(name)
        except (GenerationError, InvalidIR, Blocked, Unsupported) as error:
            excuse = f"no large input got through: {error}"
    return Verdict("passed", ", ".join(measured)) if measured else Verdict("skipped", excuse)


def _judge(
    subject: Subject, name: str, make: Callable[[int], tuple[int, Derivation[Any]]]
) -> Verdict | None:
    points: list[tuple[int, float]] = []
    try:
        for wanted in (_SMALL, _LARGE, _CONFIRMING):
            size, state = make(wanted)
            points.append((size, _seconds(subject, state, 2)))
            if len(points) == 2 and (subject.contract.superlinear or _exponent(*points) < _SUSPECT):
                return None
            if len(points) == 2 and points[1][1] > 0.5 and _exponent(*points) > 1.8:
                break  # a larger size would take minutes, so repeat these two instead
        sizes = (_SMALL, _LARGE, _CONFIRMING)[: len(points)][-2:]
        # Noise only ever adds time, so the best of more runs, taken in turn, can only acquit.
        states = [make(wanted) for wanted in sizes]
        for _ in range(3):
            if points[-1][1] < _TOO_QUICK_TO_JUDGE or _exponent(*points[-2:]) < _GUILTY:
                return None
            for at, (size, state) in zip((-2, -1), states, strict=True):
                points[at] = size, min(points[at][1], _seconds(subject, state, 1))
            if points[-1][1] > 2:
                break
    except RecursionError as error:
        message = f"{subject.name} overflows the stack on {size} entities ({name}); use a worklist"
        return Verdict.failed("scale", message, frames(subject.settings, error))
    except Hang as hang:
        if subject.contract.superlinear:
            return None
        message = f"{subject.name} does not finish on {size} entities ({name}): {hang}"
        return Verdict.failed("scale", message, frames(subject.settings, hang))
    if (exponent := _exponent(*points[-2:])) < _GUILTY:
        return None
    message = (
        f"{subject.name} takes time like n^{exponent:.1f} ({name}); "
        "if it must, declare superlinear=True"
    )
    return Verdict.failed(
        "scale", message, "\n".join(f"{n:7} entities  {1000 * t:8.1f} ms" for n, t in points)
    )


def _exponent(small: tuple[int, float], large: tuple[int, float]) -> float:
    if large[0] < 2 * small[0]:
        return 0.0
    return math.log(max(large[1], 1e-5) / max(small[1], 1e-5)) / math.log(large[0] / small[0])


def _seconds(subject: Subject, state: Derivation[Any], runs: int) -> float:
    """Process CPU time, which other processes do not add to, without the garbage collector."""
    best = math.inf
    for _ in range(runs):
        arguments = prepare(subject.contract, state)
        gc.disable()
        try:
            with time_limit(4 * subject.settings.timeout * subject.adapter.input_cost**0.5):
                started = time.process_time()
                evaluate(subject.pass_.run, *arguments)
                best = min(best, time.process_time() - started)
        except (RecursionError, Unsupported):
            raise
        except (Exception, SystemExit) as error:
            raise Blocked(f"it raised {describe(error)}") from error
        finally:
            gc.enable()
        if best > 0.2:
            break
    return best


def _prepared(
    subject: Subject, sources: Sources, family: Family, size: int
) -> tuple[int, Derivation[Any]]:
    case = sources.completed(family(size), Random(0))
    return max(1, subject.size(case)), subject.prepared(case)


def _families(
    subject: Subject, sources: Sources, adapter: Adapter[Any], downstream: tuple[Adapter[Any], ...]
) -> Iterator[tuple[str, Family]]:
    """From the user's generator, from the schema, and from the passes that lower to this IR."""
    if makers := sources.strategies(adapter.ir_type):
        yield "your strategy", lambda size: as_case(makers[0](Random(0), size), adapter, 0)
    for name, make in adapter.large_families().items():
        yield name, partial(_shared, subject, adapter, name, make)
    for pass_ in sources.producers(adapter)[:1]:
        if pass_.contract.source not in downstream:
            upstream = _families(subject, sources, pass_.contract.source, (*downstream, adapter))
            for name, family in islice(upstream, 2):
                yield (
                    f"{name}, through {pass_.contract.name}",
                    partial(_lowered, sources, pass_, family),
                )


def _lowered(sources: Sources, pass_: Pass, family: Family, size: int) -> Case:
    return sources.lowered(pass_, family(size * 2 // 3), Random(0))


def _shared(
    subject: Subject, adapter: Adapter[Any], name: str, make: Callable[[int], Any], size: int
) -> Case:
    """Large inputs are slow to make, so the passes of one run share them."""
    key = sha256(f"{adapter.ir_type} {name} {size}".encode()).hexdigest()
    path = subject.settings.scratch / f"large-{key}"
    if not path.exists():
        data = b""
        try:
            with suppress(Hang), time_limit(2 * subject.settings.timeout * adapter.input_cost):
                data = adapter.encode(make(size))
        finally:
            write_file(path, data)
    if not (data := path.read_bytes()):
        raise GenerationError(f"its rules are too hard to meet with {size} entities")
    return as_case(Snapshot(adapter, adapter.decode(data)), adapter, 0)
