"""A native IR as text for people: one entity a line, indented by nesting."""

from __future__ import annotations

import re
from collections.abc import Iterator
from enum import Enum
from typing import Any, NamedTuple

from blueprinting.schema.records import Entity, FrozenMap, Record, in_order
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.shapes import Records
from blueprinting.schema.traversal import descendants, is_entity_list, nesting_fields, nests

_BARE = re.compile(r"(?!(?:None|True|False|nan|inf|[\d._e-]+|0x\w+)$)\w[\w.:/%#@-]*|e+").fullmatch


class Line(NamedTuple):
    """One line of a listing. `id` is None for the fields of the root and for labels."""

    id: str | None
    text: str


def printable(text: str) -> str:
    """Escape what a terminal would act on instead of showing. Line ends stay."""
    if text.replace("\n", "").isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\n" else ascii(c)[1:-1] for c in text)


def show_value(value: Any) -> str:
    if isinstance(value, Enum):
        return str(value.name)
    if isinstance(value, str):
        return value if _BARE(value) and value.isprintable() else repr(value)
    if isinstance(value, Entity):
        return show_value(value.id)
    if isinstance(value, Record):
        return f"{type(value).__name__}({show_fields(value)})"
    if isinstance(value, tuple):
        return f"({', '.join(map(show_value, value))})"
    if isinstance(value, frozenset):
        return f"{{{', '.join(map(show_value, in_order(value)))}}}"
    if isinstance(value, FrozenMap):
        return f"{{{', '.join(f'{show_value(k)}: {show_value(v)}' for k, v in value.items())}}}"
    return hex(value) if type(value) is int and value.bit_length() > 256 else repr(value)


def show_fields(record: Record) -> str:
    """The fields of a record, except those that hold nothing but nested entities."""
    return " ".join(
        f"{name}={show_value(getattr(record, name))}"
        for name, shape in own_fields(type(record)).items()
        if not is_entity_list(shape)
        and not (isinstance(shape, Records) and isinstance(getattr(record, name), Entity))
    )


def listing(root: Record) -> list[Line]:
    entities = descendants(root)
    id_width = min(16, max((len(show_value(entity.id)) for entity in entities), default=0))
    class_width = max((len(type(entity).__name__) for entity in entities), default=0)

    def lines(owner: Record, indent: str) -> Iterator[Line]:
        held = [nest for nest in nests(owner) if nest.entities]
        labelled = len(nesting_fields(type(owner))) > 1 or len(held) > 1
        for path, children in held:
            if labelled:
                yield Line(None, f"{indent}{printable(path)}:")
            inner = indent + "  " * labelled
            for child in children:
                head = f"{show_value(child.id):{id_width}}  {type(child).__name__:{class_width}}"
                yield Line(child.id, f"{inner}{head}  {show_fields(child)}".rstrip())
                if nesting_fields(type(child)):
                    yield from lines(child, inner + "  ")

    own = show_fields(root)
    return [*lines(root, ""), *([Line(None, own)] if own else [])]
