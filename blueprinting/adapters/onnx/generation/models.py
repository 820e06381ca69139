"""Random models that pass the checker and run."""

from __future__ import annotations

from random import Random

import onnx_ir
from onnx import ModelProto, helper

from blueprinting.adapters.onnx.evaluation.results import runs
from blueprinting.adapters.onnx.generation.drafting.scope import Scope
from blueprinting.adapters.onnx.generation.drafting.style import Style
from blueprinting.adapters.onnx.generation.growth import Grower
from blueprinting.adapters.onnx.generation.recipes.control import DOMAIN
from blueprinting.adapters.onnx.ir import storage
from blueprinting.adapters.onnx.ir.graphs import bodies, keep, nodes, reads
from blueprinting.adapters.onnx.verification.validity import problems
from blueprinting.errors import GenerationError

ATTEMPTS = 50


def generate(random: Random, size: int) -> onnx_ir.Model:
    for _ in range(ATTEMPTS):
        if model := if_sound(_draft(random, max(size, 1))):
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


def _draft(random: Random, size: int) -> ModelProto:
    style = Style(random)
    model = ModelProto(ir_version=11 if style.opset >= 23 else 10)
    model.opset_import.append(helper.make_opsetid("", style.opset))
    model.graph.name = "g"
    s = Scope(style, model)
    s.grow, last = Grower.drawn(random), None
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
    elif style.opset <= 18 and not style.annotated and s.chance(0.2):
        model.ir_version = 8
    _annotate(s)
    return model


def _choose_outputs(s: Scope) -> None:
    """Most results count, so that a wrong rewrite shows."""
    loose = {value.name for value in s.unused()}
    inputs = {info.name for info in s.graph.input}
    used = {name for node in s.graph.node for name in reads(node)}
    for value in (value for value in s.own if value.is_tensor):
        if value.name in loose:
            is_output = not s.chance(s.style.dead)
        elif value.name in inputs:
            is_output = s.chance(s.style.exposed / 20)
        elif value.data is not None:
            is_output = s.chance(s.style.exposed / 3 if value.name in used else 1 - s.style.dead)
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
