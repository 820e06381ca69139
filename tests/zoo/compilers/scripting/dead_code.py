"""Removal of unreachable statements, and of variables and functions that nothing reads."""

from blueprinting import DerivationPass, derivation, relation

from .common import is_pure, map_bodies
from .ir import (
    Assign,
    Block,
    Break,
    Discard,
    Function,
    If,
    Let,
    Number,
    Return,
    Scopes,
    Script,
    Statement,
    Trap,
    While,
    bodies,
    mentions,
    walk,
)


def leaves(statement):
    """Whether control never gets to the statement after this one."""
    match statement:
        case Block():
            return any(map(leaves, statement.body))
        case If():
            return any(map(leaves, statement.body)) and any(map(leaves, statement.otherwise))
        case While(value=Number(value=value)) if value != 0:
            return not any(isinstance(each, Break) for each in walk(statement.body))
    return isinstance(statement, Return | Break | Trap)


def remove(script, context):
    scopes = Scopes(script)
    read = {
        scopes.resolve(each, node.name)
        for each in walk(script.body)
        for node in mentions(each)
        if not isinstance(node, Assign)
    }

    def is_useless(each):
        match each:
            case Let() | Function():
                return scopes.declared[each.id] not in read
            case Assign():
                return scopes.resolve(each, each.name) not in read
            case While():
                return each.value == Number(value=0)
            case If() | Block():
                return not any(bodies(each).values())
        return isinstance(each, Discard)

    def sweep(body):
        for each in body:
            if not is_useless(each):
                yield map_bodies(each, sweep)
            elif hasattr(each, "value") and not is_pure(each.value):
                tag = None if isinstance(each, Discard) else EFFECT.of(each)
                yield Discard(id=each.id, value=each.value, lineage=tag)
            if leaves(each):
                break

    return map_bodies(script, sweep)


def keeps_the_expression(old, new, context):
    return old.value == new.value


def is_idle_or_follows_an_exit(old, new, context):
    parent = context.source_index.parent(old.id) or context.source
    while parent is not context.source and parent.id not in context.target_index:
        old, parent = parent, context.source_index.parent(parent.id) or context.source
    for body in bodies(parent).values():
        ids = [each.id for each in body]
        earlier = walk(body[: ids.index(old.id)]) if old.id in ids else ()
        if any(isinstance(each, Return | Break | Trap | While) for each in earlier):
            return True
    if isinstance(old, While):
        return old.value == Number(value=0)
    if isinstance(old, Let | Assign | Discard | If) and not is_pure(old.value):
        return False
    return isinstance(old, Function | Let | Assign | Discard) or (
        isinstance(old, If | Block) and not any(bodies(old).values())
    )


EFFECT = relation(
    "effect", source=Let | Assign | If, target=Discard, invariant=keeps_the_expression
)
DEAD = relation("dead", source=Statement, target=None, invariant=is_idle_or_follows_an_exit)


@derivation(
    "scripting-remove-dead-code",
    revision=1,
    normalizer=remove,
    relations=[EFFECT, DEAD],
    superlinear=True,
)
class RemoveDeadCode(DerivationPass[Script, Script]):
    """Drop what never runs or is never read, but keep the effects of its expressions."""
