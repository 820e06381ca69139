"""A structured generator: assignments, ifs, counted loops, calls and array accesses."""

from itertools import count

from . import ir

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
OPERATORS = ("add", "add", "sub", "sub", "mul", "mul", "div", "rem", "lt", "eq")
KINDS = {"copy": 4, "binary": 7, "load": 3, "store": 3, "print": 3, "call": 2, "if": 3, "loop": 2}


def generate(random, size):
    ids, functions = count(), []
    arrays = [ir.Array(id=f"array{n}", length=4) for n in range(random.randint(1, 2))]

    def make(kind, **fields):
        return kind(id=f"{kind.__name__.lower()}{next(ids)}", **fields)

    def function(budget):
        names, arity = list("abcde"[: random.randint(3, 5)]), random.randint(1, 3)
        counters = []  # Only their loops assign them, so loops end and they are safe as offsets.

        def operand():
            return random.choice(names + counters) if random.random() < 0.7 else literal()

        def literal():
            return random.randint(-2, 5) if random.random() < 0.95 else 2**31 - 1

        def block(budget, exits):
            while budget > 0:
                [kind] = random.choices(list(KINDS), list(KINDS.values()))
                inner = random.randint(1, budget // 2 + 1) if kind in ("if", "loop") else 0
                budget -= 1 + inner
                yield from statement(kind, inner, exits)

        def statement(kind, inner, exits):
            dst, array = random.choice(names), random.choice(arrays).id
            offset = random.choice([*counters, 0, 1, 2])
            if kind == "copy":
                yield make(ir.Copy, dst=dst, src=operand())
            elif kind == "binary":
                op = random.choice(OPERATORS)
                safe = op in ("div", "rem") and random.random() < 0.8
                b = random.choice([-2, 1, 2, 3]) if safe else operand()
                yield make(ir.Binary, dst=dst, op=op, a=operand(), b=b)
            elif kind == "load":
                yield make(ir.Load, dst=dst, array=array, offset=offset)
            elif kind == "store":
                yield make(ir.Store, array=array, offset=offset, src=operand())
            elif kind == "call" and functions:
                callee = random.choice(functions)
                args = tuple(operand() for _ in callee.params)
                yield make(
                    ir.Call, dst=random.choice([dst, dst, None]), callee=callee.id, args=args
                )
            elif kind == "if":
                other, end, op = make(ir.Label), make(ir.Label), random.choice(COMPARISONS)
                yield make(ir.Branch, op=op, a=operand(), b=operand(), target=other.id)
                yield from block(random.randint(0, inner), exits)
                if random.random() < 0.1:
                    yield make(ir.Return, src=operand())
                yield make(ir.Jump, target=random.choice([end, end, end, *exits]).id)
                yield from (other, *block(random.randint(0, inner), exits), end)
            elif kind == "loop":
                head, end, i = make(ir.Label), make(ir.Label), f"i{len(counters)}"
                counters.append(i)
                yield from (make(ir.Copy, dst=i, src=0), head)
                yield make(ir.Branch, op="ge", a=i, b=random.randint(0, 3), target=end.id)
                yield from block(inner, [end])
                yield make(ir.Binary, dst=counters.pop(), op="add", a=i, b=1)
                yield from (make(ir.Jump, target=head.id), end)
            else:
                yield make(ir.Print, src=operand())

        code = (*block(budget, []), make(ir.Return, src=random.choice(names)))
        others = {*names, *map(ir.written, code)} - {None, *names[:arity]}
        params, others = tuple(names[:arity]), tuple(sorted(others))
        return make(ir.Function, params=params, locals=others, code=code)

    for budget in [random.randint(1, size // 3 + 1) for _ in range(random.randint(0, 2))] + [size]:
        functions.append(function(budget))
    return ir.Program(arrays=tuple(arrays), functions=tuple(functions), main=functions[-1].id)
