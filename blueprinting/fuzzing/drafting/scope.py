"""Choosing operands: near ones, unused ones and repeated ones."""

from __future__ import annotations

from copy import copy
from itertools import islice
from random import Random
from typing import Any

from blueprinting.fuzzing.drafting.building import DeadEnd
from blueprinting.fuzzing.drafting.mix import Mix
from blueprinting.schema.shapes import Reference
from blueprinting.schema.traversal import references
from blueprinting.schema.typecheck import spell

# Only so many of the latest entities are candidates, so that a pick costs the same in any program.
_WINDOW = 48


class Scope:
    """The entities that precede a point in a program."""

    def __init__(self, random: Random, mix: Mix, referable: tuple[type, ...]) -> None:
        self._chance, self._mix, self._referable = random.random, mix, referable
        self.visible: list[Any] = []
        """The earlier children of the enclosing entities and of the root."""
        self.earlier: list[Any] = []
        self.order: dict[str, int] = {}
        self.unused: dict[str, Any] = {}
        self.picked: list[Any] = []
        """The operands of the entity in the making."""
        self.is_wandering = False
        self.is_crowded = False
        """Whether operands must now be unused entities, or those would stay so."""
        self.count = 0
        self._depths: dict[str, int] = {}
        self._deepest = ""

    def add(self, entity: Any) -> None:
        self.order[entity.id] = self.count
        self.count += 1
        self.visible.append(entity)
        self.earlier.append(entity)
        operands = references(entity)
        for id in operands:
            self.unused.pop(id, None)
        if issubclass(type(entity), self._referable):
            self.unused[entity.id] = entity
        if self._mix.style == "deep":
            depths = [self._depths.get(id, 0) + 1 for id in operands]
            self._depths[entity.id] = depth = max(depths, default=0)
            if entity.id in self.unused and depth >= self._depths.get(self._deepest, 0):
                self._deepest = entity.id

    def leave(self, visible_before: int) -> None:
        """Close an entity: what is nested in it goes out of sight."""
        for entity in self.visible[visible_before:]:
            self.unused.pop(entity.id, None)
            self._deepest = "" if entity.id == self._deepest else self._deepest
        del self.visible[visible_before:]

    def rewind(self, count: int) -> None:
        """Forget the entities after the first `count`. They are out of sight already."""
        for entity in self.earlier[count:]:
            self.order.pop(entity.id, None)
        del self.earlier[count:]
        self.count = count

    def defines(self, id: str) -> bool:
        return self.order.get(id, self.count) < self.count

    def frozen(self) -> Scope:
        """This point, to pick from after the walk has moved on."""
        view = copy(self)
        view.visible, view.earlier = _ends(self.visible), _ends(self.earlier)
        view.unused = dict(reversed([*islice(reversed(self.unused.items()), 8)]))
        return view

    def pick(self, shape: Reference, *, wander: bool = False) -> str:
        """With `wander`, after the favourites have been refused, take any that is in sight."""
        entity = (
            self._among(self.visible, shape.targets)
            if (wander or self.is_wandering) and self._chance() < 0.6
            else None
        )
        entity = entity or self._styled(shape.targets) or self._choose(shape.targets)
        if entity is None:
            raise DeadEnd(f"nothing comes early enough for a {spell(shape)}")
        self.picked.append(entity)
        id: str = entity.id
        return id

    def _choose(self, targets: tuple[type, ...]) -> Any:
        mix, chance, picked = self._mix, self._chance(), self.picked
        if picked and self._chance() < (mix.repeats / 3 if self.is_crowded else mix.repeats):
            # The same operand twice, or an operand's operand, is what most identities need.
            related = [picked[-1].id, *references(picked[-1])]
            at = self.order.get(related[int(self._chance() * len(related))], self.count)
            if at < len(self.earlier) == self.count and isinstance(self.earlier[at], targets):
                return self.earlier[at]
        if chance < (0.97 if self.is_crowded else mix.liveness):
            for entity in islice(reversed(self.unused.values()), 6):
                is_free = isinstance(entity, targets) and not any(entity is p for p in picked)
                if is_free and self._chance() < (0.97 if self.is_crowded else 0.8):
                    return entity
        if self._chance() < mix.reach:
            return self._among(self.earlier, targets)
        return self._among(self.visible, targets) or self._among(self.earlier, targets)

    def _among(self, entities: list[Any], targets: tuple[type, ...]) -> Any:
        if not entities:
            return None
        window = min(len(entities), _WINDOW)
        for _ in range(3):
            entity = entities[-1 - int(self._chance() ** 1.5 * window)]
            if isinstance(entity, targets):
                return entity
        fitting = [entity for entity in _ends(entities) if isinstance(entity, targets)]
        return fitting[int(self._chance() * len(fitting))] if fitting else None

    def _styled(self, targets: tuple[type, ...]) -> Any:
        """In a deep program one operand extends the chain. The rest are leaves, as values that
        feed on themselves twice would grow exponentially. A wide one has a few hubs."""
        if self._mix.style is None or self._chance() < 0.02:
            return None
        near = [e for e in (*self.visible[:4], *self.visible[-12:]) if issubclass(type(e), targets)]
        if self._mix.style == "wide":
            return self._among(near[:4] if self._chance() < 0.3 else self.visible, targets)
        if self.picked:
            return self._among([e for e in near if not self._depths[e.id]], targets)
        if self.defines(self._deepest) and len(self.earlier) == self.count:
            near += [
                e for e in [self.earlier[self.order[self._deepest]]] if issubclass(type(e), targets)
            ]
        near = [entity for entity in near if self._chance() < 0.8]
        return max(reversed(near), key=lambda entity: self._depths[entity.id], default=None)


def _ends(entities: list[Any]) -> list[Any]:
    """The latest entities, and the first, which are often parameters and declarations."""
    return entities[:] if len(entities) <= 2 * _WINDOW else entities[:_WINDOW] + entities[-_WINDOW:]
