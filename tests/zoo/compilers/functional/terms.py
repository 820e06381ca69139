"""What the passes share: rebuilding nodes, making up names, and telling what code may do."""

from collections import Counter
from itertools import count

from blueprinting import Unsupported, relation, replace

from .ir import Apply, Fun, If, Lambda, Let, Prim, Program, Val, Var, children, walk

MAX_DEPTH = 96  # A little under the limit on how deep records may nest.


def map_children(node, visit):
    """Visits them in the order of evaluation, and knows nothing of scope."""
    new = tuple(map(visit, children(node)))
    match node:
        case Prim():
            return replace(node, args=new)
        case If():
            return replace(node, test=new[0], then=new[1], otherwise=new[2])
        case Apply():
            return replace(node, function=new[0], args=new[1:])
        case Let():
            return replace(node, bindings=new[:-1], body=new[-1])
        case Lambda() | Fun():
            return replace(node, body=new[0])
        case Val():
            return replace(node, value=new[0])
    return node


def with_body(program, body):
    """For a pass that can make the tree deeper."""
    level = [body]
    for _ in range(MAX_DEPTH):
        level = [child for node in level for child in children(node)]
    if level:
        raise Unsupported("the result would nest too deep")
    return replace(program, body=body)


def names_in(node):
    """The names that the node itself binds or uses."""
    own = (node.name,) if isinstance(node, Var | Val | Fun) else ()
    return own + (node.params if isinstance(node, Lambda | Fun) else ())


def name_supply(program):
    taken = {*program.inputs, *(name for node in walk(program.body) for name in names_in(node))}
    numbers = count(1)

    def fresh(hint):
        # A number is never used twice, so these cannot clash with one another either.
        return next(name for n in numbers if (name := f"{hint}.{n}") not in taken)

    return fresh


def effects(node):
    """The primitives that evaluating the node may run, and "call" if it may call a function."""
    if isinstance(node, Lambda | Fun):
        return set()
    own = {node.op} if isinstance(node, Prim) else {"call"} if isinstance(node, Apply) else set()
    return own.union(*map(effects, children(node)))


def keeps_its_operations(old, new, context):
    def operations(program):
        nodes = [node for node in walk(program.body) if isinstance(node, Prim | Apply | If)]
        return Counter(node.op if isinstance(node, Prim) else type(node) for node in nodes)

    return old.inputs == new.inputs and operations(old) == operations(new)


REARRANGED = relation("rearranged", source=Program, target=Program, invariant=keeps_its_operations)
