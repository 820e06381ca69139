"""The pass that produces a MachineIR."""

from __future__ import annotations

from itertools import groupby

from blueprinting import DerivationPass, PassContext, RelationContext, claim, derivation, relation
from stages.concrete_plan.ir import Allocation, ConcretePlanIR, Launch
from stages.machine.ir import (
    ABI,
    Address,
    EntryPoint,
    Execute,
    Instruction,
    MachineIR,
    Signal,
    Wait,
)


def emit(plan: ConcretePlanIR, context: PassContext) -> MachineIR:
    addresses = {
        a.id: Address(segment=a.lifetime, offset=a.offset, shard=a.shard) for a in plan.allocations
    }
    awaited = dict.fromkeys(name for launch in plan.launches for name in launch.waits)
    events = {name: number for number, name in enumerate(awaited)}
    code: list[Instruction] = []
    entry_points: list[EntryPoint] = []
    streams = sorted(plan.launches, key=lambda launch: (launch.section.order, launch.queue))
    for (section, queue), launches in groupby(streams, key=lambda x: (x.section, x.queue)):
        start = len(code)
        for launch in launches:
            code += _instructions(launch, addresses, events, context)
        length = len(code) - start
        entry_points.append(EntryPoint(section=section, queue=queue, start=start, length=length))
    abi = ABI(mesh=plan.mesh, devices=plan.devices)
    return MachineIR(abi=abi, entry_points=tuple(entry_points), code=tuple(code))


def _instructions(
    launch: Launch, addresses: dict[str, Address], events: dict[str, int], context: PassContext
) -> list[Instruction]:
    filled = [context.index[step.writes] for step in launch.steps if step.writes is not None]
    name, fresh, origin = launch.id, context.fresh_id, EMITTED.of(launch, *filled)
    code: list[Instruction] = [
        Wait(id=fresh(f"{name}.wait"), event=events[other], lineage=origin)
        for other in launch.waits
    ]
    code += [
        Execute(
            id=name if step.writes is None else step.writes,
            action=step.action,
            reads=tuple([addresses[buffer] for buffer in step.reads]),
            writes=None if step.writes is None else addresses[step.writes],
            lineage=origin,
        )
        for step in launch.steps
    ]
    if name in events:
        code.append(Signal(id=fresh(f"{name}.signal"), event=events[name], lineage=origin))
    return code


Sources = tuple[Launch | Allocation, ...]


def _launch(old: Sources) -> Launch:
    (launch,) = [source for source in old if isinstance(source, Launch)]
    return launch


def runs_each_step(old: Sources, new: tuple[Instruction, ...], context: RelationContext) -> bool:
    def names(address: Address | None, buffer: str | None) -> bool:
        if address is None or buffer is None:
            return address is None and buffer is None
        at = context.source_index[buffer]
        return (address.segment, address.offset, address.shard) == (
            at.lifetime,
            at.offset,
            at.shard,
        )

    steps, executes = _launch(old).steps, [x for x in new if isinstance(x, Execute)]
    return [x.action for x in executes] == [step.action for step in steps] and all(
        names(x.writes, step.writes) and all(map(names, x.reads, step.reads))
        for x, step in zip(executes, steps, strict=True)
    )


def keeps_its_waits(old: Sources, new: tuple[Instruction, ...], context: RelationContext) -> bool:
    """It begins by waiting for the signal with which each awaited launch ends."""
    launch = _launch(old)
    signals = [context.targets(name)[-1] for name in launch.waits]
    return len(new) >= len(signals) + len(launch.steps) and all(
        isinstance(wait, Wait) and isinstance(signal, Signal) and wait.event == signal.event
        for wait, signal in zip(new, signals, strict=False)
    )


def decides_nothing(old: ConcretePlanIR, new: MachineIR, context: RelationContext) -> bool:
    """The ABI is the plan's, no event is raised twice, and each queue keeps its order."""
    planned: dict[object, list[str]] = {}
    for launch in old.launches:
        stream = planned.setdefault((launch.section, launch.queue), [])
        stream += [instruction.id for instruction in context.targets(launch.id)]
    emitted = {(e.section, e.queue): [x.id for x in new.code_at(e)] for e in new.entry_points}
    raised = [x.event for x in new.code if isinstance(x, Signal)]
    same_abi = (new.abi.mesh, new.abi.devices) == (old.mesh, old.devices)
    return same_abi and emitted == planned and len(set(raised)) == len(raised)


EMITTED = relation(
    "emitted",
    source=Sources,
    target=tuple[Instruction, ...],
    invariant=runs_each_step,
    claims=[claim("waits-survive", keeps_its_waits)],
)
LINKED = relation("linked", source=ConcretePlanIR, target=MachineIR, invariant=decides_nothing)


@derivation("emit-machine", revision=1, normalizer=emit, relations=[EMITTED, LINKED])
class EmitMachine(DerivationPass[ConcretePlanIR, MachineIR]):
    """Write each launch as instructions on addresses, a stream for each section and queue."""
