"""Takes a model through all five stages."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, Literal, NamedTuple

from blueprinting import (
    Derivation,
    InputError,
    Pass,
    PassCheckpoint,
    PassManager,
    Pipeline,
    Record,
    Session,
)
from stages.concrete_plan.ir import ConcretePlanIR, Target
from stages.concrete_plan.passes import BindTarget, SearchSchedule
from stages.concrete_plan.search import Search
from stages.distributed.passes import Distribute
from stages.distributed.sharding import Strategy
from stages.evidence.cost import CostView
from stages.evidence.device import AnalyticalProvider
from stages.evidence.observers import conserve_work
from stages.hardware.device import Device
from stages.machine.ir import MachineIR
from stages.machine.passes import EmitMachine
from stages.model.counts import COUNTS, Counts
from stages.model.ir import ModelIR
from stages.model.passes import CountWork, Differentiate, Recompute
from stages.model.recomputation import Recomputation
from stages.portable_plan.passes import FuseElementwise, PlanWork

ONE_RANK = Strategy()


class Plan(NamedTuple):
    """`model` is the step that was lowered; `cost` is there if a device was given."""

    model: ModelIR
    counts: Counts
    concrete: ConcretePlanIR
    derivation: Derivation[MachineIR]
    cost: CostView | None

    @property
    def program(self) -> MachineIR:
        return self.derivation.ir


def plan(
    model: ModelIR,
    strategy: Strategy = ONE_RANK,
    *,
    train: bool = False,
    recompute: Literal["selective", "full"] | None = None,
    device: Device | None = None,
    search: int = 0,
    seed: int = 0,
    observers: Iterable[Callable[[PassCheckpoint], Any]] = (),
) -> Plan:
    """Lower a forward step, or with `train` its training step. `search` is a budget of candidates.

    Raises `PassError` if the strategy does not divide the model, or the plan exceeds the device.
    """
    target = Target(capacity_bytes=int(device.hbm.capacity_bytes) if device else None)
    bindings: list[Record] = [strategy, target]
    rewrites: list[Pass] = [Differentiate()] if train else []
    lowerings: list[Pass] = [Distribute(), PlanWork(), FuseElementwise(), BindTarget()]
    if recompute:
        if not train:
            raise InputError("recomputation happens in the backward sweep, so it needs training")
        rewrites.append(Recompute())
        bindings.append(Recomputation(mode=recompute))
    if search:
        if not device:
            raise InputError("a search compares predicted times, so it needs a device")
        lowerings.append(SearchSchedule())
        bindings += [Search(budget=search), device]

    manager = PassManager(observers=[conserve_work, *observers])
    counted = manager.run(Pipeline(*rewrites, CountWork()), model, Session(*bindings, seed=seed))
    bound = manager.run(Pipeline(*lowerings), counted)
    emitted = manager.run(EmitMachine(), bound)
    cost = CostView(bound.ir, AnalyticalProvider(device)) if device else None
    return Plan(counted.ir, counted.analysis(COUNTS), bound.ir, emitted, cost)
