"""Look-ups over one IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container
from typing import Any, NoReturn, TypeVar

from blueprinting.schema.records import Entity, Record
from blueprinting.schema.traversal import descendants, nesting_fields, nests, reference_reader

T = TypeVar("T")


class Index(dict[str, Any]):
    """A read-only mapping from each id to its entity, in field order.

    It is a dict so that a look-up, the commonest thing that rules do, runs in C.
    """

    __slots__ = ("_derived", "_origin", "entities", "root")

    def __init__(self, root: Record) -> None:
        self.root: Any = root
        self.entities: tuple[Any, ...] = tuple(descendants(root))
        self._derived: dict[Callable[[Index], Any], Any] = {}
        self._origin: Index | None = None
        super().__init__({entity.id: entity for entity in self.entities})

    def with_own_cache(self) -> Index:
        """The same entities, for code that must not see what other code has done to `cache`.

        What `cache` returns may be mutable, and rules use it as a memo.
        """
        view = Index.__new__(Index)
        dict.update(view, self)
        view.root, view.entities, view._derived = self.root, self.entities, {}
        view._origin = self._shared  # users and parents are handed out as immutable values
        return view

    @property
    def _shared(self) -> Index:
        return self if self._origin is None else self._origin

    def cache(self, derive: Callable[[Index], T]) -> T:
        """`derive(index)`, computed once for this IR. Pass the same function each time."""
        try:
            result: T = self._derived[derive]
        except KeyError:
            result = self._derived[derive] = derive(self)
        return result

    def users(self, id: str) -> tuple[Any, ...]:
        """The entities that refer to `id`, each once, in order. The root is not among them."""
        return self._shared.cache(_users).get(id, ())

    def parent(self, id: str) -> Any:
        """The entity that `id` is nested in, or None at the top level."""
        return self._shared.cache(places)[id][0]

    def refresh(self, still_true: Container[object]) -> dict[Callable[[Index], Any], Any]:
        """Forget what was derived, and return it. Only the generator, which edits, needs this."""
        derived, self.entities = self._derived, tuple(self.values())
        self._derived = {derive: derived[derive] for derive in derived if derive in still_true}
        return derived

    def _refuse(self, *arguments: Any, **keywords: Any) -> NoReturn:
        raise TypeError("an Index is read-only; copy it with dict(index)")

    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse


def _users(index: Index) -> dict[str, tuple[Entity, ...]]:
    readers = {cls: reference_reader(cls) for cls in set(map(type, index.entities))}
    users: defaultdict[str, list[Entity]] = defaultdict(list)
    for entity in index.entities:
        for id in readers[type(entity)](entity):
            found = users[id]
            if not found or found[-1] is not entity:
                found.append(entity)
    return dict(zip(users, map(tuple, users.values()), strict=True))


def places(index: Index) -> dict[str, tuple[Any, str]]:
    """For each id, the enclosing entity (None for the root) and the path of the field."""
    found: dict[str, tuple[Any, str]] = {}
    nesting = set(filter(nesting_fields, set(map(type, index.entities))))
    for owner in (index.root, *(entity for entity in index.entities if type(entity) in nesting)):
        for path, entities in nests(owner):
            place = (None if owner is index.root else owner, path)
            found |= {entity.id: place for entity in entities}
    return found
