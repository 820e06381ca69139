"""The edits that a mutation can make. Each gives what is to stand in place of one entity."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import copy
from typing import TYPE_CHECKING, Any, NamedTuple

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd, changed
from blueprinting.fuzzing.drafting.variation import near_twin
from blueprinting.schema.reflection import own_fields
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

if TYPE_CHECKING:
    from blueprinting.fuzzing.mutation.mutating_sweep import MutatingSweep


class Spot(NamedTuple):
    """An entity, and the field that holds it."""

    entity: Any
    owner: Any
    field: str

    @property
    def classes(self) -> Sequence[type]:
        return outline.child_variants(own_fields(type(self.owner))[self.field])

    @property
    def has_room(self) -> bool:
        return is_entity_list(own_fields(type(self.owner))[self.field])


Edit = Callable[["MutatingSweep", Spot], Iterator[Any]]


def possible_edits(spot: Spot) -> list[Edit]:
    """Each as often as it should be tried."""
    cls = type(spot.entity)
    edits: list[Edit] = [substitute]
    edits += [vary] * 3 * bool(own_fields(cls).keys() - nesting_fields(cls))
    if spot.has_room:
        edits += [wrap, wrap, duplicate, delete, insert, insert]
        edits += [new_operand] * 4 * bool(references(spot.entity))
    if any(map(nesting_fields, spot.classes)):
        edits += [enclose, unwrap, fill, fill] if nesting_fields(cls) else [enclose]
    return edits


def tunable(cls: Any) -> list[str]:
    """The fields that hold plain values, other than the opcode."""
    shapes, opcode = own_fields(cls), outline.literal_fields(cls)[:1]
    return [name for name in shapes if not is_structural(shapes[name]) and name not in opcode]


def renamed(record: Any, names: dict[str, str]) -> Any:
    """`record` with these ids changed, in it and in every reference inside it."""

    def rename(each: Any) -> Any:
        each = copy(rewire(each, lambda id: names.get(id, id)))
        return changed(each, {"id": names[each.id]}) if getattr(each, "id", None) in names else each

    return rename(map_entities(record, lambda entities: list(map(rename, entities))))


def vary(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    entity = spot.entity
    with suppress(DeadEnd):
        sweep.draft.overwrite(entity, sweep.proposal(entity, {}, None, several=False))
        sweep.held[entity.id] = sweep.last_field or ""
    if entity.id in sweep.draft.index and not sweep.wanted and sweep.chance() < 0.3:
        sweep.wanted = entity.id
    return sweep.kept(spot)


def retune(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    """Other numbers in the same structure, where an edge case would be."""
    sweep.vary_one_of(spot.entity, tunable(type(spot.entity)))
    return sweep.kept(spot)


def substitute(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    entity, cls = spot.entity, sweep.pick_class(spot.classes)
    yield from _leaf_for(sweep, spot, cls)
    if new := sweep.drafted(cls, 2, entity, entity.id):
        # A container takes over the contents of like fields.
        shared = [n for n, s in nesting_fields(cls).items() if fits(s, getattr(entity, n, ...))]
        new = changed(new, {name: getattr(entity, name) for name in shared})
    yield from _instead(sweep, spot, new)


def insert(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    yield from _fresh(sweep, spot, sweep.pick_class(spot.classes))
    yield from sweep.kept(spot)


def delete(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    if operands := references(spot.entity):
        sweep.redirects[spot.entity.id] = sweep.pick(operands), 1.0
    return iter(())


def new_operand(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    """Feed the entity from something new: a twin of its operand, or a user of it."""
    uses = [use for use in contents(spot.entity) if isinstance(use, Use)]
    at = int(sweep.chance() * len(uses))
    classes = [cls for cls in spot.classes if issubclass(cls, uses[at].shape.targets)]
    former: Any = sweep.draft.index.get(uses[at].id)
    made: list[Any] = []
    if type(former) in classes and sweep.chance() < 0.4:
        with suppress(DeadEnd):
            if not nesting_fields(type(former)):
                made = _admitted(sweep, spot, near_twin(sweep.drafter, former, 0.0))
    elif classes:
        yield from _leaf_for(sweep, spot, cls := sweep.pick_class(classes))
        if former and sweep.scope.defines(former.id):
            sweep.scope.unused[former.id] = former
        made = _fresh(sweep, spot, cls)
    for operand in made:
        yield operand
        sweep.repoint(spot.entity, at, operand.id)
    yield from sweep.kept(spot)


def wrap(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    """Put a new user between the entity and its users."""
    yield from sweep.kept(spot)
    if classes := list(filter(outline.has_operands, spot.classes)):
        yield from _leaf_for(sweep, spot, cls := sweep.pick_class(classes))
        yield from _successor(sweep, spot, cls)


def duplicate(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    """A near twin, which a careless pass takes for the same, with both put to use."""
    entity = spot.entity
    _make_confusable(sweep, entity)
    yield from sweep.kept(spot)
    try:
        if nesting_fields(type(entity)):
            inside = (entity, *descendants(entity))
            twin = renamed(entity, {e.id: sweep.drafter.new_id(type(e)) for e in inside})
        else:
            twin = near_twin(sweep.drafter, entity, 0.25)
    except DeadEnd:
        return
    if sweep.chance() < 0.3:  # an effect between two twins tells them apart
        yield from _fresh(sweep, spot, sweep.pick_class(spot.classes))
    if not _admitted(sweep, spot, twin):
        return
    yield twin
    if sweep.chance() < 0.75 and (sink := sink_for(sweep, spot._replace(entity=twin))):
        yield sink
    elif sweep.chance() < 0.5:
        sweep.wanted, sweep.redirects[entity.id] = twin.id, (twin.id, 0.5)
    elif users := list(filter(outline.has_operands, spot.classes)):
        if entity.id in sweep.draft.index:  # something that uses both keeps both alive
            sweep.scope.unused[entity.id] = entity
        yield from _successor(sweep, spot, sweep.pick_class(users))


def enclose(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    """Put the entity inside a new one, in place of one of that one's children."""
    entity, containers = spot.entity, list(filter(nesting_fields, spot.classes))
    outer = sweep.drafted(sweep.pick_class(containers), 1, entity)
    shapes = nesting_fields(type(outer)) if outer else {}
    fitting = [name for name in shapes if type(entity) in outline.child_variants(shapes[name])]
    slots = [c for n in fitting for at, cs in nests(outer) if at.startswith(n) for c in cs]
    if not slots:
        return sweep.kept(spot)
    slot = sweep.pick(slots)
    outer = map_children(outer, lambda children: [entity if c is slot else c for c in children])
    return _instead(sweep, spot, outer)


def unwrap(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    """Put one of its children in place of the entity."""
    children = [c for _, held in nests(spot.entity) for c in held if type(c) in spot.classes]
    return _instead(sweep, spot, sweep.pick(children) if children else None)


def fill(sweep: MutatingSweep, spot: Spot) -> Iterator[Any]:
    """Add to a list in the entity, which may be empty and so have nothing else to vary."""
    entity, shapes = spot.entity, nesting_fields(type(spot.entity))
    if lists := [name for name in shapes if is_entity_list(shapes[name])]:
        name = sweep.pick(lists)
        if new := sweep.drafted(sweep.pick_class(outline.child_variants(shapes[name])), 2, entity):
            members = list(getattr(entity, name))
            members.insert(int(sweep.chance() * (len(members) + 1)), new)
            sweep.draft.overwrite(entity, changed(entity, {name: tuple(members)}))
            sweep.draft.enter(new, entity, name, entity.id)
    return sweep.kept(spot)


def sink_for(sweep: MutatingSweep, spot: Spot) -> Any:
    """A new effect that uses the entity, such as a print, so that results depend on it."""
    values = outline.referable(type(sweep.draft.root))
    users = filter(outline.has_operands, spot.classes)
    sinks = [cls for cls in users if not issubclass(cls, values) and not outline.has_links(cls)]
    for _ in range(3 if sinks and spot.has_room else 0):
        if (sink := sweep.drafted(sweep.pick(sinks), 0, spot.entity)) and references(sink):
            sink = renamed(sink, {references(sink)[-1]: spot.entity.id})
            sweep.held[sink.id] = list(referring_fields(type(sink)))[-1]
            if _admitted(sweep, spot, sink):
                return sink
    return None


def _make_confusable(sweep: MutatingSweep, entity: Any) -> None:
    """At times set a number to zero or one, which alone have lookalikes."""
    numbers = [n for n in tunable(type(entity)) if type(getattr(entity, n)) in (int, float)]
    if numbers and sweep.chance() < 0.4:
        name = sweep.pick(numbers)
        value = type(getattr(entity, name))(sweep.pick((0, 0, 1)))
        if fits(own_fields(type(entity))[name], value):
            with suppress(DeadEnd):
                sweep.draft.overwrite(entity, changed(entity, {name: value}))


def _fresh(sweep: MutatingSweep, spot: Spot, cls: type) -> list[Any]:
    return list(filter(None, [sweep.fresh(cls, spot.owner, spot.field, spot.entity)]))


def _admitted(sweep: MutatingSweep, spot: Spot, new: Any) -> list[Any]:
    return list(filter(None, [sweep.admitted(new, spot.owner, spot.field, spot.entity)]))


def _successor(sweep: MutatingSweep, spot: Spot, cls: type) -> Iterator[Any]:
    """A new entity that takes over most users of this one."""
    for new in _fresh(sweep, spot, cls):
        yield new
        sweep.redirects[spot.entity.id] = new.id, 0.8


def _leaf_for(sweep: MutatingSweep, spot: Spot, cls: type) -> list[Any]:
    """At times a new leaf, which the `cls` that is made next is then likely to use."""
    leaves = [each for each in spot.classes if not outline.has_operands(each)]
    if leaves and spot.has_room and outline.has_operands(cls) and sweep.chance() < 0.5:
        return _fresh(sweep, spot, sweep.pick_class(leaves))
    return []


def _instead(sweep: MutatingSweep, spot: Spot, new: Any) -> Iterator[Any]:
    if new is not None:
        sweep.draft.remove(spot.entity)
        if _admitted(sweep, spot, new):
            yield new
            return
        sweep.draft.enter(*spot)
    yield from sweep.kept(spot)
