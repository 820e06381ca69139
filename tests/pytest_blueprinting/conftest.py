import shutil
from pathlib import Path

import pytest

CALC = Path(__file__).parents[2] / "docs" / "examples" / "calc"


class Project:
    """A user's project in a temporary folder, and real pytest runs in it."""

    def __init__(self, pytester):
        self.pytester, self.path = pytester, pytester.path

    def write(self, name, text):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_text(text)

    def edit(self, name, old, new):
        text = (self.path / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def run(self, *arguments):
        return self.pytester.runpytest_subprocess("-rA", *arguments, timeout=120)

    def gate(self, *arguments):
        """With few inputs: the fault zoo tests how hard the gate searches."""
        return self.run("--bp-inputs=60", *arguments)

    @staticmethod
    def ids(result, outcome):
        lines = [line.split() for line in result.outlines]
        return {words[1] for words in lines if words[:1] == [outcome] and "::" in words[1]}


@pytest.fixture
def project(pytester, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    return Project(pytester)


@pytest.fixture
def calc(project):
    """The example's source alone: no configuration, pages or tests."""
    shutil.copy(CALC / "calc.py", project.path)
    return project


@pytest.fixture
def documented(project):
    ignored = shutil.ignore_patterns(".*", "__pycache__")
    shutil.copytree(CALC, project.path, dirs_exist_ok=True, ignore=ignored)
    return project


@pytest.fixture
def misfolding(calc):
    calc.edit(
        "calc.py", "apply(node.op, lhs.value, rhs.value)", "apply(node.op, rhs.value, lhs.value)"
    )
    return calc
