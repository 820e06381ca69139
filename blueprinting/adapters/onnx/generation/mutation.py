"""What to try after a model has reached new code in a pass."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from math import prod
from random import Random

import onnx_ir
from onnx import GraphProto, ModelProto, NodeProto, helper, numpy_helper

from blueprinting.adapters.onnx.generation.drafting.scope import MAX_ELEMENTS, Scope
from blueprinting.adapters.onnx.generation.drafting.style import OPSETS, Style, as_dtype
from blueprinting.adapters.onnx.generation.drafting.values import MisfitError, Value, require
from blueprinting.adapters.onnx.generation.editing import (
    drop_uncalled_functions,
    prune,
    replace_uses,
    retype,
    types_in,
)
from blueprinting.adapters.onnx.generation.growth import Grower
from blueprinting.adapters.onnx.generation.models import generate, if_sound
from blueprinting.adapters.onnx.generation.recipes import FAMILIES, RECIPES
from blueprinting.adapters.onnx.generation.recipes.control import DOMAIN
from blueprinting.adapters.onnx.generation.variation import add_twin, varied_array, vary_attribute
from blueprinting.adapters.onnx.ir.graphs import (
    bodies,
    copy_of,
    declarations,
    defined,
    keep,
    nodes,
    opset_of,
    output_names,
    tensors,
)
from blueprinting.fuzzing.toolkit.space import Hints

ATTEMPTS = 6
RESTARTS = 0.6
"""The share of new models. A fault is mostly a case that a rule does not test for, so no branch
leads to it, and the few models that reached new branches are seldom near one."""
RESTART_SIZE = 16


def mutate(original: ModelProto, random: Random, hints: Hints) -> onnx_ir.Model | None:
    if random.random() < RESTARTS:
        return generate(random, RESTART_SIZE)
    for _ in range(ATTEMPTS):
        model = copy_of(original)
        s = Scope(Style(random, opset_of(model)), model)
        with suppress(MisfitError):
            require(model.graph.node and model.graph.output)
            mutation = random.choice(_MUTATIONS)
            if mutation in (_change_numbers, _change_attribute, _change_operator):
                drop_uncalled_functions(model)  # nothing would notice if an edit broke them
            mutation(s, hints)
            if model != original and (mutant := if_sound(model)):
                return mutant
    return None


def _change_numbers(s: Scope, hints: Hints) -> None:
    tensor = s.pick([t for t in tensors(s.model) if prod(t.dims) <= MAX_ELEMENTS])
    data = numpy_helper.to_array(tensor)
    numbers = [c for c in hints.constants if not isinstance(c, str) and abs(c) < 1e30]
    if numbers and data.dtype.kind == "f" and s.chance(0.3):
        data = as_dtype(data * 0 + float(s.pick(numbers)), data.dtype)
    elif data.size == 1 and _only_broadcast(s.model, tensor.name) and s.chance(0.2):
        data = data.reshape(s.pick([(), (1,), (1, 1), (1, 1, 1)]))
    else:
        data = varied_array(s.style, data)
    is_same_shape = data.dtype.kind == "f" and data.shape == tuple(tensor.dims)
    tensor.CopyFrom(numpy_helper.from_array(data, tensor.name))
    if not is_same_shape:
        retype(s.model)


def _only_broadcast(model: ModelProto, name: str) -> bool:
    """Elsewhere ONNX may want a scalar, and neither checker nor runtime would object."""
    users = {node.op_type for node in nodes(model) if name in node.input}
    return bool(name) and users <= {"Add", "Sub", "Mul", "Div", "Pow", "Min", "Max", "Where"}


def _change_attribute(s: Scope, hints: Hints) -> None:
    vary_attribute(s.style, s.pick(nodes(s.model)))
    retype(s.model)


def _change_operator(s: Scope, hints: Hints) -> None:
    """For another that the same recipe makes."""
    node = s.pick(nodes(s.model))
    build = s.pick([recipe.build for recipe in RECIPES if recipe.op == node.op_type])
    node.op_type = s.pick([recipe.op for recipe in RECIPES if recipe.build is build])
    retype(s.model)


def _change_size(s: Scope, hints: Hints) -> None:
    shape = s.pick(s.graph.input).type.tensor_type.shape
    dim = s.pick(shape.dim)
    if dim.HasField("dim_value") and s.chance(0.6):
        dim.dim_param = s.pick("NMK")
    else:
        dim.dim_value = s.pick((1, 1, 2, 3, 4))
    retype(s.model)


def _free_a_constant(s: Scope, hints: Hints) -> None:
    """Make an input of it, which may keep it as a default."""
    inputs = {info.name for info in s.graph.input}
    floats = [t for t in s.graph.initializer if t.data_type == t.FLOAT and t.name not in inputs]
    name = (tensor := s.pick(floats)).name
    s.graph.input.append(helper.make_tensor_value_info(name, tensor.data_type, tensor.dims))
    if s.chance(0.8):
        keep(s.graph.initializer, lambda other: other.name != name)


def _expose(s: Scope, hints: Hints) -> None:
    types = types_in(s.model)
    hidden = [n for node in s.graph.node for n in node.output if n in types]
    name = s.pick([name for name in hidden if name not in output_names(s.graph)])
    s.graph.output.add(name=name, type=types[name])


def _drop_an_output(s: Scope, hints: Hints) -> None:
    del s.graph.output[s.random.randrange(len(s.graph.output))]
    if s.chance(0.8):
        prune(s.model)


def _rewire(s: Scope, hints: Hints) -> None:
    node, later = _reopen(s, hints)
    position = s.pick([n for n, name in enumerate(node.input) if name])
    old = s.pick([value for value in s.own if value.name == node.input[position]])
    require(old.dtype.kind == "f")
    node.input[position] = s.pick([value for value in s.own if value.type == old.type]).name
    s.graph.node.extend([node, *later])


def _insert(s: Scope, hints: Hints) -> None:
    """Add a step after some node: on the way to its users if the type allows, else beside them."""
    node, later = _reopen(s, hints, past_it=True)
    old = s.pick([value for value in s.own if value.name in node.output])
    start, functions = len(s.own), len(s.model.functions)
    new = add_twin(s, among=1) if s.chance(0.25) else s.grow(s, old)
    added = s.own[start:]
    require(new.name in [value.name for value in added] and new.is_tensor)
    if len(s.model.functions) > functions and DOMAIN not in [
        o.domain for o in s.model.opset_import
    ]:
        s.model.opset_import.append(helper.make_opsetid(DOMAIN, 1))
    rest = GraphProto(node=later)
    if new.type == old.type and new.dtype.kind == "f" and s.chance(0.6):
        replace_uses(rest, old.name, new.name)
    s.graph.node.extend(rest.node)
    if old.name in output_names(s.graph) and s.chance(0.7):
        keep(s.graph.output, lambda info: info.name != old.name)
    loose = {value.name for value in s.unused()}
    s.graph.output.extend(v.info for v in added if v.name in loose and v.is_tensor)
    if s.graph.value_info:
        s.own = added
        s.declare_types()


def _reopen(s: Scope, hints: Hints, *, past_it: bool = False) -> tuple[NodeProto, list[NodeProto]]:
    """Cut the graph at a random node, and let `s` go on from there. Gives the node and the rest."""
    require(s.style.opset >= min(OPSETS))
    types = types_in(s.model)
    every = list(copy_of(s.model).graph.node)
    position = s.random.randrange(len(every))
    s.taken = {name for body in bodies(s.model) for name in defined(body)}
    s.taken.update(info.name for info in declarations(s.graph))
    del s.graph.node[position + past_it :]
    constants = {t.name: t for t in s.graph.initializer if prod(t.dims) <= MAX_ELEMENTS}
    for name in defined(s.graph):
        if name in types:
            data = numpy_helper.to_array(constants[name]) if name in constants else None
            s.own.append(Value.typed(name, types[name])._replace(data=data))
    op = every[position].op_type
    related = [r for family in FAMILIES.values() if op in [r.op for r in family] for r in family]
    named = [recipe for recipe in RECIPES if recipe.op in hints.constants]
    same = [recipe for recipe in RECIPES if recipe.op == op]
    favourites = s.pick((related, named, same, [], []))
    s.grow = Grower(favourites) if favourites else Grower.drawn(s.random)
    return every[position], every[position + 1 :]


_MUTATIONS: list[Callable[[Scope, Hints], None]] = [
    *[_change_numbers] * 4,
    *[_insert] * 6,
    *[_change_attribute] * 2,
    *[_drop_an_output] * 2,
    _change_operator,
    _change_size,
    _free_a_constant,
    _expose,
    _rewire,
]
