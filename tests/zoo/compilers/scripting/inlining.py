"""Inlining of small functions, where a call is the whole expression of a statement."""

from blueprinting import DerivationPass, derivation, relation, replace

from .common import fresh_names, map_bodies, same_head
from .ir import (
    Assign,
    Block,
    Call,
    Discard,
    Function,
    If,
    Let,
    Number,
    Print,
    Return,
    Scopes,
    Script,
    Statement,
    Variable,
    bodies,
    mentions,
    operands,
    walk,
)

MAX_STATEMENTS = 12
MAX_DEPTH = 80  # Well within the depth to which records may nest.

Site = Let | Assign | Print | Discard | Return | If


def height(node):
    inner = [*operands(node), *(each for body in bodies(node).values() for each in body)]
    if isinstance(node, Statement) and hasattr(node, "value"):
        inner.append(node.value)
    return 1 + max(map(height, inner), default=0)


def split(function):
    """A function's statements before its final return, and the value that it returns."""
    if function.body and isinstance(function.body[-1], Return):
        return function.body[:-1], function.body[-1].value
    return function.body, Number(value=0)


class Inliner:
    def __init__(self, script, context):
        self.scopes, self.fresh, self.context = Scopes(script), fresh_names(script), context

    def is_captured(self, function, site):
        """Whether a free name of the function means something else at the site."""
        for each in walk(function.body):
            for node in mentions(each):
                binding = self.scopes.resolve(each, node.name)
                free = binding.owner != function.id
                if free and self.scopes.resolve(site, node.name) is not binding:
                    return True
        return False

    def can_inline(self, function, site, depth):
        inside = list(walk(split(function)[0]))
        if any(isinstance(each, Return | Function) for each in inside):
            return False
        if (
            len(inside) > MAX_STATEMENTS
            or depth + height(function) + height(site.value) > MAX_DEPTH
        ):
            return False
        return not self.is_captured(function, site)

    def expand(self, function, site):
        tag = INLINED.of(site)

        def make(kind, **fields):
            return kind(id=self.context.fresh_id("inline"), lineage=tag, **fields)

        def clone(body):
            for each in body:
                id = self.context.fresh_id("inline")
                yield replace(map_bodies(each, clone), id=id, lineage=tag)

        # Arguments go through temporaries, since a later one may mention a parameter's name.
        temporaries = [self.fresh(name) for name in function.params]
        code = [
            make(Let, name=temporary, value=argument)
            for temporary, argument in zip(temporaries, site.value.args, strict=True)
        ]
        for name, temporary in zip(function.params, temporaries, strict=True):
            code.append(make(Let, name=name, value=Variable(name=temporary)))
        result, (statements, returned) = self.fresh("result"), split(function)
        code += [*clone(statements), make(Assign, name=result, value=returned)]
        yield make(Let, name=result, value=Number(value=0))
        yield make(Block, body=tuple(code))
        yield replace(site, value=Variable(name=result), lineage=tag)

    def body(self, body, depth):
        for each in body:
            each = map_bodies(each, lambda inner: self.body(inner, depth + 1))
            if isinstance(each, Site) and isinstance(each.value, Call):
                function = self.scopes.resolve(each, each.value.name).function
                if self.can_inline(function, each, depth):
                    yield from self.expand(function, each)
                    continue
            yield each


def inline(script, context):
    return replace(script, body=tuple(Inliner(script, context).body(script.body, 1)))


def binds_arguments_and_result(old, new, context):
    match new:
        case (Let(name=result), Block(body=(*code, Assign(name=assigned))), *_, site):
            arguments = tuple(each.value for each in code[: len(old.value.args)])
            reads_result = assigned == result and site.value == Variable(name=result)
            return arguments == old.value.args and reads_result and same_head(old, site)
    return False


INLINED = relation(
    "inlined", source=Statement, target=tuple[Statement, ...], invariant=binds_arguments_and_result
)


@derivation(
    "scripting-inline-functions",
    revision=1,
    normalizer=inline,
    relations=[INLINED],
    superlinear=True,
)
class InlineFunctions(DerivationPass[Script, Script]):
    """Replace a call to a small function with one exit by a block that holds its body."""
