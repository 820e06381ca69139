"""Each fault planted in the zoo's compilers is real: its witness shows it, and only it."""

import sys
import tomllib
from importlib import import_module
from pathlib import Path
from types import ModuleType

import pytest

from blueprinting import Inconclusive, PassError, PassManager
from blueprinting.cases import read_cases

FAULTS = [
    pytest.param(file.parent, fault, id=f"{file.parent.name}-{fault['name']}")
    for file in sorted((Path(__file__).parent / "compilers").glob("*/faults.toml"))
    for fault in tomllib.loads(file.read_text())["fault"]
]


def pass_named(name, module):
    (found,) = {
        cls
        for cls in vars(module).values()
        if getattr(getattr(cls, "contract", None), "name", None) == name
    }
    return found()


def with_fault(sound, fault, monkeypatch):
    source = Path(sound.__file__).read_text()
    assert source.count(fault["old"]) == 1
    faulty = ModuleType(f"{sound.__name__}_with_a_fault")
    faulty.__package__ = sound.__package__
    monkeypatch.setitem(sys.modules, faulty.__name__, faulty)
    exec(compile(source.replace(fault["old"], fault["new"]), sound.__file__, "exec"), vars(faulty))
    return faulty


def result(program, seed):
    try:
        return program.evaluate(seed)
    except Inconclusive:
        return None


def keeps_results(pass_, case):
    try:
        output = PassManager().run(pass_, case.snapshot.ir, case.session).ir
    except PassError:
        return False
    expected = {seed: result(case.snapshot.ir, seed) for seed in range(3)}
    return all(
        result(output, seed) == value for seed, value in expected.items() if value is not None
    )


@pytest.mark.parametrize(("folder", "fault"), FAULTS)
def test_a_witness_shows_its_fault(folder, fault, monkeypatch):
    sound = import_module(f"tests.zoo.compilers.{folder.name}.{Path(fault['file']).stem}")
    (case,) = read_cases(folder / "witnesses" / f"{fault['name']}.json", ())

    assert keeps_results(pass_named(fault["pass"], sound), case)
    assert not keeps_results(pass_named(fault["pass"], with_fault(sound, fault, monkeypatch)), case)
