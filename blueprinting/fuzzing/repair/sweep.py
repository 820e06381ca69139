"""Repairing a draft in field order, until no rule objects to any entity.

Drawing whole programs until one is valid would starve the entities with strict rules, since the
odds shrink with each of them. So a draft is repaired one entity at a time. A `Ref` points only
backwards, so once an entity is valid, later repairs seldom break it, and one walk mostly does.
Each entity gets new values in its fields until its `problems` yields nothing (`field_repair.py`).
If that fails, an entity of another class takes its place, or it is dropped, and its users choose
other operands when the walk reaches them. A rule on an enclosing entity can only be asked after
its contents: those that its messages name are changed in the next sweep.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from msgspec.structs import force_setattr

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd
from blueprinting.fuzzing.drafting.drafter import Drafter
from blueprinting.fuzzing.drafting.outline import lengths
from blueprinting.fuzzing.drafting.scope import Scope
from blueprinting.fuzzing.repair.draft import Draft
from blueprinting.fuzzing.repair.field_repair import FieldRepair
from blueprinting.fuzzing.repair.regrowth import prune
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.shapes import Many
from blueprinting.schema.traversal import (
    is_entity_list,
    nesting_fields,
    nests,
    referring_fields,
    with_children,
)
from blueprinting.schema.verifier import has_rules


class Sweep(FieldRepair):
    """One walk over a draft. What it cannot mend it replaces by another variant, or drops."""

    def __init__(self, draft: Draft, drafter: Drafter, *, enliven: bool) -> None:
        super().__init__(draft, drafter, enliven=enliven)
        self.blamed: set[str] = set()
        """Entities that an enclosing rule named, for the next sweep to change."""
        self.suspects: set[str] = set()
        self._show: Callable[[list[Any]], None] = lambda new: None

    def run(self) -> None:
        # Rules about earlier entities, such as dominance, may read any Link.
        for record in (*self.draft.index.entities, self.draft.root):
            if outline.has_links(type(record)):
                with suppress(DeadEnd):
                    self._resolve(record, lambda use: use.shape.ordered or self._exists(use), {})
        # From here on a Link is redrawn because a rule refused it, so look both ways.
        self._link_mix = replace(self._link_mix, loops=0.0 if self._link_mix.style else 0.6)
        self.mend(self.draft.root)

    def edits(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """What stands in place of `entity`, each already mended. Mutation overrides this."""
        if entity.id in self.suspects and self.chance() < 0.5:
            mended = self.substitute(entity, owner, field) if self.chance() < 0.5 else None
        else:
            if entity.id in self.suspects:
                with suppress(DeadEnd):
                    self.draft.overwrite(entity, self.proposal(entity, {}, None))
            mended = entity if self.mend(entity) else self.substitute(entity, owner, field)
        if mended is not None:
            yield mended

    def mend(self, record: Any) -> bool:
        """Make `record` and what is in it valid, if that can be done without changing its class."""
        cls, scope = type(record), self.scope
        views: dict[str, Scope] = {}
        visible_before = len(scope.visible)
        if nesting := nesting_fields(cls):
            for name, shape in own_fields(cls).items():
                if name in nesting:
                    held = with_children(shape, getattr(record, name), self._walker(record, name))
                    force_setattr(record, name, held)
                if name in referring_fields(cls):
                    views[name] = scope.frozen()
        try:
            self._resolve(record, lambda use: self._is_defined(record, use, views), views)
            return not has_rules(cls) or self._satisfy(record, views) or prune(self, record)
        except DeadEnd:
            return False
        finally:
            scope.leave(visible_before)

    def _walker(self, owner: Any, field: str) -> Callable[[Sequence[Any]], Sequence[Any]]:
        shape = own_fields(type(owner))[field]
        fewest = lengths(shape)[0] if isinstance(shape, Many) and is_entity_list(shape) else 1

        original, is_list = getattr(owner, field), is_entity_list(shape)

        def walk(entities: Sequence[Any]) -> Sequence[Any]:
            result: list[Any] = []

            def show(new: list[Any]) -> None:
                """Put the walk so far into the tree, where a rule may look for a new entity."""
                is_pending = self.draft.index.get(entity.id) is entity
                is_pending &= not any(each is entity for each in (*result[before:], *new))
                members = [*result, *new, *[entity] * is_pending, *entities[at + 1 :]]
                is_this: Callable[[Any], bool] = lambda run: bool(run) and run[0] is entities[0]  # noqa: E731
                if members or is_list:
                    value = with_children(
                        shape, original, lambda run: members if is_this(run) else run
                    )
                    force_setattr(owner, field, value)
                self.draft.forget()

            outer = self._show
            for at, entity in enumerate(entities):
                before, self._show = len(result), show
                for each in self.edits(entity, owner, field):
                    result.append(each)
                    self.scope.add(each)
                if len(result) + len(entities) - at - 1 < fewest:
                    result.append(entity)  # the field cannot do without it; the verifier decides
                    self.scope.add(entity)
                    self.draft.enter(entity, owner, field)
                made = result[before:]
                if len(made) == 1 and made[0] is entity:
                    continue
                if (
                    not any(each is entity for each in made)
                    and self.draft.index.get(entity.id) is entity
                ):
                    self.draft.remove(entity)
                    for each in made:  # it may have moved into one of them, or one out of it
                        self.draft.enter(each, owner, field)
                show([])
            self._show = outer
            return result

        return walk

    def substitute(self, entity: Any, owner: Any, field: str) -> Any:
        """A valid entity of another class, to stand in its place, or None."""
        shape = own_fields(type(owner))[field]
        for child in (
            c for nest in nests(entity) for c in nest.entities if not is_entity_list(shape)
        ):
            if type(child) in outline.child_variants(shape) and self.admitted(
                child, owner, field, entity
            ):
                return child  # in a tree, this spares all that is below
        others = [cls for cls in outline.child_variants(shape) if cls is not type(entity)]
        others = [cls for cls in others if not nesting_fields(cls)]
        # A branch gives way to another, if it can, or all that follows would be cut off.
        linking = list(filter(outline.has_links, others)) * outline.has_links(type(entity))
        self.drafter.random.shuffle(others)
        for cls in dict.fromkeys((*linking[:1], *others[: 2 if is_entity_list(shape) else 4])):
            if (fresh := self.fresh(cls, owner, field, entity, entity.id)) is not None:
                return fresh
        return None

    def fresh(self, cls: type, owner: Any, field: str, near: Any, id: str | None = None) -> Any:
        """A new valid entity for this point of the walk, or None."""
        entity = self.drafted(cls, 3, near, id)
        return entity and self.admitted(entity, owner, field, near)

    def drafted(self, cls: type, budget: int, near: Any, id: str | None = None) -> Any:
        """A new entity that has not been checked, or None."""
        self._current, count = getattr(near, "id", None), self.scope.count
        try:
            return self.drafter.record(cls, budget, id)
        except DeadEnd:
            return None
        finally:
            self.scope.rewind(count)

    def admitted(self, entity: Any, owner: Any, field: str, near: Any) -> Any:
        if (former := self.draft.index.get(entity.id)) is not None:
            self.draft.remove(former)
        self.draft.enter(entity, owner, field, getattr(near, "id", None))
        if near is None:  # after the walk of this list, so it goes at the end
            force_setattr(owner, field, (*getattr(owner, field), entity))
            if self.mend(entity):
                return entity
            force_setattr(owner, field, getattr(owner, field)[:-1])
            self.draft.remove(entity)
            return None
        self._show([entity])
        if self.mend(entity):
            return entity
        self.draft.remove(entity)
        self._show([])
        return None
