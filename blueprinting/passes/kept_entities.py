"""What it takes for an untagged entity to count as kept.

It has the id and the content of an input entity, but a reference in it may follow its target to the
entity that now *stands for* that target. The result of a one-to-one relation stands for its source.
A fused entity stands for the outermost sources, and not for the operands that it has swallowed. Of
the parts of a decomposition, the last stands for the whole, since the others lead up to it. An
entity that is unchanged always stands for itself.

When one source survives a fusion, as x does in (x * 1) * 1, a swallowed source that is built on it
may equal it too. No shape tells that from -(-x), so it is a `Proviso`, left to the invariant.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any, NamedTuple

from blueprinting.passes.lineage import Matches
from blueprinting.passes.relations import Cardinality, Relation
from blueprinting.passes.violations import Violation
from blueprinting.schema.canonical import encode
from blueprinting.schema.index import Index, places
from blueprinting.schema.records import Entity, FrozenMap, Record, Tag, rank
from blueprinting.schema.reflection import holds_references, own_fields, reachable, reflected
from blueprinting.schema.shapes import Many, Records
from blueprinting.schema.text import show_value
from blueprinting.schema.traversal import (
    Use,
    contents,
    has_nesting,
    nesting_fields,
    nests,
    operands_of,
    references,
    rewire,
    shell,
)
from blueprinting.schema.typecheck import by_class


class _Renames(dict[str, str]):
    def __missing__(self, id: str) -> str:
        return id


class Proviso(NamedTuple):
    """`user` followed `inner` to `survivor`, which holds if `relation` accepts `sources` alone."""

    user: str
    inner: str
    relation: Relation
    sources: tuple[Any, ...]
    survivor: Any


class Following:
    """Where a reference may point after this step's one-to-one and fusion lineage."""

    def __init__(self, matches: list[Matches], source: Index, tags: dict[str, Tag]) -> None:
        self._tags = tags
        self._pairs: list[tuple[str, str]] = []
        for relation, olds, news in matches:
            pairs = zip(olds, news, strict=True)
            if relation.cardinality is Cardinality.ONE_TO_ONE:
                self._pairs += [(old.id, new.id) for old, new in pairs if old.id != new.id]
            elif relation.cardinality is Cardinality.FUSION:
                self._pairs += [(o.id, new.id) for old, new in pairs for o in old if o.id != new.id]
        self.usually = _Renames(self._pairs).__getitem__
        self.usurped = {id for id, tag in tags.items() if id not in tag.sources and id in source}
        """Ids whose holder does not stand for the former one, so that a reference cannot stay."""
        self._doubtful: dict[str, list[tuple[Relation, tuple[Any, ...], Any]]] = {}
        """By swallowed source, the fusions whose survivor may or may not stand for it."""

    def exclude_mere_parts(self, matches: list[Matches], source: Index) -> None:
        """Take back what lineage alone would allow, if a target does not stand for a source."""
        unfit: set[tuple[str, str]] = set()
        for relation, olds, news in matches:
            if relation.cardinality is Cardinality.FUSION:
                for group, new in zip(olds, news, strict=True):
                    unfit.update((id, new.id) for id in self._swallowed(relation, group, new))
            elif relation.cardinality is Cardinality.DECOMPOSITION:
                for old, parts in zip(olds, news, strict=True):
                    if parts[-1].id != old.id and self._is_held_by_a_helper(old, parts, source):
                        unfit.add((old.id, old.id))
        if unfit:
            self._pairs = [pair for pair in self._pairs if pair not in unfit]
            self.usually = _Renames(self._pairs).__getitem__
            self.usurped |= {old for old, new in unfit if old == new}
            vars(self).pop("_successors", None)

    def _swallowed(self, relation: Relation, group: tuple[Any, ...], new: Any) -> list[str]:
        """The sources of a fusion that were only operands of other sources."""
        operands = {id for old in group for id in operands_of(old)}
        inner = [old for old in group if old.id in operands and not self._is_unchanged(old, new)]
        if inner and any(self._is_unchanged(old, new) for old in group):
            ids = {old.id for old in group}
            for old in inner:
                if not ids.isdisjoint(operands_of(old)):
                    self._doubtful.setdefault(old.id, []).append((relation, group, new))
            inner = [old for old in inner if ids.isdisjoint(operands_of(old))]
        return [old.id for old in inner]

    def provisos(self, kept: Iterable[Any], source: Index) -> Iterator[Proviso]:
        """One for each doubtful source that a reference in `kept`, entities or a root, followed."""
        for user in kept if self._doubtful else ():
            is_entity = isinstance(user, Entity)
            before = Counter(references(source[user.id] if is_entity else source.root))
            after, name = Counter(references(user)), user.id if is_entity else "the root"
            for id in filter(self._doubtful.__contains__, before):
                for fusion in list(self._doubtful[id]):
                    relation, group, new = fusion
                    if after[new.id] and (after[id] < before[id] or id == new.id):
                        self._doubtful[id].remove(fusion)
                        yield Proviso(name, id, relation, self._up_to(id, group, new), new)

    def _up_to(self, id: str, group: tuple[Any, ...], new: Any) -> tuple[Any, ...]:
        """The fusion as it would be if it ended at the source `id`."""
        others = {old.id: old for old in group}
        pending = [id, *islice((old.id for old in group if self._is_unchanged(old, new)), 1)]
        while pending:
            if (old := others.pop(pending.pop(), None)) is not None:
                pending += operands_of(old)
        return tuple(old for old in group if old.id not in others)

    def _is_held_by_a_helper(self, old: Any, parts: tuple[Any, ...], source: Index) -> bool:
        """Whether the part with the source's id comes before another that a user could take."""
        at = next((at for at, part in enumerate(parts) if part.id == old.id), None)
        if at is None or self._is_unchanged(old, parts[at]):
            return False
        uses = (use for user in (*source.users(old.id), source.root) for use in contents(user))
        return any(
            isinstance(later, use.shape.targets)
            for use in uses
            if isinstance(use, Use) and use.id == old.id and use.shape.ordered
            for later in parts[at + 1 :]
        )

    def _is_unchanged(self, old: Any, new: Any) -> bool:
        return type(old) is type(new) and _follows(old, new, self)

    @cached_property
    def _successors(self) -> defaultdict[str, set[str]]:
        successors = defaultdict(set)
        for old, new in self._pairs:
            successors[old].add(new)
        return successors

    def allows(self, old: str, new: str) -> bool:
        if old == new:
            return old not in self.usurped
        return self.usually(old) == new or new in self._successors[old]

    def descends(self, old: str, new: str) -> bool:
        return old in self._tags[new].sources if new in self._tags else old == new


def check_kept(kept: list[Entity], source: Index, following: Following) -> None:
    """Each has the id and content of an input entity, with references that follow lineage."""
    find = source.get
    changed = [new for new in kept if find(new.id) is not new]
    if usurped := following.usurped:
        changed += [new for new in kept if not usurped.isdisjoint(references(new))]
    for cls, news in by_class(changed).items():
        olds = [find(new.id) for new in news]
        if set(map(type, olds)) != {cls} or not _all_follow(cls, olds, news, following):
            for old, new in zip(olds, news, strict=True):
                if type(old) is not cls or not _follows(old, new, following):
                    raise Violation(
                        f"{new.id} {_difference(old, new, following)}, but has no lineage; "
                        "tag it with lineage=RELATION.of(...)",
                        [new.id],
                    )


def check_unmoved(kept: list[Entity], source: Index, target: Index, following: Following) -> None:
    """Without a root relation, kept entities stay in place and the root only follows lineage."""
    fix = "which needs a relation from the root type to the root type"
    if not _follows(source.root, target.root, following):
        raise Violation(f"the root {_difference(source.root, target.root, following)}, {fix}")
    remaining = iter(source)
    for entity in kept:
        if entity.id not in remaining:
            raise Violation(f"{entity.id} was reordered, {fix}", [entity.id])
    paths = {nest.path for index in (source, target) for nest in nests(index.root)}
    if kept and (len(paths) > 1 or has_nesting(source.entities) or has_nesting(target.entities)):
        before, after = source.cache(places), target.cache(places)
        for entity in kept:
            (old, old_path), (new, new_path) = before[entity.id], after[entity.id]
            if old is None or new is None:
                stayed = old is new and old_path == new_path
            else:
                same_field = old_path == new_path or type(old) is not type(new)
                stayed = same_field and following.descends(old.id, new.id)
            if not stayed:
                raise Violation(f"{entity.id} was moved, {fix}", [entity.id])


def _all_follow(cls: type, olds: Sequence[Any], news: Sequence[Any], following: Following) -> bool:
    if nesting_fields(cls):
        return all(_follows(old, new, following) for old, new in zip(olds, news, strict=True))
    if following.usurped or _maps_from_references(cls):
        return False  # the quick way would let a reference stay, or two keys become one
    expected = [rewire(old, following.usually) for old in olds]
    return encode(_list_of(cls), expected) == encode(_list_of(cls), news)


@reflected
def _list_of(cls: type[Record]) -> Many:
    return Many(tuple, Records((cls,)))


@reflected
def _maps_from_references(cls: type[Record]) -> list[str]:
    def is_one(shape: Any) -> bool:
        is_map = isinstance(shape, Many) and shape.type is FrozenMap
        return is_map and holds_references(shape.item.items[0])

    shapes = own_fields(cls).items()
    return [n for n, shape in shapes if any(map(is_one, reachable(shape, enter_entities=False)))]


def _follows(old: Any, new: Any, following: Following) -> bool:
    return not _changed_fields(old, new, following)


def _changed_fields(old: Record, new: Record, following: Following) -> list[str]:
    if old is new and not following.usurped:
        return []
    old_ids, new_ids = references(old), references(new)
    if len(old_ids) == len(new_ids) and all(map(following.allows, old_ids, new_ids)):
        chosen = iter(new_ids)  # a source that was cloned, or fused twice, leaves a choice
        expected = rewire(old, lambda _: next(chosen))
    else:
        # No entity has this id, so a reference that had to move, and cannot, never matches.
        expected = rewire(
            old, lambda id: to if following.allows(id, to := following.usually(id)) else "\0"
        )
        if len(references(expected)) < len(old_ids) and _maps_from_references(type(old)):
            return _maps_from_references(type(old))  # two keys became one, which loses a value
    nesting = nesting_fields(type(old))
    if nesting:
        expected, new = shell(expected), shell(new)
    return [
        name
        for name, shape in own_fields(type(old)).items()
        if (a := getattr(expected, name)) is not (b := getattr(new, name))
        # A shell is ill-typed where an entity was, so it cannot be encoded.
        and (rank(a) != rank(b) if name in nesting else encode(shape, a) != encode(shape, b))
    ]


def _difference(old: Any, new: Record, following: Following) -> str:
    if old is None:
        return "is new"
    if type(old) is not type(new):
        return f"changed from {type(old).__name__} to {type(new).__name__}"
    name = _changed_fields(old, new, following)[0]
    before, after = (show_value(getattr(record, name)) for record in (old, new))
    if before == after:
        return f"still has {name}={after}, though another entity took that id"
    return f"changed {name} from {before:.80} to {after:.80}"
