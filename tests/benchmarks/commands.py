"""Each command of the command line, start-up included, on a small and on a large program."""

import shutil
import tempfile
from pathlib import Path
from random import Random

from blueprinting import Snapshot
from blueprinting.fuzzing.spaces import search_space
from blueprinting.ir.lookup import adapter_for
from tests.benchmarks.search import CALC, Program
from tests.benchmarks.timing import command_seconds

PASSES = "--passes", "fold-constants,remove-dead", "--to", "bytecode", "-q"
COMMANDS = {
    "run": ("run", "program.json", *PASSES),
    "run --save": ("run", "program.json", *PASSES, "--save", "run.json"),
    "replay": ("replay", "run.json"),
    "diff": ("diff", "run.json@0", "run.json@3"),
    "explain": ("explain", "run.json", "{result}"),
    "page": ("page", "run.json", "-o", "run.html"),
}


def seconds_on(size):
    program = search_space(adapter_for(Program)).generate(Random(1), size)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(CALC / "calc.py", folder)
        Snapshot.of(program).save(Path(folder, "program.json"))
        for name, template in COMMANDS.items():
            arguments = [each.format(result=program.result) for each in template]
            runs = (
                command_seconds(folder, "blueprinting", *arguments, codes=(0, name == "diff"))
                for _ in range(2)
            )
            yield min(runs)[0]


def rows():
    small, large = list(seconds_on(10)), list(seconds_on(100_000))
    for name, quick, slow in zip(COMMANDS, small, large, strict=True):
        yield (
            f"`blueprinting {name}`, 100,000 entities",
            f"{slow:.2f} s",
            f"10 entities {quick:.2f}",
            "",
            "",
        )
