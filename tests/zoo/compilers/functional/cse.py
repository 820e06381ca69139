"""Common subexpression elimination, for arithmetic and for reads of cells."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import ARITHMETIC, Expr, Fun, Int, Lambda, Let, Prim, Program, Val, Var, free_variables
from .terms import effects, map_children

REUSABLE = (*ARITHMETIC, "get")
COMMUTATIVE = ("add", "mul", "eq")


def key(expr):
    """Equal for two expressions that compute the same, and None for one that cannot be reused."""
    match expr:
        case Int():
            return expr.value
        case Var():
            return expr.name
        case Prim() if expr.op in REUSABLE:
            args = [key(arg) for arg in expr.args]
            if None not in args:
                return expr.op, *(sorted(args, key=repr) if expr.op in COMMUTATIVE else args)
    return None


def shadow(available, names):
    """The facts map a key to the Val that holds its value."""
    return {
        known: val
        for known, val in available.items()
        if val.name not in names and free_variables(val).isdisjoint(names)
    }


def without_reads(available):
    return {known: val for known, val in available.items() if "get" not in effects(val)}


def may_write(node):
    return bool(effects(node) & {"set", "call"})


def visit_let(let, available):
    bindings = []
    for binding in let.bindings:
        bindings.append(visit(binding, available))
        available = shadow(available, (binding.name,))
        if may_write(binding):
            available = without_reads(available)
        reusable = isinstance(binding, Val) and isinstance(key(binding.value), tuple)
        if reusable and binding.name not in free_variables(binding):
            available.setdefault(key(binding.value), binding)
    return replace(let, bindings=tuple(bindings), body=visit(let.body, available))


def visit(node, available):
    match node:
        case Prim() if key(node) in available:
            return Var(id=node.id, name=available[key(node)].name, lineage=REUSED.of(node))
        case Let():
            return visit_let(node, available)
        case Lambda() | Fun():
            bound = (node.name, *node.params) if isinstance(node, Fun) else node.params
            # The body runs later, when any cell may have changed.
            available = without_reads(shadow(available, bound))
        case _ if may_write(node):
            available = without_reads(available)
    return map_children(node, lambda child: visit(child, available))


def reuse_expressions(program, context):
    return replace(program, body=visit(program.body, {}))


def names_a_val_of_the_same_primitive(old, new, context):
    node = old
    while node := context.source_index.parent(node.id):
        for binding in node.bindings if isinstance(node, Let) else ():
            match binding:
                case Val(name=new.name, value=Prim(op=old.op)):
                    return True
    return False


def was_a_silent_operand(old, new, context):
    user = context.target_index[context.source_index.parent(old.id).id]
    return isinstance(user, Var) and not effects(old) & {"call", "print", "set"}


REUSED = relation("reused", source=Prim, target=Var, invariant=names_a_val_of_the_same_primitive)
OPERAND = relation("operand", source=Expr, target=None, invariant=was_a_silent_operand)


@derivation(
    "ml-reuse-expressions",
    revision=1,
    normalizer=reuse_expressions,
    relations=[REUSED, OPERAND],
    superlinear=True,
)
class ReuseExpressions(DerivationPass[Program, Program]):
    """Replace an expression by a name in scope that already holds its value."""
