"""The stages' hooks. Every command imports this module, so it imports the stages only on demand."""

from __future__ import annotations

from argparse import ArgumentTypeError, Namespace
from collections.abc import Callable
from pathlib import Path
from typing import Any

from blueprinting import InputError, read_json

STAGES = ("model", "distributed", "portable_plan", "concrete_plan", "machine")


def blueprinting_modules() -> list[str]:
    return [f"stages.{stage}.passes" for stage in STAGES]


def blueprinting_import(path: Path) -> Any:
    """The forward step of a Hugging Face config.json, for one sample."""
    try:
        data = read_json(path) if path.suffix.lower() == ".json" else None
    except InputError:
        return None  # Not known to be ours. The reader that comes next names the fault.
    if not isinstance(data, dict) or "model_type" not in data:
        return None
    from stages.model.huggingface import read_config

    return read_config(path)


def blueprinting_commands(commands: Any) -> None:
    summary = "lower a Transformer through the five stages, and print what a step costs"
    parser = commands.add_parser("plan", help=summary, description=summary)
    parser.set_defaults(run=_plan)
    add, size, stages = parser.add_argument, _between(1, 2**24), _between(1, 1024)
    add("config", metavar="CONFIG", help="a Hugging Face config.json")
    add("--batch", type=size, required=True, metavar="N", help="samples in a step, on all ranks")
    add("--sequence", type=size, required=True, metavar="N", help="tokens in a sample")
    add("--train", action="store_true", help="add dropout, a loss, the backward sweep and Adam")
    add("--tp", type=size, default=1, metavar="N", help="tensor-parallel ranks")
    add("--pp", type=stages, default=1, metavar="N", help="pipeline stages")
    add("--dp", type=size, default=1, metavar="N", help="data-parallel ranks")
    add("--sequence-parallel", "--sp", action="store_true", help="also split tokens over --tp")
    add("--microbatch", type=size, metavar="N", help="samples at a time (1 with --pp, else all)")
    add("--interleave", type=stages, default=1, metavar="N", help="chunks of layers on each stage")
    modes = ["none", "selective", "full"]
    add("--recompute", choices=modes, help="with --train (none, unless the config asks for full)")
    add("--device", metavar="FILE", help="a device file, or a100: predict time, enforce capacity")
    add("--search", type=_between(0, 1000), default=0, metavar="N", help="try N better schedules")
    add("--seed", type=int, default=0, metavar="N", help="the seed of --search")
    add("--json", action="store_true", help="print the figures as JSON")
    add("--save", metavar="FILE", help="write the derivation, for explain, diff, page and replay")
    add("--trace", metavar="FILE", help="write the schedule as a Chrome trace, for Perfetto")


def _between(low: int, high: int) -> Callable[[str], int]:
    def integer(text: str) -> int:
        if not low <= (number := int(text)) <= high:
            raise ArgumentTypeError(f"{number} is not from {low} to {high}")
        return number

    return integer


def _plan(arguments: Namespace) -> int:
    from stages.command import run

    return run(arguments)
