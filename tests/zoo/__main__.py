"""python -m tests.zoo: the table in docs/fault-zoo.md."""

import argparse
import os
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from blueprinting.discovery.project import load_project
from tests.zoo.baselines import METHODS, catches
from tests.zoo.planting import FAULTS, SOUND
from tests.zoo.scoring import MODULES, REPOSITORY, is_caught, run_gate

PROJECT = load_project(REPOSITORY, MODULES)


def baseline(job):
    method, name, seed, seconds = job
    return catches(method, PROJECT.named(name), PROJECT.passes, seed, seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--baseline-seeds", type=int, default=10)
    parser.add_argument(
        "--seconds", type=float, help="for a baseline's search; default: the gate's"
    )
    options = parser.parse_args()

    caught, sizes, others, started = Counter(), defaultdict(list), Counter(), time.monotonic()
    for seed in range(options.seeds):
        with tempfile.TemporaryDirectory() as folder:
            for name, outcome in run_gate(Path(folder), seed).items():
                own = FAULTS[name].check if name in FAULTS else None
                others.update(f"{name}::{check}" for check in outcome.failures if check != own)
                if own and is_caught(name, outcome):
                    caught["gate", name] += 1
                    sizes[name].append(outcome.reduced_size or 0)
                elif own:
                    print(f"seed {seed} missed {name}", file=sys.stderr)
        print(f"seed {seed}: other failures so far: {dict(others)}", file=sys.stderr)
    seconds = (
        (time.monotonic() - started) * os.cpu_count() / options.seeds / (len(FAULTS) + len(SOUND))
    )

    jobs = [
        (m, name, seed, options.seconds or seconds)
        for m in METHODS
        for name in FAULTS
        for seed in range(options.baseline_seeds)
    ]
    with ProcessPoolExecutor() as pool:
        caught.update(
            job[:2] for job, found in zip(jobs, pool.map(baseline, jobs), strict=True) if found
        )

    seeds = {"gate": options.seeds, **dict.fromkeys(METHODS, options.baseline_seeds)}
    methods = " | ".join(f"{method}, of {count}" for method, count in seeds.items())
    print(f"| pass | fault | check | {methods} | reduced to | smallest |")
    print("|---" * 8 + "|")
    for name, fault in FAULTS.items():
        counts = " | ".join(str(caught[method, name]) for method in seeds)
        reduced = f"{max(sizes[name], default='')} | {fault.smallest}" if fault.smallest else " | "
        print(f"| {name} | {fault.kind} | `{fault.check}` | {counts} | {reduced} |")
    shares = (
        sum(caught[method, name] for name in FAULTS) / n / len(FAULTS)
        for method, n in seeds.items()
    )
    print(
        f"| **all {len(FAULTS)}** | | | {' | '.join(f'**{share:.1%}**' for share in shares)} | | |"
    )
    print(f"\n{len(SOUND)} sound passes, {seconds:.1f} s a pass")
    print(f"Failures of any other check: {dict(others) or 'none'}")


if __name__ == "__main__":
    main()
