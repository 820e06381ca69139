"""What the generator needs to know about the structure of a schema."""

from __future__ import annotations

from typing import Any

from blueprinting.schema.records import Entity
from blueprinting.schema.reflection import (
    concrete,
    holds_entities,
    own_fields,
    reachable,
    record_shape,
    reflected,
)
from blueprinting.schema.shapes import Choice, Many, OneOf, Records, Reference, Row, Scalar, Shape
from blueprinting.schema.traversal import is_entity_list, nesting_fields, referring_fields
from blueprinting.schema.typecheck import fits


@reflected
def variants(shape: Shape) -> tuple[type[Any], ...]:
    """Every concrete class that can turn up within `shape`, at any depth."""
    shapes = reachable(shape, enter_entities=True)
    return tuple(dict.fromkeys(c for s in shapes if isinstance(s, Records) for c in concrete(s)))


@reflected
def child_variants(shape: Shape) -> tuple[type[Any], ...]:
    """The entity classes that a field holds directly."""
    shapes = reachable(shape, enter_entities=False)
    found = (cls for s in shapes if isinstance(s, Records) for cls in concrete(s))
    return tuple(dict.fromkeys(cls for cls in found if issubclass(cls, Entity)))


@reflected
def reference_shapes(cls: type[Any]) -> list[Reference]:
    shapes = (s for f in referring_fields(cls).values() for s in reachable(f, enter_entities=False))
    return [shape for shape in shapes if isinstance(shape, Reference)]


@reflected
def has_operands(cls: type[Any]) -> bool:
    return any(shape.ordered for shape in reference_shapes(cls))


@reflected
def has_links(cls: type[Any]) -> bool:
    return not all(shape.ordered for shape in reference_shapes(cls))


@reflected
def referable(root: type[Any], ordered: bool = True) -> tuple[type, ...]:
    """The classes that a Ref can point to or, without `ordered`, a Link."""
    shapes = (shape for cls in variants(record_shape(root)) for shape in reference_shapes(cls))
    return tuple({cls for shape in shapes if shape.ordered == ordered for cls in shape.targets})


@reflected
def grows(shape: Shape) -> bool:
    """Whether a value can be as large as we like: it has entities, or recursive records."""
    return holds_entities(shape) or any(map(_is_recursive, variants(shape)))


@reflected
def _is_recursive(cls: type[Any]) -> bool:
    return any(cls in variants(field) for field in own_fields(cls).values())


@reflected
def growing_fields(cls: type[Any]) -> dict[str, bool]:
    """The fields that grow, and whether each holds the work, not just declarations or an exit."""
    shapes = {name: shape for name, shape in own_fields(cls).items() if grows(shape)}
    working = {
        name: any(
            _nests(c) or (isinstance(shape, Many) and reference_shapes(c)) for c in variants(shape)
        )
        for name, shape in shapes.items()
    }
    return working if any(working.values()) else dict.fromkeys(shapes, True)


@reflected
def holds_containers(shape: Shape) -> bool:
    """Whether every member of this list nests others, as functions and blocks do."""
    return isinstance(shape, Many) and (
        not is_entity_list(shape) or all(map(growing_fields, child_variants(shape)))
    )


@reflected
def literal_fields(cls: type[Any]) -> list[str]:
    """The likeliest opcode first: a field of the class's own, with many values."""
    counts = {n: len(s.values) for n, s in own_fields(cls).items() if isinstance(s, Choice)}
    inherited = getattr(cls.__base__, "__struct_fields__", ())
    return sorted((n for n in counts if counts[n] > 1), key=lambda n: (n in inherited, -counts[n]))


def _nests(cls: type[Any]) -> bool:
    return any(map(grows, own_fields(cls).values()))


@reflected
def height(shape: Shape) -> int:
    """How deeply records must nest in the smallest value."""
    return next((levels for levels in range(20) if _ends_within(shape, levels)), 20)


@reflected
def _ends_within(shape: Shape, levels: int) -> bool:
    match shape:
        case Records():
            return levels > 0 and any(
                all(_ends_within(field, levels - 1) for field in own_fields(cls).values())
                for cls in concrete(shape)
            )
        case Many(_, item, bounds):
            return not (bounds and bounds.min_length) or _ends_within(item, levels)
        case Row(parts):
            return all(_ends_within(part, levels) for part in parts)
        case OneOf(parts):
            return any(_ends_within(part, levels) for part in parts)
    return True


@reflected
def class_height(cls: type[Any]) -> int:
    return max(map(height, own_fields(cls).values()), default=0) + bool(growing_fields(cls))


@reflected
def leads_to(shape: Shape, site: Shape) -> bool:
    return any(inner is site for inner in reachable(shape, enter_entities=True))


def lengths(shape: Many) -> tuple[int, int]:
    fewest, most = (shape.bounds.min_length, shape.bounds.max_length) if shape.bounds else (0, None)
    return fewest or 0, 2**62 if most is None else most


@reflected
def are_called(shape: Shape) -> bool:
    """Whether something inside the members of this list can refer to another member."""
    targets = (t for cls in variants(shape) for s in reference_shapes(cls) for t in s.targets)
    return any(issubclass(cls, target) for target in targets for cls in child_variants(shape))


def _likely_wanted(shape: Shape) -> tuple[Any, ...]:
    """Every literal; or for a width, 1, which a condition has."""
    if isinstance(shape, Choice):
        return shape.values
    return (1,) if isinstance(shape, Scalar) and fits(shape, 1) else ()


@reflected
def leaves_by_type(shape: Shape) -> list[tuple[str, Any, list[type[Any]]]]:
    """If all values have a field such as `type`: its name, with each value and its leaves."""
    classes = child_variants(shape)
    operands = tuple(
        t for c in classes for s in reference_shapes(c) if s.ordered for t in s.targets
    )
    values = [cls for cls in classes if issubclass(cls, operands)]
    leaves = [cls for cls in values if not reference_shapes(cls) and not nesting_fields(cls)]
    for name in own_fields(leaves[0]) if leaves else ():
        if all(name in own_fields(cls) for cls in values):
            fields = {cls: own_fields(cls)[name] for cls in leaves}
            choices = {cls: _likely_wanted(field) for cls, field in fields.items()}
            kinds = list(dict.fromkeys(value for listed in choices.values() for value in listed))
            return [(name, k, [c for c in choices if k in choices[c]]) for k in kinds[:4]]
    return []
