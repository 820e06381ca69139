"""Small edits to a valid program. Each is made during a sweep, which mends what it breaks."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import Any

from blueprinting.generation import outline
from blueprinting.generation.building import DeadEnd, changed
from blueprinting.generation.draft import Draft
from blueprinting.generation.drafting import Drafter
from blueprinting.generation.repair import Sweep
from blueprinting.generation.variation import near_twin, varied
from blueprinting.schema.shapes import Many, Scalar, options, own_fields
from blueprinting.schema.traversal import (
    Use,
    contents,
    descendants,
    is_entity_list,
    is_structural,
    map_children,
    map_entities,
    nesting_fields,
    nests,
    references,
    referring_fields,
    rewire,
)
from blueprinting.schema.typecheck import fits


def renamed(record: Any, names: dict[str, str]) -> Any:
    """`record` with these ids changed, in it and in every reference inside it."""

    def rename(each: Any) -> Any:
        each = copy(rewire(each, lambda id: names.get(id, id)))
        return changed(each, {"id": names[each.id]}) if getattr(each, "id", None) in names else each

    return rename(map_entities(record, lambda entities: list(map(rename, entities))))


def _tunable(cls: Any) -> list[str]:
    """The fields that hold plain values, other than the opcode."""
    shapes, opcode = own_fields(cls), outline.literal_fields(cls)[:1]
    return [name for name in shapes if not is_structural(shapes[name]) and name not in opcode]


class MutatingSweep(Sweep):
    def __init__(self, draft: Draft, drafter: Drafter, focus: Sequence[str]) -> None:
        super().__init__(draft, drafter, enliven=False)
        self._pick_class = drafter.palette.favouring_hints
        index = draft.index
        self._only: Callable[[Any, Any, str], Iterator[Any]] | None = None
        """The one kind of edit to make, if not any."""
        self._redirects: dict[str, tuple[str, float]] = {}
        self._wanted: list[str] = []
        """Entities that something with an effect should come to use, or results would not tell."""
        leaves = [e for e in index.entities if own_fields(type(e)).keys() - nesting_fields(type(e))]
        pools = [index.entities, leaves, [e for e in leaves if references(e)]]
        count = self.pick((1, 1, 1, 2, 2, 3))
        if (focus := [id for id in focus if id in index]) and self.chance() < 0.75:
            centre = index[self.pick(focus)]
            operands = [index[id] for id in references(centre) if id in index]
            operands += [child for nest in nests(centre) for child in nest.entities]
            around = index.parent(centre.id)
            pools = [
                [centre],
                operands,
                operands,
                [around, *descendants(around)] if around else leaves,
            ]
            self._wanted = [centre.id] * (self.chance() < 0.5)
            if len(set(references(centre))) < len(references(centre)) and self.chance() < 0.4:
                self._only, pools, count = self._new_operand, [[centre]], 1
            elif (chance := self.chance()) < 0.45:
                self._only, pools, count = (
                    self._retune,
                    [[centre, *operands * 3]],
                    8 if drafter.mix.numbers else 4,
                )
            elif chance < 0.65:
                self._only, pools, count = self._duplicate, [[centre]], 1
        elif self.chance() < 0.25:
            self._only, pools = self._retune, [[e for e in index.entities if _tunable(type(e))]]
        pools = [pool for pool in pools if pool]
        self._chosen = {self.pick(self.pick(pools)).id for _ in range(count if pools else 0)}
        for entity in index.entities[:16]:
            for name, shape in own_fields(type(entity)).items():
                for option in options(shape):
                    if type(option) is Scalar and type(getattr(entity, name)) is option.type:
                        drafter.palette.remember(option, getattr(entity, name))
                    elif type(option) is Many and type(getattr(entity, name)) is tuple:
                        drafter.palette.remember_tuple(option, getattr(entity, name))

    def run(self) -> None:
        is_root_chosen = not self._chosen or self.chance() < 0.05
        super().run()
        if is_root_chosen:
            self._change_root(self.draft.root)

    def _change_root(self, root: Any) -> None:
        self.scope.visible = list(self.scope.earlier)
        shapes = own_fields(type(root))
        if names := [name for name in shapes if name not in nesting_fields(type(root))]:
            with suppress(DeadEnd):
                name = self.pick(names)
                value = varied(self.drafter, shapes[name], getattr(root, name))
                self.draft.overwrite(root, changed(root, {name: value}))

    def mend(self, record: Any) -> bool:
        if not nesting_fields(type(record)):
            self._follow_edits(record)
            return super().mend(record)
        is_mended = super().mend(record)
        self._follow_edits(record)
        return is_mended

    def _follow_edits(self, record: Any) -> None:
        ids = references(record)
        if self._redirects and not self._redirects.keys().isdisjoint(ids):
            self.draft.overwrite(record, rewire(record, self._redirected))
        is_sink = ids and not issubclass(type(record), outline.referable(type(self.draft.root)))
        if is_sink and self._wanted and self._wanted[-1] in self.scope.order:
            wanted: Any = self.draft.index.get(self._wanted[-1])
            uses = [use for use in contents(record) if isinstance(use, Use)]
            fitting = [
                use for use in uses if use.shape.ordered and isinstance(wanted, use.shape.targets)
            ]
            if fitting and (record is self.draft.root or self.chance() < 0.6):
                self._wanted = []
                self._repoint(record, uses, uses.index(self.pick(fitting)), wanted.id)

    def _redirected(self, id: str) -> str:
        target, chance = self._redirects.get(id, (id, 0.0))
        return target if self.chance() < chance else id

    def edits(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        yield from self._edited(entity, owner, field)
        is_wanted = (
            entity.id in self._wanted
            and entity.id in self.scope.order
            and entity.id in self.draft.index
        )
        if (
            is_wanted
            and self.chance() < 0.7
            and (sink := self._sink_for(self.draft.index[entity.id], owner, field))
        ):
            self._wanted = []
            yield sink

    def _edited(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        if entity.id not in self._chosen:
            yield from super().edits(entity, owner, field)
            return
        self._chosen.remove(entity.id)
        edits = [self._replace] + [self._vary] * 3 * bool(
            own_fields(type(entity)).keys() - nesting_fields(type(entity))
        )
        if is_entity_list(own_fields(type(owner))[field]):
            edits += [self._wrap, self._wrap, self._duplicate, self._delete, *[self._insert] * 2]
            edits += [self._new_operand] * 4 * bool(references(entity))
        if any(map(nesting_fields, self._classes(owner, field))):
            edits += [self._enclose] + [self._unwrap, self._fill, self._fill] * bool(
                nesting_fields(type(entity))
            )
        is_possible = self._only == self._retune or self._only in edits
        yield from (self._only if self._only and is_possible else self.pick(edits))(
            entity, owner, field
        )

    def _kept(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        return super().edits(entity, owner, field)

    def _classes(self, owner: Any, field: str) -> Sequence[type]:
        return outline.child_variants(own_fields(type(owner))[field])

    def _vary(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        with suppress(DeadEnd):
            self.draft.overwrite(entity, self.proposal(entity, {}, None, several=False))
            self.held[entity.id] = self.last_field or ""
        if entity.id in self.draft.index and not self._wanted and self.chance() < 0.3:
            self._wanted = [entity.id]
        return self._kept(entity, owner, field)

    def _retune(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Other numbers in the same structure, where an edge case would be."""
        shapes = own_fields(type(entity))
        if names := _tunable(type(entity)):
            with suppress(DeadEnd):
                name = self.pick(names)
                value = varied(self.drafter, shapes[name], getattr(entity, name))
                self.draft.overwrite(entity, changed(entity, {name: value}))
        return self._kept(entity, owner, field)

    def _enclose(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Put `entity` inside a new one, in place of one of that one's children."""
        outer = self.drafted(
            self._pick_class(list(filter(nesting_fields, self._classes(owner, field)))), 1, entity
        )
        slots = [
            child
            for name, shape in nesting_fields(type(outer)).items()
            if type(entity) in outline.child_variants(shape)
            for nest in nests(outer)
            if nest.path.startswith(name)
            for child in nest.entities
        ] if outer else []  # fmt: skip
        if slots:
            slot = self.pick(slots)
            outer = map_children(
                outer, lambda children: [entity if c is slot else c for c in children]
            )
            return self._instead(outer, entity, owner, field)
        return self._kept(entity, owner, field)

    def _unwrap(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Put one of its children in place of `entity`."""
        children = [
            c
            for nest in nests(entity)
            for c in nest.entities
            if type(c) in self._classes(owner, field)
        ]
        return self._instead(self.pick(children) if children else None, entity, owner, field)

    def _fill(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Add to a list in `entity`, which may be empty and so have nothing else to vary."""
        lists = [n for n, shape in nesting_fields(type(entity)).items() if is_entity_list(shape)]
        if lists:
            name = self.pick(lists)
            if new := self.drafted(self._pick_class(self._classes(entity, name)), 2, entity):
                members = list(getattr(entity, name))
                members.insert(int(self.chance() * (len(members) + 1)), new)
                self.draft.overwrite(entity, changed(entity, {name: tuple(members)}))
                self.draft.enter(new, entity, name, entity.id)
        return self._kept(entity, owner, field)

    def _instead(self, new: Any, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        if new is not None:
            self.draft.remove(entity)
            if self.admitted(new, owner, field, entity):
                yield new
                return
            self.draft.enter(entity, owner, field)
        yield from self._kept(entity, owner, field)

    def _replace(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        yield from self._operands_for(
            cls := self._pick_class(self._classes(owner, field)), entity, owner, field
        )
        new = self.drafted(cls, 2, entity, entity.id)
        if new is not None:  # a container takes over the contents of like fields
            shared = nesting_fields(cls).items()
            kept = {
                n: getattr(entity, n) for n, shape in shared if fits(shape, getattr(entity, n, ...))
            }
            new = changed(new, kept)
        yield from self._instead(new, entity, owner, field)

    def _insert(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        if (
            fresh := self.fresh(self._pick_class(self._classes(owner, field)), owner, field, entity)
        ) is not None:
            yield fresh
        yield from self._kept(entity, owner, field)

    def _operands_for(self, cls: type, near: Any, owner: Any, field: str) -> Iterator[Any]:
        """At times a new leaf, which the next entity is then likely to use."""
        leaves = [c for c in self._classes(owner, field) if not outline.has_operands(c)]
        has_room = is_entity_list(own_fields(type(owner))[field])
        if leaves and has_room and outline.has_operands(cls) and self.chance() < 0.5:
            yield from filter(None, [self.fresh(self._pick_class(leaves), owner, field, near)])

    def _new_operand(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Feed `entity` from something new, which may itself use the former operand."""
        uses = [use for use in contents(entity) if isinstance(use, Use)]
        at = int(self.chance() * len(uses))
        classes = [c for c in self._classes(owner, field) if issubclass(c, uses[at].shape.targets)]
        model: Any = self.draft.index.get(uses[at].id)
        if type(model) in classes and self.chance() < 0.4:
            with suppress(DeadEnd):
                twin = (
                    near_twin(self.drafter, model, 0.0) if not nesting_fields(type(model)) else None
                )
                if twin and self.admitted(twin, owner, field, entity):
                    yield twin
                    self._repoint(entity, uses, at, twin.id)
        elif classes:
            yield from self._operands_for(cls := self._pick_class(classes), entity, owner, field)
            if (former := self.draft.index.get(uses[at].id)) and self.scope.defines(former.id):
                self.scope.unused[former.id] = former
            if (fresh := self.fresh(cls, owner, field, entity)) is not None:
                yield fresh
                self._repoint(entity, uses, at, fresh.id)
        yield from self._kept(entity, owner, field)

    def _repoint(self, record: Any, uses: list[Use], at: int, id: str) -> None:
        ids = [id if use is uses[at] else use.id for use in uses]
        self.draft.overwrite(record, rewire(record, lambda _: ids.pop(0)))

    def _wrap(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """Put a new user between `entity` and its users."""
        yield from self._kept(entity, owner, field)
        if classes := [cls for cls in self._classes(owner, field) if outline.has_operands(cls)]:
            yield from self._operands_for(cls := self._pick_class(classes), entity, owner, field)
            if (fresh := self.fresh(cls, owner, field, entity)) is not None:
                yield fresh
                self._redirects[entity.id] = fresh.id, 0.8

    def _duplicate(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        """A near twin, which a careless pass takes for the same, with both put to use."""
        numbers = [n for n in _tunable(type(entity)) if type(getattr(entity, n)) in (int, float)]
        if numbers and self.chance() < 0.4:  # only zero and one have lookalikes
            name = self.pick(numbers)
            value = type(getattr(entity, name))(self.pick((0, 0, 1)))
            if fits(own_fields(type(entity))[name], value):
                with suppress(DeadEnd):
                    self.draft.overwrite(entity, changed(entity, {name: value}))
        yield from self._kept(entity, owner, field)
        try:
            if nesting_fields(type(entity)):
                inside = (entity, *descendants(entity))
                twin = renamed(entity, {e.id: self.drafter.new_id(type(e)) for e in inside})
            else:
                twin = near_twin(self.drafter, entity, 0.25)
        except DeadEnd:
            return
        yield from self._insert_between(entity, owner, field)
        if self.admitted(twin, owner, field, entity) is None:
            return
        yield twin
        if self.chance() < 0.75 and (sink := self._sink_for(twin, owner, field)):
            yield sink
        elif self.chance() < 0.5:
            self._wanted, self._redirects[entity.id] = [twin.id], (twin.id, 0.5)
        elif users := list(filter(outline.has_operands, self._classes(owner, field))):
            # Something that uses both keeps both alive.
            if entity.id in self.draft.index:
                self.scope.unused[entity.id] = entity
            if (fresh := self.fresh(self._pick_class(users), owner, field, entity)) is not None:
                yield fresh
                self._redirects[entity.id] = fresh.id, 0.8

    def _insert_between(self, near: Any, owner: Any, field: str) -> Iterator[Any]:
        """At times something else, since an effect between two twins tells them apart."""
        if self.chance() < 0.3:
            cls = self._pick_class(self._classes(owner, field))
            yield from filter(None, [self.fresh(cls, owner, field, near)])

    def _sink_for(self, entity: Any, owner: Any, field: str) -> Any:
        """A new effect that uses `entity`, such as a print, so that results depend on it."""
        values = outline.referable(type(self.draft.root))
        sinks = [
            cls
            for cls in self._classes(owner, field)
            if outline.has_operands(cls)
            and not issubclass(cls, values)
            and not outline.has_links(cls)
        ]
        for _ in range(3 if sinks and is_entity_list(own_fields(type(owner))[field]) else 0):
            if (sink := self.drafted(self.pick(sinks), 0, entity)) and references(sink):
                sink = rewire(sink, lambda id: entity.id if id == references(sink)[-1] else id)  # noqa: B023
                self.held[sink.id] = list(referring_fields(type(sink)))[-1]
                if self.admitted(sink, owner, field, entity):
                    return sink
        return None

    def _delete(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        if operands := references(entity):
            self._redirects[entity.id] = self.pick(operands), 1.0
        return iter(())
