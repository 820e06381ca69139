"""Hoisting of invariant expressions out of loops."""

from blueprinting import DerivationPass, derivation, relation

from .common import (
    calls,
    declared_names,
    fresh_names,
    has_call,
    map_bodies,
    map_operands,
    may_trap,
    same_head,
    with_value,
)
from .ir import (
    Assign,
    Binary,
    Function,
    Let,
    Script,
    Statement,
    Unary,
    Variable,
    While,
    parts,
    walk,
)


def extract(loop, varying, fresh):
    """The loop with variables for its invariant expressions, and the name for each of those."""
    names = {}

    def is_invariant(node):
        if has_call(node) or may_trap(node):
            return False
        return not any(isinstance(part, Variable) and part.name in varying for part in parts(node))

    def expression(node):
        if isinstance(node, Unary | Binary) and is_invariant(node):
            if node not in names:
                names[node] = fresh("invariant")
            return Variable(name=names[node])
        return map_operands(node, expression)

    def statement(each):
        if isinstance(each, Function):
            return each
        if hasattr(each, "value"):
            each = with_value(each, expression(each.value), SHORTENED)
        return map_bodies(each, lambda body: map(statement, body))

    return statement(loop), names


def hoist(script, context):
    fresh = fresh_names(script)
    functions = [each for each in walk(script.body) if isinstance(each, Function)]
    shared = {each.name for f in functions for each in walk(f.body) if isinstance(each, Assign)}

    def rewrite(body):
        for each in body:
            if isinstance(each, While):
                inside = list(walk([each]))
                varying = {s.name for s in inside if isinstance(s, Let | Assign)}
                if calls(inside):
                    varying |= shared
                each, names = extract(each, varying, fresh)
                for value, name in names.items():
                    id = context.fresh_id("hoisted")
                    yield Let(id=id, name=name, value=value, lineage=HOISTED.of())
            yield map_bodies(each, rewrite)

    return map_bodies(script, rewrite)


def is_new_and_calls_nothing(old, new, context):
    return new.name not in declared_names(context.source) and not calls([new])


def expands_to_the_original(old, new, context):
    added = [each for each in context.target_index.values() if each.id not in context.source_index]
    values = {each.name: each.value for each in added}

    def expand(node):
        if isinstance(node, Variable) and node.name in values:
            return expand(values[node.name])
        return map_operands(node, expand)

    return same_head(old, new) and expand(new.value) == old.value


HOISTED = relation("hoisted", source=None, target=Let, invariant=is_new_and_calls_nothing)
SHORTENED = relation(
    "shortened", source=Statement, target=Statement, invariant=expands_to_the_original
)


@derivation(
    "scripting-hoist-invariants",
    revision=1,
    normalizer=hoist,
    relations=[HOISTED, SHORTENED],
    superlinear=True,
)
class HoistInvariants(DerivationPass[Script, Script]):
    """Compute before a loop the expressions that have one value throughout it."""
