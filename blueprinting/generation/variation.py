"""Values and entities that differ only a little from given ones."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from blueprinting.generation.building import changed
from blueprinting.generation.outline import lengths
from blueprinting.schema.shapes import (
    Choice,
    Many,
    Records,
    Reference,
    Row,
    Scalar,
    Shape,
    options,
    own_fields,
)
from blueprinting.schema.traversal import rewire

if TYPE_CHECKING:
    from blueprinting.generation.drafting import Drafter


def varied(drafter: Drafter, shape: Shape, value: Any, subtlety: float = 0.2) -> Any:
    """`value` with a small change, or drawn afresh. It holds no entities."""
    if (chance := drafter.chance()) < 0.7:
        scalars = [option for option in options(shape) if isinstance(option, Scalar)]
        if alike := [option for option in scalars if option.type is type(value)]:
            if chance < subtlety:
                return drafter.palette.lookalike(drafter.palette.pick(scalars), value)
            return drafter.palette.scalar(alike[0])
        if isinstance(shape, Many) and shape.type is tuple and value and chance < 0.5:
            return _varied_tuple(drafter, shape, list(value))
        if isinstance(shape, Row) and value:
            at = int(drafter.chance() * len(value))
            return (*value[:at], varied(drafter, shape.items[at], value[at]), *value[at + 1 :])
        if isinstance(shape, Records) and (shapes := own_fields(type(value))):
            name = drafter.palette.pick(list(shapes))
            return changed(value, {name: varied(drafter, shapes[name], getattr(value, name))})
    return drafter.palette.other(shape, value) if type(shape) is Choice else drafter.draw(shape)


def near_twin(drafter: Drafter, entity: Any) -> Any:
    """A copy with a new id, at times with swapped operands or one field a little off."""
    twin = changed(entity, {"id": drafter.new_id(type(entity))})
    if drafter.chance() < 0.5:
        twin = rewire(twin, partial(_twin_of, drafter))
    drafter.twins[entity.id] = twin.id
    shapes = own_fields(type(entity))
    if not shapes or drafter.chance() < 0.5:
        return twin
    name = drafter.palette.pick(list(shapes))
    operands = [other for other in shapes if type(shapes[other]) is Reference]
    if name in operands[:2] and len(operands) > 1 and drafter.chance() < 0.5:
        a, b = operands[:2]
        if vars(shapes[a]) == vars(shapes[b]):
            return changed(twin, {a: getattr(twin, b), b: getattr(twin, a)})
    drafter.scope.picked = []
    return changed(twin, {name: varied(drafter, shapes[name], getattr(twin, name), 0.6)})


def _twin_of(drafter: Drafter, id: str) -> str:
    twin = drafter.twins.get(id, id)
    return twin if drafter.scope.defines(twin) else id


def _varied_tuple(drafter: Drafter, shape: Many, members: list[Any]) -> tuple[Any, ...]:
    at, chance, (fewest, most) = (
        int(drafter.chance() * len(members)),
        drafter.chance(),
        lengths(shape),
    )
    if chance < 0.15 and len(members) > fewest:
        del members[at]
    elif chance < 0.3 and len(members) < most:
        members.insert(at + (drafter.chance() < 0.7), drafter.draw(shape.item))
    elif chance < 0.45:
        drafter.random.shuffle(members)
    else:
        members[at] = varied(drafter, shape.item, members[at])
    return tuple(members)
