"""Changing the fields of one entity, in place, until its own rules are silent."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd, changed
from blueprinting.fuzzing.drafting.drafter import Drafter
from blueprinting.fuzzing.drafting.scope import Scope
from blueprinting.fuzzing.drafting.variation import varied
from blueprinting.fuzzing.repair.arguments import takes_arguments, with_fitting_arguments
from blueprinting.fuzzing.repair.draft import Draft
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.shapes import Choice
from blueprinting.schema.traversal import (
    Use,
    contents,
    nesting_fields,
    references,
    referring_fields,
    rewire,
)
from blueprinting.schema.typecheck import fits

# A few plain tries come first, because an imitation also copies its model's other values.
_IMITATING = frozenset((2, 3, 4, 6, 9, 13, 22))


class FieldRepair:
    def __init__(self, draft: Draft, drafter: Drafter, *, enliven: bool) -> None:
        self.draft, self.drafter, self.calibration, self._enliven = (
            draft,
            drafter,
            drafter.calibration,
            enliven,
        )
        self.held: dict[str, str] = {}
        """By entity, a field that was just changed on purpose, for repair to work around."""
        self.scope = drafter.scope = Scope(
            drafter.random, drafter.mix, outline.referable(type(draft.root))
        )
        self.chance, self.pick = drafter.chance, drafter.palette.pick
        self._current: str | None = None
        self.last_field: str | None = None
        self._link_mix = drafter.mix
        drafter.taken = draft.ids
        drafter.choose_link = lambda shape: draft.choose_link(
            self._current, shape, drafter.random, self._link_mix
        )

    def _exists(self, use: Use) -> bool:
        return isinstance(self.draft.index.get(use.id), use.shape.targets)

    def _is_defined(self, record: Any, use: Use, views: dict[str, Scope]) -> bool:
        return self._exists(use) and (
            not use.shape.ordered
            or views.get(_field(use), self.scope).defines(use.id)
            or any(
                around.id == use.id for around in self.draft.ancestors(getattr(record, "id", ""))
            )
        )

    def _resolve(self, record: Any, keep: Callable[[Use], bool], views: dict[str, Scope]) -> None:
        self._current = getattr(record, "id", None)
        if referring_fields(type(record)):
            uses = [use for use in contents(record) if isinstance(use, Use)]
            if not all(map(keep, uses)):
                self.draft.overwrite(record, self._repicked(record, keep, views))

    def _repicked(self, record: Any, keep: Callable[[Use], bool], views: dict[str, Scope]) -> Any:
        chosen = []
        self.scope.picked = []
        for use in contents(record):
            if isinstance(use, Use):
                chosen.append(use.id if keep(use) else self._target(record, use, views))
        ids = iter(chosen)
        return rewire(record, lambda _: next(ids))

    def _target(self, record: Any, use: Use, views: dict[str, Scope]) -> str:
        if not use.shape.ordered:
            return self.drafter.choose_link(use.shape)
        if type(record) in self.calibration.inward:
            around = [
                e.id for e in self.draft.ancestors(record.id) if isinstance(e, use.shape.targets)
            ]
            if around:
                return str(self.pick(around))
        return views.get(_field(use), self.scope).pick(use.shape)

    def _satisfy(self, record: Any, views: dict[str, Scope]) -> bool:
        """Climb down the number of complaints, holding one literal so that each gets its turn."""
        complaints = self.draft.complaints(record)
        if not complaints:
            if self._enliven and len(self.scope.unused) > 1 and not views:
                self._use_something_unused(record)
            return True
        shapes, nesting = own_fields(type(record)), nesting_fields(type(record))
        literals = outline.literal_fields(type(record))
        anchor = self.pick([literals[0]] * 2 + literals) if literals else None
        anchor = self.held.get(getattr(record, "id", ""), anchor)
        free = [name for name in shapes if name not in nesting or name in views]
        tries = self.calibration.tries // (
            3 if nesting else 2 if takes_arguments(type(record)) else 1
        )
        for attempt in range(tries if free else 0):
            previous = copy(record)
            with suppress(DeadEnd):
                held = (
                    anchor
                    if attempt < tries * (0.25 if takes_arguments(type(record)) else 0.75)
                    else None
                )
                self.draft.overwrite(record, self._candidate(record, views, held, attempt))
            found = self.draft.complaints(record)
            if not found:
                return True
            # A rule that stops at its first complaint gives no slope, so wander at times.
            if len(found) <= len(complaints) or self.chance() < 0.15:
                complaints = found
            else:
                self.draft.overwrite(record, previous)
        self.calibration.rejections[type(record), complaints[0]] += 1
        return False

    def _candidate(
        self, record: Any, views: dict[str, Scope], held: str | None, attempt: int
    ) -> Any:
        cls, scope = type(record), self.scope
        scope.is_wandering, scope.picked = attempt > 0, []
        try:
            if nesting_fields(cls):
                return self.proposal(record, views, held)
            if takes_arguments(cls):
                # Its targets are likely right, and they shape the program, so try without first.
                like = record if attempt < 2 else self.proposal(record, views, held)
                if attempt == 0 or self.chance() < 0.85:
                    return with_fitting_arguments(like, self.draft.index, scope)
            like = (
                self.calibration.exemplars.imitation(record, scope, self.chance())
                if attempt in _IMITATING
                else None
            )
            return like or self.proposal(record, views, held)
        finally:
            scope.is_wandering = False

    def proposal(
        self, record: Any, views: dict[str, Scope], held: str | None, *, several: bool = True
    ) -> Any:
        """`record` with one field or several changed. Nested entities stay."""
        drafter, cls = self.drafter, type(record)
        shapes, nesting = own_fields(cls), nesting_fields(cls)
        names = [n for n in shapes if n != held and (n not in nesting or n in views)]
        if not names:
            raise DeadEnd(f"{cls.__name__} has no field to change")
        one, others = self.pick(names), self.pick((0, 0, 0.5, 1)) * several
        self.last_field = one
        self._current, self.scope.picked = getattr(record, "id", None), []
        names = [name for name in names if name == one or self.chance() < others]
        for name in sorted(names, key=lambda name: name not in referring_fields(cls)):
            if name in nesting or (
                cls in self.calibration.inward and name in referring_fields(cls)
            ):
                record = self._repicked(record, partial(self._spared, name), views)
                continue
            drafter.scope = views.get(name, self.scope)
            drafter.scope.picked = self.scope.picked
            try:
                record = changed(record, {name: self._value(record, name)})
            finally:
                drafter.scope = self.scope
        return record

    def _spared(self, field: str, use: Use) -> bool:
        return _field(use) != field or self.chance() < 0.5

    def _value(self, record: Any, name: str) -> Any:
        """Types and shapes mostly follow from an operand's, so often borrow from one."""
        shape, value = own_fields(type(record))[name], getattr(record, name)
        if name not in referring_fields(type(record)) and self.chance() < 0.6:
            related = [self.draft.index.get(id) for id in references(record)]
            related += self.draft.ancestors(getattr(record, "id", ""))[:1]
            borrowed = [getattr(e, name) for e in related if hasattr(type(e), name)]
            if isinstance(shape, Choice):  # as a call's type is what its callee returns
                others = (
                    getattr(e, f)
                    for e in filter(None, related)
                    for f in outline.literal_fields(type(e))
                )
                borrowed += [other for other in others if other in shape.values]
            if borrowed and fits(shape, value := self.pick(borrowed)):
                if self.chance() < 0.7:
                    return value
            else:
                value = getattr(record, name)
        return varied(self.drafter, shape, value)

    def _use_something_unused(self, record: Any) -> None:
        """Earlier repairs leave entities without users. Take one on, if the rules allow."""
        unused, original = self.scope.unused, copy(record)
        if (
            all(id in unused for id in references(record))
            or self.chance() > self.drafter.mix.liveness
        ):
            return
        for _ in range(3):
            with suppress(DeadEnd):
                keep = lambda use: use.id in unused or not use.shape.ordered or self.chance() < 0.3  # noqa: E731
                self.draft.overwrite(record, self._repicked(original, keep, {}))
                if not self.draft.complaints(record):
                    return
        self.draft.overwrite(record, original)


def _field(use: Use) -> str:
    return use.path.partition(".")[0].partition("[")[0]
