"""One seeded SSA graph, in a form that every framework can build from."""

import random
from typing import Literal, NamedTuple

Opcode = Literal["add", "mul"]
Op = tuple[Opcode, int, int]

N_INPUTS = 8
N_OUTPUTS = 16
WINDOW = 50
DUPLICATE_RATE = 0.20
CONSUME_RATE = 0.16  # tuned so that about 20% of the ops are dead


class Workload(NamedTuple):
    """Values ``0..N_INPUTS-1`` are inputs; op ``i`` defines value ``N_INPUTS + i``."""

    ops: list[Op]
    outputs: list[int]


def value_numbers(ops: list[Op]) -> list[int]:
    """Map each value to the first value with the same (non-commutative) expression."""
    numbers = list(range(N_INPUTS))
    first: dict[Op, int] = {}
    for opcode, lhs, rhs in ops:
        numbers.append(first.setdefault((opcode, numbers[lhs], numbers[rhs]), len(numbers)))
    return numbers


def make_workload(n_ops: int, seed: int = 0) -> Workload:
    """Build the peer-neutral graph.

    Only ``Random.random`` is used, whose stream is stable across Python versions.
    The number of outputs is constant, so no peer pays for a long output list; the
    dead share is set by sometimes consuming the oldest unused value in the window.
    """
    rand = random.Random(seed).random
    ops: list[Op] = []
    used: set[int] = set()
    for value in range(N_INPUTS, N_INPUTS + n_ops):
        low = max(0, value - WINDOW)
        twins = []
        if rand() < DUPLICATE_RATE:
            twins = [op for op in ops[-WINDOW:] if min(op[1:]) >= low]
        if twins:
            op = twins[int(rand() * len(twins))]
        else:
            lhs, rhs = (low + int(rand() * (value - low)) for _ in range(2))
            if rand() < CONSUME_RATE:
                lhs = next((v for v in range(low, value) if v not in used), lhs)
            op = ("add" if rand() < 0.5 else "mul", lhs, rhs)
        ops.append(op)
        used.update(op[1:])

    # The last distinct expressions: ONNX cannot return one value under two names.
    numbers = value_numbers(ops)
    outputs: dict[int, int] = {}
    for value in reversed(range(N_INPUTS, N_INPUTS + n_ops)):
        outputs.setdefault(numbers[value], value)
        if len(outputs) == N_OUTPUTS:
            break
    return Workload(ops, sorted(outputs.values()))


def reference_counts(work: Workload) -> dict[str, int]:
    """Op counts that an exact CSE, an exact DCE and both together must leave."""

    def live_ops(alias: list[int]) -> int:
        live = {alias[v] for v in work.outputs}
        for index in reversed(range(len(work.ops))):
            if N_INPUTS + index in live:
                live.update(alias[v] for v in work.ops[index][1:])
        return sum(v >= N_INPUTS for v in live)

    numbers = value_numbers(work.ops)
    return {
        "cse": len(set(numbers)) - N_INPUTS,
        "dce": live_ops(list(range(len(numbers)))),
        "cse+dce": live_ops(numbers),
    }
