"""Arguments that mirror parameters: of a call, or of a branch to a block that takes some.

No rule says so in a form that we could read, but guessing their number and types seldom works.
"""

from __future__ import annotations

from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import changed
from blueprinting.fuzzing.drafting.exemplars import operand_like
from blueprinting.fuzzing.drafting.scope import Scope
from blueprinting.schema.index import Index
from blueprinting.schema.records import Record
from blueprinting.schema.reflection import concrete, own_fields, reflected
from blueprinting.schema.shapes import Many, Records, Reference
from blueprinting.schema.traversal import is_entity_list, nesting_fields, referring_fields


@reflected
def _calls(cls: type[Any]) -> list[tuple[str, str]]:
    """Pairs of fields: a reference to a container, and a list of Refs."""
    shapes = own_fields(cls).items()
    callees = [
        name
        for name, shape in shapes
        if isinstance(shape, Reference) and all(map(nesting_fields, shape.targets))
    ]
    lists = [
        name
        for name, shape in shapes
        if isinstance(shape, Many) and shape.type is tuple and isinstance(shape.item, Reference)
    ]
    return list(zip(callees, lists, strict=False))


@reflected
def takes_arguments(cls: type[Any]) -> bool:
    inner = (shape for shape in referring_fields(cls).values() if isinstance(shape, Records))
    return bool(_calls(cls)) or any(_calls(each) for shape in inner for each in concrete(shape))


def with_fitting_arguments(record: Any, index: Index, scope: Scope) -> Any:
    shapes: Any = own_fields(type(record))
    changes = {
        name: with_fitting_arguments(value, index, scope)
        for name in referring_fields(type(record))
        if isinstance(value := getattr(record, name), Record) and _calls(type(value))
    }
    for callee, arguments in _calls(type(record)):
        parameters = _parameters(index.get(getattr(record, callee)))
        changes[arguments] = tuple(
            operand_like(p, shapes[arguments].item, scope) for p in parameters
        )
    return changed(record, changes)


def _parameters(container: Any) -> tuple[Any, ...]:
    """Its list of declarations, or else that of its first block."""
    shapes = nesting_fields(type(container)) if container else {}
    lists = [name for name in shapes if is_entity_list(shapes[name])]
    for name in lists:
        if not outline.growing_fields(type(container))[name]:
            return tuple(getattr(container, name))
    first = next((getattr(container, n) for n in lists if outline.holds_containers(shapes[n])), ())
    return _parameters(first[0]) if first else ()
