"""Predicts the measured runs of Korthikanti et al. 2022 (arXiv:2205.05198, Table 5).

Run it as `python -m tests.stages.evidence.measured_runs` to print the manual's table.
"""

from statistics import mean
from typing import NamedTuple

from stages.distributed.sharding import Strategy
from stages.model.huggingface import import_config
from stages.planner import plan
from tests.stages.samples import A100


class MeasuredModel(NamedTuple):
    """A GPT-2 on A100s, with a sequence of 2048, a vocabulary of 51200 and 8 tensor ranks."""

    layers: int
    hidden: int
    heads: int
    pipeline: int
    interleave: int
    batch: int
    microbatch: int
    full: float  # Seconds a step with full recomputation.
    selective: float  # With selective recomputation and sequence parallelism.


MEASURED = {
    "22B": MeasuredModel(48, 6144, 64, 1, 1, 4, 4, 1.42, 1.10),
    "175B": MeasuredModel(96, 12288, 96, 8, 3, 64, 1, 18.13, 13.75),
    "530B": MeasuredModel(105, 20480, 128, 35, 3, 280, 1, 49.05, 37.83),
    "1T": MeasuredModel(128, 25600, 160, 64, 1, 512, 1, 94.42, 71.49),
}


def predict(run, recompute):
    config = {"model_type": "gpt2", "vocab_size": 51200, "n_positions": 2048}
    config |= {"n_layer": run.layers, "n_embd": run.hidden, "n_head": run.heads}
    strategy = Strategy(
        tensor=8,
        pipeline=run.pipeline,
        microbatch=run.microbatch,
        interleave=run.interleave,
        sequence_parallel=recompute == "selective",
    )
    model = import_config(config, batch=run.batch, sequence=2048, dropout=True)
    return plan(model, strategy, train=True, recompute=recompute, device=A100).cost


def compare():
    """The rows of the table, and the mean absolute error."""
    rows, errors = [], []
    for name, run in MEASURED.items():
        for recompute in ("full", "selective"):
            cost, measured = predict(run, recompute), getattr(run, recompute)
            errors.append(cost.step_seconds / measured - 1)
            figures = f"{measured:.2f} | {cost.step_seconds:.2f} | {errors[-1]:+.2%}"
            rows.append(f"| {name} | {recompute} | {figures} | {cost.peak_bytes / 2**30:.1f} |")
    return rows, mean(map(abs, errors))


if __name__ == "__main__":
    rows, error = compare()
    print(*rows, f"mean absolute error: {error:.2%}", sep="\n")
