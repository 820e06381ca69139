"""Random models that pass the checker and run."""

from __future__ import annotations

from collections.abc import Sequence
from random import Random

import onnx_ir
from onnx import ModelProto, helper

from blueprinting.adapters.onnx import storage
from blueprinting.adapters.onnx.graphs import bodies, keep, nodes, reads
from blueprinting.adapters.onnx.results.evaluation import runs
from blueprinting.adapters.onnx.search.recipes import FAMILIES, RECIPES, Recipe
from blueprinting.adapters.onnx.search.recipes.control import DOMAIN
from blueprinting.adapters.onnx.search.scope import Scope, Value, require
from blueprinting.adapters.onnx.search.style import DTYPES, FLOAT, Style
from blueprinting.adapters.onnx.search.variation import add_twin
from blueprinting.adapters.onnx.validity import problems
from blueprinting.errors import GenerationError

ATTEMPTS = 50


def generate(random: Random, size: int) -> onnx_ir.Model:
    for _ in range(ATTEMPTS):
        if model := if_sound(_draft(random, size)):
            return model
    raise GenerationError(f"onnxruntime ran none of {ATTEMPTS} generated models; is it too old?")


def if_sound(proto: ModelProto, *, must_run: bool = True) -> onnx_ir.Model | None:
    """A pass cannot be blamed for what it does to a model that could never run."""
    if not proto.graph.output or any(problems(proto.SerializeToString())):
        return None
    try:
        model = storage.from_proto(proto)
    except onnx_ir.serde.SerdeError:
        return None
    return model if not must_run or runs(storage.encode(model)) else None


class Grower:
    """Adds nodes from a few favourite recipes, so that they often meet and repeat."""

    def __init__(self, favourites: Sequence[Recipe]) -> None:
        self.favourites = favourites

    def __call__(self, s: Scope, last: Value | None) -> Value:
        """One more step after `last`, or after another value if that does not fit."""
        if s.chance(s.style.twins):
            with s.attempt():
                return add_twin(s)
        for _ in range(3):
            recipe = s.pick(self.favourites if s.chance(0.9) else RECIPES)
            for tries in range(4):
                with s.attempt():
                    x = last if last and not tries and s.chance(0.8) else _start(s, recipe, tries)
                    require(x.is_tensor)
                    return recipe.build(s, recipe.op, x)
        return last or s.input(FLOAT, (2,))


def _start(s: Scope, recipe: Recipe, tries: int) -> Value:
    variables = [value for value in s.tensors() if value.data is None]
    if variables and tries < 2 and s.chance(0.8):
        return s.pick(variables[-3:] if s.chance(0.5) else variables)
    dtype = FLOAT if tries == 3 else s.style.dtype if s.chance(0.85) else s.pick(DTYPES)
    shape = s.style.shape(recipe.rank if s.chance(0.8) else None)
    if s.chance(s.style.constant_sources):
        return s.weights(dtype, [size if isinstance(size, int) else 2 for size in shape])
    return s.input(dtype, shape)


def _favourites(random: Random) -> list[Recipe]:
    families = random.sample(sorted(FAMILIES), random.choice((1, 1, 1, 2, 3)))
    if random.random() < 0.15:
        families.append("control")
    count = random.choice((2, 3, 4, 8))
    return [recipe for family in families for recipe in random.choices(FAMILIES[family], k=count)]


def _draft(random: Random, size: int) -> ModelProto:
    style = Style(random)
    model = ModelProto(ir_version=11 if style.opset >= 23 else 10)
    model.opset_import.append(helper.make_opsetid("", style.opset))
    model.graph.name = "g"
    s = Scope(style, model)
    s.grow, last = Grower(_favourites(random)), None
    for _ in range(size):
        last = s.grow(s, last)
        if len(nodes(model)) >= size:
            break
    _choose_outputs(s)
    s.declare_types()
    if not style.dead:
        used = {name for node in s.graph.node for name in reads(node)}
        used.update(info.name for info in (*s.graph.input, *s.graph.output))
        keep(s.graph.initializer, lambda tensor: tensor.name in used)
    elif s.chance(0.3):
        model.opset_import.append(helper.make_opsetid("ai.onnx.ml", 3))
    if model.functions:
        model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    _annotate(s)
    return model


def _choose_outputs(s: Scope) -> None:
    """Most results count, so that a wrong rewrite shows."""
    loose = {value.name for value in s.unused()}
    inputs = {info.name for info in s.graph.input}
    used = {name for node in s.graph.node for name in reads(node)}
    for value in s.tensors():
        if value.name in loose:
            is_output = not s.chance(s.style.dead)
        elif value.name in inputs:
            is_output = s.chance(s.style.exposed / 20)
        elif value.data is not None:
            is_output = s.chance(s.style.exposed / 3 if value.name in used else 0.5)
        else:
            is_output = s.chance(s.style.exposed)
        if is_output:
            s.graph.output.append(value.info)
    if s.graph.output and s.chance(0.02):
        s.graph.output.append(s.pick(s.graph.output))


def _annotate(s: Scope) -> None:
    if s.chance(0.3):
        for number, node in enumerate(nodes(s.model)):
            node.name = f"n{number}"
    for part in [*bodies(s.model), *nodes(s.model)] if s.style.annotated else ():
        if s.chance(s.style.annotated):
            part.doc_string = "a note"
        if s.chance(s.style.annotated):
            part.metadata_props.add(key="source", value="a line")
