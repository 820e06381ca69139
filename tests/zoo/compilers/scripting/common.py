"""What several passes share."""

from itertools import count

from blueprinting import replace

from .ir import Binary, Call, Number, Unary, bodies, expressions, operands, parts, walk


def map_operands(node, rewrite):
    """Rewrites the operands of an expression, in the order in which they are evaluated."""
    match node:
        case Unary():
            return replace(node, operand=rewrite(node.operand))
        case Binary():
            return replace(node, left=rewrite(node.left), right=rewrite(node.right))
        case Call():
            return replace(node, args=tuple(map(rewrite, node.args)))
    return node


def map_bodies(statement, rewrite):
    changes = {field: tuple(rewrite(body)) for field, body in bodies(statement).items()}
    return replace(statement, **changes) if changes else statement


def with_value(statement, value, relation):
    if value == statement.value:
        return statement
    return replace(statement, value=value, lineage=relation.of(statement))


def calls(statements):
    return [node for each in statements for node in expressions(each) if isinstance(node, Call)]


def has_call(expression):
    return any(isinstance(node, Call) for node in parts(expression))


def may_trap(expression):
    divisions = [n for n in parts(expression) if isinstance(n, Binary) and n.op in ("/", "%")]
    return any(not isinstance(n.right, Number) or n.right.value == 0 for n in divisions)


def is_pure(expression):
    return not has_call(expression) and not may_trap(expression)


def same_head(old, new):
    """Whether two statements are of one kind, and declare or assign the same name if any."""
    return type(old) is type(new) and getattr(old, "name", None) == getattr(new, "name", None)


def shape(expression):
    """An expression without its names and numbers."""
    return getattr(expression, "op", None), [shape(each) for each in operands(expression)]


def declared_names(script):
    names = set(script.params)
    for each in walk(script.body):
        if hasattr(each, "name"):
            names.update([each.name, *getattr(each, "params", ())])
    return names


def fresh_names(script):
    """A function that makes up names which the script does not use."""
    taken, numbers = declared_names(script), count(1)

    def fresh(hint):
        while (name := f"{hint}_{next(numbers)}") in taken:
            pass
        return name

    return fresh
