"""Each test plants one fault in a copy of the stages, and runs the gate on that copy."""

import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]

# The file, its sound text and the faulty one; then the check that must fail, and with what words.
FAULTS = {
    "dropped all-reduce": (
        "distributed/sharding.py",
        "if _shard(task).pending:",
        "if _shard(task).pending and split:",
        "distribute::transaction",
        "cannot turn*pending=",
    ),
    "softmax normalisers added instead of combined": (
        "distributed/actions.py",
        '= "logsumexp" if operator.name == "logsumexp" else "sum"',
        '= "sum"',
        "distribute::results",
        "result",
    ),
    "buffer reused too early": (
        "concrete_plan/scheduling.py",
        "transferring.get(span[2], -1) > arrived",
        "transferring.get(span[2], -1) >= position",
        "bind-target::transaction",
        "which may be live",
    ),
    "missing wait in the schedule": (
        "concrete_plan/scheduling.py",
        "for step in task.steps for name in step.reads]",
        "for step in task.steps for name in step.reads[1:]]",
        "bind-target::transaction",
        "without waiting for",
    ),
    "missing wait in the code": (
        "machine/passes.py",
        "for other in launch.waits\n",
        'for other in launch.waits if launch.queue == "compute"\n',
        "emit-machine::relation[emitted]",
        "waits-survive",
    ),
    "fusion that loses work": (
        "portable_plan/passes.py",
        "work=fused_work(steps, buffers, plan.mesh)",
        "work=group[0].work",
        "fuse-elementwise::transaction",
        "but its steps do",
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_the_gate_catches(pytester, fault):
    file, sound, faulty, check, words = FAULTS[fault]
    copy = shutil.copytree(ROOT / "stages", pytester.path / "stages")
    source = (copy / file).read_text(encoding="utf-8")
    assert source.count(sound) == 1
    (copy / file).write_text(source.replace(sound, faulty), encoding="utf-8")
    # A package with an __init__.py hides the installed one whole.
    (copy / "__init__.py").touch()
    shutil.copy(ROOT / "tests" / "stages" / "samples.py", pytester.path)
    pytester.makeconftest("from samples import blueprinting_strategy")

    run = pytester.runpytest_subprocess(f"bp::{check}", "--bp-module=stages", "--bp-inputs=30")

    run.assert_outcomes(failed=1)
    run.stdout.fnmatch_lines([f"*{words}*"])
