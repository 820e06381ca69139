import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import calc
import pytest

from blueprinting import Snapshot
from blueprinting.cli.main import main
from tests.blueprinting.tools import samples


class Outcome(NamedTuple):
    code: int
    out: list[str]
    err: list[str]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Snapshot.of(samples.SUM).save("sum.json")
    Snapshot.of(samples.CABINET).save("cabinet.json")
    Snapshot.of(samples.chain(20, "sub")).save("subs.json")
    return tmp_path


@pytest.fixture
def cli(folder, capsys):
    """The command in this process, on the passes of calc and of the samples."""

    def run(line):
        try:
            code = main([*shlex.split(line), "-m", "calc", "-m", samples.__name__])
        except SystemExit as exit:
            code = exit.code
        return Outcome(code, *map(samples.words, capsys.readouterr()))

    return run


@pytest.fixture
def shell(folder):
    """The command in a process of its own, in a project that holds calc.py."""
    shutil.copy(calc.__file__, folder)

    def run(line, *, python=(), **options):
        # -P keeps the folder off sys.path, as the installed script does.
        command = [sys.executable, "-P", *python, "-m", "blueprinting", *shlex.split(line)]
        done = subprocess.run(command, capture_output=True, text=True, **options)
        return Outcome(done.returncode, *map(samples.words, (done.stdout, done.stderr)))

    return run


@pytest.fixture
def write(folder):
    def write_file(name, text):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text, encoding="utf-8")

    return write_file
