"""Calling each public function, and judging whether an output may stand in for its input."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from random import Random

from xdsl.dialects import func
from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Region

from blueprinting.adapters.xdsl.evaluation.interpreter import (
    FUEL,
    Effect,
    Interpreter,
    Outcome,
    Values,
    readable,
    sample,
)
from blueprinting.adapters.xdsl.evaluation.scalars import scalar_of
from blueprinting.adapters.xdsl.verification.verifier import public_functions
from blueprinting.errors import Inconclusive
from blueprinting.schema.results import identical

# For each random call of a function, the chance that an argument is extreme rather than small.
_EXTREMES = (0.0, 0.0, 0.0, 0.0, 0.1, 0.2, 0.3, 0.5, 0.9, 0.9)
# An output that runs this many times longer than its input, and has not ended, never will.
_SLOWDOWN = 30

Results = dict[tuple[str, int], Outcome]
"""By the text of the call, as in `@main(3, 0.5)`, and its number."""


def evaluate(module: ModuleOp, seed: int) -> Results:
    bodies = {f"@{name}": function.body for name, function in public_functions(module).items()}
    if not all(isinstance(op, func.FuncOp) for op in module.ops):
        bodies["module"] = module.body
    interpreter = Interpreter(module)
    results: Results = {}
    for name, body in bodies.items():
        results.update(_calls(interpreter, name, body, seed))
    if all(outcome.ending == "unknown" for outcome in results.values()):
        reasons = [f"cannot evaluate {outcome.reason}" for outcome in results.values()]
        raise Inconclusive(reasons[0] if reasons else "there is no public func.func to call")
    return results


def _arguments(types: list[Attribute], random: Random) -> Iterator[Values]:
    for extreme in _EXTREMES:
        yield tuple(sample(type, random, extreme) for type in types)
    scalars = [scalar for type in types if (scalar := scalar_of(type))]
    if len(scalars) == len(types):
        yield from zip(*(scalar.corners for scalar in scalars), strict=True)


def _calls(interpreter: Interpreter, name: str, body: Region, seed: int) -> Results:
    random, types = Random(f"{seed} {name}"), [argument.type for argument in body.blocks[0].args]
    results: Results = {}
    settled = set()
    for number, arguments in enumerate(_arguments(types, random)):
        call = f"{name}({_listed(readable(arguments, types))})"
        if call not in settled:
            outcome = results[call, number] = interpreter.run(body, arguments, f"{seed} {number}")
            if outcome.steps > FUEL:  # the next would likely be as slow, and as useless
                break
            if not any(effect.results for effect in outcome.effects):
                settled.add(call)
    return results


def differences(before: Results, after: Results) -> Iterator[tuple[str, str]]:
    """Each call that the output gets wrong, in words. Inconclusive if none could be compared."""
    verdicts = {call: _refines(before[call], after[call]) for call in before if call in after}
    if all(verdict is None for verdict in verdicts.values()):
        raise Inconclusive("each call is undefined, has several right answers, or runs too long")
    for call, verdict in verdicts.items():
        if verdict is False:
            yield _describe(call[0], before[call], after[call])


def show(before: Results, after: Results) -> tuple[str, str]:
    """The first call that differs, or else just the first."""
    with suppress(Inconclusive):
        for difference in differences(before, after):
            return difference
    (call, _), outcome = next(iter(before.items()))
    return _describe(call, outcome, outcome)


def _refines(old: Outcome, new: Outcome) -> bool | None:
    if old.ending not in ("returns", "aborts") or not old.is_only_answer or new.ending == "unknown":
        return None
    if new.ending == "endless" and old.steps * _SLOWDOWN > FUEL:
        return None
    return (
        old.ending == new.ending
        and _allows(old.values, new.values)
        and len(old.effects) == len(new.effects)
        and all(map(_same_effect, old.effects, new.effects))
    )


def _same_effect(old: Effect, new: Effect) -> bool:
    return old.name == new.name and _allows(old.arguments, new.arguments)


def _allows(old: Values, new: Values) -> bool:
    """Poison may become anything."""
    return len(old) == len(new) and all(
        a is None or identical(a, b) for a, b in zip(old, new, strict=True)
    )


def _describe(call: str, old: Outcome, new: Outcome) -> tuple[str, str]:
    """The first point at which the two part."""
    same = [*map(_same_effect, old.effects, new.effects), False].index(False)

    def next_event(outcome: Outcome) -> str:
        if same < len(outcome.effects):
            name, arguments, _ = outcome.effects[same]
            return f"calls {name}({_listed(arguments)})"
        return {
            "returns": f"returns {_listed(outcome.values) or 'nothing'}",
            "aborts": "fails a cf.assert",
            "undefined": f"has undefined behaviour: {outcome.reason}",
            "unknown": f"cannot be evaluated: {outcome.reason}",
            "endless": f"has not ended after {FUEL} operations",
        }[outcome.ending]

    start = call
    if same:
        given = _listed([value for effect in old.effects[:same] for value in effect.results][-4:])
        start += f", after {same} effect{'s' * (same > 1)}{given and f' that gave {given}'},"
    return f"{start} {next_event(old)}", f"{start} {next_event(new)}"


def _listed(values: Iterable[object]) -> str:
    return ", ".join(["poison" if value is None else str(value).lower() for value in values])
