"""Valid entities met while calibrating, as patterns for those that are hard to guess.

An operation with three typed operands is valid once in a hundred draws. Copying the fields of
one that was, and picking operands like its operands, gets there in one or two.
"""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from blueprinting.generation import outline
from blueprinting.generation.building import changed
from blueprinting.generation.scope import Scope
from blueprinting.schema.index import Index
from blueprinting.schema.records import Entity
from blueprinting.schema.shapes import Records, Reference, concrete, own_fields, reflected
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

    def imitation(self, entity: Any, scope: Scope, chance: float) -> Any:
        """Something of `entity`'s kind, modelled on a valid one, or None. `chance` picks which."""
        if not (known := self._by_kind.get(kind_of(entity))):
            return None
        model, index = known[int(chance * len(known))]
        scope.picked, operands = [], list[str]()
        for use in contents(model):
            assert isinstance(use, Use)
            best, picked = (-1, ""), scope.picked[:]
            for _ in range(6):
                id = scope.pick(use.shape)
                likeness = _likeness(scope.picked[-1], index[use.id], _common_fields(use.shape))
                if likeness > best[0]:
                    best, picked = (likeness, id), [*picked[: len(operands)], scope.picked[-1]]
            operands.append(best[1])
            scope.picked = picked
        return changed(rewire(model, lambda _: operands.pop(0)), {"id": entity.id})


def _likeness(entity: Any, model: Any, fields: tuple[str, ...]) -> int:
    if not fields:
        return kind_of(entity) == kind_of(model)
    return sum(getattr(entity, name, None) == getattr(model, name, None) for name in fields)


@reflected
def _common_fields(shape: Reference) -> tuple[str, ...]:
    """Rules compare the fields that every kind of operand has, such as `type` and `shape`."""
    first, *others = map(
        own_fields, concrete(Records(shape.targets)) if Entity not in shape.targets else [Entity]
    )
    shared = (name for name in first if all(name in other for other in others))
    return tuple(name for name in shared if not is_structural(first[name]))
