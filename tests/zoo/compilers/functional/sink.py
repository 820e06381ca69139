"""Let floating, inwards: into the one arm of a conditional that needs the binding."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import If, Let, Program, free_variables
from .terms import REARRANGED, effects, map_children, with_body

ARMS = ("then", "otherwise")


def can_pass(binding, node):
    """Whether the binding may be evaluated after a node that now comes after it."""
    if binding.name in free_variables(node):
        return False
    return "get" not in effects(binding) or not effects(node) & {"set", "call"}


def can_sink(binding, staying, test):
    if effects(binding) & {"call", "print", "set"}:
        return False
    rebound = {later.name for later in staying}
    if binding.name in rebound or free_variables(binding) & rebound:
        return False
    return all(can_pass(binding, node) for node in (*staying, test))


def sink(let, context):
    choice, staying, sunk = let.body, [], {arm: [] for arm in ARMS}
    needs = {arm: free_variables(getattr(choice, arm)) for arm in ARMS}
    for binding in reversed(let.bindings):
        users = [arm for arm in ARMS if binding.name in needs[arm]]
        if len(users) == 1 and can_sink(binding, staying, choice.test):
            [arm] = users
            sunk[arm].insert(0, binding)
            needs[arm] = (needs[arm] - {binding.name}) | free_variables(binding)
        else:
            staying.insert(0, binding)
    for arm, bindings in sunk.items():
        if bindings:
            id, body = context.fresh_id(arm), getattr(choice, arm)
            inner = Let(id=id, bindings=tuple(bindings), body=body, lineage=OPENED.of())
            choice = replace(choice, **{arm: inner})
    return replace(let, bindings=tuple(staying), body=choice)


def sink_bindings(program, context):
    def visit(node):
        node = map_children(node, visit)
        return sink(node, context) if isinstance(node, Let) and isinstance(node.body, If) else node

    return with_body(program, visit(program.body))


def holds_bindings_of_the_let_above(old, new, context):
    choice = context.target_index.parent(new.id)
    above = context.source_index.parent(choice.id).bindings
    arrived = [b.id for b in above if context.target_index.parent(b.id).id == new.id]
    return [binding.id for binding in new.bindings] == arrived


OPENED = relation("opened", source=None, target=Let, invariant=holds_bindings_of_the_let_above)


@derivation(
    "ml-sink-bindings",
    revision=1,
    normalizer=sink_bindings,
    relations=[OPENED, REARRANGED],
    superlinear=True,
)
class SinkBindings(DerivationPass[Program, Program]):
    """Evaluate a binding only on the path that uses it."""
