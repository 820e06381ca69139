"""A deep or a wide input overflows the stack, or cost grows much faster than size."""

from __future__ import annotations

import gc
import math
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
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

# Sizes in entities. The middle one is well past Python's stack; the last only confirms a suspicion.
_QUICK_LADDER, _SLOW_LADDER = (400, 3200, 12800), (400, 1200, 3600)
_SLOW = 0.015  # seconds at the first size
# Exponents of growth. Caches and n log n reach about 1.3; a quadratic term pushes towards 2.
_SUSPECT, _GUILTY = 1.3, 1.55
_TOO_QUICK_TO_JUDGE, _LONG_ENOUGH_TO_JUDGE = 0.02, 0.5
_MAKING_SECONDS = 0.004  # an entity: far more than usual, so that it seldom decides anything

Point = tuple[int, float]
Maker = Callable[[int], tuple[int, Derivation[Any]]]


class Scale(Check):
    name = "scale"

    def audit(self, pool: Pool) -> Verdict:
        if self.subject.settings.given_inputs_only:
            return Verdict("skipped", "it needs generated inputs")
        if any(f.fatal for verdict in self.report.verdicts.values() for f in verdict.failures):
            return Verdict("skipped", "blocked by transaction")
        return pool.call(self.subject.name, _measure)


def _measure(subject: Subject) -> Verdict:
    sources, excuse, measured = Sources(subject), "its adapter makes no large inputs", list[str]()
    for name, family in _families(subject, sources, subject.adapter, ()):
        try:
            if verdict := _judge(
                subject, name, cache(partial(_prepared, subject, sources, family))
            ):
                return verdict
            measured.append(name)
        except (GenerationError, InvalidIR, Blocked, Unsupported) as error:
            excuse = f"no large input got through: {error}"
    return (
        Verdict("passed", "measured on " + ", ".join(measured))
        if measured
        else Verdict("skipped", excuse)
    )


def _judge(subject: Subject, name: str, make: Maker) -> Verdict | None:
    size = 0

    def timed(wanted: int, runs: int = 2) -> Point:
        nonlocal size
        size, state = make(wanted)
        return size, _seconds(subject, state, runs)

    try:
        points = _confirmed_growth(timed, only_the_stack=subject.contract.superlinear)
    except RecursionError as error:
        message = f"{subject.name} overflows the stack on {size} entities ({name}); use a worklist"
        return Verdict.failed("scale", message, frames(subject.settings, error))
    except Hang as hang:
        if subject.contract.superlinear:
            return None
        message = f"{subject.name} does not finish on {size} entities ({name}): {hang}"
        return Verdict.failed("scale", message, frames(subject.settings, hang))
    if not points:
        return None
    message = (
        f"{subject.name} takes time like n^{_exponent(*points[-2:]):.1f} ({name}); "
        "if it must, declare superlinear=True"
    )
    table = "\n".join(f"{n:7} entities  {1000 * seconds:8.1f} ms" for n, seconds in points)
    return Verdict.failed("scale", message, table)


def _confirmed_growth(timed: Callable[..., Point], *, only_the_stack: bool) -> list[Point]:
    """The times, if they grow too fast even when measured again."""
    points = [timed(_QUICK_LADDER[0])]
    ladder = _SLOW_LADDER if points[0][1] > _SLOW else _QUICK_LADDER
    points.append(timed(ladder[1]))
    if only_the_stack or _exponent(*points) < _SUSPECT:
        if ladder is _SLOW_LADDER and points[1][1] < _LONG_ENOUGH_TO_JUDGE:
            timed(_QUICK_LADDER[1], 1)  # for the depth of the stack
        return []
    if points[1][1] < _LONG_ENOUGH_TO_JUDGE:
        points.append(timed(ladder[2]))
    # Noise only ever adds time, so the best of more runs, taken in turn, can only acquit.
    for _ in range(1 if points[-1][1] > _LONG_ENOUGH_TO_JUDGE else 3):
        for at in (len(points) - 2, len(points) - 1):
            if points[-1][1] < _TOO_QUICK_TO_JUDGE or _exponent(*points[-2:]) < _GUILTY:
                return []
            points[at] = min(points[at], timed(ladder[at], 1))
    return points if _exponent(*points[-2:]) >= _GUILTY else []


def _exponent(small: Point, large: Point) -> float:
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
            with time_limit(4 * subject.settings.timeout):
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
    makers = sources.strategies(adapter.ir_type)
    if makers:
        yield "your strategy", lambda size: as_case(makers[0](Random(0), size), adapter, 0)
    for name, make in adapter.large_families().items():
        yield name, partial(_shared, subject, adapter, name, make, patient=not makers)
    for pass_ in sources.producers(adapter)[: not makers]:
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
    subject: Subject,
    adapter: Adapter[Any],
    name: str,
    make: Callable[[int], Any],
    size: int,
    *,
    patient: bool,
) -> Case:
    """Large inputs are slow to make, so the passes of one run share them, and their failures."""
    path = (
        subject.settings.scratch
        / f"large-{sha256(f'{adapter.ir_type} {name}'.encode()).hexdigest()}"
    )
    hopeless, path = path.with_suffix(".hopeless"), path.with_suffix(f".{size}")
    if hopeless.exists():
        raise GenerationError(hopeless.read_text())
    if not path.exists():
        try:
            with time_limit(size * _MAKING_SECONDS * (adapter.input_cost if patient else 1 / 32)):
                write_file(path, adapter.encode(make(size)))
        except (Hang, GenerationError) as error:
            slow = f"making {size} entities takes too long; supply a blueprinting_strategy function"
            reason = slow if isinstance(error, Hang) else str(error)
            if size <= _QUICK_LADDER[1]:
                write_file(hopeless, reason)
            raise GenerationError(reason) from None
    return as_case(Snapshot(adapter, adapter.decode(path.read_bytes())), adapter, 0)
