"""The inputs that reached something new, and which of them to vary next."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from random import Random

from blueprinting.cases import Case
from pytest_blueprinting.search.tracing import Feature


@dataclass
class Entry:
    case: Case
    size: int
    novelty: frozenset[Feature]
    """What it was the first to reach."""
    names: tuple[str, ...]
    """Ids that the pass made up for it."""
    changed: bool
    trimmed: Case | None = None
    picks: int = 0


class Corpus:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self.hits: Counter[Feature] = Counter()
        self._weights: list[float] = []
        self._picks = 0

    def record(self, features: set[Feature]) -> frozenset[Feature]:
        """Count what one input reached, and return what none had before."""
        novelty = frozenset(features.difference(self.hits))
        self.hits.update(features)
        return novelty

    def rarest(self, entry: Entry) -> Feature:
        return min(entry.novelty, key=lambda feature: (self.hits[feature], feature))

    def pick(self, random: Random, largest: int) -> Entry | None:
        """Mostly an entry on a seldom taken branch, since a deeper pattern starts from there."""
        if len(self._weights) != len(self.entries) or self._picks % 32 == 0:
            self._weights = [self._promise(e) * (e.size <= largest) for e in self.entries]
        self._picks += 1
        if not any(self._weights):
            return None
        (entry,) = random.choices(self.entries, self._weights)
        entry.picks += 1
        return entry

    def _promise(self, entry: Entry) -> float:
        is_new_branch = any(not repeated for _, _, repeated in entry.novelty)
        rarity: float = self.hits[self.rarest(entry)] ** -1.0
        # One that has been varied often without becoming common is no longer a good bet.
        return rarity * (1 if is_new_branch else 0.1) / (1 + entry.picks / 200)
