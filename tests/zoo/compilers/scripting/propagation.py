"""Flow-sensitive propagation of constants and copies."""

from blueprinting import DerivationPass, derivation, relation, replace

from .common import calls, map_operands, same_head, shape, with_value
from .ir import (
    Assign,
    Block,
    Call,
    Function,
    If,
    Let,
    Number,
    Scopes,
    Script,
    Statement,
    Variable,
    While,
    expressions,
    walk,
)


def forget(facts, changed):
    for binding, value in list(facts.items()):
        if binding in changed or value in changed:
            del facts[binding]


class Propagator:
    """Facts map a variable's binding to the integer, or the other binding, that it equals."""

    def __init__(self, script):
        self.scopes = scopes = Scopes(script)
        assignments = [each for each in walk(script.body) if isinstance(each, Assign)]
        self.target = {each.id: scopes.resolve(each, each.name) for each in assignments}
        # What an inner function assigns may change in any call.
        self.shared = {to for id, to in self.target.items() if to.owner != scopes.owner[id]}

    def expression(self, node, scope, facts):
        if isinstance(node, Variable):
            known = facts.get(scope.lookup(node.name))
            if isinstance(known, int):
                return Number(value=known)
            if known is not None and scope.lookup(known.name) is known:
                return Variable(name=known.name)
        node = map_operands(node, lambda operand: self.expression(operand, scope, facts))
        if isinstance(node, Call):
            forget(facts, self.shared)
        return node

    def body(self, body, facts):
        return tuple(self.statement(each, facts) for each in body)

    def statement(self, each, facts):
        scope = self.scopes.at[each.id]
        if isinstance(each, While):
            inside = list(walk([each]))
            forget(facts, {self.target[s.id] for s in inside if isinstance(s, Assign)})
            forget(facts, self.shared if calls(inside) else ())
        if hasattr(each, "value"):
            each = with_value(each, self.expression(each.value, scope, facts), PROPAGATED)
        match each:
            case Let() | Assign():
                binding = self.target.get(each.id) or self.scopes.declared[each.id]
                forget(facts, {binding})
                if isinstance(each.value, Number):
                    facts[binding] = each.value.value
                elif isinstance(each.value, Variable):
                    facts[binding] = scope.lookup(each.value.name)
            case Block():
                return replace(each, body=self.body(each.body, facts))
            case If():
                other = dict(facts)
                body, otherwise = self.body(each.body, facts), self.body(each.otherwise, other)
                for binding in [b for b in facts if facts[b] != other.get(b)]:
                    del facts[binding]
                return replace(each, body=body, otherwise=otherwise)
            case While():
                return replace(each, body=self.body(each.body, dict(facts)))
            case Function():
                return replace(each, body=self.body(each.body, {}))
        return each


def propagate(script, context):
    return replace(script, body=Propagator(script).body(script.body, {}))


def only_replaces_variables(old, new, context):
    if not same_head(old, new) or shape(old.value) != shape(new.value):
        return False
    pairs = zip(expressions(old), expressions(new), strict=True)
    return all(a == b for a, b in pairs if isinstance(a, Number))


PROPAGATED = relation(
    "propagated", source=Statement, target=Statement, invariant=only_replaces_variables
)


@derivation(
    "scripting-propagate-values",
    revision=1,
    normalizer=propagate,
    relations=[PROPAGATED],
    superlinear=True,
)
class PropagateValues(DerivationPass[Script, Script]):
    """Replace a variable by the number, or the other variable, that it is known to equal."""
