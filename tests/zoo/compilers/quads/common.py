"""What several passes share."""

from blueprinting import replace

from .ir import OPERANDS, Alloc, Binary, Call, Load, defines, successors, uses


def map_bodies(program, rewrite):
    functions = (replace(each, body=tuple(rewrite(each))) for each in program.functions)
    return replace(program, functions=tuple(functions))


def with_uses(instruction, names):
    """The instruction, with its operands renamed by a mapping."""
    if isinstance(instruction, Call):
        return replace(instruction, args=tuple(names.get(name, name) for name in instruction.args))
    old = {field: getattr(instruction, field) for field in OPERANDS if hasattr(instruction, field)}
    return replace(instruction, **{field: names.get(name, name) for field, name in old.items()})


def may_trap(instruction):
    if isinstance(instruction, Binary):
        return instruction.op in ("div", "rem")
    return isinstance(instruction, Alloc | Load | Call)


def liveness(body):
    """The variables that are live before each position, and those live after it."""
    following = successors(body)
    before, after = [set() for _ in range(len(body) + 1)], [set() for _ in body]
    changed = True
    while changed:
        changed = False
        for at in reversed(range(len(body))):
            after[at] = set().union(*(before[to] for to in following[at]))
            live = (after[at] - defines(body[at])) | set(uses(body[at]))
            if live != before[at]:
                before[at], changed = live, True
    return before, after
