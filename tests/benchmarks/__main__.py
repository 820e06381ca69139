"""python -m tests.benchmarks [SECTION ...]: every figure in docs/performance.md."""

import argparse
import platform

from tests.benchmarks import commands, growth, memory, pipeline, search, startup

SECTIONS = {
    "pipeline": pipeline.rows,
    "memory": memory.rows,
    "search": search.rows,
    "startup": startup.rows,
    "commands": commands.rows,
    "growth": growth.rows,
}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sections", nargs="*", help=", ".join(SECTIONS))
names = parser.parse_args().sections or list(SECTIONS)
print(f"Python {platform.python_version()} on {platform.machine()}\n")
print("| what | ours | compared with | ratio | goal |\n|---|---|---|---|---|")
for name in names:
    for row in SECTIONS[name]():
        print("| " + " | ".join(row) + " |", flush=True)
