"""Cost for each entity at a million entities against ten thousand, and a long-lived manager."""

import gc
import tracemalloc
from functools import partial

from blueprinting import (
    IR,
    DerivationPass,
    Entity,
    PassManager,
    Ref,
    derivation,
    relation,
    replace,
)
from tests.benchmarks import ours
from tests.benchmarks.timing import cpu_seconds
from tests.benchmarks.workload import N_INPUTS, Workload, make_workload


def deep(ops):
    chain = [("add", N_INPUTS + n - 1, n % N_INPUTS) for n in range(ops)]
    return ours.build(Workload(chain, [N_INPUTS + ops - 1]))


def wide(ops):
    """Half the operations use one hub, and as many are outputs."""
    fan = [
        ("mul", 0, N_INPUTS + n // 2 - 1) if n % 2 else ("add", n // 2, n // 3) for n in range(ops)
    ]
    return ours.build(Workload(fan, list(range(N_INPUTS, N_INPUTS + ops))))


class Leaf(Entity):
    value: int
    after: Ref["Leaf"] | None


class Group(Entity):
    members: tuple["Leaf | Group", ...]


class Tree(IR):
    schema_name = "bench.tree"
    schema_version = 1

    members: tuple[Leaf | Group, ...]


def nested(size, name="g"):
    def members(size, name):
        if size > 10:
            parts = (f"{name}{n}" for n in range(10))
            return tuple(Group(id=part, members=members(size // 10, part)) for part in parts)
        return tuple(
            Leaf(id=f"{name}.{n}", value=n - 2, after=f"{name}.{n - 1}" if n else None)
            for n in range(size)
        )

    return Tree(members=members(size, name))


def clamp(owner, context):
    def clamped(member):
        if isinstance(member, Group):
            return clamp(member, context)
        return replace(member, value=0, lineage=CLAMPED.of(member)) if member.value < 0 else member

    return replace(owner, members=tuple(map(clamped, owner.members)))


CLAMPED = relation(
    "clamped", source=Leaf, target=Leaf, invariant=lambda old, new, _: old.value < new.value == 0
)


@derivation("clamp", revision=1, normalizer=clamp, relations=[CLAMPED])
class Clamp(DerivationPass[Tree, Tree]):
    pass


def rows():
    shapes = {
        "deep": (deep, ours.run_pipeline),
        "wide": (wide, ours.run_pipeline),
        "nested": (nested, partial(PassManager().run, Clamp())),
    }
    for name, (make, run) in shapes.items():
        small = cpu_seconds(run, partial(make, 10**4), 5) / 10**4 * 1e6
        large = cpu_seconds(run, partial(make, 10**6), 1) / 10**6 * 1e6
        what, own = f"a million entities, {name}", f"{large:.1f} µs each"
        yield what, own, f"ten thousand {small:.1f}", f"{large / small:.1f}×", "at most 4×"

    manager, graph, held = PassManager(), ours.build(make_workload(20)), []
    tracemalloc.start()
    for transactions in (1_000, 9_000):
        for _ in range(transactions):
            manager.run(ours.RemoveDead(), graph)
        gc.collect()
        held.append(tracemalloc.get_traced_memory()[0] / 1000)
    tracemalloc.stop()
    yield (
        "held after 10,000 transactions",
        f"{held[1]:.0f} kB",
        f"after 1,000: {held[0]:.0f}",
        "",
        "bounded",
    )
