"""`blueprinting plan`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections import Counter
from typing import Any

from blueprinting import InputError, read_json, refuse_to_overwrite, write_file
from blueprinting.tools import History
from stages.distributed.actions import move_kind
from stages.distributed.sharding import Strategy
from stages.evidence.device import read_device
from stages.evidence.trace import chrome_trace
from stages.model.huggingface import errors_naming, import_config, recomputation_of
from stages.planner import Plan, plan


def run(arguments: Namespace) -> int:
    if arguments.trace and not arguments.device:
        raise InputError("--trace shows predicted times, so it needs --device, such as a100")
    inputs = [path for path in (arguments.config, arguments.device) if path]
    refuse_to_overwrite({"--save": arguments.save, "--trace": arguments.trace}, inputs)
    device = read_device(arguments.device) if arguments.device else None
    config: Any = read_json(arguments.config)
    with errors_naming(arguments.config):
        model = import_config(
            config, batch=arguments.batch, sequence=arguments.sequence, dropout=arguments.train
        )
        recompute = arguments.recompute
        if recompute is None and arguments.train:
            recompute = recomputation_of(config)
    strategy = Strategy(
        tensor=arguments.tp,
        pipeline=arguments.pp,
        data=arguments.dp,
        microbatch=arguments.microbatch,
        interleave=arguments.interleave,
        sequence_parallel=arguments.sequence_parallel,
    )
    planned = plan(
        model,
        strategy,
        train=arguments.train,
        recompute=None if recompute == "none" else recompute,
        device=device,
        search=arguments.search,
        seed=arguments.seed,
    )
    if arguments.save:
        History.of(planned.derivation).save(arguments.save)
    if arguments.trace and planned.cost:
        write_file(arguments.trace, json.dumps(chrome_trace(planned.cost)))
    print(json.dumps(figures(planned), indent=2) if arguments.json else table(planned))
    return 0


def figures(planned: Plan) -> dict[str, Any]:
    mesh, cost = planned.concrete.mesh, planned.cost
    transfers: dict[str, Counter[str]] = {}
    for launch in planned.concrete.launches:
        if launch.work.message_bytes:
            runs = mesh.microbatches if launch.section.repeats else 1
            total = transfers.setdefault(str(move_kind(launch.steps[0].action)), Counter())
            total.update(count=runs, bytes=runs * launch.work.network_bytes)
    return {
        "parameters": planned.counts.parameters,
        "matmul_flops": planned.counts.matmul_flops,
        "recomputed_flops": planned.counts.recomputed_flops,
        "devices": mesh.tensor * mesh.pipeline * mesh.data,
        "microbatches": mesh.microbatches,
        "peak_bytes": planned.concrete.peak_bytes,
        **({"step_seconds": cost.step_seconds, "bubble": cost.bubble} if cost else {}),
        "transfers": dict(sorted(transfers.items())),
        "digest": planned.derivation.snapshot.digest,
    }


def table(planned: Plan) -> str:
    found, mesh = figures(planned), planned.concrete.mesh
    lines = [f"{'pass':<18}{'stage':<19}digest"]
    for checkpoint in planned.derivation.checkpoints:
        stage, digest = type(checkpoint.ir).__name__, checkpoint.snapshot.digest
        lines.append(f"{checkpoint.record.pass_name:<18}{stage:<19}{digest[:12]}")
    rows = {
        "parameters": f"{found['parameters']:,}",
        "matmul FLOPs": f"{found['matmul_flops']:,}",
        "recomputed FLOPs": f"{found['recomputed_flops']:,}",
        "devices": f"{found['devices']} (tp {mesh.tensor}, pp {mesh.pipeline}, dp {mesh.data})",
        "microbatches": f"{mesh.microbatches} of size {mesh.length('b', '')}",
    }
    if not mesh.divides("v"):
        rows["vocabulary"] = f"not split: tp {mesh.tensor} does not divide {mesh.sizes.vocab:,}"
    for kind, total in found["transfers"].items():
        rows[kind.replace("_", " ")] = f"{total['count']:,}, sending {_size(total['bytes'])}"
    # Published configs carry `use_cache` and float32 dtypes, and the plan follows neither.
    rows["assumes"] = "16-bit weights, no FlashAttention, no key-value cache"
    rows["peak memory"] = f"{_size(found['peak_bytes'])} a device"
    if planned.cost:
        rows["step time"] = f"{found['step_seconds']:.4g} s"
        rows["pipeline bubble"] = f"{found['bubble']:.1%}"
    return "\n".join([*lines, "", *(f"{name:<18}{value}" for name, value in rows.items())])


def _size(count: int) -> str:
    power = min(max(count.bit_length() - 1, 0) // 10, 4)
    return f"{count / 1024**power:,.1f} {'KMGT'[power - 1]}iB" if power else f"{count} B"
