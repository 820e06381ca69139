"""Varying a valid program: a sweep that edits a few entities, and mends what that breaks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd, changed
from blueprinting.fuzzing.drafting.drafter import Drafter
from blueprinting.fuzzing.drafting.variation import varied
from blueprinting.fuzzing.mutation import edits
from blueprinting.fuzzing.mutation.edits import Edit, Spot
from blueprinting.fuzzing.repair.draft import Draft
from blueprinting.fuzzing.repair.sweep import Sweep
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.shapes import Many, Scalar, options
from blueprinting.schema.traversal import (
    Use,
    contents,
    descendants,
    nesting_fields,
    nests,
    references,
    rewire,
)


class MutatingSweep(Sweep):
    def __init__(self, draft: Draft, drafter: Drafter, focus: Sequence[str]) -> None:
        super().__init__(draft, drafter, enliven=False)
        self.pick_class = drafter.palette.favouring_hints
        self.redirects: dict[str, tuple[str, float]] = {}
        """For an id, the one that later users should take instead, and with what chance."""
        self.wanted: str | None = None
        """An entity that something with an effect should come to use, or results would not tell."""
        self._only, pools, count = self._plan([id for id in focus if id in draft.index])
        pools = [pool for pool in pools if pool]
        self._chosen = {self.pick(self.pick(pools)).id for _ in range(count if pools else 0)}
        for entity in draft.index.entities[:16]:
            self._remember_values(entity)

    def _plan(self, focus: list[str]) -> tuple[Edit | None, list[Sequence[Any]], int]:
        """The one kind of edit to make, or None; groups of entities to pick from; how many."""
        index, count = self.draft.index, self.pick((1, 1, 1, 2, 2, 3))
        plain = [e for e in index.entities if own_fields(type(e)).keys() - nesting_fields(type(e))]
        if not (focus and self.chance() < 0.75):
            if self.chance() < 0.25:
                return edits.retune, [[e for e in index.entities if edits.tunable(type(e))]], count
            return None, [index.entities, plain, list(filter(references, plain))], count

        centre = index[self.pick(focus)]
        ids, around = references(centre), index.parent(centre.id)
        operands = [index[id] for id in ids if id in index]
        operands += [child for nest in nests(centre) for child in nest.entities]
        self.wanted = centre.id if self.chance() < 0.5 else None
        if len(set(ids)) < len(ids) and self.chance() < 0.4:
            return edits.new_operand, [[centre]], 1  # equal operands hide most wrong rewrites
        if (chance := self.chance()) < 0.45:
            return edits.retune, [[centre, *operands * 3]], 8 if self.drafter.mix.numbers else 4
        if chance < 0.65:
            return edits.duplicate, [[centre]], 1
        neighbours = [around, *descendants(around)] if around else plain
        return None, [[centre], operands, operands, neighbours], count

    def _remember_values(self, entity: Any) -> None:
        """So that new values often repeat those of the program."""
        for name, shape in own_fields(type(entity)).items():
            value = getattr(entity, name)
            for option in options(shape):
                if type(option) is Scalar and type(value) is option.type:
                    self.drafter.palette.remember(option, value)
                elif type(option) is Many and type(value) is tuple:
                    self.drafter.palette.remember_tuple(option, value)

    def run(self) -> None:
        is_root_chosen, root = not self._chosen or self.chance() < 0.05, self.draft.root
        super().run()
        if is_root_chosen:
            self.scope.visible = list(self.scope.earlier)
            nesting = nesting_fields(type(root))
            self.vary_one_of(root, [name for name in own_fields(type(root)) if name not in nesting])

    def edits(self, entity: Any, owner: Any, field: str) -> Iterator[Any]:
        spot = Spot(entity, owner, field)
        if entity.id in self._chosen:
            self._chosen.remove(entity.id)
            possible = edits.possible_edits(spot)
            is_planned = self._only in (edits.retune, *possible)
            yield from (self._only if self._only and is_planned else self.pick(possible))(
                self, spot
            )
        else:
            yield from self.kept(spot)
        now = self.draft.index.get(entity.id) if entity.id in self.scope.order else None
        is_wanted = now and entity.id == self.wanted and self.chance() < 0.7
        if is_wanted and (sink := edits.sink_for(self, spot._replace(entity=now))):
            self.wanted = None
            yield sink

    def kept(self, spot: Spot) -> Iterator[Any]:
        return super().edits(*spot)

    def mend(self, record: Any) -> bool:
        if not nesting_fields(type(record)):
            self._follow_edits(record)
            return super().mend(record)
        is_mended = super().mend(record)  # the edits may be inside it
        self._follow_edits(record)
        return is_mended

    def vary_one_of(self, record: Any, names: list[str]) -> None:
        if names:
            with suppress(DeadEnd):
                name = self.pick(names)
                value = varied(self.drafter, own_fields(type(record))[name], getattr(record, name))
                self.draft.overwrite(record, changed(record, {name: value}))

    def repoint(self, record: Any, at: int, id: str) -> None:
        ids = list(references(record))
        ids[at] = id
        self.draft.overwrite(record, rewire(record, lambda _: ids.pop(0)))

    def _follow_edits(self, record: Any) -> None:
        ids, root = references(record), self.draft.root
        if self.redirects and not self.redirects.keys().isdisjoint(ids):
            self.draft.overwrite(record, rewire(record, self._redirected))
        is_sink = ids and not issubclass(type(record), outline.referable(type(root)))
        if is_sink and self.wanted and self.wanted in self.scope.order:
            wanted = self.draft.index.get(self.wanted)
            shapes = [use.shape for use in contents(record) if isinstance(use, Use)]
            fitting = [
                n for n, s in enumerate(shapes) if s.ordered and isinstance(wanted, s.targets)
            ]
            if fitting and (record is root or self.chance() < 0.6):
                self.repoint(record, self.pick(fitting), self.wanted)
                self.wanted = None

    def _redirected(self, id: str) -> str:
        target, chance = self.redirects.get(id, (id, 0.0))
        return target if self.chance() < chance else id
