"""Edits that take nodes out of a model. Each works on a copy, and finds its place by position."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import chain, count, repeat, takewhile

import numpy as np
from onnx import GraphProto, ModelProto, NodeProto, TypeProto, ValueInfoProto, helper, numpy_helper

from blueprinting.adapters.onnx.evaluation.results import evaluate
from blueprinting.adapters.onnx.generation.drafting.values import MisfitError, require
from blueprinting.adapters.onnx.generation.editing import (
    prune,
    replace_uses,
    retype,
    types_everywhere,
    types_in,
    unused_names,
)
from blueprinting.adapters.onnx.ir.graphs import (
    bodies,
    callee,
    copy_of,
    defined,
    graphs,
    input_names,
    keep,
    nested,
    nodes,
    output_names,
    reads,
    rename,
    specialized,
    subgraphs,
)
from blueprinting.errors import Inconclusive
from blueprinting.fuzzing.toolkit.halving import halvings

Edit = Callable[[ModelProto], None]
Types = Mapping[str, TypeProto]
_PLAIN = {"Identity": 1, "Neg": 1, "Add": 2}


def cuts(model: ModelProto) -> Iterator[Edit]:
    """The boldest first."""
    graph, types = model.graph, types_in(model)
    for piece in halvings(len(graph.node)):
        yield partial(_cut_out, types, piece.start, piece.stop)
    for piece in halvings(len(graph.output)):
        yield partial(_drop_outputs, piece.start, piece.stop)
    yield from (partial(_hoist, place) for place in range(1, len(graphs(model))))
    dead = unused_names(model).intersection(types)
    for name in (name for node in graph.node for name in node.output if name in dead):
        yield partial(_only_output, types, name)
    for place, body in enumerate(bodies(model)):
        for position, node in enumerate(body.node):
            for which in range(1 if callee(model, node) else len(list(subgraphs(node)))):
                yield partial(_inline, place, position, which)
            for operand in dict.fromkeys(filter(None, node.input)):
                yield partial(_bypass, place, position, operand)
            if place:
                yield partial(_drop_node, place, position)
            if len(node.output) > 1 and any(subgraphs(node)):
                yield from (
                    partial(_drop_result, place, position, n) for n in range(len(node.output))
                )
    for position, node in enumerate(graph.node):
        if node.input and len(node.output) == 1:
            yield partial(_fold, types, position)
    for old in dict.fromkeys(node.op_type for node in nodes(model)):
        yield from (partial(_plainer_operator, old, new) for new in takewhile(old.__ne__, _PLAIN))
    for name in dict.fromkeys((*input_names(graph), *(t.name for t in graph.initializer))):
        yield partial(_merge_with_an_equal, types, name)


def _cut_out(types: Types, start: int, stop: int, model: ModelProto) -> None:
    """What the nodes made becomes an input, and what only they read becomes an output."""
    graph = model.graph
    made = [name for node in graph.node[start:stop] for name in node.output if name]
    read = [name for node in graph.node[start:stop] for name in reads(node)]
    del graph.node[start:stop]
    keep(graph.output, lambda info: info.name not in made)
    still_read = {name for node in graph.node for name in reads(node)}
    computed = {name for node in graph.node if node.op_type != "Constant" for name in node.output}
    for name in made:
        if name in still_read:
            require(name in types)
            graph.input.add(name=name, type=types[name])
    for name in dict.fromkeys(read):
        if name in computed and name in types and name not in (*still_read, *output_names(graph)):
            graph.output.add(name=name, type=types[name])


def _drop_outputs(start: int, stop: int, model: ModelProto) -> None:
    del model.graph.output[start:stop]


def _hoist(place: int, model: ModelProto) -> None:
    """Make a subgraph the whole model, with inputs for the variables that it takes from outside."""
    types, untouched = types_everywhere(model), copy_of(model)
    constants = {t.name: t for graph in graphs(untouched) for t in graph.initializer}
    inner, main = graphs(untouched)[place], model.graph
    own, read = defined(inner), [name for node in inner.node for name in reads(node)]
    main.CopyFrom(inner)
    for name in dict.fromkeys(name for name in read if name not in own):
        if name in constants:
            main.initializer.append(constants[name])
        else:
            main.input.add(name=name)
    main.output.extend(
        ValueInfoProto(name=name)
        for node in inner.node
        for name in node.output
        if name and name not in (*read, *output_names(inner))
    )
    for info in (*main.input, *main.output):
        require(info.name in types)
        info.type.CopyFrom(types[info.name])
        if info.type.HasField("tensor_type"):
            info.type.tensor_type.shape.SetInParent()  # the checker wants a rank, so try a scalar
    retype(model)


def drop_last_user(position: int, model: ModelProto) -> None:
    """Remove a node with its outputs, and leave its operands for dead."""
    node = model.graph.node[position]
    keep(model.graph.output, lambda info: info.name not in node.output)
    del model.graph.node[position]


def _only_output(types: Types, name: str, model: ModelProto) -> None:
    del model.graph.output[:]
    model.graph.output.add(name=name, type=types[name])


def _drop_node(place: int, position: int, model: ModelProto) -> None:
    del bodies(model)[place].node[position]


def _inline(place: int, position: int, which: int, model: ModelProto) -> None:
    """Put a function, a branch, or one turn of a loop in the place of its node."""
    body, untouched = bodies(model)[place], bodies(copy_of(model))[place]
    node = untouched.node[position]
    function = callee(model, node)
    inner = specialized(function, node) if function else list(subgraphs(node))[which]
    taken = {name for other in bodies(model) for name in defined(other)}
    fresh = (name for n in count() if (name := f"t{n}") not in taken)
    names = {name: next(fresh) for other in nested(inner) for name in defined(other)}
    results = output_names(inner)[node.op_type == "Loop" :]
    names |= {old: new for old, new in zip(results, node.output, strict=False) if new}
    names |= dict(zip(input_names(inner), chain(node.input, repeat("")), strict=False))
    rename(inner, names)
    del body.node[position:]
    for tensor in inner.initializer if isinstance(inner, GraphProto) else ():
        body.node.append(helper.make_node("Constant", [], [tensor.name], value=tensor))
    body.node.extend([*inner.node, *untouched.node[position + 1 :]])
    retype(model)


def _plainer_operator(old: str, new: str, model: ModelProto) -> None:
    """So that a fault which any operator shows always reads the same."""
    for node in nodes(model):
        if node.op_type == old:
            operands = node.input[: _PLAIN[new]]
            require(len(operands) == _PLAIN[new])
            node.CopyFrom(NodeProto(op_type=new, input=operands, output=node.output[:1]))
    retype(model)


def _drop_result(place: int, position: int, which: int, model: ModelProto) -> None:
    """One output of an If, or one that a Loop collects."""
    node = bodies(model)[place].node[position]
    keep(model.graph.output, lambda info: info.name != node.output[which])
    for graph in subgraphs(node):
        require(len(graph.output) >= len(node.output))
        del graph.output[which - len(node.output)]
    del node.output[which]


def _bypass(place: int, position: int, operand: str, model: ModelProto) -> None:
    """Let the users of a node read one of its operands instead."""
    body = bodies(model)[place]
    node = body.node[position]
    result = node.output[0]
    is_local = any(operand in other.output for other in body.node)
    if result not in output_names(body):
        replace_uses(body, result, operand)
        del body.node[position]
    elif is_local and operand not in output_names(body):
        del body.node[position]
        keep(body.value_info, lambda info: info.name != operand)
        rename(body, {operand: result})
    else:
        require(place and node.op_type != "Identity")
        node.CopyFrom(NodeProto(op_type="Identity", input=[operand], output=[result]))
    retype(model)


def _fold(types: Types, position: int, model: ModelProto) -> None:
    """Put an initializer, with a value that the node gave, in its place."""
    (name,) = model.graph.node[position].output
    require(name in types and name not in output_names(model.graph))
    probe = copy_of(model)
    _only_output(types, name, probe)
    prune(probe)
    try:
        runs = evaluate(probe.SerializeToString(), 0).runs.values()
    except Inconclusive:
        raise MisfitError from None
    value = next(run.outputs[0] for run in runs if isinstance(run.outputs, list))
    require(isinstance(value, np.ndarray))
    del model.graph.node[position]
    model.graph.initializer.append(numpy_helper.from_array(value, name))


def _merge_with_an_equal(types: Types, name: str, model: ModelProto) -> None:
    """Read an earlier input of the same type instead, or an earlier initializer of equal value."""
    graph = model.graph
    values = {t.name: numpy_helper.to_array(t).tobytes() for t in graph.initializer}
    earlier = takewhile(name.__ne__, defined(graph))
    alike = [
        n for n in earlier if (types.get(n), values.get(n)) == (types.get(name), values.get(name))
    ]
    require(alike)
    replace_uses(graph, name, alike[0])
