"""Dead-let elimination."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import Fun, Let, Prim, Program, Val, free_variables
from .terms import effects, map_children

OBSERVABLE = {"call", "print", "set"}


def visit(node):
    node = map_children(node, visit)
    if not isinstance(node, Let):
        return node
    live, kept = free_variables(node.body), []
    for binding in reversed(node.bindings):
        if binding.name in live or effects(binding) & OBSERVABLE:
            kept.append(binding)
            live = (live - {binding.name}) | free_variables(binding)
    return replace(node, bindings=tuple(reversed(kept)))


def remove_dead_bindings(program, context):
    return replace(program, body=visit(program.body))


def is_no_statement_and_not_missed(old, new, context):
    if isinstance(old, Val) and isinstance(old.value, Prim) and old.value.op in ("print", "set"):
        return False
    let = context.source_index.parent(old.id)
    is_last = let.bindings[-1].id == old.id
    return not is_last or old.name not in free_variables(context.target_index[let.id].body)


DEAD = relation("dead", source=Val | Fun, target=None, invariant=is_no_statement_and_not_missed)


@derivation(
    "ml-remove-dead-bindings",
    revision=1,
    normalizer=remove_dead_bindings,
    relations=[DEAD],
    superlinear=True,
)
class RemoveDeadBindings(DerivationPass[Program, Program]):
    """Drop the bindings that nothing uses and that have no effect."""
