"""Small edits to a valid program. Each is made during a sweep, which mends what it breaks."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

from blueprinting.generation import outline
from blueprinting.generation.draft import Draft
from blueprinting.generation.drafting import Drafter, changed
from blueprinting.generation.repair import Sweep
from blueprinting.generation.scalars import DeadEnd
from blueprinting.schema.shapes import Scalar, options, own_fields
from blueprinting.schema.traversal import (
    Use,
    contents,
    descendants,
    is_entity_list,
    map_entities,
    nesting_fields,
    references,
    rewire,
)


def renamed(record: Any, names: dict[str, str]) -> Any:
    """`record` with these ids changed, in it and in every reference inside it."""

    def rename(each: Any) -> Any:
        each = copy(rewire(each, lambda id: names.get(id, id)))
        return changed(each, {"id": names[each.id]}) if getattr(each, "id", None) in names else each

    return rename(map_entities(record, lambda entities: list(map(rename, entities))))


class MutatingSweep(Sweep):
    def __init__(self, draft: Draft, drafter: Drafter) -> None:
        super().__init__(draft, drafter, Counter(), enliven=False)
        entities = draft.index.entities
        users = [entity for entity in entities if references(entity)] or entities
        count = self.pick((1, 1, 1, 1, 2, 2, 3)) if entities else 0
        self._chosen = {self.pick(self.pick((users, entities))).id for _ in range(count)}
        self._redirects: dict[str, tuple[str, float]] = {}
        for entity in entities[:64]:
            for name, shape in own_fields(type(entity)).items():
                for option in options(shape):
                    if type(option) is Scalar and type(getattr(entity, name)) is option.type:
                        drafter.palette.remember(option, getattr(entity, name))

    def run(self) -> None:
        root = self.draft.root
        if not self._chosen or self.chance() < 0.06:
            self._chosen.clear()
            super().run()
            self._change_root(root)
        else:
            super().run()

    def _change_root(self, root: Any) -> None:
        self.scope.visible = list(self.scope.earlier)
        shapes = {
            name: s
            for name, s in own_fields(type(root)).items()
            if name not in nesting_fields(type(root))
        }
        with suppress(DeadEnd):
            if shapes:
                name = self.pick(list(shapes))
                value = self.drafter.varied(shapes[name], getattr(root, name))
                self.draft.overwrite(root, changed(root, {name: value}))

    def mend(self, record: Any) -> bool:
        if self._redirects and not self._redirects.keys().isdisjoint(references(record)):
            self.draft.overwrite(record, rewire(record, self._redirected))
        return super().mend(record)

    def _redirected(self, id: str) -> str:
        target, chance = self._redirects.get(id, (id, 0.0))
        return target if self.chance() < chance else id

    def edits(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        if entity.id not in self._chosen:
            yield from super().edits(entity, owner, field)
            return
        self._chosen.remove(entity.id)
        edits = [self._vary, self._vary, self._vary, self._replace]
        if is_entity_list(own_fields(type(owner))[field]):
            edits += [
                self._vary,
                self._wrap,
                self._wrap,
                self._duplicate,
                self._delete,
                self._insert,
            ]
            edits += [self._new_operand] * 4 * bool(references(entity))
        yield from self.pick(edits)(entity, owner, field)

    def _kept(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        return super().edits(entity, owner, field)

    def _classes(self, owner: Any, field: str) -> Sequence[type]:
        return outline.child_variants(own_fields(type(owner))[field])

    def _vary(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        with suppress(DeadEnd):
            self.draft.overwrite(entity, self.proposal(entity, {}, None, several=False))
        return self._kept(entity, owner, field)

    def _replace(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        yield from self._operands_for(
            cls := self.pick(self._classes(owner, field)), entity, owner, field
        )
        if (fresh := self.fresh(cls, owner, field, entity, entity.id)) is not None:
            yield fresh
        else:
            self.draft.enter(entity, owner, field)
            yield from self._kept(entity, owner, field)

    def _insert(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        if (
            fresh := self.fresh(self.pick(self._classes(owner, field)), owner, field, entity)
        ) is not None:
            yield fresh
        yield from self._kept(entity, owner, field)

    def _operands_for(self, cls: type, near: Any, owner: Any, field: str) -> Iterator[Any]:
        """At times a new leaf, which the next entity is then likely to use."""
        leaves = [c for c in self._classes(owner, field) if not outline.has_operands(c)]
        has_room = is_entity_list(own_fields(type(owner))[field])
        if leaves and has_room and outline.has_operands(cls) and self.chance() < 0.5:
            yield from filter(None, [self.fresh(self.pick(leaves), owner, field, near)])

    def _new_operand(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Feed `entity` from something new, which may itself use the former operand."""
        uses = [use for use in contents(entity) if isinstance(use, Use)]
        at = int(self.chance() * len(uses))
        classes = [c for c in self._classes(owner, field) if issubclass(c, uses[at].shape.targets)]
        if classes:
            yield from self._operands_for(cls := self.pick(classes), entity, owner, field)
            if (former := self.draft.index.get(uses[at].id)) and self.scope.defines(former.id):
                self.scope.unused[former.id] = former
            if (fresh := self.fresh(cls, owner, field, entity)) is not None:
                yield fresh
                ids = iter([fresh.id if use is uses[at] else use.id for use in uses])
                self.draft.overwrite(entity, rewire(entity, lambda _: next(ids)))
        yield from self._kept(entity, owner, field)

    def _wrap(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Put a new user between `entity` and its users."""
        yield from self._kept(entity, owner, field)
        if classes := [cls for cls in self._classes(owner, field) if outline.has_operands(cls)]:
            yield from self._operands_for(cls := self.pick(classes), entity, owner, field)
            if (fresh := self.fresh(cls, owner, field, entity)) is not None:
                yield fresh
                self._redirects[entity.id] = fresh.id, 0.8

    def _duplicate(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        yield from self._kept(entity, owner, field)
        try:
            if nesting_fields(type(entity)):
                inside = (entity, *descendants(entity))
                twin = renamed(entity, {e.id: self.drafter.new_id(type(e)) for e in inside})
            else:
                twin = self.drafter.near_twin(entity)
        except DeadEnd:
            return
        if self.admitted(twin, owner, field, entity) is not None:
            yield twin
            if self.chance() < 0.5 and (
                users := list(filter(outline.has_operands, self._classes(owner, field)))
            ):
                # Something that uses both keeps both alive.
                if entity.id in self.draft.index:
                    self.scope.unused[entity.id] = entity
                if (fresh := self.fresh(self.pick(users), owner, field, entity)) is not None:
                    yield fresh
                    self._redirects[entity.id] = fresh.id, 0.8
            else:
                self._redirects[entity.id] = twin.id, 0.5

    def _delete(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        if operands := references(entity):
            self._redirects[entity.id] = self.pick(operands), 1.0
        return iter(())
