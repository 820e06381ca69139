"""A module as canonical bytes, several times faster than through xDSL's printer and parser.

The bytes are JSON. Values and blocks are numbered in the order of their first mention, and each
distinct attribute stands once, in its MLIR text. IR that does not verify can be encoded too.
"""

from __future__ import annotations

from collections import defaultdict
from itertools import count
from typing import Any

import msgspec
from xdsl.dialects.builtin import ModuleOp, UnregisteredOp
from xdsl.ir import Attribute, Block, ErasedSSAValue, Operation, Region, SSAValue
from xdsl.parser import Parser

from blueprinting.adapters.xdsl.ir.dialects import new_context
from blueprinting.errors import InputError, InvalidIR, Problem, describe

_FORMAT = 1
_CACHED_ATTRIBUTES = 50_000

# Attributes are immutable but slow to hash. An entry holds its attribute, which keeps the id taken.
_texts: dict[int, tuple[str, Attribute]] = {}
# What this process has encoded it can decode, even if no Dialect lists it.
_attributes: dict[str, Attribute] = {}
_classes: dict[str, type[Operation]] = {}


def text_of(attribute: Attribute) -> str:
    if (entry := _texts.get(id(attribute))) is None:
        if len(_texts) > _CACHED_ATTRIBUTES:
            _texts.clear()
        try:
            entry = _texts[id(attribute)] = str(attribute), attribute
        except Exception as error:  # as for a constant of type f80
            message = f"xDSL cannot print a {type(attribute).__name__}: {describe(error)}"
            raise InvalidIR(Problem(None, message)) from error
        _attributes.setdefault(entry[0], attribute)
    return entry[0]


def attribute_from(text: str) -> Attribute:
    if (attribute := _attributes.get(text)) is None:
        attribute = _attributes[text] = Parser(new_context(), text).parse_attribute()
    return attribute


def name_of(op: Operation) -> str:
    name = op.name
    return (
        op.op_name.data if name == UnregisteredOp.name and isinstance(op, UnregisteredOp) else name
    )


def class_named(name: str) -> type[Operation]:
    if (cls := _classes.get(name)) is None:
        cls = _classes[name] = new_context().get_op(name)
    return cls


def encode(module: ModuleOp) -> bytes:
    texts: dict[str, int] = defaultdict(count().__next__)
    values: dict[SSAValue, int] = defaultdict(count().__next__)
    blocks: dict[Block, int] = defaultdict(count().__next__)

    def named(attributes: dict[str, Attribute]) -> dict[str, int]:
        return {name: texts[text_of(attributes[name])] for name in sorted(attributes)}

    def operation(op: Operation) -> tuple[Any, ...]:
        name = name_of(op)
        _classes[name] = type(op)
        return (
            name,
            [values[operand] for operand in op.operands],
            [values[result] for result in op.results],
            named(op.properties) if op.properties else None,
            named(op.attributes) if op.attributes else None,
            [blocks[successor] for successor in op.successors],
            [[block(b) for b in region.blocks] for region in op.regions],
        )

    def block(block: Block) -> tuple[Any, ...]:
        arguments = [values[argument] for argument in block.args]
        return blocks[block], arguments, [operation(op) for op in block.ops]

    root = operation(module)
    types = [texts[text_of(value.type)] for value in values]
    names = [value.name_hint for value in values]
    return msgspec.json.encode((_FORMAT, list(texts), types, names, root))


def decode(data: bytes) -> ModuleOp:
    version, texts, type_numbers, names, root = msgspec.json.decode(data)
    if version != _FORMAT:
        raise InputError(f"the module is in encoding {version}; this release reads {_FORMAT}")
    attributes = [attribute_from(text) for text in texts]
    types = [attributes[number] for number in type_numbers]
    values: dict[int, SSAValue] = {}
    blocks: dict[int, Block] = defaultdict(Block)
    # Operands are attached at the end, since a value may be used before it is defined.
    users: list[tuple[Operation, list[int]]] = []

    def named(numbers: dict[str, int] | None) -> dict[str, Attribute]:
        return {name: attributes[number] for name, number in numbers.items()} if numbers else {}

    def operation(row: list[Any]) -> Operation:
        name, operands, results, properties, own_attributes, successors, regions = row
        op = class_named(name).create(
            result_types=[types[number] for number in results],
            successors=[blocks[number] for number in successors],
            regions=[Region([block(*b) for b in region]) for region in regions],
        )
        op.properties, op.attributes = named(properties), named(own_attributes)
        values.update(zip(results, op.results, strict=True))
        if operands:
            users.append((op, operands))
        return op

    def block(number: int, arguments: list[int], rows: list[Any]) -> Block:
        new = blocks[number]
        for position, argument in enumerate(arguments):
            values[argument] = new.insert_arg(types[argument], position)
        new.add_ops(map(operation, rows))
        return new

    module = operation(root)
    for number, name in enumerate(names):
        if number not in values:
            lost = Block(arg_types=[types[number]]).args[0]
            values[number] = ErasedSSAValue(lost.type, lost)
        if name is not None:
            values[number]._name = name  # the setter would strip another numeric suffix
    for op, operands in users:
        op.operands = [values[number] for number in operands]
    if not isinstance(module, ModuleOp):
        raise InputError(f"the outermost operation is {module.name}, not builtin.module")
    return module
