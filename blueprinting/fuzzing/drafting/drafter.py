"""A first draft of a program: well-typed, with resolving Refs, but blind to `problems`."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Container, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from random import Random
from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd, built, changed
from blueprinting.fuzzing.drafting.calibration import Calibration
from blueprinting.fuzzing.drafting.mix import CARELESS, Mix
from blueprinting.fuzzing.drafting.outline import lengths
from blueprinting.fuzzing.drafting.scalars import Palette
from blueprinting.fuzzing.drafting.scope import Scope
from blueprinting.fuzzing.drafting.variation import near_twin
from blueprinting.schema.records import Entity, FrozenMap
from blueprinting.schema.reflection import concrete, holds_references, own_fields, record_shape
from blueprinting.schema.shapes import Choice, Many, OneOf, Records, Reference, Row, Scalar, Shape
from blueprinting.schema.traversal import is_structural, nesting_fields
from blueprinting.schema.typecheck import spell
from blueprinting.schema.verifier import has_rules

UNSET = ""
"""A reference that can be chosen only once the whole draft exists."""

_LENGTHS = (2, 1, 2, 0, 1, 2, 3, 1, 2, 3, 0, 1, 2, 4, 2, 6)
_MAX_DEPTH = 14


class Drafter:
    """Draws the values of one program, in field order."""

    def __init__(
        self,
        root: type[Any],
        random: Random,
        mix: Mix,
        hints: Sequence[Any] = (),
        calibration: Calibration | None = None,
    ) -> None:
        self.random, self.chance, self.mix = random, random.random, mix
        self.calibration = calibration or Calibration()
        self.palette = Palette(random, mix, hints)
        self.scope = Scope(random, mix, outline.referable(root))
        self.taken: Container[str] = ()
        self.choose_link: Callable[[Reference], str] = lambda shape: UNSET
        self.bulk: Shape | None = None
        """The one entity list that is to hold nearly all of a large program."""
        self.provides = False
        self.provisions: set[str] = set()
        """Leaves of each type, made first in case a rule wants one. Unused ones go again."""
        self._serial = self._depth = 0
        self._is_last = True
        self.twins: dict[str, str] = {}
        self._menus: dict[tuple[Records, str], tuple[Sequence[type], list[float]]] = {}

    def draw(self, shape: Shape, budget: int = 0) -> Any:
        """A value of `shape`, with about `budget` entities in it."""
        return _DRAWERS[type(shape)](self, shape, budget)

    def new_id(self, cls: type) -> str:
        while True:
            id, self._serial = f"{cls.__name__[0].lower()}{self._serial}", self._serial + 1
            if id not in self.taken:
                return id

    def record(self, cls: type[Any], budget: int = 0, id: str | None = None) -> Any:
        """An instance of `cls`. If it is an entity, the caller adds it to the scope."""
        values: dict[str, Any] = {}
        scope, is_entity = self.scope, issubclass(cls, Entity)
        if is_entity:
            values["id"] = id or self.new_id(cls)
            scope.picked = []
        visible_before, count_before = len(scope.visible), scope.count
        self._depth += 1
        try:
            if self._depth > 4 * _MAX_DEPTH:
                raise DeadEnd(f"{cls.__name__} cannot be built without containing itself")
            budgets = self._split(cls, budget) if outline.growing_fields(cls) else {}
            for name, shape in own_fields(cls).items():
                if cls in self.calibration.inward and type(shape) is Reference:
                    values[name] = UNSET
                    continue
                values[name] = _DRAWERS[type(shape)](self, shape, budgets.get(name, 0))
                if name in budgets:
                    scope.picked = []
            record = built(cls, values)
        except DeadEnd:
            scope.leave(visible_before)
            scope.rewind(count_before)
            raise
        finally:
            self._depth -= 1
        if is_entity and len(scope.visible) > visible_before:
            scope.leave(visible_before)
        return record

    def _split(self, cls: type[Any], budget: int) -> dict[str, int]:
        fields, shapes = outline.growing_fields(cls), own_fields(cls)
        if self.bulk and (way := [n for n in fields if outline.leads_to(shapes[n], self.bulk)]):
            return {name: budget if name == way[0] else 3 for name in fields}
        budget = min(budget, 1) if self._depth > _MAX_DEPTH else budget
        weights = {name: 0.3 + self.chance() for name in fields if fields[name]}
        total = sum(weights.values())
        return {
            name: int(budget * weights[name] / total + self.chance())
            if name in weights
            else min(self.palette.pick((1, 2, 0, 1, 0, 2, 3)), 1 + budget // 3)
            for name in fields
        }

    def _scalar(self, shape: Scalar, budget: int) -> Any:
        return self.palette.scalar(shape)

    def _choice(self, shape: Choice, budget: int) -> Any:
        return self.palette.choice(shape)

    def _reference(self, shape: Reference, budget: int) -> str:
        return self.scope.pick(shape) if shape.ordered else self.choose_link(shape)

    def _row(self, shape: Row, budget: int) -> tuple[Any, ...]:
        growing = sum(map(outline.grows, shape.items)) or 1
        return tuple([self.draw(part, budget // growing) for part in shape.items])

    def _one_of(self, shape: OneOf, budget: int) -> Any:
        smallest = min(shape.options, key=outline.height)
        if outline.grows(shape) and (
            self._depth > _MAX_DEPTH or (not budget and self.chance() < 0.7)
        ):
            return self.draw(smallest)
        try:
            return self.draw(self.palette.pick(shape.options), budget)
        except DeadEnd:
            return self.draw(self.palette.pick(shape.options), budget)

    def _records(self, shape: Records, budget: int, among: str = "") -> Any:
        in_list = bool(among)
        if not among and outline.grows(shape):
            can_nest = budget > 1 and any(map(outline.growing_fields, concrete(shape)))
            among = "nesting" if can_nest and (self.mix.style or self.chance() < 0.95) else "flat"
        for attempt in range(8):
            cls = self._variant(shape, among if attempt < 3 else "any", in_list or attempt > 2)
            try:
                record = self.record(cls, max(0, budget - 1))
            except DeadEnd:
                if attempt == 7 or (len(concrete(shape)) == 1 and attempt):
                    raise
            else:
                break
        if isinstance(record, Entity):
            self.scope.add(record)
        return record

    def _variant(self, shape: Records, among: str, in_list: bool) -> type[Any]:
        classes = concrete(shape)
        if len(classes) == 1:
            return classes[0]
        if (
            among == "flat"
            and not in_list
            and self.chance() < (1 if self.mix.style else 0.9 if self._is_last else 0.75)
        ):
            # Branch onwards while blocks remain, and stop in the last, so that most are reached.
            among = "ending" if self._is_last else "linking"
        if self.bulk and (way := [c for c in classes if self._leads_on(c)]):
            return way[0]
        if (menu := self._menus.get((shape, among))) is None:
            fitting = _fitting(classes, among)
            weights = accumulate(self.mix.weights.get(cls, 1.0) for cls in fitting)
            menu = self._menus[shape, among] = fitting, list(weights)
        return menu[0][bisect(menu[1], self.chance() * menu[1][-1])]

    def _leads_on(self, cls: type[Any]) -> bool:
        bulk = self.bulk
        return bool(bulk and any(outline.leads_to(f, bulk) for f in nesting_fields(cls).values()))

    def _many(self, shape: Many, budget: int) -> Any:
        fewest, most = lengths(shape)
        members: list[Any] = []
        if outline.grows(shape):
            members = self._growing(shape, budget)
        elif (familiar := self.palette.familiar_tuple(shape)) is not None:
            return familiar
        else:
            count = budget or self.palette.pick(_LENGTHS)
            if (
                self._depth == 1
                and holds_references(shape)
                and (self.mix.style or self.chance() < 0.7)
            ):
                count = max(1, len(self.scope.unused))  # a program's outputs keep it alive
            if fewest > 4:
                count += fewest
            try:
                for _ in range(min(most, max(fewest, count))):
                    members.append(self.draw(shape.item))
            except DeadEnd:
                if len(members) < fewest:
                    raise
        if shape.type is FrozenMap and is_structural(shape):
            members = self._with_distinct_keys(shape, members)
        collection = shape.type(members)
        if len(collection) < fewest or (
            shape.type is FrozenMap and budget and len(collection) < len(members)
        ):
            raise DeadEnd(f"found too few members for a {spell(shape)}")
        self.palette.remember_tuple(shape, collection)
        return collection

    def _with_distinct_keys(self, shape: Any, pairs: list[Any]) -> list[Any]:
        """A repeated key would drop an entity, or the only use of one."""
        distinct: dict[Any, Any] = {}
        for key, value in pairs:
            for _ in range(20):
                key = self.draw(shape.item.items[0]) if key in distinct else key
            distinct[key] = value
        return list(distinct.items()) if len(distinct) == len(pairs) else pairs

    def _growing(self, shape: Many, budget: int) -> list[Any]:
        if is_bulk := shape is self.bulk:
            self.bulk = None
        if self.bulk and outline.leads_to(shape, self.bulk):
            return [
                self.draw(shape.item, budget),
                *self._containers(shape, 0, lengths(shape)[0] - 1),
            ]
        if not outline.holds_containers(shape):
            return self._operations(shape, budget)
        inner = (f for cls in outline.child_variants(shape) for f in nesting_fields(cls).values())
        if is_bulk:
            count = budget // 2
        elif any(map(outline.holds_containers, inner)):
            counts = (2, 2, 1, 2, 3) if outline.are_called(shape) else (1, 1, 1, 1, 2, 2, 3)
            count = min(self.palette.pick(counts), 1 + budget // 3)
        else:
            # Few blocks, mostly: operations must be neighbours to be rewritten together.
            count = 1 + int(self.chance() ** 2 * (2 + budget / 2.5))
        fewest, most = lengths(shape)
        count = count if budget or self._depth < 3 else 0
        return self._containers(shape, max(0, budget - count), min(most, max(fewest, count)))

    def _containers(self, shape: Many, budget: int, count: int) -> list[Any]:
        """Uneven members, the first never empty, since the others draw their operands from it."""
        weights = [self.chance() ** 2 + (0.5 if at == 0 else 0.01) for at in range(count)]
        total, members, was_last = sum(weights), list[Any](), self._is_last
        for at, weight in enumerate(weights):
            self._is_last = at == count - 1
            share = int(budget * weight / total + self.chance())
            for _ in range(3):
                with suppress(DeadEnd):
                    members.append(self.draw(shape.item, 1 + share))
                    break
                share += 1
        self._is_last = was_last
        return members

    def _operations(self, shape: Many, budget: int) -> list[Any]:
        (fewest, most), failures = lengths(shape), 0
        members: list[Any] = []
        item, closers = self.calibration.endings.get(shape, (shape.item, None))
        most -= bool(closers)
        if self.provides and most > 100:
            members += self._provided(item)
        while len(members) < most and (budget > 0 or len(members) < fewest) and failures < 4:
            before = self.scope.count
            try:
                members.append(self._operation(item, members, budget))
            except DeadEnd:
                failures += 1
            else:
                budget, failures = budget - max(1, self.scope.count - before), 0
        self.scope.is_crowded = self.mix.slack < CARELESS  # what follows a list takes its result
        if closers:
            with suppress(DeadEnd):
                members.append(self._records(closers, 0))
        return members

    def _provided(self, shape: Any) -> Iterator[Any]:
        """Leaves, so that two values of each type are in sight."""
        for name, value, leaves in outline.leaves_by_type(shape):
            in_sight = sum(getattr(e, name, None) == value for e in self.scope.visible[-40:])
            for _ in range(in_sight, 2):
                able = [
                    c
                    for c in leaves
                    if not has_rules(c) or self.calibration.exemplars.has(c, name, value)
                ]
                with suppress(DeadEnd):
                    leaf = changed(self.record(self.palette.pick(able or leaves)), {name: value})
                    self.scope.add(leaf)
                    self.scope.unused.pop(leaf.id, None)
                    self.provisions.add(leaf.id)
                    yield leaf

    def _operation(self, shape: Any, earlier: list[Any], remaining: int) -> Any:
        """The next entity of a list, chosen so that few are left without a user."""
        scope, mix = self.scope, self.mix
        slack = mix.slack if mix.slack >= CARELESS else min(mix.slack, remaining // 2 + 1)
        crowded = scope.is_crowded = len(scope.unused) > slack
        if earlier and self.chance() < mix.twins and not (crowded and remaining < 8):
            original = earlier[-1 - int(self.chance() ** 2 * min(len(earlier), 12))]
            if not nesting_fields(type(original)):
                scope.add(twin := near_twin(self, original))
                return twin
        among = "using" if crowded and mix.style != "wide" else "any"
        share = 2 + int(self.chance() * min(remaining, 3 if mix.style else 8))
        return self._records(shape, share, among if self._depth < 6 else "flat")


def _fitting(classes: Sequence[type], among: str) -> Sequence[type]:
    if among in ("flat", "linking", "ending"):
        lowest = min(map(outline.class_height, classes))
        classes = [
            c for c in classes if not outline.growing_fields(c) or outline.class_height(c) == lowest
        ]
    wanted: dict[str, Callable[[type], object]] = {
        "nesting": outline.growing_fields,
        "using": lambda cls: any(map(outline.has_operands, outline.variants(record_shape(cls)))),
        "linking": outline.has_links,
        "ending": lambda cls: not outline.has_links(cls),
    }
    return list(filter(wanted[among], classes)) or classes if among in wanted else classes


_DRAWERS: dict[type, Callable[[Drafter, Any, int], Any]] = {
    Scalar: Drafter._scalar,
    Choice: Drafter._choice,
    Reference: Drafter._reference,
    Row: Drafter._row,
    OneOf: Drafter._one_of,
    Records: Drafter._records,
    Many: Drafter._many,
}
