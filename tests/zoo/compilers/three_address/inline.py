"""Inlining of small functions, one level at a time."""

from itertools import count

from blueprinting import DerivationPass, derivation, relation, replace

from .ir import (
    Branch,
    Call,
    Copy,
    Function,
    Instruction,
    Jump,
    Label,
    Print,
    Program,
    Return,
    Store,
    operands,
    with_operands,
    written,
)

MAX_INSTRUCTIONS = 24


def fresh_variable(name, declared):
    fresh = next(f"{name}.{n}" for n in count(1) if f"{name}.{n}" not in declared)
    declared[fresh] = None
    return fresh


def expand(call, callee, declared, context):
    names = {name: fresh_variable(name, declared) for name in callee.params + callee.locals}
    ids = {inst.id: context.fresh_id(inst.id) for inst in callee.code}
    done = Label(id=context.fresh_id("done"))

    def assign(dst, src):
        return [] if dst is None else [Copy(id=context.fresh_id("copy"), dst=dst, src=src)]

    for param, arg in zip(callee.params, call.args, strict=True):
        yield from assign(names[param], arg)
    for local in callee.locals:
        yield from assign(names[local], 0)
    for inst in callee.code:
        inst = with_operands(inst, [names.get(operand, operand) for operand in operands(inst)])
        if written(inst) is not None:
            inst = replace(inst, dst=names[inst.dst])
        if isinstance(inst, Jump | Branch):
            inst = replace(inst, target=ids[inst.target])
        if isinstance(inst, Return):
            yield from assign(call.dst, inst.src)
            yield Jump(id=ids[inst.id], target=done.id)
        else:
            yield replace(inst, id=ids[inst.id])
    yield from assign(call.dst, 0)
    yield done


def inline_into(function, context):
    declared, code = dict.fromkeys(function.params + function.locals), []
    for inst in function.code:
        callee = context.index[inst.callee] if isinstance(inst, Call) else None
        if callee is None or callee.id == function.id or len(callee.code) > MAX_INSTRUCTIONS:
            code.append(inst)
        else:
            parts = expand(inst, callee, declared, context)
            code += [replace(part, lineage=INLINED.of(inst)) for part in parts]
    variables = tuple(name for name in declared if name not in function.params)
    tag = None if variables == function.locals else WIDENED.of(function)
    return replace(function, locals=variables, code=tuple(code), lineage=tag)


def inline_calls(program, context):
    return replace(program, functions=tuple(inline_into(f, context) for f in program.functions))


def has_the_effects_of_the_callee(old, new, context):
    def effects(code):
        return [type(inst) for inst in code if isinstance(inst, Print | Store | Call)]

    returns = any(isinstance(inst, Return) for inst in new)
    return not returns and effects(new) == effects(context.source_index[old.callee].code)


def only_gains_locals(old, new, context):
    return new.params == old.params and set(old.locals) < set(new.locals)


INLINED = relation(
    "inlined", source=Call, target=tuple[Instruction, ...], invariant=has_the_effects_of_the_callee
)
WIDENED = relation("widened", source=Function, target=Function, invariant=only_gains_locals)


@derivation(
    "tac-inline-calls",
    revision=1,
    normalizer=inline_calls,
    relations=[INLINED, WIDENED],
    superlinear=True,
)
class InlineCalls(DerivationPass[Program, Program]):
    """Replace a call of a small function by its code, with variables and labels of its own."""
