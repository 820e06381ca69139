"""The inputs that reached something new, and which of them to vary next.

An input becomes an *entry* if it took a branch, or met a kind of rewrite, that no earlier one did.
The rarest such thing is its *goal*. Every input adds to the count of all that it reaches, and an
entry is picked in inverse proportion to the count of its goal. So effort flows to the places that
inputs seldom get to, which is where the next, deeper condition starts. An entry that has been
picked many times fades, lest one goal that nothing else can reach take all the effort. Kinds of
rewrite far outnumber branches, so each of the two groups has a fixed share.

A picked entry hands out its first input, a trimmed one in which mutations hit what matters, or a
*variant*: a descendant that still reaches the goal. Variants let small mutations add up.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from typing import Any, NamedTuple

from blueprinting.cases import Case
from blueprinting.gate.search.branches import Step
from blueprinting.gate.search.rewrites import Situation

_VARIANTS = 6
_PICKS_TO_HALVE = 100  # an entry's share
_WELL_TRODDEN = 300  # inputs that take a branch
_TRIED_OUT = 30  # inputs with a kind of rewrite that involves numbers


class Specimen(NamedTuple):
    case: Case
    size: int
    names: tuple[str, ...] = ()
    """Ids that the pass made up for it."""
    sites: Mapping[str, Situation] = {}
    """What the pass rewrote, by id."""
    is_telling: bool = False
    """Whether its results could show that those rewrites are wrong."""


@dataclass
class Entry:
    first: Specimen
    branches: list[Step]
    """The steps that it was the first to take."""
    situations: list[Any]
    """What else was new about it: steps taken more than once, and kinds of rewrite."""
    trimmed: Specimen | None = None
    variants: list[Specimen] = field(default_factory=list)
    """Descendants that still get there. Walking through them adds up small mutations."""
    picks: int = 0

    def specimen(self, random: Random) -> Specimen:
        chance = random.random()
        if self.variants and chance < (0.7 if self.first.sites else 0.5):
            return random.choice(self.variants)
        # Mutations can aim at a known focus, and a rich context is more likely to show a fault.
        return (
            self.trimmed
            if self.trimmed and chance < (0.85 if self.first.sites else 0.95)
            else self.first
        )

    def focus(self, specimen: Specimen, goal: Any) -> list[str]:
        """Of all that was rewritten in a specimen, what this entry is about."""
        if isinstance(goal, Situation):
            kinds = {goal.site}
        else:
            kinds = {each.site for each in (self.trimmed or self.first).sites.values()}
        return [id for id, each in specimen.sites.items() if each.site in kinds] or [
            *specimen.sites
        ]

    def keep(self, variant: Specimen, random: Random) -> None:
        limit = self.first.size if variant.sites else (self.trimmed or self.first).size
        is_worse = not variant.is_telling and any(each.is_telling for each in self.variants)
        limit = max(limit + 6, 30) if variant.is_telling else limit + 6
        if variant.size > limit or is_worse:
            return
        if len(self.variants) < _VARIANTS:
            self.variants.append(variant)
        else:
            self.variants[random.randrange(_VARIANTS)] = variant


class Corpus:
    def __init__(self, largest: int) -> None:
        self.entries: list[Entry] = []
        self._largest, self._hits = largest, Counter[Any]()
        self._weights: list[float] = []
        self._picks = self._rewrites = self._telling = 0

    def record(self, specimen: Specimen, steps: Set[Step], situations: Set[Any]) -> Entry | None:
        """Count what one input reached. It becomes an entry if any of that is new."""
        self._rewrites += bool(specimen.sites)
        self._telling += specimen.is_telling
        known = self._hits.keys()
        entry = Entry(specimen, sorted(steps - known), sorted(situations - known, key=repr))
        self._hits.update(steps)
        self._hits.update(situations)
        if not (entry.branches or entry.situations):
            return None
        self.entries.append(entry)
        return entry

    def offer(
        self, specimen: Specimen, reached: Set[Any], parent: Entry | None, random: Random
    ) -> None:
        """Keep an input with nothing new as a variant of its parent, or of an entry like it."""
        if specimen.is_telling and (
            alike := [e for e in self.entries if e.branches and e.first.sites]
        ):
            parent = parent or random.choice(alike)
        if parent and self.goal(parent) in reached and specimen.size <= self._largest:
            parent.keep(specimen, random)

    def goal(self, entry: Entry) -> Any:
        """The rarest thing that an entry brought."""
        return min(entry.branches or entry.situations, key=self._hits.__getitem__)

    def is_worn_out(self) -> bool:
        """Whether many rewrites were observable, and each goal was reached, or tried for, often."""
        if self._rewrites and self._telling < 2 * _WELL_TRODDEN:
            return False
        for entry in self.entries:
            goal = self.goal(entry)
            if not entry.branches and _interest(goal) <= 2:
                continue  # a rewrite without numbers shows all that it can the first time
            enough = _WELL_TRODDEN if entry.branches else _TRIED_OUT
            is_open = self._hits[goal] < enough and entry.picks < 2 * enough
            if is_open and entry.first.size <= self._largest:
                return False
        return True

    def pick(self, random: Random) -> Entry | None:
        """Mostly an entry on a seldom taken branch, since a deeper pattern starts from there."""
        if len(self._weights) != len(self.entries) or self._picks % 16 == 0:
            self._weights = list(accumulate(self._shares()))
        self._picks += 1
        if not self._weights or not self._weights[-1]:
            return None
        (entry,) = random.choices(self.entries, cum_weights=self._weights)
        entry.picks += 1
        return entry

    def _shares(self) -> list[float]:
        """Each entry's part of the effort."""
        promises = list(map(self._promise, self.entries))
        # Dividing by a smaller total gives branches half as much again as the other entries get.
        totals = {False: 1e-9, True: 1e-9}
        for entry, promise in zip(self.entries, promises, strict=True):
            totals[bool(entry.branches)] += promise / (1.5 if entry.branches else 1)
        return [p / totals[bool(e.branches)] for e, p in zip(self.entries, promises, strict=True)]

    def _promise(self, entry: Entry) -> float:
        if entry.first.size > self._largest:
            return 0.0
        goal = self.goal(entry)
        return 1 / self._hits[goal] / (1 + entry.picks / _PICKS_TO_HALVE) * _interest(goal)


def _interest(goal: Any) -> float:
    """Rewrites of numbers go wrong at edge values. One operand used twice hides a swap."""
    if not isinstance(goal, Situation):
        return 1.0
    return (6.0 if goal.has_numbers else 1.0) * (0.3 if goal.is_degenerate else 1.0)
