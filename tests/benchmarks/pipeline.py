"""The verified pipeline, the digest and loading, against each peer that is installed."""

import tempfile
from functools import partial
from pathlib import Path

from blueprinting import Snapshot
from tests.benchmarks import ours
from tests.benchmarks.peers import installed_peers
from tests.benchmarks.timing import cpu_seconds
from tests.benchmarks.workload import N_INPUTS, make_workload, reference_counts

GOALS = {
    "verified pipeline, against theirs with rollback and verification": 10,
    "verified pipeline, against theirs with no checks": 2,
    "digest": 20,
    "load a file, verified": 10,
}


def our_times(work):
    graph, remaining = ours.build(work), reference_counts(work)["cse+dce"]
    assert len(ours.run_pipeline(graph).ir.body) == N_INPUTS + remaining
    with tempfile.TemporaryDirectory() as folder:
        Snapshot.of(graph).save(path := Path(folder, "graph.json"))
        fresh = partial(ours.build, work)
        pipeline = cpu_seconds(ours.run_pipeline, fresh, 7)
        digest = cpu_seconds(lambda graph: Snapshot.of(graph).digest, fresh, 7)
        return pipeline, pipeline, digest, cpu_seconds(lambda _: Snapshot.load(path), repeats=7)


def peer_times(peer, work, repeats):
    def load(data):
        peer.verify(ir := peer.parse(data))
        return ir

    fresh = partial(peer.build, work)
    return (
        cpu_seconds(partial(peer.pipeline, clone=True, verify=True), fresh, repeats),
        cpu_seconds(partial(peer.pipeline, clone=False, verify=False), fresh, repeats),
        cpu_seconds(peer.digest, fresh, repeats),
        cpu_seconds(load, lambda: peer.serialize(fresh()), repeats),
    )


def rows():
    peers = installed_peers()
    for peer in peers.values():
        peer_times(peer, make_workload(100), 1)  # pays for their lazy imports
    for ops, repeats in ((10_000, 3), (100_000, 1)):
        work = make_workload(ops)
        mine = our_times(work)
        theirs = {name: peer_times(peer, work, repeats) for name, peer in peers.items()}
        for at, (what, goal) in enumerate(GOALS.items()):
            listed = ", ".join(f"{name} {t[at] / ops * 1e6:.0f}" for name, t in theirs.items())
            ratio = min(times[at] for times in theirs.values()) / mine[at]
            own = f"{mine[at] / ops * 1e6:.2f} µs an op"
            yield f"{what}, {ops:,} ops", own, listed, f"{ratio:.1f}×", f"{goal}×"
