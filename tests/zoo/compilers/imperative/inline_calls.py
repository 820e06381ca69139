"""Inlining of a small function at a statement whose whole value is a call to it.

var result = 0;
{ var t1 = argument; ...; var parameter = t1; ...; while (1) { body; break; } }

A `return` becomes an assignment to `result`, and a `break` from the loop of one trip.
"""

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import (
    Assign,
    Block,
    Break,
    Call,
    Declare,
    Discard,
    Loop,
    Num,
    Print,
    Program,
    Return,
    Stmt,
    Var,
    While,
)
from .syntax import (
    COPIED,
    all_expressions,
    assigned,
    clone,
    declared,
    decline_if_deep,
    fresh_names,
    map_bodies,
    map_functions,
    reads,
    size,
    walk,
)

MAX_STATEMENTS = 20
Site = Declare | Assign | Print | Discard | Return


def returns_from_a_loop(function):
    loops = [stmt for stmt in walk(function.body, into_loops=False) if isinstance(stmt, Loop)]
    return any(isinstance(stmt, Return) for stmt in walk(loops))


def can_inline(callee, hidden):
    """`hidden` has the globals that a variable of the caller may shadow."""
    if size(callee.body) > MAX_STATEMENTS or returns_from_a_loop(callee):
        return False
    mentioned = reads(*all_expressions(callee.body)) | assigned(callee.body)
    return not (mentioned - set(callee.params)) & hidden


def expand(site, callee, names, context):
    def new(kind, **fields):
        return kind(id=context.fresh_id("inlined"), lineage=INLINED.of(site), **fields)

    def leave(kind, origin, **fields):
        return kind(id=context.fresh_id("return"), lineage=LEFT.of(origin), **fields)

    def block(body):
        copies = []
        for stmt in body:
            if isinstance(stmt, Return):
                copies += [leave(Assign, stmt, name=result, value=stmt.value), leave(Break, stmt)]
            else:
                copies.append(map_bodies(clone(stmt, context), block))
        return tuple(copies)

    result = next(names)
    # Arguments go through temporaries, so that none of them can see a parameter.
    temporaries = [new(Declare, name=next(names), value=arg) for arg in site.value.args]
    values = [Var(name=temporary.name) for temporary in temporaries]
    params = [new(Declare, name=p, value=v) for p, v in zip(callee.params, values, strict=True)]
    once = new(While, test=Num(value=1), body=(*block(callee.body), new(Break)))
    return [
        new(Declare, name=result, value=Num(value=0)),
        new(Block, body=(*temporaries, *params, once)),
        replace(site, value=Var(name=result), lineage=INLINED.of(site)),
    ]


def inline(program, context):
    names = fresh_names(program, "t")
    global_names = {variable.name for variable in program.globals}

    def new_body(caller):
        hidden = global_names & {*caller.params, *declared(caller.body)}

        def block(body):
            result = []
            for stmt in body:
                if isinstance(stmt, Site) and isinstance(stmt.value, Call):
                    callee = context.index[stmt.value.callee]
                    if callee.id != caller.id and can_inline(callee, hidden):
                        result += expand(stmt, callee, names, context)
                        continue
                result.append(map_bodies(stmt, block))
            return tuple(result)

        return block(caller.body)

    decline_if_deep(program)
    return map_functions(program, new_body)


def uses_the_result(old, new, context):
    result, *_, user = new
    values = [stmt.value for stmt in new if isinstance(stmt, Declare)]
    return user == replace(old, value=Var(name=result.name)) and set(old.value.args) <= set(values)


def assigns_and_breaks(old, new, context):
    assigns = all(isinstance(stmt, Assign) and stmt.value == old.value for stmt in new[::2])
    return assigns and [type(stmt) for stmt in new[1::2]] == [Break] * len(new[::2])


INLINED = relation("inlined", source=Site, target=tuple[Stmt, ...], invariant=uses_the_result)
LEFT = relation("left", source=Return, target=tuple[Stmt, ...], invariant=assigns_and_breaks)


@derivation(
    "inline-calls",
    revision=1,
    normalizer=inline,
    relations=[INLINED, LEFT, COPIED],
    superlinear=True,
)
class InlineCalls(DerivationPass[Program, Program]):
    """Replace a call to a small function by its body."""
