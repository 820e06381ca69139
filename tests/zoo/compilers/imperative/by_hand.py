"""A structured generator: it tracks the names in scope, bounds its loops and never recurses."""

from itertools import count

from . import ir

NAMES = "abcdgh"  # few, so that variables shadow each other


def generate(random, size):
    ids, functions = count(), []

    def new(kind, **fields):
        return kind(id=f"n{next(ids)}", **fields)

    def num(low=-2, high=6):
        return ir.Num(value=random.randint(low, high))

    def subscript(scope):
        wrapped = ir.Binary(op="%", left=expr(scope, 0), right=ir.Num(value=4))
        shifted = ir.Binary(op="+", left=wrapped, right=ir.Num(value=3))
        return random.choice([num(0, 6), shifted])

    def call(scope, depth):
        callee = random.choice(functions)
        return ir.Call(callee=callee.id, args=tuple(expr(scope, depth) for _ in callee.params))

    def expr(scope, depth=2):
        roll = random.random()
        if depth == 0 or roll < 0.35:
            return ir.Var(name=random.choice(list(scope))) if random.random() < 0.65 else num()
        if roll < 0.45 and functions:
            return call(scope, depth - 1)
        if roll < 0.52:
            return ir.Element(array=array.id, index=subscript(scope))
        left, right = expr(scope, depth - 1), expr(scope, depth - 1)
        if roll < 0.57:
            return ir.Unary(op=random.choice("-!"), operand=left)
        if roll < 0.66:
            return ir.Logical(op=random.choice(["&&", "||"]), left=left, right=right)
        op = random.choice(["+", "+", "-", "*", *ir.OPERATORS])
        safe = op in ("/", "%") and random.random() < 0.7
        return ir.Binary(op=op, left=left, right=num(1, 4) if safe else right)

    def block(outer, budget, in_loop):
        """`outer` maps each name in scope to whether it may be assigned."""
        scope, declared, body = dict(outer), set(), []
        while budget > 0:
            roll, name, inner = random.random(), random.choice(NAMES), random.randint(1, budget)
            budget -= 1 if roll < 0.68 else inner
            if roll < 0.16 and name not in declared:
                body.append(new(ir.Declare, name=name, value=expr(scope)))
                scope[name] = True
                declared.add(name)
            elif roll < 0.38 and (targets := [name for name in scope if scope[name]]):
                body.append(new(ir.Assign, name=random.choice(targets), value=expr(scope)))
            elif roll < 0.44:
                index = subscript(scope)
                body.append(new(ir.Store, array=array.id, index=index, value=expr(scope)))
            elif roll < 0.52 and functions:
                body.append(new(random.choice([ir.Discard, ir.Print]), value=call(scope, 1)))
            elif roll < 0.62:
                body.append(new(ir.Print, value=expr(scope)))
            elif roll < 0.68:
                exits = [new(ir.Break), new(ir.Continue)] if in_loop else []
                leave = random.choice([*exits, new(ir.Return, value=expr(scope))])
                body.append(new(ir.If, test=expr(scope), then=(leave,)))
            elif roll < 0.8:
                then, otherwise = (block(scope, n // 2, in_loop) for n in (inner + 1, inner - 1))
                body.append(new(ir.If, test=expr(scope), then=then, otherwise=otherwise))
            elif roll < 0.83:
                body.append(new(ir.Block, body=block(scope, inner, in_loop)))
            elif roll < 0.93:
                stop = num(0, 4) if random.random() < 0.7 else expr(scope, 1)
                inside = block({**scope, name: False}, inner, True)
                body.append(new(ir.For, name=name, start=num(0, 1), stop=stop, body=inside))
            else:
                left = ir.Var(name=f"w{next(ids)}")
                less = ir.Binary(op="-", left=left, right=ir.Num(value=1))
                inside = block({**scope, left.name: False}, inner, True)
                step = new(ir.Assign, name=left.name, value=less)
                body.append(new(ir.Declare, name=left.name, value=num(0, 3)))
                body.append(new(ir.While, test=left, body=(step, *inside)))
        if random.random() < 0.5:
            body.append(new(ir.Print, value=ir.Var(name=random.choice(list(scope)))))
        return tuple(body)

    array = new(ir.Array, length=7)
    variables = tuple(new(ir.Global, name=name, value=num().value) for name in "gh")
    for budget in [size // 4 + 1] * random.randint(0, 2) + [size]:
        params = tuple(random.sample(NAMES[:4], random.randint(0, 3)))
        scope = dict.fromkeys(("g", "h", *params), True)
        body = (*block(scope, budget, False), new(ir.Return, value=expr(scope)))
        functions.append(new(ir.Function, params=params, body=body))
    main = functions[-1].id
    return ir.Program(globals=variables, arrays=(array,), functions=tuple(functions), main=main)
