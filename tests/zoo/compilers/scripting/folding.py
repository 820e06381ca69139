"""Constant folding and algebraic simplification."""

from blueprinting import DerivationPass, derivation, relation

from .common import calls, is_pure, map_bodies, map_operands, may_trap, same_head, with_value
from .ir import Binary, Number, Script, Statement, Unary, binary, expressions, unary

COMPARISONS = ("<", "<=", "==", "!=")
INVERSES = {"==": "!=", "!=": "=="}


def is_boolean(node):
    return isinstance(node, Unary | Binary) and node.op in ("not", *COMPARISONS)


def simplify(node):
    node = map_operands(node, simplify)
    match node:
        case Unary(operand=Number(value=value)):
            return Number(value=unary(node.op, value))
        case Unary(op="-", operand=Unary(op="-", operand=inner)):
            return inner
        case Unary(op="not", operand=Unary(op="not", operand=inner)) if is_boolean(inner):
            return inner
        case Unary(op="not", operand=Binary(op="==" | "!=") as test):
            return Binary(op=INVERSES[test.op], left=test.left, right=test.right)
        case Binary(op="and" | "or", left=Number(value=value)):
            return node.left if bool(value) == (node.op == "or") else node.right
        case Binary(left=Number(value=left), right=Number(value=right)) if not may_trap(node):
            return Number(value=binary(node.op, left, right))
        case Binary(op="+" | "-", right=Number(value=0)):
            return node.left
        case Binary(op="*" | "/", right=Number(value=1)):
            return node.left
        case Binary(op="*" | "and", right=Number(value=0)) if is_pure(node.left):
            return node.right
        case Binary(op="-" | "!=" | "<") if node.left == node.right and is_pure(node):
            return Number(value=0)
    return node


def fold_body(body):
    for each in body:
        each = map_bodies(each, fold_body)
        yield with_value(each, simplify(each.value), FOLDED) if hasattr(each, "value") else each


def fold(script, context):
    return map_bodies(script, fold_body)


def only_shrinks(old, new, context):
    called = [{call.name for call in calls([each])} for each in (old, new)]
    smaller = len(expressions(new)) < len(expressions(old))
    return same_head(old, new) and smaller and called[1] <= called[0]


FOLDED = relation("folded", source=Statement, target=Statement, invariant=only_shrinks)


@derivation(
    "scripting-fold-constants", revision=1, normalizer=fold, relations=[FOLDED], superlinear=True
)
class FoldConstants(DerivationPass[Script, Script]):
    """Evaluate operations on numbers, and apply algebraic identities."""
