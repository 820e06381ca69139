"""The workload and its three passes as a user would write them, with real invariants."""

from typing import Literal

from blueprinting import (
    IR,
    DerivationPass,
    Entity,
    PassManager,
    Pipeline,
    Ref,
    derivation,
    relation,
    replace,
)
from tests.benchmarks.workload import N_INPUTS


class Input(Entity):
    pass


class Op(Entity):
    opcode: Literal["add", "mul"]
    lhs: Ref["Input | Op"]
    rhs: Ref["Input | Op"]


class Graph(IR):
    schema_name = "bench.graph"
    schema_version = 1

    nodes: tuple[Input | Op, ...]
    outputs: tuple[Ref[Input | Op], ...]


class Instruction(Entity):
    mnemonic: Literal["iadd", "imul"]
    a: Ref["Input | Instruction"]
    b: Ref["Input | Instruction"]


class Code(IR):
    schema_name = "bench.code"
    schema_version = 1

    body: tuple[Input | Instruction, ...]
    outputs: tuple[Ref[Input | Instruction], ...]


def build(work):
    ids = [f"v{number}" for number in range(N_INPUTS + len(work.ops))]
    nodes = [Input(id=id) for id in ids[:N_INPUTS]]
    for id, (opcode, lhs, rhs) in zip(ids[N_INPUTS:], work.ops, strict=True):
        nodes.append(Op(id=id, opcode=opcode, lhs=ids[lhs], rhs=ids[rhs]))
    return Graph(nodes=tuple(nodes), outputs=tuple(ids[value] for value in work.outputs))


def merge_duplicates(graph, context):
    nodes, first, survivor, duplicates = {}, {}, {}, {}
    for node in graph.nodes:
        if type(node) is Op:
            lhs, rhs = survivor.get(node.lhs, node.lhs), survivor.get(node.rhs, node.rhs)
            twin = first.setdefault((node.opcode, lhs, rhs), node)
            if twin is not node:
                survivor[node.id] = twin.id
                duplicates.setdefault(twin.id, [twin]).append(node)
                continue
            if lhs != node.lhs or rhs != node.rhs:
                node = replace(node, lhs=lhs, rhs=rhs)
        nodes[node.id] = node
    for id, group in duplicates.items():
        nodes[id] = replace(nodes[id], lineage=MERGED.of(*group))
    outputs = tuple(survivor.get(id, id) for id in graph.outputs)
    return Graph(nodes=tuple(nodes.values()), outputs=outputs)


def compute_the_same(olds, new, context):
    for old in olds:
        (lhs,), (rhs,) = context.targets(old.lhs), context.targets(old.rhs)
        if (old.opcode, lhs.id, rhs.id) != (new.opcode, new.lhs, new.rhs):
            return False
    return True


MERGED = relation("merged", source=tuple[Op, ...], target=Op, invariant=compute_the_same)


@derivation("cse", revision=1, normalizer=merge_duplicates, relations=[MERGED])
class MergeDuplicates(DerivationPass[Graph, Graph]):
    pass


def remove_dead(graph, context):
    live, kept = set(graph.outputs), []
    for node in reversed(graph.nodes):
        if type(node) is Input:
            kept.append(node)
        elif node.id in live:
            live.add(node.lhs)
            live.add(node.rhs)
            kept.append(node)
    return replace(graph, nodes=tuple(reversed(kept)))


def is_unused(old, new, context):
    users = context.source_index.users(old.id)
    is_output = old.id in context.source.outputs
    return not is_output and not any(user.id in context.target_index for user in users)


UNUSED = relation("unused", source=Op, target=None, invariant=is_unused)


@derivation("dce", revision=1, normalizer=remove_dead, relations=[UNUSED])
class RemoveDead(DerivationPass[Graph, Graph]):
    pass


MNEMONICS = {"add": "iadd", "mul": "imul"}


def select(graph, context):
    body = [
        Instruction(
            id=node.id,
            mnemonic=MNEMONICS[node.opcode],
            a=node.lhs,
            b=node.rhs,
            lineage=SELECTED.of(node),
        )
        if type(node) is Op
        else node
        for node in graph.nodes
    ]
    return Code(body=tuple(body), outputs=graph.outputs)


def does_the_same(old, new, context):
    same_operands = new.a == old.lhs and new.b == old.rhs
    return new.id == old.id and same_operands and new.mnemonic[1:] == old.opcode


SELECTED = relation("selected", source=Op, target=Instruction, invariant=does_the_same)


@derivation("select", revision=1, normalizer=select, relations=[SELECTED])
class Select(DerivationPass[Graph, Code]):
    pass


PIPELINE = Pipeline(MergeDuplicates(), RemoveDead(), Select())


def run_pipeline(graph):
    return PassManager().run(PIPELINE, graph)
