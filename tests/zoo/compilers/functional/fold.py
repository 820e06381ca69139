"""Constant folding, with the propagation of constants and copies."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import ARITHMETIC, Expr, Fun, If, Int, Lambda, Let, Prim, Program, Val, Var, compute, walk
from .terms import effects, map_children


def shadow(atoms, names):
    """The facts map a name to the integer or the other name that it stands for."""
    return {name: atom for name, atom in atoms.items() if name not in names and atom not in names}


def is_silent(expr):
    return not effects(expr) & {"call", "print", "set"}


def simplify(prim):
    match prim.op, *prim.args:
        case "div" | "mod", _, Int(value=0):
            return prim
        case op, Int(value=a), Int(value=b) if op in ARITHMETIC:
            return Int(id=prim.id, value=compute(op, a, b), lineage=FOLDED.of(prim))
        case ("add" | "sub", other, Int(value=0)) | ("add", Int(value=0), other):
            return other
        case ("mul" | "div", other, Int(value=1)) | ("mul", Int(value=1), other):
            return other
        case ("mul", other, Int(value=0)) | ("mul", Int(value=0), other) if is_silent(other):
            return Int(id=prim.id, value=0, lineage=FOLDED.of(prim))
    return prim


def visit(node, atoms):
    match node:
        case Var() if node.name in atoms:
            atom, tag = atoms[node.name], PROPAGATED.of(node)
            if isinstance(atom, int):
                return Int(id=node.id, value=atom, lineage=tag)
            return replace(node, name=atom, lineage=tag)
        case Lambda():
            atoms = shadow(atoms, node.params)
        case Fun():
            atoms = shadow(atoms, (node.name, *node.params))
        case Let():
            bindings = []
            for binding in node.bindings:
                bindings.append(visit(binding, atoms))
                atoms = shadow(atoms, (binding.name,))
                match bindings[-1]:
                    case Val(value=Int(value=atom) | Var(name=atom)) if atom != binding.name:
                        atoms[binding.name] = atom
            return replace(node, bindings=tuple(bindings), body=visit(node.body, atoms))
    node = map_children(node, lambda child: visit(child, atoms))
    if isinstance(node, If) and isinstance(node.test, Int):
        return node.then if node.test.value != 0 else node.otherwise
    return simplify(node) if isinstance(node, Prim) else node


def fold_constants(program, context):
    return replace(program, body=visit(program.body, {}))


def is_the_value_of_a_val_above(old, new, context):
    node = context.target_index[old.id]
    while node := context.target_index.parent(node.id):
        bindings = node.bindings if isinstance(node, Let) else ()
        values = [b.value for b in bindings if isinstance(b, Val) and b.name == old.name]
        if any(replace(value, id=new.id) == new for value in values):
            return True
    return False


def agrees_with_its_literals(old, new, context):
    if old.op not in ARITHMETIC:
        return False
    literals = [arg.value for arg in old.args if isinstance(arg, Int)]
    return len(literals) < 2 or new.value == compute(old.op, *literals)


def is_arithmetic_or_a_choice(old, new, context):
    """It is one, or it is an operand of one that became a literal."""
    parent = context.source_index.parent(old.id)
    if parent and any(isinstance(target, Int) for target in context.targets(parent.id)):
        return True
    return isinstance(old, If) or (isinstance(old, Prim) and old.op in ARITHMETIC)


def adds_no_operation(old, new, context):
    def operations(program):
        return {(node.id, node.op) for node in walk(program.body) if isinstance(node, Prim)}

    return old.inputs == new.inputs and operations(new) <= operations(old)


PROPAGATED = relation(
    "propagated", source=Var, target=Int | Var, invariant=is_the_value_of_a_val_above
)
FOLDED = relation("folded", source=Prim, target=Int, invariant=agrees_with_its_literals)
DROPPED = relation("dropped", source=Expr, target=None, invariant=is_arithmetic_or_a_choice)
SHRUNK = relation("shrunk", source=Program, target=Program, invariant=adds_no_operation)


@derivation(
    "ml-fold-constants",
    revision=1,
    normalizer=fold_constants,
    relations=[PROPAGATED, FOLDED, DROPPED, SHRUNK],
    superlinear=True,
)
class FoldConstants(DerivationPass[Program, Program]):
    """Replace names for literals or other names, and work out what then has a known outcome."""
