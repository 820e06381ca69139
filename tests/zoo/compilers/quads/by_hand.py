"""A structured generator: counted loops, diamonds, arrays and calls to earlier functions."""

from itertools import count

from . import ir

TYPES = ["int", "int", "int", "bool", "array"]


def generate(random, size):
    numbers, functions, body = count(), [], []

    def emit(kind, **fields):
        body.append(kind(id=f"i{next(numbers)}", **fields))

    def assign(env, kind, type, **fields):
        old = [name for name in env if env[name] == type and name[0] != "k"]
        dest = random.choice(old) if old and random.random() < 0.5 else f"v{next(numbers)}"
        emit(kind, dest=dest, type=type, **fields)
        env[dest] = type
        return dest

    def operand(env, type):
        have = [name for name in env if env[name] == type]
        if have and random.random() < 0.85:
            return random.choice(have[-5:])
        if type == "array":
            return assign(env, ir.Alloc, type, size="k3")
        if type == "bool" and random.random() < 0.8:
            return compute(env, type)
        value = random.randint(-3, 8) if type == "int" else random.random() < 0.5
        return assign(env, ir.Const, type, value=value)

    def compute(env, type):
        op = random.choice([op for op in ir.SIGNATURES if ir.SIGNATURES[op][1] == type])
        a, b = (operand(env, ir.SIGNATURES[op][0]) for _ in "ab")
        if op in ("neg", "not"):
            return assign(env, ir.Unary, type, op=op, arg=a)
        safe = op in ("div", "rem") and random.random() < 0.8
        return assign(env, ir.Binary, type, op=op, lhs=a, rhs="k3" if safe else b)

    def code(env, budget):
        end = len(body) + budget
        while len(body) < end:
            roll, type, inner = random.random(), random.choice(TYPES), (end - len(body)) // 2
            first, second, done, counter = (f"{prefix}{next(numbers) + 4}" for prefix in "LLLk")
            offset = random.choice(["k0", "k1", *(name for name in env if name[0] == "k")])
            if roll < 0.25:
                compute(env, "bool" if type == "bool" else "int")
            elif roll < 0.35:
                assign(env, ir.Copy, type, arg=operand(env, type))
            elif roll < 0.5:
                emit(ir.Print, arg=operand(env, "bool" if type == "bool" else "int"))
            elif roll < 0.6:
                emit(ir.Store, array=operand(env, "array"), offset=offset, arg=operand(env, "int"))
            elif roll < 0.7:
                assign(env, ir.Load, "int", array=operand(env, "array"), offset=offset)
            elif roll < 0.8 and functions:
                callee = random.choice(functions)
                args = tuple(operand(env, param.type) for param in callee.params)
                assign(env, ir.Call, callee.returns, callee=callee.id, args=args)
            elif 0.8 <= roll < 0.9:
                emit(ir.Branch, cond=operand(env, "bool"), then=first, otherwise=second)
                for arm in (first, second):
                    emit(ir.Label, name=arm)
                    code(local := dict(env), random.randint(0, inner + 1))
                    if (leave := random.random()) < 0.1:
                        emit(ir.Return, arg=operand(local, "int"))
                    elif leave < 0.12:
                        emit(ir.Trap)
                    elif arm == first:
                        emit(ir.Jump, target=done)
                emit(ir.Label, name=done)
            elif roll >= 0.9:
                limit = random.choice(["k0", "k1", "k3", "k3"])
                emit(ir.Const, dest=counter, type="int", value=0)
                emit(ir.Label, name=first)
                more = assign({}, ir.Binary, "bool", op="lt", lhs=counter, rhs=limit)
                emit(ir.Branch, cond=more, then=second, otherwise=done)
                emit(ir.Label, name=second)
                code({**env, counter: "int"}, random.randint(2, inner + 3))
                emit(ir.Binary, dest=counter, type="int", op="add", lhs=counter, rhs="k1")
                emit(ir.Jump, target=first)
                emit(ir.Label, name=done)

    helpers = [(size // 3, TYPES)] * random.randint(0, 2)
    for budget, types in [*helpers, (size, TYPES[:-1])]:
        env = {f"p{n}": random.choice(types) for n in range(random.randint(1, 3))}
        params = tuple(ir.Param(name=name, type=type) for name, type in env.items())
        for value in (0, 1, 3):  # Nothing random assigns a k, so offsets and loops stay in bounds.
            emit(ir.Const, dest=f"k{value}", type="int", value=value)
        code(env, budget)
        emit(ir.Return, arg=operand(env, "int"))
        name = f"f{len(functions)}"
        functions.append(ir.Function(id=name, params=params, returns="int", body=tuple(body)))
        body.clear()
    return ir.Program(functions=tuple(functions), main=functions[-1].id)
