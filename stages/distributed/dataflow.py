"""The laws of dataflow between sections, which hold from this stage to the concrete plan."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from stages.distributed.actions import Action, Adam, Load, Publish, mistyped, move_kind
from stages.distributed.mesh import Mesh, Section, Shard


class Flow(NamedTuple):
    """One action of a program, whichever stage's entity holds it."""

    owner: str
    section: Section
    action: Action
    reads: tuple[str, ...]
    writes: str | None
    shard: Shard | None


def dataflow_problems(mesh: Mesh, flows: Sequence[Flow]) -> Iterator[str]:
    """The first law that the program breaks: later ones rely on it."""
    if problem := next(mesh.misfits(), None) or _in_order(mesh, flows) or _effects(flows):
        yield problem


def _in_order(mesh: Mesh, flows: Sequence[Flow]) -> str | None:
    written: dict[str, Flow] = {}
    shards: dict[str, Shard] = {}
    section = Section(phase="setup", chunk=0)
    for flow in flows:
        if flow.section != section:
            if flow.section.order < section.order or flow.section.chunk >= mesh.chunks:
                return f"{flow.owner}: {flow.section} cannot follow {section} in this mesh"
            section = flow.section
        for name in flow.reads:
            if name not in written:
                return f"{flow.owner} reads {name}, which nothing has written"
            if not _reaches(written[name], flow):
                return f"{flow.owner} in {section} cannot read {name} of {written[name].section}"
        operands = tuple([shards[name] for name in flow.reads])
        if problem := mistyped(flow.action, operands, flow.shard, mesh) or _misplaced(flow):
            return f"{flow.owner}: {problem}"
        if flow.writes is not None and flow.shard is not None:
            if flow.writes in written:
                return f"{flow.writes} is written twice"
            written[flow.writes], shards[flow.writes] = flow, flow.shard
    return None


def _reaches(writer: Flow, reader: Flow) -> bool:
    source, target, kind = writer.section, reader.section, move_kind(writer.action)
    if (kind == "send") != (move_kind(reader.action) == "receive"):
        return False
    if kind == "send":
        return source.chunk != target.chunk and source.repeats == target.repeats
    if source.chunk != target.chunk:
        return False
    if source.phase == "setup":
        # Updates work in place, so nothing else beside them may read a parameter.
        return target.phase != "update" or isinstance(reader.action, Adam)
    return not target.repeats if kind == "accumulate" else source.repeats == target.repeats


def _misplaced(flow: Flow) -> str | None:
    action, section, shard = flow.action, flow.section, flow.shard
    resident = isinstance(action, Load) and action.role in ("parameter", "state")
    if resident != (section.phase == "setup"):
        return "setup loads the parameters and their state, and does nothing else"
    if isinstance(action, Adam) and section.phase != "update":
        return "Adam runs only in the update phase"
    if shard and not section.repeats and ("b" in shard.axes or shard.summed == "microbatch"):
        return f"{section} runs once a step, so it has no microbatch"
    return None


def _effects(flows: Sequence[Flow]) -> str | None:
    """Each message is received, each output published and each copy updated exactly once."""
    loads = {flow.writes: flow for flow in flows if isinstance(flow.action, Load)}
    uses = Counter[tuple[str, str | None]]()
    axes: dict[str, str] = {}
    for flow in flows:
        match flow.action:
            case Publish(name=name):
                uses["published", name] += 1
            case Adam(name=name):
                sources = [loads[x].action if x in loads else None for x in flow.reads]
                expected = [None, Load(name=name, role="parameter"), Load(name=name, role="state")]
                held = loads[flow.reads[1]].shard if sources == expected else None
                if held is None or axes.setdefault(name, held.axes) != held.axes:
                    return f"{flow.owner} must read a gradient, and {name} and its state as loaded"
                uses.update(("updated", x) for x in flow.reads[1:])
            case action if kind := move_kind(action):
                if kind == "send":
                    uses["received", flow.writes] = 0
                elif kind == "receive":
                    uses["received", flow.reads[0]] += 1
    wrong = (f"{name} is {how} {times} times" for (how, name), times in uses.items() if times != 1)
    return next(wrong, None)
