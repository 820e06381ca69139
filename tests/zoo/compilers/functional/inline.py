"""Beta reduction, and inlining of small functions that are not recursive."""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import Apply, Fun, Lambda, Let, Node, Program, Val, Var, free_variables, walk
from .terms import map_children, name_supply, with_body

MAX_NODES = 30


def without(renaming, names):
    return {old: new for old, new in renaming.items() if old not in names}


def shadow(known, names):
    """A function cannot be inlined where its name, or a name that it uses, means something else."""
    return {
        name: function
        for name, function in known.items()
        if name not in names and free_variables(function).isdisjoint(names)
    }


def inlinable(binding):
    """The function that the binding defines, if its body means the same just after the binding."""
    function = binding.value if isinstance(binding, Val) else binding
    if not isinstance(function, Lambda | Fun) or len(list(walk(function))) > MAX_NODES:
        return None
    uses_the_name = binding.name in free_variables(function.body) - set(function.params)
    return None if uses_the_name else function


def inline_functions(program, context):
    fresh = name_supply(program)

    def clone(node, renaming, tag):
        node = replace(node, id=context.fresh_id(node.id), lineage=tag)
        match node:
            case Var():
                return replace(node, name=renaming.get(node.name, node.name))
            case Lambda():
                renaming = without(renaming, node.params)
            case Fun():
                renaming = without(renaming, (node.name, *node.params))
            case Let():
                bindings = []
                for binding in node.bindings:
                    bindings.append(clone(binding, renaming, tag))
                    renaming = without(renaming, (binding.name,))
                return replace(node, bindings=tuple(bindings), body=clone(node.body, renaming, tag))
        return map_children(node, lambda child: clone(child, renaming, tag))

    def reduce(call, function, known):
        # Under their own names, the parameters would capture variables of the later arguments.
        renaming = {param: fresh(param) for param in function.params}
        tag, bindings = INLINED.of(call), []
        for name, arg in zip(renaming.values(), call.args, strict=True):
            value = visit(arg, known)
            bindings.append(Val(id=context.fresh_id("arg"), name=name, value=value, lineage=tag))
        body = clone(function.body, renaming, tag)
        return Let(id=call.id, bindings=tuple(bindings), body=body, lineage=tag)

    def visit(node, known):
        match node:
            case Apply(function=callee):
                function = known.get(callee.name) if isinstance(callee, Var) else callee
                if isinstance(function, Lambda | Fun) and len(function.params) == len(node.args):
                    return reduce(node, function, known)
            case Lambda():
                known = shadow(known, node.params)
            case Fun():
                known = shadow(known, (node.name, *node.params))
            case Let():
                bindings = []
                for binding in node.bindings:
                    bindings.append(visit(binding, known))
                    known = shadow(known, (binding.name,))
                    if function := inlinable(binding):
                        known[binding.name] = function
                return replace(node, bindings=tuple(bindings), body=visit(node.body, known))
        return map_children(node, lambda child: visit(child, known))

    return with_body(program, visit(program.body, {}))


def binds_each_argument_in_order(old, new, context):
    let = context.target_index[old.id]
    return [binding.value.id for binding in let.bindings] == [arg.id for arg in old.args]


def was_the_callee_of_an_inlined_call(old, new, context):
    call = context.source_index.parent(old.id)
    return call.function.id == old.id and isinstance(context.target_index[call.id], Let)


def keeps_its_definitions(old, new, context):
    def definitions(program):
        bindings = program.body.bindings if isinstance(program.body, Let) else ()
        return [binding.name for binding in bindings]

    same = not isinstance(old.body, Let) or definitions(old) == definitions(new)
    return old.inputs == new.inputs and same


INLINED = relation(
    "inlined", source=Apply, target=tuple[Node, ...], invariant=binds_each_argument_in_order
)
CALLEE = relation(
    "callee", source=Var | Lambda, target=None, invariant=was_the_callee_of_an_inlined_call
)
EXPANDED = relation("expanded", source=Program, target=Program, invariant=keeps_its_definitions)


@derivation(
    "ml-inline-functions",
    revision=1,
    normalizer=inline_functions,
    relations=[INLINED, CALLEE, EXPANDED],
    superlinear=True,
)
class InlineFunctions(DerivationPass[Program, Program]):
    """Turn a call of a known function into a let of its arguments around a copy of its body."""
