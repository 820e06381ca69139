"""Step 9: run every relation's invariant and claims."""

from __future__ import annotations

from typing import Any

from blueprinting.errors import ContractError, describe
from blueprinting.passes.context import RelationContext
from blueprinting.passes.contract import Contract
from blueprinting.passes.kept_entities import Proviso
from blueprinting.passes.lineage import Lineage, Matches, ids_of
from blueprinting.passes.relations import Cardinality, Relation
from blueprinting.passes.resolution import Resolution
from blueprinting.passes.violations import BrokenRelation, Violation
from blueprinting.schema.records import Entity


def check_invariants(contract: Contract, found: Resolution, context: RelationContext) -> Lineage:
    """The step's lineage, once every relation holds and every vanished entity is accepted."""
    for matches in found.matches:
        check_matches(matches, context)
    for proviso in found.provisos:
        _check_proviso(proviso, context)
    erasing = [r for r in contract.relations if r.cardinality is Cardinality.ERASED]
    return Lineage((*found.matches, *_erase(erasing, found.vanished, context)))


def check_matches(matches: Matches, context: RelationContext) -> None:
    """Raise BrokenRelation for the first instance that a predicate rejects."""
    for label, predicate in matches.relation.predicates:
        for old, new in zip(matches.olds, matches.news, strict=True):
            cause = None
            try:
                if (verdict := predicate(old, new, context)) is True:
                    continue
            except ContractError:
                raise
            except Exception as error:  # noqa: BLE001 - an exception is one way to reject
                verdict, cause = False, error
            raise _rejection(
                matches.relation, label, predicate, old, new, verdict, cause
            ) from cause


def _check_proviso(proviso: Proviso, context: RelationContext) -> None:
    user, inner, relation, sources, survivor = proviso
    try:
        check_matches(Matches(relation, [sources], [survivor]), context)
    except BrokenRelation as rejection:
        raise Violation(
            f"{user} uses {survivor.id} in place of {inner}, but has no lineage. {inner} is only "
            f"an operand within a fusion, and {relation.name} does not hold for "
            f"{_few(ids_of(sources))} alone; keep {inner} for its users, or tag them",
            [inner, survivor.id],
        ) from rejection


def _rejection(
    relation: Relation,
    label: str,
    predicate: Any,
    old: Any,
    new: Any,
    verdict: object,
    cause: Exception | None,
) -> Exception:
    if verdict is not False:
        return ContractError(
            f"{label} of {relation.name} returned {verdict!r:.60}; it must return True or False"
        )
    sources, targets = ids_of(old), ids_of(new)
    instance = f" on {_few(sources)} -> {_few(targets)}" if sources or targets else ""
    instance += f", which raised {describe(cause)}" if cause else ""
    return BrokenRelation(
        relation.name, label, predicate, instance, dict.fromkeys(sources + targets)
    )


def _few(ids: tuple[str, ...]) -> str:
    return ", ".join(ids[:4] + ("...",) * (len(ids) > 4)) or "nothing"


def _erase(
    relations: list[Relation], vanished: list[Entity], context: RelationContext
) -> list[Matches]:
    """Give each vanished entity to the first erasing relation that accepts it."""
    if not vanished:
        return []
    accepted: dict[str, list[Entity]] = {relation.name: [] for relation in relations}
    if len(relations) == 1:
        accepted[relations[0].name] = vanished
        check_matches(Matches(relations[0], vanished, [None] * len(vanished)), context)
    else:
        for entity in vanished:
            accepted[_acceptor(relations, entity, context).name].append(entity)
    return [Matches(r, olds, [None] * len(olds)) for r in relations if (olds := accepted[r.name])]


def _acceptor(relations: list[Relation], entity: Entity, context: RelationContext) -> Relation:
    rejections = []
    for relation in relations:
        if isinstance(entity, relation.source):
            try:
                check_matches(Matches(relation, [entity], [None]), context)
            except BrokenRelation as rejection:
                rejections.append(rejection)
            else:
                return relation
    raise rejections[0]
