"""A guess, from the schema alone, at which entities can affect what a program computes."""

from __future__ import annotations

from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.schema.index import Index
from blueprinting.schema.traversal import descendants, nesting_fields, nests, references


def dead_ids(index: Index) -> set[str]:
    """Blocks that no Link leads to, and values that neither the root nor an effect depends on.

    An entity that no Ref could point to must be there for its effect.
    """
    dead, values = _unreached(index), outline.referable(type(index.root))
    used = set(references(index.root))
    top_level = [entity for nest in nests(index.root) for entity in nest.entities]
    if all(map(nesting_fields, set(map(type, top_level)))):  # functions, which may go uncalled
        called = used.union(*map(references, index.entities))
        uncalled = [f for f in top_level if issubclass(type(f), values) and f.id not in called]
        dead.update(e.id for function in uncalled if used for e in descendants(function))
    for entity in reversed(index.entities):
        if entity.id not in dead and (entity.id in used or not issubclass(type(entity), values)):
            used.update(references(entity))
        else:
            dead.add(entity.id)
    return dead


def _unreached(index: Index) -> set[str]:
    blocks = tuple(filter(nesting_fields, outline.referable(type(index.root), False)))
    unreached: set[str] = set()
    for owner in (index.root, *index.entities) if blocks else ():
        for _, members in nests(owner) if nesting_fields(type(owner)) else ():
            waiting: dict[str, Any] = {e.id: e for e in members if issubclass(type(e), blocks)}
            pending = list(waiting)[:1]
            while pending:
                if block := waiting.pop(pending.pop(), None):
                    pending += [id for e in (block, *descendants(block)) for id in references(e)]
            unreached.update(
                e.id for block in waiting.values() for e in (block, *descendants(block))
            )
    return unreached
