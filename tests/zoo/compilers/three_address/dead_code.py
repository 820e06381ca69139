"""Dead code elimination by liveness. An instruction that is itself dead keeps nothing alive."""

from blueprinting import DerivationPass, derivation, relation

from .flow import map_code, predecessors, successors
from .ir import Binary, Call, Copy, Load, Print, Program, Store, reads, written


def pure_functions(program):
    """The functions that neither print nor store, nor call one that does."""
    pure = {function.id for function in program.functions}
    while True:
        impure = {f.id for f in program.functions if any(has_effect(i, pure) for i in f.code)}
        if not pure & impure:
            return pure
        pure -= impure


def has_effect(inst, pure):
    if isinstance(inst, Call):
        return inst.callee not in pure
    return isinstance(inst, Print | Store)


def is_dead(inst, live, pure):
    removable = isinstance(inst, Copy | Binary | Load | Call) and not has_effect(inst, pure)
    return removable and written(inst) not in live


def sweep(code, pure):
    preds = predecessors(successors(code))
    live_after, work = [set() for _ in code], set(range(len(code)))
    while work:
        position = max(work)
        work.remove(position)
        inst, live = code[position], live_after[position]
        if not is_dead(inst, live, pure):
            live = (live - {written(inst)}) | reads(inst)
        for pred in preds[position]:
            if not live <= live_after[pred]:
                live_after[pred] |= live
                work.add(pred)
    return [i for i, live in zip(code, live_after, strict=True) if not is_dead(i, live, pure)]


def remove_dead_code(program, context):
    pure = pure_functions(program)
    return map_code(program, lambda function: sweep(function.code, pure))


def next_instruction_does_not_miss_it(old, new, context):
    code = context.source_index.parent(old.id).code
    position = code.index(old)
    kept = [inst for inst in code[position + 1 : position + 2] if inst.id in context.target_index]
    return not any(old.dst in reads(inst) for inst in kept)


DEAD = relation(
    "dead",
    source=Copy | Binary | Load | Call,
    target=None,
    invariant=next_instruction_does_not_miss_it,
)


@derivation(
    "tac-remove-dead-code",
    revision=1,
    normalizer=remove_dead_code,
    relations=[DEAD],
    superlinear=True,
)
class RemoveDeadCode(DerivationPass[Program, Program]):
    """Drop assignments and calls that have no effect and whose value is never needed."""
