"""Lambda lifting, of the functions that are only ever called by name."""

from typing import NamedTuple

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import Apply, Fun, Lambda, Let, Program, Val, Var, free_variables, walk
from .terms import REARRANGED, map_children, name_supply, names_in, with_body


class Meaning(NamedTuple):
    """A name's new spelling, and the variables that a caller must pass to get at what it names."""

    name: str
    needs: tuple
    lifted: bool = False


def is_liftable(fun, let):
    nodes = list(walk(let))
    callees = {node.function.id for node in nodes if isinstance(node, Apply)}
    if any(isinstance(n, Var) and n.name == fun.name and n.id not in callees for n in nodes):
        return False
    # Lifting it with an inner function that calls it would take mutual recursion.
    inner = [node for node in walk(fun.body) if isinstance(node, Fun)]
    return not any(fun.name in free_variables(node) for node in inner)


def renamed(old, **changes):
    new = replace(old, **changes)
    return new if names_in(new) == names_in(old) else replace(new, lineage=RENAMED.of(old))


class Lifter:
    def __init__(self, program, context):
        self.fresh, self.fresh_id = name_supply(program), context.fresh_id
        self.lifted = []

    def bind(self, names, scope):
        """Shadowing is renamed away, so that any call can still name what its callee needs."""
        new = tuple(self.fresh(name) if name in scope else name for name in names)
        return new, scope | {a: Meaning(b, (b,)) for a, b in zip(names, new, strict=True)}

    def lift(self, fun, scope):
        needs = tuple(sorted({need for name in free_variables(fun) for need in scope[name].needs}))
        name = self.fresh(fun.name)
        scope = scope | {fun.name: Meaning(name, needs, lifted=True)}
        params, inside = self.bind(fun.params, scope)
        body, tag = self.visit(fun.body, inside), LIFTED.of(fun)
        self.lifted.append(replace(fun, name=name, params=needs + params, body=body, lineage=tag))
        return scope

    def visit_let(self, let, scope):
        bindings = []
        for binding in let.bindings:
            if isinstance(binding, Fun) and is_liftable(binding, let):
                scope = self.lift(binding, scope)
                continue
            [name], after = self.bind([binding.name], scope)
            if isinstance(binding, Val):
                value = self.visit(binding.value, scope)
                bindings.append(renamed(binding, name=name, value=value))
            else:
                params, inside = self.bind(binding.params, after)
                body = self.visit(binding.body, inside)
                bindings.append(renamed(binding, name=name, params=params, body=body))
            scope = after
        return replace(let, bindings=tuple(bindings), body=self.visit(let.body, scope))

    def visit(self, node, scope):
        match node:
            case Var():
                return renamed(node, name=scope[node.name].name)
            case Lambda():
                params, inside = self.bind(node.params, scope)
                return renamed(node, params=params, body=self.visit(node.body, inside))
            case Let():
                return self.visit_let(node, scope)
        new = map_children(node, lambda child: self.visit(child, scope))
        match node:
            case Apply(function=Var(name=name)) if scope[name].lifted:
                needs = scope[name].needs
                extra = [Var(id=self.fresh_id("var"), name=n, lineage=PASSED.of()) for n in needs]
                return replace(new, args=(*extra, *new.args))
        return new


def lift_functions(program, context):
    lifter = Lifter(program, context)
    # The inputs are in scope at the top, so nobody has to pass them.
    body = lifter.visit(program.body, {name: Meaning(name, ()) for name in program.inputs})
    if not lifter.lifted:
        return program
    top = Let(id=context.fresh_id("top"), bindings=tuple(lifter.lifted), body=body)
    return with_body(program, replace(top, lineage=TOP.of()))


def is_closed_at_the_top(old, new, context):
    top = context.target.body
    outside = {*context.target.inputs, *(binding.name for binding in top.bindings)}
    return context.target_index.parent(new.id).id == top.id and free_variables(new) <= outside


def only_gains_suffixes(old, new, context):
    pairs = zip(names_in(old), names_in(new), strict=True)
    return all(after == before or after.startswith(f"{before}.") for before, after in pairs)


def is_a_parameter_of_the_callee(old, new, context):
    call = context.target_index.parent(new.id)
    [callee] = [fun for fun in context.target.body.bindings if fun.name == call.function.name]
    return callee.params[call.args.index(new)] == new.name


def holds_what_the_other_lets_lost(old, new, context):
    lets = [node for node in context.source_index.values() if isinstance(node, Let)]
    before = {binding.id for let in lets for binding in let.bindings}
    after = {binding.id for let in lets for binding in context.target_index[let.id].bindings}
    return {binding.id for binding in new.bindings} == before - after


Named = Var | Val | Fun | Lambda
LIFTED = relation("lifted", source=Fun, target=Fun, invariant=is_closed_at_the_top)
RENAMED = relation("renamed", source=Named, target=Named, invariant=only_gains_suffixes)
PASSED = relation("passed", source=None, target=Var, invariant=is_a_parameter_of_the_callee)
TOP = relation("top", source=None, target=Let, invariant=holds_what_the_other_lets_lost)


@derivation(
    "ml-lift-functions",
    revision=1,
    normalizer=lift_functions,
    relations=[LIFTED, RENAMED, PASSED, TOP, REARRANGED],
    superlinear=True,
)
class LiftFunctions(DerivationPass[Program, Program]):
    """Move local functions to the top, with their free variables as further parameters."""
