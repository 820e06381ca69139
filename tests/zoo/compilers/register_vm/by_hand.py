"""A structured generator: it emits what a simple front end would, and never recurses."""

from itertools import count
from typing import get_args

from . import ir

DATA, SLOTS, MEMORY, MAX_DEPTH = 5, 3, 8, 3
POINTER, ZERO, COUNTERS = DATA, DATA + 1, DATA + 2  # reserved, so that programs finish


def generate(random, size):
    ids, routines, code = count(), [], []

    def new(kind, **fields):
        return kind(id=f"n{next(ids)}", **fields)

    def emit(kind, **fields):
        code.append(new(kind, **fields))

    def reg():
        return random.randrange(DATA)

    def branch(label):
        condition = random.choice(get_args(ir.Condition))
        emit(ir.Branch, condition=condition, a=reg(), b=reg(), target=label.id)

    def straight():
        roll, op = random.random(), random.choice(["add", "add", "sub", *ir.OPERATIONS])
        if roll < 0.12:
            emit(ir.Const, dst=reg(), value=random.randint(-2, 8))
        elif roll < 0.26:
            emit(ir.Move, dst=reg(), src=reg())
        elif roll < 0.4 and (op not in ("div", "rem") or random.random() < 0.2):
            emit(ir.Arith, op=op, dst=reg(), a=reg(), b=reg())
        elif roll < 0.52:
            value = random.randint(-2, 8) or int(op in ("div", "rem"))
            emit(ir.ArithImm, op=op, dst=reg(), a=reg(), value=value)
        elif roll < 0.7:
            if random.random() < 0.3:
                emit(ir.ArithImm, op="and", dst=POINTER, a=reg(), value=3)
            kind, field = random.choice([(ir.Load, "dst"), (ir.Store, "src")])
            base = random.choice([POINTER, ZERO])
            emit(kind, base=base, offset=random.randrange(3), **{field: reg()})
        elif roll < 0.82:
            kind, field = random.choice([(ir.Reload, "dst"), (ir.Spill, "src")])
            emit(kind, slot=random.randrange(SLOTS), **{field: reg()})
        elif roll < 0.89 and routines:
            callee = random.choice(routines)
            args = tuple(reg() for _ in range(callee.params))
            emit(ir.Call, dst=reg(), callee=callee.id, args=args)
        else:
            emit(ir.Out, src=reg())

    def region(budget, depth, exits):
        while budget > 0:
            roll, inner = random.random(), random.randint(1, budget)
            first, second = new(ir.Label), new(ir.Label)
            if roll < 0.8 or depth == MAX_DEPTH:
                straight()
                inner = 1
            elif roll < 0.88:  # if, perhaps with an else
                branch(first)
                region(inner // 2 + 1, depth + 1, exits)
                emit(ir.Jump, target=second.id)
                code.append(first)
                region(random.choice([0, inner // 2]), depth + 1, exits)
                code.append(second)
            elif roll < 0.93:  # break, continue or an early return
                branch(first)
                if exits:
                    emit(ir.Jump, target=random.choice(exits).id)
                else:
                    emit(ir.Return, src=reg())
                code.append(first)
                inner = 1
            else:  # a counted loop
                counter = COUNTERS + depth
                emit(ir.Const, dst=counter, value=random.randint(0, 3))
                code.append(first)
                emit(ir.Branch, condition="le", a=counter, b=ZERO, target=second.id)
                emit(ir.ArithImm, op="sub", dst=counter, a=counter, value=1)
                region(inner, depth + 1, [first, second])
                emit(ir.Jump, target=first.id)
                code.append(second)
            budget -= inner

    for budget in [size // 3 + 1] * random.randint(0, 2) + [size]:
        code.clear()
        region(budget, 0, [])
        for register in random.sample(range(DATA), random.randint(0, 3)):
            emit(ir.Out, src=register)
        emit(ir.Return, src=reg())
        frame = {"params": random.randint(1, 4), "registers": COUNTERS + MAX_DEPTH, "slots": SLOTS}
        routines.append(new(ir.Routine, code=tuple(code), **frame))
    return ir.Program(memory=MEMORY, routines=tuple(routines), entry=routines[-1].id)
