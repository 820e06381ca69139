"""IRs unlike those of the fault zoo, each hard to generate in its own way."""

from __future__ import annotations

from typing import Annotated, Literal

from msgspec import Meta

from blueprinting import IR, Entity, FrozenMap, Link, Record, Ref

Dim = Annotated[int, Meta(ge=1, le=6)]
Shape = Annotated[tuple[Dim, ...], Meta(min_length=1, max_length=3)]


class Tensor(Entity):
    shape: Shape
    dtype: Literal["f32", "f16", "i32"]


class Placeholder(Tensor):
    name: Annotated[str, Meta(pattern=r"^[a-z]\w{1,3}(_in|_arg)$")]


class Add(Tensor):
    operands: tuple[Ref[Tensor], Ref[Tensor]]

    def problems(self, index):
        if any(
            (index[id].shape, index[id].dtype) != (self.shape, self.dtype) for id in self.operands
        ):
            yield "types differ"


class Matmul(Tensor):
    a: Ref[Tensor]
    b: Ref[Tensor]

    def problems(self, index):
        a, b = index[self.a], index[self.b]
        is_2d = len(a.shape) == len(b.shape) == 2 and a.shape[1] == b.shape[0]
        if not is_2d or self.shape != (a.shape[0], b.shape[1]):
            yield "shapes do not fit"
        if not a.dtype == b.dtype == self.dtype:
            yield "types differ"


class Transpose(Tensor):
    x: Ref[Tensor]
    axes: tuple[int, ...]

    def problems(self, index):
        x = index[self.x]
        if sorted(self.axes) != list(range(len(x.shape))):
            yield "axes must be a permutation"
        elif (self.shape, self.dtype) != (tuple(x.shape[axis] for axis in self.axes), x.dtype):
            yield "wrong type"


class Tensors(IR):
    """Result types that follow from the operands'."""

    schema_name = "test.tensors"
    schema_version = 1

    values: tuple[Tensor, ...]
    outputs: Annotated[tuple[Ref[Tensor], ...], Meta(min_length=1)]


class Constant(Entity):
    value: int


class Negate(Entity):
    x: Ref[Constant | Negate | Phi]


class Phi(Entity):
    incoming: tuple[tuple[Link[Block], Link[Constant | Negate | Phi]], ...]

    def problems(self, index):
        here = index.parent(self.id).id
        predecessors = [b.id for b in index.root.blocks if here in getattr(b.ops[-1], "to", ())]
        if not predecessors or sorted(block for block, _ in self.incoming) != sorted(predecessors):
            yield "needs one value for each predecessor"


class Goto(Entity):
    to: Annotated[tuple[Link[Block], ...], Meta(min_length=1, max_length=2)]


class Halt(Entity):
    x: Ref[Constant | Negate | Phi]


class Block(Entity):
    ops: tuple[Constant | Negate | Phi | Goto | Halt, ...]

    def problems(self, index):
        ends = [isinstance(op, Goto | Halt) for op in self.ops]
        if ends != [False] * (len(ends) - 1) + [True]:
            yield "a block has one terminator, at its end"


class Blocks(IR):
    """Terminators among the operations, phis, and a rule about the whole graph."""

    schema_name = "test.blocks"
    schema_version = 1

    blocks: Annotated[tuple[Block, ...], Meta(min_length=1)]

    def problems(self, index):
        reached = [self.blocks[0].id]
        for id in reached:
            reached += [to for to in getattr(index[id].ops[-1], "to", ()) if to not in reached]
        yield from (f"{b.id} is unreachable" for b in self.blocks if b.id not in reached)


class Word(Entity):
    op: Literal["push", "dup", "add", "drop", "swap"]


class Stack(IR):
    """Nothing but a rule on the root."""

    schema_name = "test.stack"
    schema_version = 1

    words: tuple[Word, ...]

    def problems(self, index):
        depth = 0
        for word in self.words:
            takes, gives = {"push": (0, 1), "dup": (1, 2), "add": (2, 1), "drop": (1, 0)}.get(
                word.op, (2, 2)
            )
            if depth < takes:
                yield "the stack underflows"
                return
            depth += gives - takes
        if depth != 1:
            yield "one value must remain"


class Letter(Record):
    char: Annotated[str, Meta(min_length=1, max_length=1)]


class Star(Record):
    body: Letter | Star | Sequence


class Sequence(Record):
    parts: Annotated[tuple[Letter | Star | Sequence, ...], Meta(min_length=2)]


class Rule(Entity):
    pattern: Letter | Star | Sequence
    then: Link[Rule] | None


class Grammar(IR):
    """Recursive records, and entities in a map."""

    schema_name = "test.grammar"
    schema_version = 1

    rules: FrozenMap[str, Rule]
    start: Link[Rule]


class Index(Entity):
    loop: Ref[For]

    def problems(self, index):
        if getattr(index.parent(self.id), "id", None) != self.loop:
            yield "an index belongs in its loop"


class For(Entity):
    body: tuple[Index | For | Constant, ...]


class Loops(IR):
    """A Ref to the enclosing entity."""

    schema_name = "test.loops"
    schema_version = 1

    body: tuple[Index | For | Constant, ...]


class Impossible(IR):
    schema_name = "test.impossible"
    schema_version = 1

    values: tuple[Constant, ...]
    checksum: int

    def problems(self, index):
        if self.checksum != 123456789:
            yield f"the checksum {self.checksum} is wrong"


class Typed(Entity):
    type: Literal["int", "bool", "float"]


class Parameter(Typed):
    pass


class Zero(Typed):
    pass


def positions(index):
    """Derived by walking the tree, as dominance is, so an entity must be in it to be judged."""
    return {step.id: at for f in index.root.routines for at, step in enumerate(f.steps)}


class Call(Typed):
    callee: Ref[Routine]
    arguments: tuple[Ref[Typed], ...]

    def problems(self, index):
        callee, caller = index[self.callee], index.parent(self.id)
        wanted = [parameter.type for parameter in callee.parameters]
        if [index[id].type for id in self.arguments] != wanted or self.type != callee.gives:
            yield "it does not match the signature"
        if index.cache(positions)[self.id] < 0 or any(
            index.parent(id) != caller for id in self.arguments
        ):
            yield "an argument is out of scope"


class Routine(Entity):
    gives: Literal["int", "bool", "float"]
    parameters: tuple[Parameter, ...]
    steps: tuple[Zero | Call, ...]
    result: Ref[Typed]

    def problems(self, index):
        if index[self.result].type != self.gives or index.parent(self.result).id != self.id:
            yield "wrong result"


class Routines(IR):
    """Calls, whose arguments mirror parameters."""

    schema_name = "test.routines"
    schema_version = 1

    routines: tuple[Routine, ...]
    main: Ref[Routine]
