"""Whether two models computed the same, up to rounding.

No fixed tolerance will do. After a cancellation, a sound rewrite can move a result by more than
its own size, while a wrong constant may move another by a millionth. So the tolerance is measured.
Where two outputs differ, the input model is run again node by node, several times abreast, and
each node gets a random error of the size that its rounding could cause (`rounding.py`,
`probing.py`). The samples span the results that the model leaves open, element by element, and an
output is wrong only if it lies well outside that span. A few samples excuse most differences, so
the many that it takes to convict are seldom drawn. If the samples meet behaviour that ONNX leaves
undefined, the comparison is inconclusive.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import NDArray

from blueprinting.adapters.onnx.evaluation.feeds import Trial
from blueprinting.adapters.onnx.evaluation.probing import Spread, probe
from blueprinting.adapters.onnx.evaluation.results import Program, Results, Run, at, text_of
from blueprinting.adapters.onnx.evaluation.rounding import is_float
from blueprinting.adapters.onnx.evaluation.runtime import RuntimeRefusal
from blueprinting.adapters.onnx.evaluation.undefined import RANDOM
from blueprinting.errors import Inconclusive
from blueprinting.ir.adapter import Difference

SAMPLES = (4, 32)
"""A few samples excuse most rounding. It takes the larger number to convict."""
MARGIN = 4
"""A result may lie this many times the samples' range outside that range."""
LAST_PLACES = 2
"""Floats this many units in the last place apart are the same, with no samples taken."""
DRAWS = 32


def compare(before: Results, after: Results) -> Difference | None:
    """Raises Inconclusive if they differ, but only where the input leaves the result open."""
    doubts, agreed = [], False
    for trial, old in before.runs.items():
        new = after.runs.get(trial)
        if isinstance(old.outputs, RuntimeRefusal) or not new or not _alike(old.feeds, new.feeds):
            continue
        try:
            with np.errstate(all="ignore"):
                difference = _compare(before.program, old, after.program, new)
        except Inconclusive as doubt:
            doubts.append(doubt)
            continue
        if difference:
            return Difference(difference.before + at(old.feeds), difference.after)
        agreed = True
    if doubts and after.program.model == before.program.model:
        return None  # a model agrees with itself, whatever it leaves open
    if doubts or not agreed:
        raise doubts[0] if doubts else Inconclusive("the two models take different inputs")
    return None


def _alike(old: dict[str, Any], new: dict[str, Any]) -> bool:
    return _same(list(old.values()), list(new.values()))


def _same(a: Any, b: Any) -> bool:
    if a is b:
        return True
    if isinstance(a, list):
        return isinstance(b, list) and len(a) == len(b) and all(map(_same, a, b))
    if not isinstance(a, np.ndarray) or not isinstance(b, np.ndarray):
        return type(a) is type(b) and bool(a == b)
    if (a.dtype, a.shape) != (b.dtype, b.shape):
        return False
    if a.tobytes() == b.tobytes():
        return True
    if not is_float(a):
        return bool(np.array_equal(a, b))
    close = np.isclose(b, a, rtol=LAST_PLACES * np.finfo(a.dtype).eps, atol=0)
    return bool(np.all(close & (np.signbit(a) == np.signbit(b)) | np.isnan(a) & np.isnan(b)))


def _compare(source: Program, old: Run, target: Program, new: Run) -> Difference | None:
    assert isinstance(old.outputs, list)
    if _same(old.outputs, new.outputs):
        return None
    if isinstance(new.outputs, RuntimeRefusal):
        for spread in probe(source.model, old.feeds, SAMPLES[0]):
            if spread.doubt:
                raise Inconclusive(spread.doubt)
        return Difference("it runs", str(new.outputs))
    if len(old.outputs) != len(new.outputs):
        return Difference(*(f"the outputs are {', '.join(p.outputs)}" for p in (source, target)))
    changed = [n for n, value in enumerate(old.outputs) if not _same(value, new.outputs[n])]
    for samples in SAMPLES:
        spreads = probe(source.model, old.feeds, samples)
        found = {
            n: difference
            for n in changed
            if not spreads[n].doubt
            for difference in _outside(
                source.outputs[n], old.outputs[n], new.outputs[n], spreads[n]
            )
        }
        if not found:
            break
    for n, difference in found.items():
        if not _agrees_node_by_node(target, new, n, spreads[n]):
            return difference
    drawn = [n for n, spread in enumerate(spreads) if spread.doubt == RANDOM]
    if (
        drawn
        and old.trial is Trial.POSITIVE
        and (lost := _lost_randomness(source, old, target, new, drawn))
    ):
        return lost
    for n in changed:
        if doubt := spreads[n].doubt:
            raise Inconclusive(doubt)
    return None


def _agrees_node_by_node(target: Program, new: Run, position: int, expected: Spread) -> bool:
    """In a whole model onnxruntime skips some roundings to float16, depending on the neighbours."""
    try:
        spread = probe(target.model, new.feeds, 1)[position]
    except Inconclusive:
        return False
    return not spread.doubt and not any(
        _outside("", expected.samples[0], spread.samples[0], expected)
    )


def _outside(name: str, old: Any, new: Any, spread: Spread) -> Iterator[Difference]:
    """The first place, if any, where `new` is not among the results that rounding explains."""
    if any(_form(sample) != _form(old) for sample in spread.samples):
        return
    if _form(old) != _form(new):
        yield Difference(f"{name} is {_form(old)}", f"{name} is {_form(new)}")
    elif isinstance(old, list):
        for n, pair in enumerate(zip(old, new, strict=True)):
            part = spread._replace(samples=[sample[n] for sample in spread.samples])
            yield from _outside(f"{name}[{n}]", *pair, part)
    elif not isinstance(old, np.ndarray):
        if old != new:
            yield Difference(f"{name} = {old}", f"{name} = {new}")
    elif not (fits := _fits(np.stack([old, *spread.samples]), new, spread.copied)).all():
        place = tuple(np.argwhere(~fits)[0].tolist())
        element = f"{name}{list(place) if place else ''}"
        yield Difference(*(f"{element} = {text_of(values[place])}" for values in (old, new)))


def _form(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{value.dtype}{list(value.shape)}"
    return f"a sequence of {len(value)}" if isinstance(value, list) else type(value).__name__


def _fits(samples: NDArray[Any], new: NDArray[Any], copied: bool) -> NDArray[np.bool_]:
    if not is_float(new):
        return np.asarray((samples == new).any(0) | (samples != samples[0]).any(0))
    samples, new = samples.astype(float), new.astype(float)
    equal = (samples == new) | np.isnan(samples) & np.isnan(new)
    if copied:
        equal &= (np.signbit(samples) == np.signbit(new)) | (new != 0)
    low, high = samples.min(0), samples.max(0)
    slack = MARGIN * (high - low)
    near = (slack > 0) & (low - slack <= new) & (new <= high + slack)
    # Where the samples disagree on whether there is a number at all, anything may come out.
    wild = np.isposinf(slack) | np.isnan(samples).any(0) & ~np.isnan(samples).all(0)
    return np.asarray(equal.any(0) | near | wild)


def _draws(program: Program, run: Run) -> list[list[bytes]]:
    try:
        rows = [program.loaded.run(run.feeds) for _ in range(DRAWS)]
    except RuntimeRefusal:
        raise Inconclusive(RANDOM) from None
    return [[v.tobytes() if isinstance(v, np.ndarray) else b"" for v in row] for row in rows]


def _lost_randomness(
    source: Program, old: Run, target: Program, new: Run, drawn: Sequence[int]
) -> Difference | None:
    """Random outputs cannot be compared, but they should stay random, and apart."""
    before, after = _draws(source, old), _draws(target, new)
    for n in drawn:
        if len({row[n] for row in before}) > DRAWS / 2 and len({row[n] for row in after}) == 1:
            name = source.outputs[n]
            return Difference(f"{name} is random", f"{name} is the same in {DRAWS} runs")
    for m, n in combinations(drawn, 2):
        apart = sum(row[m] != row[n] for row in before)
        if apart > DRAWS / 2 and all(row[m] == row[n] for row in after):
            pair = f"{source.outputs[m]} and {source.outputs[n]}"
            return Difference(f"{pair} are drawn apart", f"{pair} are equal in {DRAWS} runs")
    return None
