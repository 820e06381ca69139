"""Merging of blocks into the lists around them."""

from blueprinting import DerivationPass, derivation, relation, replace

from .common import fresh_names, map_bodies, map_operands, shape
from .ir import (
    Assign,
    Block,
    Call,
    Function,
    Let,
    Scopes,
    Script,
    Statement,
    Variable,
    walk,
)


def flatten(script, context):
    scopes, fresh, names = Scopes(script), fresh_names(script), {}
    # Once its block is gone a declaration lasts longer, and must not hide the name it shadowed.
    for block in walk(script.body):
        for each in block.body if isinstance(block, Block) else ():
            if isinstance(each, Let | Function) and scopes.resolve(block, each.name):
                names[scopes.declared[each.id]] = fresh(each.name)

    def expression(node, scope):
        if isinstance(node, Variable | Call):
            node = replace(node, name=names.get(scope.lookup(node.name), node.name))
        return map_operands(node, lambda operand: expression(operand, scope))

    def rename(old):
        changes = {}
        if hasattr(old, "value"):
            changes["value"] = expression(old.value, scopes.at[old.id])
        if isinstance(old, Let | Function):
            changes["name"] = names.get(scopes.declared[old.id], old.name)
        if isinstance(old, Assign):
            changes["name"] = names.get(scopes.resolve(old, old.name), old.name)
        if all(getattr(old, field) == value for field, value in changes.items()):
            return old
        return replace(old, **changes, lineage=RENAMED.of(old))

    def splice(body):
        for each in body:
            if isinstance(each, Block):
                yield from splice(each.body)
            else:
                yield map_bodies(rename(each), splice)

    return map_bodies(script, splice)


def keeps_its_shape(old, new, context):
    return type(old) is type(new) and (
        not hasattr(old, "value") or shape(old.value) == shape(new.value)
    )


def leaves_its_statements(old, new, context):
    return all(isinstance(each, Block) or each.id in context.target_index for each in old.body)


def keeps_the_order(old, new, context):
    ids = [each.id for each in walk(old.body) if not isinstance(each, Block)]
    return ids == [each.id for each in walk(new.body)]


RENAMED = relation("renamed", source=Statement, target=Statement, invariant=keeps_its_shape)
OPENED = relation("opened", source=Block, target=None, invariant=leaves_its_statements)
SPLICED = relation("spliced", source=Script, target=Script, invariant=keeps_the_order)


@derivation(
    "scripting-flatten-blocks",
    revision=1,
    normalizer=flatten,
    relations=[RENAMED, OPENED, SPLICED],
    superlinear=True,
)
class FlattenBlocks(DerivationPass[Script, Script]):
    """Replace each block by its statements, renaming the declarations that shadow."""
