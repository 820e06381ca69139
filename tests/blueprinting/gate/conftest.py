import shutil
from textwrap import dedent

import pytest

from blueprinting.discovery.settings import KnownFailure, Settings
from blueprinting.gate.engine import run_gate
from blueprinting.gate.reporting.failure_text import failure_text
from tests.pytest_blueprinting.conftest import CALC

FOLD = "    nodes: dict[str, Node] = {}\n"
EVALUATE = "        inputs, values = arguments"


class Project:
    """A folder with the example's source, and the gate's engine run over it, without pytest."""

    def __init__(self, root):
        self.root = root
        root.mkdir()
        shutil.copy(CALC / "calc.py", root)
        self.edit("import operator", "import ctypes, operator, os, sys, time, blueprinting")

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(dedent(text))

    def edit(self, old, new, name="calc.py"):
        text = (self.root / name).read_text()
        assert old in text
        (self.root / name).write_text(text.replace(old, new, 1))

    def in_fold(self, *lines):
        self.edit(FOLD, "".join(f"    {line}\n" for line in lines) + FOLD)

    def in_evaluate(self, *lines):
        self.edit(EVALUATE, "".join(f"        {line}\n" for line in lines) + EVALUATE)

    def gate(self, *tests, of="fold-constants", known=(), inputs=100, **settings):
        """How each test ends. The report and the text of the failures are kept."""
        known = tuple(KnownFailure(pattern, "known") for pattern in known)
        settings = Settings(self.root, inputs=inputs, known_failures=known, **settings)
        (self.report,) = run_gate(settings, {of: list(tests)})
        ends = self.report.outcomes
        self.text = "\n".join(
            failure_text(self.report, test, []) if end.status == "failed" else end.reason
            for test, end in ends.items()
        )
        return [end.status for end in ends.values()]


@pytest.fixture
def calc(tmp_path):
    return Project(tmp_path / "proj[1]")  # a name that is also a pattern
