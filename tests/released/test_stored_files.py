"""Each folder here holds files as that release wrote them. Never regenerate them."""

import shutil
from pathlib import Path

import calc
import pytest

from blueprinting import Snapshot
from blueprinting.cases import Reproducer
from blueprinting.discovery.settings import Settings
from blueprinting.gate.engine import run_gate
from blueprinting.tools import History, replay, reproduce

HERE = Path(__file__).parent
PASSES = [calc.FoldConstants(), calc.FindLive(), calc.RemoveDead(), calc.EmitBytecode()]

pytestmark = pytest.mark.parametrize("release", sorted(HERE.glob("*.*.*")), ids=lambda p: p.name)


def test_a_snapshot_loads_and_saves_unchanged(release, tmp_path):
    Snapshot.load(release / "snapshot.json").save(tmp_path / "again.json")

    assert (tmp_path / "again.json").read_bytes() == (release / "snapshot.json").read_bytes()


def test_a_derivation_replays_with_the_same_digests(release):
    history = History.load(release / "derivation.json")

    assert history.snapshot() == Snapshot.load(release / "snapshot.json")
    assert replay(history, PASSES) is None


def test_a_saved_failure_runs(release):
    failure = Reproducer.load(release / "reproducer.json", [])

    assert (failure.check, len(failure.case.snapshot.index)) == ("relation[folded]", 3)
    assert failure.contract_digest == calc.FoldConstants.contract.digest
    assert reproduce(failure, PASSES) is None


def test_recordings_stay_valid(release, tmp_path):
    names = "emit-bytecode", "keep"
    (tmp_path / "docs/passes/recordings").mkdir(parents=True)
    for name in names:
        shutil.copy(release / f"{name}.json", tmp_path / "docs/passes/recordings")
    for module in (calc.__file__, HERE / "odd_bytes.py"):
        shutil.copy(module, tmp_path)

    reports = run_gate(Settings(tmp_path), {name: ["recorded"] for name in names})

    assert [report.outcomes["recorded"].status for report in reports] == ["passed", "passed"]
