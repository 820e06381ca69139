"""The classes and annotations that an IR is declared with."""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, TypeVar, dataclass_transform

from msgspec import Struct, StructMeta
from msgspec.structs import astuple

from blueprinting.errors import Inconclusive
from blueprinting.schema.results import identical

if TYPE_CHECKING:
    from blueprinting.schema.index import Index

K = TypeVar("K")
V = TypeVar("V", covariant=True)

# Reflection needs these classes, so it subscribes here instead of being imported.
on_definition: list[Callable[[Any], None]] = []


class _RecordMeta(StructMeta):
    def __new__(
        cls, name: str, bases: tuple[type, ...], namespace: dict[str, Any], **options: Any
    ) -> _RecordMeta:
        # msgspec does not inherit kw_only, and the digest relies on the rest.
        options |= {"kw_only": True, "frozen": True, "array_like": True, "omit_defaults": False}
        record = super().__new__(cls, name, bases, namespace, tag=name, tag_field="@", **options)
        for subscriber in on_definition:
            subscriber(record)
        return record


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Record(Struct, metaclass=_RecordMeta, frozen=True, gc=False):
    """A frozen, typed value."""


class Tag(Struct, frozen=True, gc=False, array_like=True):
    """What `Relation.of` returns: the relation's name and the ids of the sources."""

    relation: str
    sources: tuple[str, ...]
    made_by: ClassVar[object] = None
    """The relation itself. Each has a subclass of its own, so the encoding holds only its name."""

    def __reduce__(self) -> tuple[Any, ...]:
        return Tag, (self.relation, self.sources)  # pickle cannot find such a subclass


class Entity(Record):
    """A record with an id, unique in its IR, by which others refer to it."""

    id: str
    lineage: Tag | None = None

    def problems(self, index: Index) -> Iterable[str]:
        """Yield a message for each rule that this entity breaks. Its references resolve."""
        return ()


class IR(Record):
    """The root of a program."""

    schema_name: ClassVar[str]
    schema_version: ClassVar[int]

    def problems(self, index: Index) -> Iterable[str]:
        """Yield a message for each rule that the program breaks. Its entities are valid."""
        return ()

    def evaluate(self, seed: int) -> Any:
        """What the program computes on inputs made from `seed`."""
        raise Inconclusive(f"{type(self).__name__} does not define evaluate")

    def same_results(self, a: Any, b: Any) -> bool:
        """Whether two results of `evaluate` agree. Type, sign of zero and NaN count by default."""
        return identical(a, b)


@dataclass(frozen=True)
class ReferenceMarker:
    target: Any
    ordered: bool


if TYPE_CHECKING:
    from typing_extensions import TypeAliasType

    Ref = TypeAliasType("Ref", str, type_params=(K,))
    Link = TypeAliasType("Link", str, type_params=(K,))
else:

    class Ref:
        """`Ref[T]` is the id of an entity of type T that comes earlier in field order."""

        def __class_getitem__(cls, target):
            return Annotated[str, ReferenceMarker(target, ordered=True)]

    class Link:
        """`Link[T]` is the id of an entity of type T anywhere in the IR."""

        def __class_getitem__(cls, target):
            return Annotated[str, ReferenceMarker(target, ordered=False)]


class FrozenMap(Mapping[K, V]):
    """An immutable mapping. It iterates in key order, so equal maps behave alike."""

    __slots__ = ("_entries",)

    def __init__(self, entries: Mapping[K, V] | Iterable[tuple[K, V]] = (), /) -> None:
        given = dict(entries)
        self._entries: dict[K, V] = {key: given[key] for key in in_order(given)}

    def __getitem__(self, key: K) -> V:
        return self._entries[key]

    def __iter__(self) -> Iterator[K]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)

    def __hash__(self) -> int:
        return hash(tuple(self._entries.items()))

    def __repr__(self) -> str:
        return f"FrozenMap({self._entries!r})"


def in_order(values: Iterable[Any]) -> list[Any]:
    """Sort field values of any types, the same way in every process."""
    listed = list(values)
    if set(map(type, listed)) in ({str}, {int}):
        return sorted(listed)
    return sorted(listed, key=rank)


def rank(value: Any) -> tuple[str, Any]:
    """A sort key, equal only for the very same value."""
    kind = type(value).__name__
    if isinstance(value, Enum):
        return kind, repr(value.name)
    if isinstance(value, float):
        return kind, struct.pack(">d", value)
    if isinstance(value, frozenset):
        return kind, sorted(map(rank, value))
    if isinstance(value, FrozenMap):
        return kind, list(map(rank, value.items()))
    if isinstance(value, Struct | tuple):
        return kind, list(map(rank, astuple(value) if isinstance(value, Struct) else value))
    return kind, value
