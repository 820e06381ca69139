"""Growth of the peak resident set (Linux), for each framework in a process of its own."""

import gc
import subprocess
import sys
from functools import partial
from pathlib import Path

from tests.benchmarks import ours
from tests.benchmarks.peers import PEERS, installed_peers
from tests.benchmarks.workload import make_workload

OPS = 100_000


def status_bytes(field):
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field))


def measure(name):
    build, run = ours.build, ours.run_pipeline
    if name in PEERS:
        peer = PEERS[name]()
        build, run = peer.build, partial(peer.pipeline, clone=True, verify=True)
    run(build(make_workload(100)))
    work = make_workload(OPS)
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # forget the peak so far
    base = status_bytes("VmRSS")
    holder = [build(work)]
    built = status_bytes("VmHWM")
    run(holder.pop())
    return (built - base) // OPS, (status_bytes("VmHWM") - base) // OPS


def rows():
    def in_a_new_process(name):
        output = subprocess.check_output([sys.executable, "-m", __name__, name])
        return list(map(int, output.split()))

    mine, theirs = in_a_new_process("ours"), {n: in_a_new_process(n) for n in installed_peers()}
    for at, what in enumerate(("memory, built", "memory, peak in the pipeline")):
        listed = ", ".join(f"{name} {sizes[at]:,}" for name, sizes in theirs.items())
        ratio = min(sizes[at] for sizes in theirs.values()) / mine[at]
        yield what, f"{mine[at]:,} B an op", listed, f"{ratio:.1f}×", "2×"


if __name__ == "__main__":
    print(*measure(sys.argv[1]))
