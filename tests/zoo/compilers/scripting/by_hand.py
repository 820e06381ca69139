"""A structured generator: few names, so that they shadow; counted loops; no recursion."""

from itertools import count

from . import ir

NAMES = ["a", "b", "c", "x", "y"]
OPS = ["+", "+", "-", "*", "/", "%", "<", "<=", "==", "!=", "and", "or"]


def generate(random, size):
    numbers = count()

    def make(kind, **fields):
        return kind(id=f"s{next(numbers)}", **fields)

    # An environment maps a function to its arity, and a variable to None.
    def call(env, depth):
        name = random.choice([name for name in env if env[name] is not None])
        return ir.Call(name=name, args=tuple(expression(env, depth) for _ in range(env[name])))

    def expression(env, depth=2):
        roll, variables = random.random(), [name for name in env if env[name] is None]
        if depth == 0 or roll < 0.45:
            if random.random() < 0.65:
                return ir.Variable(name=random.choice(variables))
            return ir.Number(value=random.randint(-2, 5))
        if roll < 0.6 and len(variables) < len(env):
            return call(env, depth - 1)
        if roll > 0.92:
            return ir.Unary(op=random.choice(["-", "not"]), operand=expression(env, depth - 1))
        op, right = random.choice(OPS), expression(env, depth - 1)
        if op in ("/", "%") and random.random() < 0.85:
            right = ir.Number(value=random.choice([-2, 2, 3]))
        return ir.Binary(op=op, left=expression(env, depth - 1), right=right)

    def arm(env, budget, in_loop):
        body, env = statements(env, budget, in_loop)
        if (roll := random.random()) < 0.12:
            return (*body, make(ir.Return, value=expression(env)))
        if roll < 0.3 and in_loop:
            return (*body, make(ir.Break))
        return (*body, make(ir.Trap)) if roll > 0.98 else body

    def statements(env, budget, in_loop=False):
        env, body = dict(env), []
        while budget > 0:
            roll, inner = random.random(), random.randint(1, budget // 2 + 1)
            budget -= 1 if roll < 0.65 else 1 + inner
            if roll < 0.2:
                body.append(make(ir.Let, name=random.choice(NAMES), value=expression(env)))
                env[body[-1].name] = None
            elif roll < 0.4:
                name = random.choice([name for name in NAMES if name in env])
                body.append(make(ir.Assign, name=name, value=expression(env)))
            elif roll < 0.48 and any(arity is not None for arity in env.values()):
                body.append(make(ir.Discard, value=call(env, 1)))
            elif roll < 0.65:
                body.append(make(ir.Print, value=expression(env)))
            elif roll < 0.76:
                then, otherwise = arm(env, inner, in_loop), arm(env, inner // 2, in_loop)
                body.append(make(ir.If, value=expression(env), body=then, otherwise=otherwise))
            elif roll < 0.85:
                i = ir.Variable(name=f"i{next(numbers)}")  # Not in NAMES, so nothing assigns it.
                body.append(make(ir.Let, name=i.name, value=ir.Number(value=0)))
                env[i.name] = None
                test = ir.Binary(op="<", left=i, right=ir.Number(value=random.randint(0, 3)))
                step = ir.Binary(op="+", left=i, right=ir.Number(value=1))
                loop = (*statements(env, inner, True)[0], make(ir.Assign, name=i.name, value=step))
                body.append(make(ir.While, value=test, body=loop))
            elif roll < 0.9:
                body.append(make(ir.Block, body=statements(env, inner, in_loop)[0]))
            else:
                name, params = random.choice("fgh"), random.sample(NAMES, random.randint(0, 2))
                env.pop(name, None)  # Inside, the name would be a recursive call.
                code, local = statements(env | dict.fromkeys(params), inner - 1)
                if random.random() < 0.8:
                    code += (make(ir.Return, value=expression(local)),)
                body.append(make(ir.Function, name=name, params=tuple(params), body=code))
                env[name] = len(params)
        return tuple(body), env

    params = tuple(NAMES[: random.randint(1, 3)])
    body, env = statements(dict.fromkeys(params), size)
    return ir.Script(params=params, body=(*body, make(ir.Return, value=expression(env))))
