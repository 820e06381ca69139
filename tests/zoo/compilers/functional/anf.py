"""A-normalisation: every operand becomes a literal or a variable, and nested lets are flattened."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import Apply, Fun, If, Int, Lambda, Let, Prim, Program, Val, Var
from .terms import REARRANGED, map_children, name_supply, names_in, with_body


def renamed(node, name):
    return node if name == node.name else replace(node, name=name, lineage=RENAMED.of(node))


def unchanged(params):
    return {param: param for param in params}


class Normalizer:
    """`names` maps each name in scope to its new one. `out` gathers the bindings of a block."""

    def __init__(self, program, context):
        self.fresh, self.fresh_id = name_supply(program), context.fresh_id

    def block(self, expr, names):
        out = []
        if isinstance(expr, Let):
            names = self.bind(expr.bindings, names, out, floating=False)
            body = self.step(expr.body, names, out)
            return replace(expr, bindings=tuple(out), body=body)
        body = self.step(expr, names, out)
        if not out:
            return body
        return Let(id=self.fresh_id("let"), bindings=tuple(out), body=body, lineage=ADDED.of())

    def bind(self, bindings, names, out, floating):
        for binding in bindings:
            # A binding that floats out gets a wider scope, in which its name could capture.
            name = self.fresh(binding.name) if floating else binding.name
            after = names | {binding.name: name}
            if isinstance(binding, Val):
                new = replace(binding, value=self.step(binding.value, names, out))
            else:
                inside = after | unchanged(binding.params)
                new = replace(binding, body=self.block(binding.body, inside))
            out.append(renamed(new, name))
            names = after
        return names

    def step(self, expr, names, out):
        match expr:
            case Var():
                return renamed(expr, names[expr.name])
            case Lambda():
                return replace(expr, body=self.block(expr.body, names | unchanged(expr.params)))
            case Prim() | Apply():
                return map_children(expr, lambda operand: self.atom(operand, names, out))
            case If():
                test = self.atom(expr.test, names, out)
                then, otherwise = (self.block(arm, names) for arm in (expr.then, expr.otherwise))
                return replace(expr, test=test, then=then, otherwise=otherwise)
            case Let():
                names = self.bind(expr.bindings, names, out, floating=True)
                return self.step(expr.body, names, out)
        return expr

    def atom(self, expr, names, out):
        value = self.step(expr, names, out)
        if isinstance(value, Int | Var):
            return value
        name = self.fresh("t")
        out.append(Val(id=self.fresh_id("val"), name=name, value=value, lineage=ADDED.of()))
        return Var(id=self.fresh_id("var"), name=name, lineage=ADDED.of())


def normalize(program, context):
    body = Normalizer(program, context).block(program.body, unchanged(program.inputs))
    return with_body(program, body)


def source_names(index):
    return {*index.root.inputs, *(name for node in index.values() for name in names_in(node))}


def has_a_new_name(old, new, context):
    return new.name not in context.source_index.cache(source_names)


def is_a_temporary_or_holds_one(old, new, context):
    return bool(new.bindings) if isinstance(new, Let) else has_a_new_name(old, new, context)


def loses_no_binding(old, new, context):
    return all(binding.id in context.target_index for binding in old.bindings)


RENAMED = relation(
    "renamed", source=Var | Val | Fun, target=Var | Val | Fun, invariant=has_a_new_name
)
ADDED = relation(
    "added", source=None, target=Let | Val | Var, invariant=is_a_temporary_or_holds_one
)
FLATTENED = relation("flattened", source=Let, target=None, invariant=loses_no_binding)


@derivation(
    "ml-normalize",
    revision=1,
    normalizer=normalize,
    relations=[RENAMED, ADDED, FLATTENED, REARRANGED],
    superlinear=True,
)
class Normalize(DerivationPass[Program, Program]):
    """Name every intermediate result, in the order of evaluation."""
