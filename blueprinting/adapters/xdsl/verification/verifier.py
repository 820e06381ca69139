"""xDSL's verifier, and the rules of MLIR that it leaves out: dominance, and types along edges."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from xdsl.dialects import cf, func, scf
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block, ErasedSSAValue, Operation, Region, SSAValue

from blueprinting.adapters.xdsl.ir.encoding import text_of
from blueprinting.adapters.xdsl.ir.text import print_op
from blueprinting.errors import describe

# In a graph region a use may come before its definition. xDSL has no trait that marks one.
# An unregistered operation is named builtin.unregistered, and so has the benefit of the doubt.
_GRAPH_OWNERS = ("builtin.", "hw.", "fsm.", "equivalence.", "test.")


def problems(module: ModuleOp) -> Iterator[str]:
    try:
        yield from _problems(module)
    except Exception as error:  # noqa: BLE001 - verifiers raise all kinds, down to bare Exception
        yield _complaint(error)


def _problems(module: ModuleOp) -> Iterator[str]:
    regions = module.regions  # a broken module may have none
    if undefined := [p for region in regions for p in _undominated(region, set(), in_order=False)]:
        yield from undefined
        return
    module.verify()
    for op in module.walk():
        if op.regions and op.name.startswith(("func.", "scf.")):
            yield from _bad_endings(op)
        for what, given, expected in _flows(op):
            if (types := _types(given)) != _types(expected):
                yield f"{what} ({types}) where ({_types(expected)}) is expected, in {_quote(op)}"


def _bad_endings(owner: Operation) -> Iterator[str]:
    for block in (block for region in owner.regions for block in region.blocks):
        if block.last_op is None:
            yield f"a block of {owner.name} is empty, and so has no terminator"
    if isinstance(owner, scf.WhileOp) and not isinstance(
        owner.before_region.block.last_op, scf.ConditionOp
    ):
        yield "the first region of scf.while does not end in scf.condition"


def _complaint(error: Exception) -> str:
    """xDSL's message, with the operation that its note underlines in a print of the module."""
    lines = "\n".join(getattr(error, "__notes__", ())).split("\n")
    marked = [above for above, line in zip(lines, lines[1:], strict=False) if "^^^" in line]  # noqa: RUF007
    return describe(error) + "".join(f", in `{line.strip()}`" for line in marked[:1])


def _quote(op: Operation) -> str:
    """The first line of an operation, as it stands in the text of its module."""
    return f"`{print_op(op).partition(chr(10))[0].removesuffix(' {')}`"


def _undominated(region: Region, visible: set[SSAValue], in_order: bool) -> Iterator[str]:
    """Walk down the dominator tree, with `visible` holding the values that may be used."""
    blocks = list(region.blocks)
    children = _dominator_tree(blocks[0]) if len(blocks) > 1 else {b: [] for b in blocks}
    pending: list[tuple[Block, bool]] = [(block, True) for block in blocks[:1] if in_order]
    while pending:
        block, entering = pending.pop()
        if entering:
            visible.update(block.args)
            yield from _undominated_in(block, visible)
            pending += [(block, False), *((child, True) for child in children[block])]
        else:
            visible.difference_update(_defined_in(block))
    # As in MLIR, a block that cannot be reached may use any value of its region.
    if unordered := [block for block in blocks if not in_order or block not in children]:
        everything = [value for block in blocks for value in _defined_in(block)]
        visible.update(everything)
        for block in unordered:
            yield from _undominated_in(block, visible)
        visible.difference_update(everything)


def _undominated_in(block: Block, visible: set[SSAValue]) -> Iterator[str]:
    for op in block.ops:
        for position, operand in enumerate(op.operands):
            if operand not in visible and not _is_in_e_graph(op, operand):
                is_lost = isinstance(operand, ErasedSSAValue) or (
                    operand.owner.get_toplevel_object() is not op.get_toplevel_object()
                )
                fault = "is no longer in the module" if is_lost else "does not dominate this use"
                yield f"the definition of operand {position} of {op.name} {fault}"
        for region in op.regions:
            yield from _undominated(region, visible, not op.name.startswith(_GRAPH_OWNERS))
        visible.update(op.results)


def _is_in_e_graph(user: Operation, value: SSAValue) -> bool:
    """xDSL's equality saturation makes cycles, even in the body of a function."""
    owner = value.owner
    return (
        isinstance(owner, Operation)
        and owner.parent is user.parent
        and "equivalence" in (owner.dialect_name(), user.dialect_name())
    )


def _defined_in(block: Block) -> list[SSAValue]:
    return [*block.args, *(result for op in block.ops for result in op.results)]


def reverse_postorder(entry: Block) -> list[Block]:
    """The blocks that can be reached, each after all that dominate it."""
    order, seen, path = [], {entry}, [(entry, iter(_successors(entry)))]
    while path:
        if following := next((b for b in path[-1][1] if b not in seen), None):
            seen.add(following)
            path.append((following, iter(_successors(following))))
        else:
            order.append(path.pop()[0])
    return order[::-1]


def _successors(block: Block) -> list[Block]:
    last = block.last_op
    return [b for b in last.successors if b.parent is block.parent] if last else []


def _dominator_tree(entry: Block) -> dict[Block, list[Block]]:
    """By the iteration of Cooper, Harvey and Kennedy. xDSL's own takes quadratic memory."""
    order = reverse_postorder(entry)
    number = {block: position for position, block in enumerate(order)}
    edges = [(number[block], number[to]) for block in order for to in _successors(block)]
    parent, changed = {0: 0}, True
    while changed:
        changed = False
        for source, target in edges:
            common = parent.get(target, source)
            while common != source:
                common, source = min(common, source), parent[max(common, source)]
            if parent.get(target) != common:
                parent[target], changed = common, True
    children: dict[Block, list[Block]] = {block: [] for block in order}
    for position, block in enumerate(order[1:], 1):
        children[order[parent[position]]].append(block)
    return children


def edges(op: Operation) -> list[tuple[Block, Sequence[SSAValue]]]:
    """Where a branch of `cf` may go, and with which arguments. A switch's default is first."""
    if isinstance(op, cf.BranchOp):
        return [(op.successor, op.arguments)]
    if isinstance(op, cf.ConditionalBranchOp):
        return [(op.then_block, op.then_arguments), (op.else_block, op.else_arguments)]
    if isinstance(op, cf.SwitchOp):
        cases = zip(op.case_blocks, op.case_operand, strict=False)
        return [(op.default_block, op.default_operands), *cases]
    return []


def _flows(op: Operation) -> Iterator[tuple[str, Sequence[SSAValue], Sequence[SSAValue]]]:
    """Lists of values that must agree in their types."""
    name = op.name
    if name in ("scf.if", "scf.execute_region", "scf.index_switch"):
        entries = (region.blocks[0] for region in op.regions if region.blocks)
        yield from (("a region takes", entry.args, ()) for entry in entries)
    if name in ("arith.cmpi", "arith.cmpf"):
        yield "the second operand is", op.operands[1:], op.operands[:1]
    elif name.startswith("cf."):
        yield from (("a block is given", given, block.args) for block, given in edges(op))
    elif name == "scf.for":
        yield "the results are", op.results, op.operands[3:]
    elif name == "scf.while":
        before, after = (region.block for region in op.regions)
        yield "the loop starts with", op.operands[:], before.args
        yield "the results are", op.results, after.args
        if before.last_op and after.last_op:
            yield "the condition passes", before.last_op.operands[1:], after.args
            yield "the body yields", after.last_op.operands[:], before.args
    elif name in ("scf.if", "scf.execute_region"):
        for region in op.regions:
            if not region.blocks:
                yield "a missing region yields", (), op.results
            for block in region.blocks:
                if block.last_op and block.last_op.name == "scf.yield":
                    yield "a region yields", block.last_op.operands[:], op.results


def _types(values: Sequence[SSAValue]) -> str:
    return ", ".join([text_of(value.type) for value in values])


def public_functions(module: ModuleOp) -> dict[str, func.FuncOp]:
    return {
        op.sym_name.data: op
        for op in module.ops
        if isinstance(op, func.FuncOp)
        and op.body.blocks
        and (op.sym_visibility is None or op.sym_visibility.data == "public")
    }


def interface_changes(before: ModuleOp, after: ModuleOp) -> Iterator[str]:
    """A function that was lowered to another dialect's keeps its name, and that is enough."""
    remaining = public_functions(after)
    for name, old in public_functions(before).items():
        if new := remaining.get(name):
            if new.function_type != old.function_type:
                yield f"it changed @{name} from {old.function_type} to {new.function_type}"
        elif not any(_stands_for(op, name, after) for op in after.walk()):
            yield f"it removed or hid the public function @{name}"


def _stands_for(op: Operation, name: str, module: ModuleOp) -> bool:
    is_moved = not isinstance(op, func.FuncOp) or op.parent_op() is not module
    return is_moved and op.get_attr_or_prop("sym_name") == StringAttr(name)
