"""Valid entities met while calibrating, as patterns for those that are hard to guess.

An operation with three typed operands is valid once in a hundred draws. Copying the fields of
one that was, and picking operands like its operands, gets there in one or two.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import changed
from blueprinting.fuzzing.drafting.scope import Scope
from blueprinting.schema.index import Index
from blueprinting.schema.records import Entity
from blueprinting.schema.reflection import concrete, own_fields, reflected
from blueprinting.schema.shapes import Records, Reference
from blueprinting.schema.traversal import Use, contents, is_structural, nesting_fields, rewire
from blueprinting.schema.verifier import has_rules

_KEPT = 12


def kind_of(entity: Any) -> tuple[type, Any]:
    """Its class and its first literal, which is mostly the opcode."""
    literals = outline.literal_fields(type(entity))
    return type(entity), getattr(entity, literals[0]) if literals else None


class Exemplars:
    def __init__(self) -> None:
        self._by_kind: defaultdict[tuple[type, Any], list[tuple[Any, Index]]] = defaultdict(list)

    def learn(self, index: Index) -> None:
        for entity in index.entities:
            cls = type(entity)
            if has_rules(cls) and not nesting_fields(cls) and not outline.has_links(cls):
                known = self._by_kind[kind_of(entity)]
                known += [(entity, index)] * (len(known) < _KEPT)

    def has(self, cls: type, name: str, value: Any) -> bool:
        """Whether a valid `cls` has been seen with this value in this field."""
        kinds = (known for (kind, _), known in self._by_kind.items() if kind is cls)
        return any(getattr(entity, name) == value for known in kinds for entity, _ in known)

    def imitation(self, entity: Any, scope: Scope, chance: float) -> Any:
        """Something of `entity`'s kind, modelled on a valid one, or None. `chance` picks which."""
        if not (known := self._by_kind.get(kind_of(entity))):
            return None
        model, index = known[int(chance * len(known))]
        scope.picked = []
        uses = [use for use in contents(model) if isinstance(use, Use)]
        operands = [operand_like(index[use.id], use.shape, scope) for use in uses]
        return changed(rewire(model, lambda _: operands.pop(0)), {"id": entity.id})


def operand_like(model: Any, shape: Reference, scope: Scope) -> str:
    """The best of a few picks: one whose type, or the like, is that of `model`."""
    earlier, names = scope.picked[:], common_fields(shape)
    best: tuple[int, Any] = -1, None
    for _ in range(10):
        scope.picked = earlier[:]
        scope.pick(shape, wander=best[0] >= 0)
        if (likeness := _likeness(scope.picked[-1], model, names)) > best[0]:
            best = likeness, scope.picked[-1]
        if likeness == max(1, len(names)):
            break
    scope.picked = [*earlier, best[1]]
    return str(scope.picked[-1].id)


def _likeness(entity: Any, model: Any, fields: tuple[str, ...]) -> int:
    if not fields:
        return kind_of(entity) == kind_of(model)
    return sum(getattr(entity, name, None) == getattr(model, name, None) for name in fields)


@reflected
def common_fields(shape: Reference) -> tuple[str, ...]:
    """Rules compare the fields that every kind of operand has, such as `type` and `shape`."""
    first, *others = map(
        own_fields, concrete(Records(shape.targets)) if Entity not in shape.targets else [Entity]
    )
    shared = (name for name in first if all(name in other for other in others))
    return tuple(name for name in shared if not is_structural(first[name]))
