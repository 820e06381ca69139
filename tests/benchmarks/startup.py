"""Whole commands: an idle plugin, and the gate over the example and over the stages."""

import tempfile
from pathlib import Path

from tests.benchmarks.timing import command_seconds

REPOSITORY = Path(__file__).parents[2]


def run_pytest(folder, *options):
    return command_seconds(folder, "pytest", "-q", "-p", "no:cacheprovider", *options)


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
