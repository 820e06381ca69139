"""Step 7: account for every entity on both sides of a pass.

Each output entity either carries a tag or claims to be kept. The tags are sorted by relation, and
grouped as its cardinality demands, which gives the (old, new) pairs that step 9 hands to the
invariants. Those pairs also say where a reference may now point, and against that the untagged
entities are held: each must equal the input entity of its id, but for references that follow a
replacement (`kept_entities.py`). An input entity that is now neither kept nor cited has vanished.
Only its type is checked here; an erasing relation must accept it in step 9.

Most entities are the very same object on both sides, and cost one look-up each.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from blueprinting.passes.contract import Contract
from blueprinting.passes.kept_entities import Following, Proviso, check_kept, check_unmoved
from blueprinting.passes.lineage import Matches
from blueprinting.passes.relations import Cardinality, Relation
from blueprinting.passes.violations import Violation
from blueprinting.schema.index import Index
from blueprinting.schema.records import Entity, Tag
from blueprinting.schema.traversal import descendants, has_nesting

_ONE_SOURCE = (Cardinality.ONE_TO_ONE, Cardinality.DECOMPOSITION)
_MANY_TARGETS = (Cardinality.DECOMPOSITION, Cardinality.MANY_TO_MANY)


class Targets(dict[str, tuple[Any, ...]]):
    """What each source entity became. Those that were only kept are looked up on demand."""

    def __init__(self, source: Index, target: Index, tags: dict[str, Tag]) -> None:
        self._source, self._target, self._tags = source, target, tags
        self._filled = False

    def __missing__(self, id: str) -> tuple[Any, ...]:
        if not self._filled:
            self._filled = True
            self.update(self._of_cited())
            return self[id]
        if id not in self._source:
            raise KeyError(f"{id!r} is not an entity of the input")
        return (self._target[id],) if id in self._target and id not in self._tags else ()

    def _of_cited(self) -> dict[str, tuple[Any, ...]]:
        target, tags = self._target, self._tags
        alone = {id: (target[made],) for made, tag in tags.items() for id in tag.sources}
        citations = sum([len(tag.sources) for tag in tags.values()])
        if len(alone) == citations and all(id in tags or id not in target for id in alone):
            return alone
        became = defaultdict(list)
        for made, entity in target.items():
            for id in dict.fromkeys(tags[made].sources) if made in tags else (made,):
                became[id].append(entity)
        return {id: tuple(became[id]) for id in alone}


@dataclass(frozen=True)
class Resolution:
    matches: list[Matches]
    vanished: list[Entity]
    """The outermost entities that an erasing relation has yet to accept."""
    targets: Targets
    provisos: list[Proviso]


def resolve(contract: Contract, source: Index, target: Index, tags: dict[str, Tag]) -> Resolution:
    matches = [_match(*group, source, target) for group in _by_relation(contract, tags)]
    cited = {id for tag in tags.values() for id in tag.sources}
    kept = [entity for entity in target.entities if entity.id not in tags]
    following = Following(matches, source, tags)
    is_same_ir = type(source.root) is type(target.root)
    if kept or is_same_ir:  # a lowering that tags everything has no reference to follow
        following.exclude_mere_parts(matches, source)
    check_kept(kept, source, following)

    roots = [r for r in contract.relations if r.cardinality is Cardinality.ROOT]
    matches += [Matches(relation, [source.root], [target.root]) for relation in roots]
    if not roots and is_same_ir:
        check_unmoved(kept, source, target, following)
    followers = [*kept, target.root] if not roots and is_same_ir else kept
    provisos = list(following.provisos(followers, source))

    vanished = _outermost(
        [e for id, e in source.items() if id not in cited and (id not in target or id in tags)]
    )
    erasable = tuple(
        cls for r in contract.relations if r.cardinality is Cardinality.ERASED for cls in r.source
    )
    if lost := [entity for entity in vanished if not isinstance(entity, erasable)]:
        raise Violation(
            f"{_named(lost[0])} vanished; keep it, cite it in a lineage tag, or declare a relation "
            f"with source={type(lost[0]).__name__}, target=None",
            (entity.id for entity in lost),
        )
    return Resolution(matches, vanished, Targets(source, target, tags), provisos)


def _by_relation(
    contract: Contract, tags: dict[str, Tag]
) -> Iterable[tuple[Relation, dict[str, Tag]]]:
    names = {tag.relation for tag in tags.values()}
    for name in sorted(names - {relation.name for relation in contract.relations}):
        raise Violation(
            f"it tagged an entity with the relation {name}; add that to relations=[...]",
            (id for id, tag in tags.items() if tag.relation == name),
        )
    if len(names) == 1:
        return [(relation, tags) for relation in contract.relations if relation.name in names]
    groups: dict[str, dict[str, Tag]] = {name: {} for name in names}
    for id, tag in tags.items():
        groups[tag.relation][id] = tag
    return [(r, groups[r.name]) for r in contract.relations if r.name in names]


def _match(relation: Relation, tags: dict[str, Tag], source: Index, target: Index) -> Matches:
    cardinality = relation.cardinality
    news: Sequence[Any] = [target[id] for id in tags]
    cites = [tag.sources for tag in tags.values()]
    _check_maker(relation, tags)
    _check_counts(relation, tags, set(map(len, cites)))
    _check_types(relation, news, relation.target, "made")
    if cardinality is Cardinality.GENERATED:
        return Matches(relation, [None] * len(news), news)

    if cardinality in _MANY_TARGETS:
        parts: defaultdict[tuple[str, ...], list[Entity]] = defaultdict(list)
        spelling: dict[frozenset[str], tuple[str, ...]] = {}
        for ids, new in zip(cites, news, strict=True):
            parts[ids if len(ids) == 1 else spelling.setdefault(frozenset(ids), ids)].append(new)
        cites, news = list(parts), list(map(tuple, parts.values()))
    elif len(set(cites)) < len(cites):
        ((ids, count),) = Counter(cites).most_common(1)
        raise Violation(
            f"{relation.name} made {count} entities from {', '.join(ids)}, but has a single "
            "target; declare target=tuple[..., ...]",
            ids,
        )

    try:
        cited = [source[id] for ids in cites for id in ids]
    except KeyError as error:
        id = error.args[0]
        raise Violation(f"{relation.name} cites {id!r}, which is not in the input", [id]) from None
    _check_types(relation, cited, relation.source, "cites")
    if cardinality in _ONE_SOURCE:
        return Matches(relation, cited, news)
    return Matches(relation, [tuple([source[id] for id in ids]) for ids in cites], news)


def _check_maker(relation: Relation, tags: dict[str, Tag]) -> None:
    """Or the invariant that the author wrote for this tag would never be asked."""
    for kind in {type(tag) for tag in tags.values()}:
        if kind.made_by is not None and kind.made_by != relation:
            raise Violation(
                f"it tagged an entity with a relation named {relation.name}, but declares another "
                "of that name; list the one that it uses in relations=[...]",
                (id for id, tag in tags.items() if type(tag) is kind),
            )


def _check_counts(relation: Relation, tags: dict[str, Tag], counts: set[int]) -> None:
    if relation.cardinality in (Cardinality.ERASED, Cardinality.ROOT):
        raise Violation(
            f"{relation.name} has no target entities, so nothing can be tagged with it", tags
        )
    if relation.cardinality is Cardinality.GENERATED:
        wrong, needed = counts - {0}, "no source"
    elif relation.cardinality in _ONE_SOURCE:
        wrong, needed = counts - {1}, "exactly one source"
    else:
        wrong, needed = counts & {0}, "at least one source"
    if wrong:
        culprits = [id for id, tag in tags.items() if len(tag.sources) in wrong]
        count = len(tags[culprits[0]].sources)
        raise Violation(
            f"{relation.name} takes {needed}, but {culprits[0]} cites {count}", culprits
        )


def _check_types(
    relation: Relation, entities: Sequence[Entity], allowed: tuple[type, ...], verb: str
) -> None:
    if not all(issubclass(cls, allowed) for cls in set(map(type, entities))):
        wrong = [entity for entity in entities if not isinstance(entity, allowed)]
        raise Violation(
            f"{relation.name} {verb} {_named(wrong[0])}, but is declared for "
            f"{' | '.join(cls.__name__ for cls in allowed)}",
            (entity.id for entity in wrong),
        )


def _outermost(entities: list[Entity]) -> list[Entity]:
    if not has_nesting(entities):
        return entities
    outermost, covered = [], set[str]()
    for entity in entities:
        if entity.id not in covered:
            outermost.append(entity)
            covered.update(inner.id for inner in descendants(entity))
    return outermost


def _named(entity: Entity) -> str:
    return f"the {type(entity).__name__} {entity.id}"
