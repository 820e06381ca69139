"""Whole commands: an idle plugin, and the gate over the example and over the stages."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]


def run_pytest(folder, *options):
    """CPU seconds, and seconds on the clock."""
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return cpu, time.perf_counter() - started


def rows():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "test_nothing.py").write_text("def test_nothing():\n    pass\n")
        off = "-p", "no:pytest_blueprinting.plugin"
        pairs = [(run_pytest(folder)[0], run_pytest(folder, *off)[0]) for _ in range(25)]
    idle, absent = map(min, zip(*pairs, strict=True))
    overhead = f"{100 * (idle / absent - 1):+.1f}%"
    yield (
        "pytest, plugin idle",
        f"{idle * 1e3:.0f} ms",
        f"without it {absent * 1e3:.0f}",
        overhead,
        "2%",
    )

    calc = min(run_pytest(REPOSITORY / "docs/examples/calc", "bp::")[1] for _ in range(3))
    yield "the gate over calc, on the clock", f"{calc:.1f} s", "", "", "a few seconds"
    stages = run_pytest(REPOSITORY, "bp::")[1]
    yield "the gate over the five stages, on the clock", f"{stages:.0f} s", "", "", "about a minute"
