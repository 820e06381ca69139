import json
import subprocess
import sys
import tomllib
from importlib.resources import files
from itertools import pairwise

import pytest

from blueprinting.cli.main import main
from stages.plugin import blueprinting_import
from tests.stages.samples import GPT2, LLAMA_3_70B, SMALL_LLAMA

SHAPE = ["--batch", "4", "--sequence", "8"]


@pytest.fixture
def plan(tmp_path, capsys, monkeypatch):
    """Runs `blueprinting plan` on a config, for its exit code, output and errors."""
    monkeypatch.chdir(tmp_path)

    def run(config, *flags):
        (tmp_path / "config.json").write_text(json.dumps(config))
        return main(["plan", "config.json", *flags]), *capsys.readouterr()

    return run


def test_json_gives_the_figures_of_the_whole_batch_without_recomputation(plan):
    flags = "--batch 2 --sequence 1024 --train --recompute full --tp 2 --dp 2 --json"

    code, out, _ = plan(GPT2, *flags.split())

    found = json.loads(out)
    assert (code, found["parameters"], found["matmul_flops"]) == (0, 124439808, 1749889843200)
    assert "step_seconds" not in found


def test_llama_3_70b_trains_on_32_devices(plan):
    flags = "--batch 32 --sequence 4096 --train --tp 8 --pp 4 --sp --recompute selective"

    code, out, _ = plan(LLAMA_3_70B, *flags.split(), "--device", "a100", "--json")

    found = json.loads(out)
    at_peak_rate = found["matmul_flops"] / 32 / 312e12
    assert (code, found["parameters"], found["devices"]) == (0, 70_553_706_496, 32)
    assert 18 * found["parameters"] / 32 < found["peak_bytes"] < 80 * 2**30
    assert at_peak_rate < found["step_seconds"] < 3 * at_peak_rate


@pytest.mark.parametrize(
    ("flags", "same_as"),
    [
        ("--train", "--train --recompute full"),
        ("--train --recompute none", "--train"),
        ("--train --recompute selective", "--train --recompute selective"),
        ("", ""),
    ],
)
def test_gradient_checkpointing_sets_the_default_recomputation(plan, flags, same_as):
    code, out, _ = plan({**SMALL_LLAMA, "gradient_checkpointing": True}, *SHAPE, *flags.split())

    assert (code, out) == (0, plan(SMALL_LLAMA, *SHAPE, *same_as.split())[1])


def test_capacity_is_enforced_only_with_a_device(plan):
    huge = {**LLAMA_3_70B, "num_hidden_layers": 4}

    assert plan(huge, *SHAPE, "--train")[0] == 0
    code, _, error = plan(huge, *SHAPE, "--train", "--device", "a100")
    assert code != 0
    assert "but the device has 85,899,345,920" in error


def test_the_table_names_each_pass_and_figure(plan):
    flags = ["--tp", "2", "--device", "a100", "--search", "2"]

    _, out, _ = plan({**SMALL_LLAMA, "vocab_size": 9}, *SHAPE, *flags)

    rows = {line[:18].strip(): line[18:] for line in out.splitlines()}
    assert rows["search-schedule"].startswith("ConcretePlanIR")
    assert rows["all reduce"] == "8, sending 3.0 KiB"
    assert rows["assumes"].startswith("16-bit weights")
    assert rows["vocabulary"] == "not split: tp 2 does not divide 9"


def test_a_json_device_reads_as_its_toml_does(plan, tmp_path):
    device = tomllib.loads((files("stages.evidence") / "a100.toml").read_text())
    device["hbm"]["capacity_bytes"] = 80.0 * 2**30
    device["source"] = {"note": "für Notizen"}
    (tmp_path / "device.json").write_text(json.dumps(device), encoding="utf-8-sig")

    assert plan(SMALL_LLAMA, *SHAPE, "--device", "device.json") == plan(
        SMALL_LLAMA, *SHAPE, "--device", "a100"
    )


def test_a_saved_plan_replays_and_explains_a_collective(plan, capsys):
    plan(SMALL_LLAMA, *SHAPE, "--train", "--tp", "2", "--save", "plan.json")

    assert main(["replay", "plan.json"]) == 0
    assert main(["explain", "plan.json", "1.down"]) == 0
    assert "1.down.all_reduce" in capsys.readouterr().out


def track_names(events):
    """The names of the process and of the thread, by their ids."""
    processes = {e["pid"]: e["args"]["name"] for e in events if e["name"] == "process_name"}
    threads = (event for event in events if event["name"] == "thread_name")
    return {(e["pid"], e["tid"]): (processes[e["pid"]], e["args"]["name"]) for e in threads}


@pytest.mark.parametrize("stages", [1, 4])
def test_no_id_in_the_trace_is_zero_or_shared(plan, tmp_path, stages):
    plan(SMALL_LLAMA, *SHAPE, *f"--tp 2 --pp {stages} --device a100 --trace trace.json".split())

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    tracks = track_names(events)
    ids = {number for track in tracks for number in track}
    assert min(ids) > 0
    assert len(ids) == stages + 3 * stages
    for chunk in range(stages):
        runs = (event for event in events if event["name"] == f"forward {chunk}")
        assert {tracks[e["pid"], e["tid"]] for e in runs} == {(f"stage {chunk}", "schedule")}


def test_the_trace_has_every_run_and_ends_with_the_step(plan, tmp_path):
    flags = "--train --tp 2 --pp 2 --device a100 --trace trace.json --json"

    _, out, _ = plan(SMALL_LLAMA, *SHAPE, *flags.split())

    events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    spans = sorted((e["pid"], e["tid"], e["ts"], e["dur"]) for e in events if e["ph"] == "X")
    assert sum(event["name"] == "backward 1" for event in events) == 4
    tracks = track_names(events)
    assert {tracks[span[:2]] for span in spans} == {
        (stage, track)
        for stage in ("stage 0", "stage 1")
        for track in ("schedule", "compute", "network")
    }
    assert all(a[2] + a[3] <= b[2] + 1e-9 for a, b in pairwise(spans) if a[:2] == b[:2])
    end = max(start + length for _, _, start, length in spans)
    assert end == pytest.approx(json.loads(out)["step_seconds"] * 1e6, abs=1e-3)


@pytest.mark.parametrize(
    ("config", "flags", "message"),
    [
        ({"model_type": "mixtral"}, "", "config.json: model_type: 'mixtral' is not supported"),
        ({"model_type": "\x1b[2J\n"}, "", r"'\x1b[2J\n' is not supported"),
        ({**SMALL_LLAMA, "architectures": ["LlamaModel"]}, "", "config.json: architectures: "),
        ({**SMALL_LLAMA, "experts\x1b[2J\n": 8}, "", r"'experts\x1b[2J\n': may describe"),
        ({**SMALL_LLAMA, "gradient_checkpointing": "on"}, "--train", "json: gradient_check"),
        (SMALL_LLAMA, "--tp 4", "4 tensor ranks do not divide the 2 key-value heads"),
        (SMALL_LLAMA, "--recompute full", "needs training"),
        (SMALL_LLAMA, "--search 3", "needs a device"),
        (SMALL_LLAMA, "--trace trace.json", "needs --device"),
        (SMALL_LLAMA, "--device missing.json", "missing.json: No such file"),
        (SMALL_LLAMA, "--device config.json", "config.json: Device has no field"),
    ],
)
def test_bad_input_gets_one_line(plan, config, flags, message):
    code, out, error = plan(config, *SHAPE, *flags.split())

    assert (code != 0, out, error.count("\n")) == (True, "", 1)
    assert message in error


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--save config.json", "both an input and the file for --save"),
        ("--save link.json", "both an input and the file for --save"),
        ("--device a100 --trace config.json", "both an input and the file for --trace"),
        ("--device mine.json --save mine.json", "both an input and the file for --save"),
        ("--device a100 --save mine.json --trace mine.json", "both the file for --save and"),
    ],
)
def test_it_writes_over_no_input_and_no_file_twice(plan, tmp_path, flags, message):
    (tmp_path / "mine.json").write_text("mine")
    (tmp_path / "link.json").symlink_to("config.json")

    code, out, error = plan(SMALL_LLAMA, *SHAPE, *flags.split())

    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert json.loads((tmp_path / "config.json").read_text()) == SMALL_LLAMA
    assert (tmp_path / "mine.json").read_text() == "mine"


def test_the_importer_hook_takes_only_configs(tmp_path):
    texts = {"config.json": json.dumps(GPT2), "other.json": "{}", "cut.json": "{", "a.onnx": ""}
    for name, text in texts.items():
        (tmp_path / name).write_text(text)

    model, *others = (blueprinting_import(tmp_path / name) for name in texts)

    assert (model.layers, model.sizes.sequence, others) == (12, 512, [None] * 3)


def test_the_plugin_imports_no_stage_and_planning_no_numpy():
    script = (
        "import sys, stages.plugin; print([m for m in sys.modules if m.startswith('stages.')]);"
        "import stages.command; print('numpy' in sys.modules)"
    )

    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )

    assert done.stdout.splitlines() == ["['stages.plugin']", "False"]
