"""Values and entities that differ only a little from given ones."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

from blueprinting.fuzzing.drafting.building import changed
from blueprinting.fuzzing.drafting.outline import lengths
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.shapes import Choice, Many, Records, Row, Scalar, Shape, options
from blueprinting.schema.traversal import Use, contents, references, rewire

if TYPE_CHECKING:
    from blueprinting.fuzzing.drafting.drafter import Drafter


def varied(drafter: Drafter, shape: Shape, value: Any, subtlety: float = 0.2) -> Any:
    """`value` with a small change, or drawn afresh. It holds no entities."""
    is_special = drafter.mix.numbers and type(value) in (int, float) and subtlety < 0.5
    if (chance := 0.6 if is_special else drafter.chance()) < 0.7:
        scalars = [option for option in options(shape) if isinstance(option, Scalar)]
        if alike := [option for option in scalars if option.type is type(value)]:
            if chance < subtlety:
                option = alike[0] if drafter.chance() < 0.4 else drafter.palette.pick(scalars)
                return drafter.palette.lookalike(option, value)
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


def near_twin(drafter: Drafter, entity: Any, exactness: float = 0.5) -> Any:
    """A copy with a new id, at times with swapped operands or one field a little off."""
    twin = changed(entity, {"id": drafter.new_id(type(entity))})
    if drafter.chance() < exactness:
        twin = rewire(twin, partial(_twin_of, drafter))
    drafter.twins[entity.id] = twin.id
    shapes, operands = own_fields(type(entity)), list(references(twin))
    if not shapes or drafter.chance() < exactness:
        return twin
    if len(set(operands[-2:])) == 2 and drafter.chance() < 0.4:
        uses = [use for use in contents(twin) if isinstance(use, Use)]
        if vars(uses[-1].shape) == vars(uses[-2].shape):
            operands[-2:] = operands[-1], operands[-2]
            return rewire(twin, lambda _: operands.pop(0))
    numbers = [name for name in shapes if type(getattr(twin, name)) in (bool, int, float)]
    name = drafter.palette.pick(numbers if numbers and drafter.chance() < 0.5 else list(shapes))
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
