"""A program that may still be edited, as the rules in `problems` see it."""

from __future__ import annotations

from bisect import bisect
from collections.abc import Container, Sequence
from copy import copy
from random import Random
from typing import Any

from msgspec.structs import force_setattr

from blueprinting.errors import describe
from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd
from blueprinting.fuzzing.drafting.calibration import Calibration
from blueprinting.fuzzing.drafting.mix import Mix
from blueprinting.schema.index import Index, places
from blueprinting.schema.shapes import Reference
from blueprinting.schema.traversal import descendants, map_entities, nesting_fields, references
from blueprinting.schema.typecheck import spell
from blueprinting.schema.verifier import ask

# Past this size, what rules derive from the whole program is refreshed once a sweep, not once an
# edit, which would be quadratic. A stale verdict only costs another sweep.
_SMALL = 300
_MOST_TRIPPED = 200


def _copied(root: Any) -> Any:
    return copy(map_entities(root, lambda entities: list(map(copy, entities))))


class Draft:
    """Edits happen in place, so that a trial costs the same however large the program is."""

    def __init__(self, root: Any, calibration: Calibration) -> None:
        self.root, self._calibration = root, calibration
        self.reindex()

    @staticmethod
    def copy_of(root: Any, calibration: Calibration) -> Draft:
        return Draft(_copied(root), calibration)

    def reindex(self) -> None:
        self.index = Index(self.root)
        self._places = self.index.cache(places)
        self._position = {id: at for at, id in enumerate(self.index)}
        self._link_targets: dict[tuple[int, Reference], tuple[list[str], list[int]]] = {}
        self.has_lost_a_target = False
        """Whether some Link may dangle now, so that a rule about the whole graph can trip."""
        self._linked = {
            id for e in self.index.entities if outline.has_links(type(e)) for id in references(e)
        }
        self._latest_link: tuple[str | None, str] | None = None

    @property
    def ids(self) -> Container[str]:
        """Also those of removed entities, since an edit that fails puts them back."""
        return self._position

    def overwrite(self, record: Any, like: Any) -> None:
        """Give `record` the fields of `like`, which is of its class."""
        for name in record.__struct_fields__:
            force_setattr(record, name, getattr(like, name))
        if nesting_fields(type(record)) or outline.has_links(type(record)):
            self.forget()
        elif len(self.index) < _SMALL:
            self._calibration.watch(self.index, self.index.refresh(self._calibration.steady))

    def enter(self, entity: Any, owner: Any, path: str, at: str | None = None) -> None:
        """Make a new entity known to the index."""
        self._places[entity.id] = (None if owner is self.root else owner, path)
        self._position.setdefault(entity.id, self._position.get(at or "", len(self._position)))
        dict.__setitem__(self.index, entity.id, entity)
        for inner in descendants(entity):
            self._position[inner.id] = self._position[entity.id]
            dict.__setitem__(self.index, inner.id, inner)
        if descendants(entity):
            inside = places(Index(entity))
            self._places |= {id: (p or entity, path) for id, (p, path) in inside.items()}
        self.forget()

    def remove(self, entity: Any) -> None:
        for gone in (entity, *descendants(entity)):
            dict.pop(self.index, gone.id, None)
            self.has_lost_a_target |= gone.id in self._linked
        self.forget()

    def forget(self) -> None:
        self._latest_link = None
        if len(self.index) < _SMALL:
            self.index.refresh((places,))

    def complaints(self, record: Any) -> Sequence[str]:
        try:
            return ask(record, self.index)
        except Exception as error:  # noqa: BLE001 - rules may assume what a draft does not yet give
            if self.has_lost_a_target or self._calibration.is_lenient:
                return ()
            if len(self._calibration.tripped) < _MOST_TRIPPED and len(self.index) < _SMALL:
                self._calibration.tripped.append(_copied(self.root))
            return [f"problems raised {describe(error)}"] * 3  # worse than a complaint or two

    def ancestors(self, id: str) -> list[Any]:
        """The entities around `id`, innermost first."""
        found: dict[str, Any] = {}
        # An abandoned edit can leave stale places, which may form a cycle.
        while (parent := self._places.get(id, (None,))[0]) is not None and parent.id not in found:
            found[id := parent.id] = parent
        return list(found.values())

    def choose_link(self, id: str | None, shape: Reference, random: Random, mix: Mix) -> str:
        """A target near the entity `id`: mostly a later one that nothing links to yet."""
        ids: list[str] = []
        for owner in (*self.ancestors(id or ""), self.root):
            found = self._targets_in(owner, shape)
            if found[0]:
                if ids and random.random() < 0.75:
                    break
                ids, positions = found
        if not ids:
            raise DeadEnd(f"there is nothing for a {spell(shape)} to point to")
        start = bisect(positions, self._position.get(id or "", -1))
        later, around = ids[start : start + 4], ids[max(0, start - 6) : start + 6]
        unlinked = [target for target in later if target not in self._linked]
        for _ in range(3):
            if random.random() < mix.loops or not later:
                chosen = random.choice(around)
            else:
                is_eager = unlinked and random.random() < 0.8
                chosen = unlinked[0] if is_eager else random.choice(later)
                if mix.style and (self._latest_link or (None,))[0] != id:
                    chosen = later[0]  # one unbroken chain through a large program
            if (id, chosen) != self._latest_link:  # a branch with one target decides nothing
                break
        self._linked.add(chosen)
        self._latest_link = id, chosen
        return chosen

    def _targets_in(self, owner: Any, shape: Reference) -> tuple[list[str], list[int]]:
        found = self._link_targets.get((id(owner), shape))
        if found is None or (len(found[0]) < _SMALL and not all(map(self.index.get, found[0]))):
            entities = descendants(owner)
            ids = [e.id for e in entities if isinstance(self.index.get(e.id), shape.targets)]
            found = self._link_targets[id(owner), shape] = ids, [self._position[i] for i in ids]
        return found
