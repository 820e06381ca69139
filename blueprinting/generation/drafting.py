"""A first draft of a program: well-typed, with resolving Refs, but blind to `problems`."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Callable, Container, Sequence
from itertools import accumulate
from random import Random
from typing import Any

from msgspec.structs import replace

from blueprinting.errors import describe
from blueprinting.generation import outline
from blueprinting.generation.mix import Mix
from blueprinting.generation.scalars import DeadEnd, Palette
from blueprinting.generation.scope import Scope
from blueprinting.schema.records import Entity, FrozenMap
from blueprinting.schema.shapes import (
    Choice,
    Many,
    OneOf,
    Records,
    Reference,
    Row,
    Scalar,
    Shape,
    concrete,
    options,
    own_fields,
)
from blueprinting.schema.traversal import is_entity_list, nesting_fields, rewire

UNSET = ""
"""A reference that can be chosen only once the whole draft exists."""

_LENGTHS = (2, 1, 2, 0, 1, 2, 3, 1, 2, 3, 0, 1, 2, 4, 2, 6)
_MAX_DEPTH = 12


class Drafter:
    """Draws the values of one program, in field order."""

    def __init__(
        self, root: type[Any], random: Random, mix: Mix, hints: Sequence[Any] = ()
    ) -> None:
        self.random, self.chance, self.mix = random, random.random, mix
        self.palette = Palette(random, mix, hints)
        self.scope = Scope(random, mix, outline.referable(root))
        self.taken: Container[str] = ()
        self.choose_link: Callable[[Reference], str] = lambda shape: UNSET
        self.bulk: Shape | None = None
        """The one entity list that is to hold nearly all of a large program."""
        self.inward: Container[type] = ()
        """Classes that make sense only with a Ref to an entity around them."""
        self.backtracked = False
        """Whether something was abandoned half made, which other entities may refer to."""
        self._serial = self._depth = 0
        self._is_last = True
        self._twins: dict[str, str] = {}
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
        visible_before, self._depth = len(scope.visible), self._depth + 1
        try:
            if self._depth > 4 * _MAX_DEPTH:
                raise DeadEnd(f"{cls.__name__} cannot be built without containing itself")
            budgets = self._split(cls, budget) if outline.shares(cls) else {}
            for name, shape in own_fields(cls).items():
                if cls in self.inward and type(shape) is Reference:
                    values[name] = UNSET
                    continue
                values[name] = _DRAWERS[type(shape)](self, shape, budgets.get(name, 0))
                if name in budgets:
                    scope.picked = []
        except DeadEnd:
            self.backtracked |= bool(nesting_fields(cls))
            raise
        finally:
            self._depth -= 1
            if is_entity and len(scope.visible) > visible_before:
                scope.leave(visible_before)
        try:
            return cls(**values)
        except (TypeError, ValueError, AssertionError) as error:
            self.backtracked = True
            raise DeadEnd(f"{cls.__name__} refused its fields: {describe(error)}") from None

    def varied(self, shape: Shape, value: Any) -> Any:
        """`value` with a small change, or drawn afresh. It holds no entities."""
        if self.chance() < 0.6:
            if type(value) in (int, float, bool):
                scalars = [o for o in options(shape) if isinstance(o, Scalar)]
                if scalars:
                    return self.palette.lookalike(self.palette.pick(scalars), value)
            if isinstance(shape, Many) and shape.type is tuple and value:
                return self._varied_tuple(shape, list(value))
            if isinstance(shape, Row) and value:
                at = int(self.chance() * len(value))
                return (*value[:at], self.varied(shape.items[at], value[at]), *value[at + 1 :])
            if isinstance(shape, Records) and (shapes := own_fields(type(value))):
                name = self.palette.pick(list(shapes))
                return changed(value, {name: self.varied(shapes[name], getattr(value, name))})
        return self.palette.pick(shape.values) if type(shape) is Choice else self.draw(shape)

    def near_twin(self, entity: Any) -> Any:
        """A copy with a new id, at times with swapped operands or one field a little off."""
        twin = changed(entity, {"id": self.new_id(type(entity))})
        if self.chance() < 0.5:
            twin = rewire(twin, self._twin_of)
        self._twins[entity.id] = twin.id
        shapes = own_fields(type(entity))
        if not shapes or self.chance() < 0.5:
            return twin
        name = self.palette.pick(list(shapes))
        operands = [other for other in shapes if type(shapes[other]) is Reference]
        if name in operands[:2] and len(operands) > 1 and self.chance() < 0.5:
            a, b = operands[:2]
            if vars(shapes[a]) == vars(shapes[b]):
                return changed(twin, {a: getattr(twin, b), b: getattr(twin, a)})
        self.scope.picked = []
        return changed(twin, {name: self.varied(shapes[name], getattr(twin, name))})

    def _twin_of(self, id: str) -> str:
        twin = self._twins.get(id, id)
        return twin if self.scope.defines(twin) else id

    def _varied_tuple(self, shape: Many, members: list[Any]) -> tuple[Any, ...]:
        at, chance, (fewest, most) = (
            int(self.chance() * len(members)),
            self.chance(),
            lengths(shape),
        )
        if chance < 0.15 and len(members) > fewest:
            del members[at]
        elif chance < 0.3 and len(members) < most:
            members.insert(at + (self.chance() < 0.7), self.draw(shape.item))
        elif chance < 0.4:
            members.reverse()
        else:
            members[at] = self.varied(shape.item, members[at])
        return tuple(members)

    def _split(self, cls: type[Any], budget: int) -> dict[str, int]:
        shares, shapes = outline.shares(cls), own_fields(cls)
        if self.bulk and (way := [n for n in shares if outline.leads_to(shapes[n], self.bulk)]):
            return {name: budget if name == way[0] else 3 for name in shares}
        weights = {name: share * (0.3 + self.chance()) for name, share in shares.items()}
        total = sum(weights.values())
        budget = min(budget, 1) if self._depth > _MAX_DEPTH else budget
        return {name: int(budget * w / total + self.chance()) for name, w in weights.items()}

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
        if not among and outline.grows(shape):
            among = (
                "nesting" if budget > 2 and self.chance() < 0.9 else "any" if budget > 1 else "flat"
            )
        for attempt in range(8):
            cls = self._variant(shape, among if attempt < 3 else "any")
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

    def _variant(self, shape: Records, among: str) -> type[Any]:
        classes = concrete(shape)
        if len(classes) == 1:
            return classes[0]
        if among == "flat" and self.chance() < (1 if self.mix.style else 0.7):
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
        else:
            count = budget or self.palette.pick(_LENGTHS)
            if self._depth == 1 and type(shape.item) is Reference and self.chance() < 0.7:
                count = max(1, len(self.scope.unused))  # a program's outputs keep it alive
            if fewest > 4:
                count += fewest
            try:
                for _ in range(min(most, max(fewest, count))):
                    members.append(self.draw(shape.item))
            except DeadEnd:
                if len(members) < fewest:
                    raise
        collection = shape.type(members)
        if len(collection) < fewest or (
            shape.type is FrozenMap and budget and len(collection) < len(members)
        ):
            raise DeadEnd("drew the same item of a set or map twice")
        return collection

    def _growing(self, shape: Many, budget: int) -> list[Any]:
        (fewest, most), scope, is_bulk = lengths(shape), self.scope, shape is self.bulk
        members: list[Any] = []
        if is_bulk:
            self.bulk = None
        classes = outline.child_variants(shape) if is_entity_list(shape) else ()
        all_nest, was_last = all(map(outline.shares, classes)), self._is_last
        # Containers of containers get a few large members; a list of operations, many small ones.
        portion = 4 if is_bulk else max(2, budget // (1 + int(self.chance() * budget**0.6)))
        failures = 0
        while len(members) < most and (budget > 0 or len(members) < fewest) and failures < 4:
            before = scope.count
            if self.bulk and outline.leads_to(shape, self.bulk):
                share = budget
            else:
                share = (
                    min(budget, portion)
                    if all_nest
                    else min(portion, 1 + int(self.chance() * budget))
                )
            self._is_last = share >= budget if all_nest else was_last
            try:
                if all_nest:
                    members.append(self.draw(shape.item, max(share, 2 * (self._depth < 4))))
                else:
                    members.append(self._operation(shape, members, budget, share))
                failures = 0
            except DeadEnd:
                if (failures := failures + 1) == 4 and len(members) < fewest:
                    raise
                continue
            budget -= share if all_nest else max(1, scope.count - before)
        self._is_last = was_last
        return members

    def _operation(self, shape: Many, earlier: list[Any], remaining: int, share: int) -> Any:
        """The next entity of a list, chosen so that few are left without a user."""
        scope, mix = self.scope, self.mix
        crowded = len(scope.unused) > (
            min(mix.slack, remaining // 2 + 1) if mix.slack < 100 else 100
        )
        if earlier and self.chance() < mix.twins and not (crowded and remaining < 4):
            original = earlier[-1 - int(self.chance() ** 2 * min(len(earlier), 12))]
            if not nesting_fields(type(original)):
                scope.add(twin := self.near_twin(original))
                return twin
        assert isinstance(shape.item, Records)
        among = "using" if crowded and mix.style != "wide" else "any"
        return self._records(shape.item, share, among if self._depth < 5 else "flat")


def _fitting(classes: Sequence[type], among: str) -> Sequence[type]:
    if among in ("flat", "linking", "ending"):
        lowest = min(map(outline.class_height, classes))
        classes = [c for c in classes if not outline.shares(c) or outline.class_height(c) == lowest]
    wanted: dict[str, Callable[[type], object]] = {
        "nesting": outline.shares,
        "using": outline.has_operands,
        "linking": outline.has_links,
        "ending": lambda cls: not outline.has_links(cls),
    }
    return list(filter(wanted[among], classes)) or classes if among in wanted else classes


def lengths(shape: Many) -> tuple[int, int]:
    fewest, most = (shape.bounds.min_length, shape.bounds.max_length) if shape.bounds else (0, None)
    return fewest or 0, 2**62 if most is None else most


def changed(record: Any, changes: dict[str, Any]) -> Any:
    try:
        return replace(record, **changes)
    except (TypeError, ValueError, AssertionError) as error:  # from its __post_init__
        raise DeadEnd(f"{type(record).__name__} refused its fields: {describe(error)}") from None


_DRAWERS: dict[type, Callable[[Drafter, Any, int], Any]] = {
    Scalar: Drafter._scalar,
    Choice: Drafter._choice,
    Reference: Drafter._reference,
    Row: Drafter._row,
    OneOf: Drafter._one_of,
    Records: Drafter._records,
    Many: Drafter._many,
}
