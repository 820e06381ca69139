"""A type-directed generator. A type is "int", "cell", or a function's (parameters, result)."""

from itertools import count

from . import ir

NAMES = "abcdefgh"  # Few, so that shadowing is common.
OPERATORS = ("add", "add", "sub", "sub", "mul", "mul", "div", "mod", "lt", "eq")
UNARY = (("int",), "int")
FUNCTIONS = (UNARY, UNARY, (("int", "int"), "int"), ((), "int"), (("cell",), "int"))
TYPES = ("int",) * 8 + ("cell",) * 3 + FUNCTIONS + (((UNARY,), "int"), (("int",), UNARY))


def generate(random, size):
    ids, formulas = count(), []

    def make(kind, **fields):
        return kind(id=f"{kind.__name__.lower()}{next(ids)}", **fields)

    def prim(op, *args):
        return make(ir.Prim, op=op, args=args)

    def formula(env):
        """One primitive on variables, often a repeat, since real code repeats itself."""
        usable = [f for f in formulas if all(env.get(name) == type for name, type in f[1])]
        if not usable or random.random() < 0.4:
            first = random.choice([item for item in env.items() if item[1] in ("int", "cell")])
            second = random.choice([item for item in env.items() if item[1] == first[1]])
            binary = random.choice(OPERATORS[:6]), [first, second]
            usable = [binary if first[1] == "int" else ("get", [first])]
            formulas.extend(usable)
        op, args = random.choice(usable)
        return prim(op, *(make(ir.Var, name=name) for name, _ in args))

    def recursive(name, env, budget):
        """fun name(n) = if 0 < n then let val r = name(n div 2) in ... else ..."""
        n, r = random.sample([other for other in NAMES if other != name], 2)
        env = env | {name: None, n: "int"}  # Any other call of itself might never end.
        half = prim("div", make(ir.Var, name=n), make(ir.Int, value=2))
        call = make(ir.Apply, function=make(ir.Var, name=name), args=(half,))
        rest = expr("int", env | {r: "int"}, budget // 2)
        step = make(ir.Let, bindings=(make(ir.Val, name=r, value=call),), body=rest)
        test = prim("lt", make(ir.Int, value=0), make(ir.Var, name=n))
        body = make(ir.If, test=test, then=step, otherwise=expr("int", env, budget // 3))
        return make(ir.Fun, name=name, params=(n,), body=body)

    def let(type, env, budget):
        bindings, length = [], random.randint(1, min(5, budget // 3 + 1))
        for _ in range(length):
            name, bound, share = random.choice(NAMES), random.choice(TYPES), budget // (length + 1)
            if bound == UNARY and random.random() < 0.5:
                bindings.append(recursive(name, env, share))
            elif bound in FUNCTIONS and random.random() < 0.5:
                params, body = function(bound, env | {name: None}, share)
                bindings.append(make(ir.Fun, name=name, params=params, body=body))
            else:
                bindings.append(make(ir.Val, name=name, value=expr(bound, env, share)))
            env = env | {name: bound}
        return make(ir.Let, bindings=tuple(bindings), body=expr(type, env, budget // 2))

    def function(type, env, budget):
        params = tuple(random.sample(NAMES, len(type[0])))
        return params, expr(type[1], env | dict(zip(params, type[0], strict=True)), budget - 1)

    def expr(type, env, budget):
        roll, half = random.random(), budget // 2
        names = [name for name in env if env[name] == type]
        if names and random.random() < (0.75 if budget <= 1 or type == "cell" else 0.05):
            return make(ir.Var, name=random.choice(names))
        if type == "int" and type in env.values() and budget <= 4 and random.random() < 0.3:
            return formula(env)
        if budget > 2 and roll < 0.25:
            return let(type, env, budget)
        if budget > 2 and roll < 0.42:
            test, then, otherwise = (expr(t, env, half) for t in ("int", type, type))
            return make(ir.If, test=test, then=then, otherwise=otherwise)
        known = [name for name, t in env.items() if isinstance(t, tuple) and t[1] == type]
        if budget > 1 and roll < (0.68 if known else 0.47):
            name = random.choice(known) if known and random.random() < 0.9 else None
            params = env[name][0] if name else random.choice(FUNCTIONS)[0]
            callee = make(ir.Var, name=name) if name else expr((params, type), env, half)
            return make(ir.Apply, function=callee, args=tuple(expr(t, env, half) for t in params))
        if type == "cell":
            return prim("ref", expr("int", env, half))
        if type != "int":
            params, body = function(type, env, budget)
            return make(ir.Lambda, params=params, body=body)
        if budget <= 1:
            return make(ir.Int, value=random.randint(-2, 5) if roll < 0.97 else 2**31 - 1)
        memory = ("get", "get", "get", "set", "set") if "cell" in env.values() else ()
        op = random.choice((*OPERATORS, *memory, "print", "print", "print"))
        types = {"get": ["cell"], "set": ["cell", "int"], "print": ["int"]}.get(op, ["int", "int"])
        args = [expr(t, env, half) for t in types]
        if op in ("div", "mod") and random.random() < 0.85:
            args[1] = make(ir.Int, value=random.choice([-2, 1, 2, 3]))
        return prim(op, *args)

    inputs = tuple(NAMES[: random.randint(1, 3)])
    return ir.Program(inputs=inputs, body=let("int", dict.fromkeys(inputs, "int"), size))
