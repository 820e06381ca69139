"""The adapter for `onnx_ir.Model`."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from random import Random
from typing import Any

import onnx_ir
from onnx_ir import Model
from onnx_ir.passes.common import NameFixPass, RemoveInitializersFromInputsPass, TopologicalSortPass

from blueprinting.adapters.interface import Adapter
from blueprinting.adapters.onnx import running
from blueprinting.adapters.onnx.evaluation import comparison, results
from blueprinting.adapters.onnx.generation import families, models, mutation
from blueprinting.adapters.onnx.ir import graphs, storage
from blueprinting.adapters.onnx.reduction import candidates
from blueprinting.adapters.onnx.verification import validity
from blueprinting.errors import Inconclusive, InvalidIR
from blueprinting.fuzzing.toolkit.space import Hints
from blueprinting.ir.adapter import Applied, Difference


class OnnxAdapter(Adapter[Model]):
    ir_type = Model
    schema_name = "onnx"
    suffixes = (".onnx", ".onnxtxt")
    pass_base = onnx_ir.passes.PassBase
    input_cost = 4
    evaluator_may_crash = True

    def encode(self, ir: Model) -> bytes:
        return storage.encode(ir)

    def decode(self, data: bytes) -> Model:
        return storage.decode(data)

    def show(self, ir: Model) -> str:
        return storage.show(ir)

    def read(self, path: Path) -> Sequence[Model]:
        return [storage.read(path)]

    def write(self, ir: Model, path: Path) -> None:
        storage.write(ir, path)

    def problems(self, ir: Model) -> Iterable[str]:
        try:
            return validity.problems(self.encode(ir))
        except InvalidIR as error:
            return [problem.message for problem in error.problems]

    def interface_changes(self, before: Model, after: Model) -> Iterable[str]:
        return validity.interface_changes(before, after)

    def evaluate(self, ir: Model, seed: int) -> results.Results:
        return results.evaluate(self.encode(ir), seed)

    def same_results(self, output: Model, before: Any, after: Any) -> bool:
        return comparison.compare(before, after) is None

    def show_results(self, before: Any, after: Any) -> tuple[str, str]:
        with suppress(Inconclusive):
            if difference := comparison.compare(before, after):
                return difference
        return repr(before), repr(after)

    def compare_results(self, output: Model, before: Any, after: Any) -> Difference | None:
        return comparison.compare(before, after)

    def generate(self, random: Random, size: int) -> Model:
        return models.generate(random, size)

    def mutate(self, ir: Model, random: Random, hints: Hints) -> Model | None:
        return mutation.mutate(storage.to_proto(ir), random, hints)

    def smaller(self, ir: Model) -> Iterable[Model]:
        return candidates.smaller(storage.to_proto(ir))

    def size(self, ir: Model) -> int:
        return len(graphs.nodes(storage.to_proto(ir)))

    def kinds(self, ir: Model) -> frozenset[str]:
        """With pairs of neighbours, so that a fault in Clip after Clip hides no other of Clip."""
        nodes = list(onnx_ir.traversal.RecursiveGraphIterator(ir.graph))
        pairs = {f"{node.op_type} {user.op_type}" for node in nodes for user in node.successors()}
        return frozenset(pairs.union(node.op_type for node in nodes))

    def large_families(self) -> dict[str, Callable[[int], Model]]:
        return {"deep": families.deep, "wide": families.wide}

    def apply(self, foreign_pass: Any, ir: Model) -> Applied[Model]:
        return running.apply(foreign_pass, ir)

    def adoption(self, pass_class: type) -> dict[str, Any]:
        if issubclass(pass_class, RemoveInitializersFromInputsPass):
            return {"keeps_interface": False}
        return (
            {"repairs": True} if issubclass(pass_class, NameFixPass | TopologicalSortPass) else {}
        )
