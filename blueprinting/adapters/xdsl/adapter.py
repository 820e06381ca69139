"""xDSL's `ModulePass` classes, over `func`, `arith`, `scf` and `cf`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.utils.exceptions import DiagnosticException, PassFailedException

from blueprinting.adapters.interface import Adapter
from blueprinting.adapters.xdsl.evaluation import results
from blueprinting.adapters.xdsl.generation.fairness import has_illegal_step
from blueprinting.adapters.xdsl.generation.families import FAMILIES
from blueprinting.adapters.xdsl.generation.mutation import mutate
from blueprinting.adapters.xdsl.generation.programs import generate
from blueprinting.adapters.xdsl.ir import encoding, text
from blueprinting.adapters.xdsl.ir.dialects import new_context
from blueprinting.adapters.xdsl.reduction.candidates import smaller
from blueprinting.adapters.xdsl.tidying import run_watched
from blueprinting.adapters.xdsl.verification import verifier
from blueprinting.errors import InputError, Unsupported, describe
from blueprinting.files import write_file
from blueprinting.fuzzing.toolkit.space import Hints
from blueprinting.ir.adapter import Applied

# Those of xDSL's own passes whose very purpose is such a change.
_BY_DESIGN: dict[str, dict[str, bool]] = {
    "arith-add-fastmath": {"keeps_results": False},
    "test-add-timers-to-top-level-funcs": {"keeps_results": False, "keeps_interface": False},
}
# These carry values to and from the operations that a fault is about.
_SCAFFOLDING = frozenset(
    ["builtin.module", "func.func", "func.return", "func.call", "arith.constant", "scf.yield"]
)


class XdslAdapter(Adapter[ModuleOp]):
    ir_type = ModuleOp
    schema_name = "xdsl"
    suffixes = (".mlir",)
    pass_base = ModulePass
    input_cost = 2

    def encode(self, ir: ModuleOp) -> bytes:
        return encoding.encode(ir)

    def decode(self, data: bytes) -> ModuleOp:
        return encoding.decode(data)

    def show(self, ir: ModuleOp) -> str:
        return text.show(ir)

    def read(self, path: Path) -> Sequence[ModuleOp]:
        return text.read(path)

    def write(self, ir: ModuleOp, path: Path) -> None:
        write_file(path, self.show(ir) + "\n")

    def to_data(self, ir: ModuleOp) -> Any:
        """Lines of MLIR, unless xDSL would read them back as anything but the same module."""
        data, shown = self.encode(ir), self.show(ir)
        try:
            is_faithful = self.encode(text.parse(shown)) == data
        except InputError:
            is_faithful = False
        return shown.split("\n") if is_faithful else {"encoded": data.decode()}

    def from_data(self, data: Any) -> ModuleOp:
        try:
            if isinstance(data, list):
                return text.parse("\n".join(data))
            return self.decode(data["encoded"].encode())
        except Exception as error:
            raise InputError(f"ir: not a valid xDSL module: {describe(error)}") from error

    def problems(self, ir: ModuleOp) -> Iterable[str]:
        return verifier.problems(ir)

    def interface_changes(self, before: ModuleOp, after: ModuleOp) -> Iterable[str]:
        return verifier.interface_changes(before, after)

    def evaluate(self, ir: ModuleOp, seed: int) -> results.Results:
        return results.evaluate(ir, seed)

    def same_results(self, output: ModuleOp, before: Any, after: Any) -> bool:
        return not any(results.differences(before, after))

    def show_results(self, before: Any, after: Any) -> tuple[str, str]:
        return results.show(before, after)

    def generate(self, random: Random, size: int) -> ModuleOp:
        return generate(random, size)

    def mutate(self, ir: ModuleOp, random: Random, hints: Hints) -> ModuleOp | None:
        return mutate(ir, random, hints)

    def smaller(self, ir: ModuleOp) -> Iterable[ModuleOp]:
        return smaller(ir)

    def size(self, ir: ModuleOp) -> int:
        return sum(1 for _ in ir.walk()) - 1

    def kinds(self, ir: ModuleOp) -> frozenset[str]:
        return frozenset(map(encoding.name_of, ir.walk())) - _SCAFFOLDING

    def large_families(self) -> dict[str, Callable[[int], ModuleOp]]:
        return FAMILIES

    def apply(self, foreign_pass: Any, ir: ModuleOp) -> Applied[ModuleOp]:
        is_illegal = any(map(has_illegal_step, ir.walk()))
        is_xdsls = type(foreign_pass).__module__.startswith("xdsl.transforms.")
        try:
            output, incidental = run_watched(partial(_run, foreign_pass), ir, is_xdsls=is_xdsls)
        except Exception as error:
            if is_illegal:
                raise Unsupported("an scf.for has a step that is not positive") from error
            if _declines(error):
                raise Unsupported(describe(error)) from error
            raise
        return Applied(output, incidental=incidental)

    def adoption(self, pass_class: type) -> dict[str, Any]:
        name = getattr(pass_class, "name", None)
        if not issubclass(pass_class, ModulePass) or not isinstance(name, str):
            return {}
        return {"name": name, **_BY_DESIGN.get(name, {})}


def _run(foreign_pass: Any, module: ModuleOp) -> ModuleOp:
    if not isinstance(foreign_pass, ModulePass) and callable(foreign_pass):
        result = foreign_pass(module)
        return result if isinstance(result, ModuleOp) else module
    foreign_pass.apply(new_context(), module)
    return module


def _declines(error: Exception) -> bool:
    """xDSL's ways to say so. Other kinds of DiagnosticException report broken IR."""
    return isinstance(error, PassFailedException | NotImplementedError) or (
        type(error) is DiagnosticException
    )
