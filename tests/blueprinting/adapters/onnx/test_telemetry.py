"""onnxruntime must store nothing, and leave no thread that could send anything."""

import subprocess
import sys
from pathlib import Path

import pytest

PROGRAM = """
import os, sys
from random import Random

def require_the_switch(event, arguments):  # so that not even a failure of this test can send
    if event == "import" and arguments[0].startswith("onnxruntime"):
        assert os.environ.get("ORT_DISABLE_TELEMETRY") == "1"

sys.addaudithook(require_the_switch)
from blueprinting.adapters.onnx import OnnxAdapter

adapter = OnnxAdapter()
for seed in range(20):
    adapter.evaluate(adapter.generate(Random(seed), 16), 0)
print(len(os.listdir("/proc/self/task")))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it counts threads in /proc")
@pytest.mark.usefixtures("adapter")
def test_evaluating_leaves_no_file_and_no_thread(tmp_path):
    environment = {"HOME": tmp_path, "TMPDIR": tmp_path, "OPENBLAS_NUM_THREADS": "1"}
    result = subprocess.run(
        [sys.executable, "-c", PROGRAM],
        env=environment | {"PYTHONPATH": str(Path(__file__).parents[4])},
        capture_output=True,
        text=True,
    )
    assert result.stdout == "1\n", result.stderr
    assert list(tmp_path.iterdir()) == []
