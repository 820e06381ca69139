"""Random graphs of blocks, joined by the operations of `cf`."""

from __future__ import annotations

from xdsl.dialects import cf
from xdsl.ir import Block, Operation, SSAValue

from blueprinting.adapters.xdsl.evaluation.scalars import BOOL, I32, INDEX, Integer
from blueprinting.adapters.xdsl.generation.editing import Edge, switch, type_of
from blueprinting.adapters.xdsl.generation.expressions import Scope, scalar_in
from blueprinting.adapters.xdsl.generation.statements import Writer
from blueprinting.adapters.xdsl.generation.structured import conditional, count_up, execute_region


def branches(writer: Writer, scope: Scope, budget: int) -> None:
    """Afterwards `scope` is the last of the blocks. Only counted loops branch back."""
    region, style = scope.block.parent, scope.style
    if region is None:  # it has to stay a single block
        (execute_region if style.chance(0.3) else conditional)(writer, scope, budget)
        return
    count = style.random.randint(1, min(2 + budget // 2, 6))
    blocks = [Block(arg_types=scope.some_types((0, 0, 1, 1, 2))) for _ in range(count)]
    graph = _Graph(writer, heads=[block for block in blocks[:-1] if style.chance(0.15)])
    for head in graph.heads:
        head.insert_arg(type_of(I32), 0)
    start, shares = list(scope.values), style.shares(budget, count)
    is_backwards = style.chance(0.1)  # a block may stand before one that dominates it
    for position, block in enumerate(blocks):
        graph.terminate(scope, blocks[position:])
        region.insert_block(block, 1 if is_backwards else len(region.blocks))
        scope.block, scope.values = block, [*graph.visible.get(block, start), *block.args]
        writer.statements(scope, shares[position] if style.chance(0.6) else 0)


class _Graph:
    """Blocks are written in order, so all forward edges into one are known before it is filled."""

    def __init__(self, writer: Writer, heads: list[Block]) -> None:
        self.writer, self.heads = writer, heads
        self.visible: dict[Block, list[SSAValue]] = {}
        """The values that dominate each block that has been branched to."""
        self.flag: SSAValue | None = None

    def terminate(self, scope: Scope, later: list[Block]) -> None:
        style, random = scope.style, scope.style.random
        unreached = [block for block in later if block not in self.visible]
        target = unreached[0] if unreached and style.chance(0.95) else random.choice(later)
        arguments = self.arguments(scope, target)
        if scope.block in self.visible and target not in self.heads:
            self.writer.keep_alive(scope, arguments)
        open_loops = [head for head in self.heads if head.args[0] in scope.values]
        op: Operation
        if open_loops and style.chance(0.6):
            head = random.choice(open_loops)
            counter, going_on = count_up(scope, head.args[0])
            again = self.arguments(scope, head, counter)
            op = cf.ConditionalBranchOp(going_on, head, again, target, arguments)
        elif style.chance(0.3):
            op = cf.BranchOp(target, *arguments)
        else:
            op = self.choice(scope, (target, arguments), later)
        scope.add(op)
        for block in later:
            if block in op.successors:
                known = set(self.visible.get(block, scope.values))
                self.visible[block] = [value for value in scope.values if value in known]

    def arguments(
        self, scope: Scope, target: Block, counter: SSAValue | None = None
    ) -> list[SSAValue]:
        first = [counter or scope.number(I32, 0)] if target in self.heads else []
        return first + scope.results([argument.type for argument in target.args[len(first) :]])

    def choice(self, scope: Scope, first: Edge, later: list[Block]) -> Operation:
        """A conditional branch or a switch, often on the same value as the one before."""
        style = scope.style
        if self.flag is None or self.flag not in scope.values or style.chance(0.4):
            integer = style.counter_type()
            is_switch, integer = style.chance(style.switches), I32 if integer is INDEX else integer
            self.flag = scope.result(integer) if is_switch else scope.condition()
        scalar = scalar_in(self.flag)
        assert isinstance(scalar, Integer)
        cases = [0] if scalar == BOOL else style.cases(scalar)
        edges = [first, *(first if style.chance(0.1) else self.edge(scope, later) for _ in cases)]
        style.random.shuffle(edges)
        if scalar == BOOL:
            return cf.ConditionalBranchOp(self.flag, *edges[0], *edges[1])
        return switch(self.flag, edges[0], dict(zip(cases, edges[1:], strict=True)))

    def edge(self, scope: Scope, later: list[Block]) -> Edge:
        """To a later block, or at times to a new one that returns early."""
        region, style = scope.block.parent, scope.style
        if region is None or region is not scope.entry.parent or style.chance(0.93):
            target = style.random.choice(later)
            return target, self.arguments(scope, target)
        region.add_block(target := Block())
        self.writer.early_exits.append(Scope(style, target, list(scope.values), scope.entry))
        return target, []
