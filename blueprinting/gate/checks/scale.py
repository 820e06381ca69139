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
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import GenerationError, InvalidIR, Unsupported, describe
from blueprinting.files import write_file
from blueprinting.fuzzing.spaces import search_space
from blueprinting.gate.checks.check import Check
from blueprinting.gate.search.sources import Sources, as_case
from blueprinting.gate.trials.failures import frames
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.verdicts.growth import QUICK_LADDER, Point, confirmed_growth, exponent
from blueprinting.gate.verdicts.report import PASSED, Report, Verdict
from blueprinting.gate.workers.watchdog import Hang, time_limit
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Pass
from blueprinting.passes.evaluation import evaluate, prepare
from blueprinting.passes.state import Derivation

Family = Callable[[int], Case]

_MAKING_SECONDS = 0.004  # an entity: far more than usual, so that it seldom decides anything

Maker = Callable[[int], tuple[int, Derivation[Any]]]


class Scale(Check):
    name = "scale"

    def audit(self) -> Verdict:
        if self.subject.settings.given_inputs_only:
            return Verdict("skipped", "it needs generated inputs")
        if self.report.fatal:
            return Verdict.blocked_by(self.report.fatal)
        return _measure(self.subject, self.report)


def _measure(subject: Subject, report: Report) -> Verdict:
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
    if not measured:
        return Verdict("skipped", excuse)
    report.remarks.append(f"measured on {', '.join(measured)}")
    return PASSED


def _judge(subject: Subject, name: str, make: Maker) -> Verdict | None:
    size = 0

    def timed(wanted: int, runs: int = 2) -> Point:
        nonlocal size
        size, state = make(wanted)
        return size, _seconds(subject, state, runs)

    try:
        points = confirmed_growth(timed, only_the_stack=subject.contract.superlinear)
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
        f"{subject.name} takes time like n^{exponent(*points[-2:]):.1f} ({name}); "
        "if it must, declare superlinear=True"
    )
    table = "\n".join(f"{n:7} entities  {1000 * seconds:8.1f} ms" for n, seconds in points)
    return Verdict.failed("scale", message, table)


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
    subject: Subject,
    sources: Sources,
    adapter: IRAdapter[Any],
    downstream: tuple[IRAdapter[Any], ...],
) -> Iterator[tuple[str, Family]]:
    """From the user's generator, from the schema, and from the passes that lower to this IR."""
    makers = sources.strategies(adapter.ir_type)
    if makers:
        yield "your strategy", lambda size: as_case(makers[0](Random(0), size), adapter, 0)
    for name, make in search_space(adapter).large_families().items():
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
    adapter: IRAdapter[Any],
    name: str,
    make: Callable[[int], Any],
    size: int,
    *,
    patient: bool,
) -> Case:
    """Large inputs are slow to make, so the passes of one run share them, and their failures."""
    path = subject.scratch / f"large-{sha256(f'{adapter.ir_type} {name}'.encode()).hexdigest()}"
    hopeless, path = path.with_suffix(".hopeless"), path.with_suffix(f".{size}")
    if hopeless.exists():
        raise GenerationError(hopeless.read_text())
    if not path.exists():
        try:
            with time_limit(
                size * _MAKING_SECONDS * (search_space(adapter).input_cost if patient else 1 / 32)
            ):
                write_file(path, adapter.encode(make(size)))
        except (Hang, GenerationError) as error:
            slow = f"making {size} entities takes too long; supply a blueprinting_strategy function"
            reason = slow if isinstance(error, Hang) else str(error)
            if size <= QUICK_LADDER[1]:
                write_file(hopeless, reason)
            raise GenerationError(reason) from None
    return as_case(Snapshot(adapter, adapter.decode(path.read_bytes())), adapter, 0)
