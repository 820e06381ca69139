"""What the generator learns about the rules of a schema, from the programs that met them."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.exemplars import Exemplars
from blueprinting.schema.index import Index, places
from blueprinting.schema.reflection import own_fields
from blueprinting.schema.shapes import Records, Shape
from blueprinting.schema.traversal import is_entity_list, nesting_fields


@dataclass
class Calibration:
    weights: dict[type, float] = field(default_factory=dict)
    exemplars: Exemplars = field(default_factory=Exemplars)
    endings: dict[Shape, tuple[Records, Records]] = field(default_factory=dict)
    """For a list that must end in a terminator: the classes of its body, and of its end."""
    inward: set[type] = field(default_factory=set)
    """Classes that make sense only with a Ref to an entity around them."""
    rejections: Counter[tuple[type, str]] = field(default_factory=Counter)
    tripped: list[Any] = field(default_factory=list)
    """Copies of drafts on which a rule raised. Most are simply unfinished."""
    is_lenient: bool = False
    """Whether a rule that raises counts as silent, so that repair leaves its trigger in place."""
    tries: int = 24
    """Changes to one entity, before it is given up."""
    steady: set[object] = field(default_factory=lambda: {places})
    """What rules cache and an edit to one operation never changes, such as dominators."""
    watched: Counter[object] | None = field(default_factory=Counter)

    def watch(self, index: Index, forgotten: dict[Any, Any]) -> None:
        """While calibrating, see whether an edit changed what had been cached."""
        if self.watched is None:
            return
        for derive in forgotten.keys() - self.steady:
            if self.watched[derive] >= 0:
                try:
                    is_same = bool(index.cache(derive) == forgotten[derive])
                except Exception:  # noqa: BLE001 - then it cannot be relied on
                    is_same = False
                self.watched[derive] = self.watched[derive] + 1 if is_same else -1
                if self.watched[derive] > 100:
                    self.steady.add(derive)

    def study(self, programs: Sequence[Index]) -> None:
        lists: defaultdict[Shape, list[Any]] = defaultdict(list)
        for owner in (record for index in programs for record in (index.root, *index.entities)):
            for name, shape in nesting_fields(type(owner)).items():
                if is_entity_list(shape):
                    lists[shape].append(getattr(owner, name))
        for shape, examples in lists.items():
            self._find_ending(shape, examples)
            self._rebalance(shape, Counter(type(e) for example in examples for e in example))

    def _find_ending(self, shape: Shape, examples: list[Any]) -> None:
        inside = {type(entity) for example in examples for entity in example[:-1]}
        last = {type(example[-1]) for example in examples if example}
        if (
            all(examples)
            and inside.isdisjoint(last)
            and sum(map(len, examples)) > len(examples) + 10
        ):
            classes = outline.child_variants(shape)
            # One that has not been seen yet ends a list if it branches.
            ends = [
                c
                for c in classes
                if c in last
                or (c not in inside and outline.has_links(c) and not _is_value(c, classes))
            ]
            self.endings[shape] = (
                Records(tuple(c for c in classes if c not in ends)),
                Records(tuple(ends)),
            )

    def _rebalance(self, shape: Shape, counts: Counter[type]) -> None:
        """Raise the weight of the variants that the rules make rare."""
        peers = [c for c in outline.child_variants(shape) if outline.reference_shapes(c)]
        shares = {cls: counts[cls] / fair_share(cls) + 1 for cls in peers}
        for cls, share in shares.items():
            weight = self.weights[cls] * (sum(shares.values()) / len(shares) / share) ** 0.5
            self.weights[cls] = fair_share(cls) * min(4.0, max(0.7, weight / fair_share(cls)))


def _is_value(cls: type, classes: Sequence[type]) -> bool:
    shapes = (shape for other in classes for shape in outline.reference_shapes(other))
    return any(shape.ordered and issubclass(cls, shape.targets) for shape in shapes)


def fair_share(cls: type[Any]) -> float:
    """More for a class with many opcodes, and less for one that brings others with it."""
    literals = [own_fields(cls)[name] for name in outline.literal_fields(cls)[:1]]
    opcodes = len(literals[0].values) if literals and outline.has_operands(cls) else 1  # type: ignore[union-attr]
    return (0.7 if nesting_fields(cls) else 1.0) * float(opcodes**0.5)
