"""A typed control-flow graph: functions of blocks, with loops nested in them, and dominance."""

import operator
from random import Random
from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, Inconclusive, Link, Ref

Type = Literal["int", "bool"]
SIGNATURES = {
    "add": (("int", "int"), "int", operator.add),
    "sub": (("int", "int"), "int", operator.sub),
    "div": (("int", "int"), "int", operator.floordiv),
    "eq": (("int", "int"), "bool", operator.eq),
    "not": (("bool",), "bool", operator.not_),
    "select": (("bool", "int", "int"), "int", lambda test, yes, no: yes if test else no),
}


class Param(Entity):
    type: Type


class Lit(Entity):
    type: Type
    value: Annotated[int, Meta(ge=0, le=255)]

    def problems(self, index):
        if self.type == "bool" and self.value > 1:
            yield "a bool is 0 or 1"


class Op(Entity):
    opcode: Literal["add", "sub", "div", "eq", "not", "select"]
    args: tuple[Ref["Value"], ...]
    type: Type

    def problems(self, index):
        takes, gives, _ = SIGNATURES[self.opcode]
        if tuple(index[arg].type for arg in self.args) != takes or self.type != gives:
            yield f"{self.opcode} takes {takes} and gives {gives}"
        yield from out_of_scope(self, self.args, index)


class Load(Entity):
    cell: Literal[0, 1]
    type: Literal["int"] = "int"


class Store(Entity):
    cell: Literal[0, 1]
    value: Ref["Value"]

    def problems(self, index):
        yield from check_operand(self, self.value, "int", index)


class Repeat(Entity):
    count: Annotated[int, Meta(ge=0, le=3)]
    body: tuple["Step", ...]


class Jump(Entity):
    target: Link["Block"]

    def problems(self, index):
        yield from leaves_function(self, index)


class Branch(Entity):
    test: Ref["Value"]
    yes: Link["Block"]
    no: Link["Block"]

    def problems(self, index):
        yield from leaves_function(self, index) or check_operand(self, self.test, "bool", index)


class Return(Entity):
    value: Ref["Value"]

    def problems(self, index):
        yield from out_of_scope(self, [self.value], index)


Value = Param | Lit | Op | Load
Step = Lit | Op | Load | Store | Repeat
Exit = Jump | Branch | Return


class Block(Entity):
    steps: tuple[Step, ...]
    exit: Exit


class Function(Entity):
    name: str
    params: tuple[Param, ...]
    blocks: Annotated[tuple[Block, ...], Meta(min_length=1)]


class Module(IR):
    schema_name = "zoo.cfg"
    schema_version = 1

    functions: Annotated[tuple[Function, ...], Meta(min_length=1)]

    def problems(self, index):
        if len({function.name for function in self.functions}) < len(self.functions):
            yield "function names must differ"

    def evaluate(self, seed):
        return [call(function, Random(seed)) for function in self.functions]


def successors(exit):
    return [getattr(exit, field) for field in ("target", "yes", "no") if hasattr(exit, field)]


def around(id, index):
    found = []
    while parent := index.parent(id):
        found.append(id := parent.id)
    return found


def leaves_function(exit, index):
    function = around(exit.id, index)[-1]
    return [
        f"{t} is in another function" for t in successors(exit) if index.parent(t).id != function
    ]


def check_operand(user, id, type, index):
    wrong = [f"{id} must be {type}"] if index[id].type != type else []
    return [*wrong, *out_of_scope(user, [id], index)]


def reachable(function, avoiding=None):
    blocks, found = {block.id: block for block in function.blocks}, set()
    pending = [function.blocks[0].id]
    while pending:
        if (id := pending.pop()) not in found and id != avoiding and id in blocks:
            found.add(id)
            pending += successors(blocks[id].exit)
    return found


def out_of_scope(user, ids, index):
    enclosing = around(user.id, index)
    function = index[enclosing[-1]]
    for id in ids:
        home = index.parent(id)
        if home.id in enclosing:
            continue
        is_sibling_block = isinstance(home, Block) and index.parent(home.id).id == function.id
        if not is_sibling_block or enclosing[-2] in reachable(function, avoiding=home.id):
            yield f"{id} does not dominate its use"


def call(function, random):
    values = {p.id: random.randrange(2 if p.type == "bool" else 5) for p in function.params}
    blocks, cells = {block.id: block for block in function.blocks}, [3, 7]

    def run(steps):
        for step in steps:
            match step:
                case Lit():
                    values[step.id] = step.value
                case Load():
                    values[step.id] = cells[step.cell]
                case Store():
                    cells[step.cell] = values[step.value]
                case Repeat():
                    for _ in range(step.count):
                        run(step.body)
                case Op():
                    arguments = [values[arg] for arg in step.args]
                    if step.opcode == "div" and not arguments[1]:
                        raise Inconclusive("division by zero")
                    values[step.id] = int(SIGNATURES[step.opcode][2](*arguments)) % 256

    block = function.blocks[0]
    for _ in range(100):
        run(block.steps)
        match block.exit:
            case Return(value=value):
                return values[value], cells
            case Jump(target=target):
                block = blocks[target]
            case Branch(test=test, yes=yes, no=no):
                block = blocks[yes if values[test] else no]
    raise Inconclusive("out of fuel")
