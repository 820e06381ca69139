"""Runs the real gate over the zoo, and scores it."""

import os
import re
import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from tests.zoo.planting import FAULTS, SOUND

MODULES = ["tests.zoo.flow_passes", "tests.zoo.cfg_passes", "tests.zoo.query_passes"]
REPOSITORY = Path(__file__).parents[2]

for module in MODULES:
    import_module(module)


class Outcome(NamedTuple):
    failures: dict[str, str]
    """The text of each failed test, by check."""
    reduced_size: int | None


def gate(folder, *options, **environment):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", *options]
    command += [f"--bp-module={module}" for module in MODULES]
    environment = os.environ | {"PYTHONPATH": str(REPOSITORY)} | environment
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


def run_gate(folder, seed, names=(), options=()):
    """What the gate says of each pass, with default settings. The zoo has no pages to check."""
    changed = [name for name, fault in FAULTS.items() if fault.check == "recorded"]
    gate(folder, "--bp-update", *(f"bp::{n}::recorded" for n in changed), ZOO_EARLIER_RELEASE="1")
    unrecorded = [f"--deselect=bp::{n}::recorded" for n in (*FAULTS, *SOUND) if n not in changed]
    unwritten = [f"--deselect=bp::{name}::docs" for name in (*FAULTS, *SOUND)]
    ids = [f"bp::{name}" for name in names] or ["bp::"]
    run = gate(
        folder, *ids, *unrecorded, *unwritten, *options, f"--bp-seed={seed}", "--junitxml=r.xml"
    )
    failures = {}
    for case in ElementTree.parse(folder / "r.xml").iter("testcase"):
        found = failures.setdefault(case.get("classname").removeprefix("bp."), {})
        for failure in (*case.iter("failure"), *case.iter("error")):
            found[case.get("name")] = failure.text
    assert set(failures) == set(names or (*FAULTS, *SOUND)), run.stdout + run.stderr
    return {name: Outcome(found, _size(folder, name, found)) for name, found in failures.items()}


def _size(folder, name, failures):
    text = failures.get(FAULTS[name].check, "") if name in FAULTS else ""
    saved = re.search(r"saved:  (.*)", text)
    return (folder / saved[1]).read_text().count('"id":') if saved else None


def is_caught(name, outcome):
    return FAULTS[name].check in outcome.failures


def is_minimal(name, outcome):
    smallest = FAULTS[name].smallest
    return smallest is None or outcome.reduced_size <= smallest + 1
