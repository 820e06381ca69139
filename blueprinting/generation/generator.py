"""Valid programs of one schema: draft, repair, verify."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from random import Random
from typing import Literal, TypeVar, cast

from blueprinting.adapters.interface import Hints
from blueprinting.errors import GenerationError, describe
from blueprinting.generation import outline
from blueprinting.generation.draft import Draft
from blueprinting.generation.drafting import Drafter
from blueprinting.generation.mix import CARELESS, Mix
from blueprinting.generation.mutation import MutatingSweep, renamed
from blueprinting.generation.repair import Lore, Sweep
from blueprinting.generation.scalars import DeadEnd
from blueprinting.schema.index import Index
from blueprinting.schema.records import IR, Entity, Record
from blueprinting.schema.shapes import Shape, own_fields, record_shape
from blueprinting.schema.traversal import descendants, is_entity_list
from blueprinting.schema.typecheck import fits
from blueprinting.schema.verifier import find_problems, has_rules

R = TypeVar("R", bound=Record)

_SWEEPS = 6
_CALIBRATION_TRIES = 200
_CALIBRATION_ROUNDS, _CALIBRATION_SIZES = 4, (1, 2, 4, 8, 8, 12, 16, 16, 24, 24)


class Generator:
    """Once calibrated, which is deterministic, it is a pure function of the `Random` given."""

    def __init__(self, ir_type: type[IR]) -> None:
        self._root = ir_type
        self._variants = outline.variants(record_shape(ir_type))
        self._entities = [cls for cls in self._variants if issubclass(cls, Entity)]
        self._needs_sweep = any(
            has_rules(cls) or outline.has_links(cls) for cls in (ir_type, *self._entities)
        )
        self._weights = dict.fromkeys(self._variants[1:], 1.0)
        self._inward: set[type] = set()
        self._lore = Lore()

    def generate(self, random: Random, size: int) -> IR:
        seeds = self._seeds
        for attempt in range(4):
            mix = Mix.drawn(random, self._weights)
            if (program := self._attempt(random, mix, size * 2 // (2 + attempt))) is not None:
                return program
        program = random.choice(seeds)  # the rules are hard to meet afresh, so walk from a success
        for _ in range(size):
            varied = self.mutate(program, random, Hints())
            program = (varied and self._valid(varied)) or program
        return program

    def mutate(self, program: IR, random: Random, hints: Hints) -> IR | None:
        self._seeds  # noqa: B018 - calibrate first, or the result would depend on what ran before
        if hints.names and random.random() < 0.08:
            ids, name = [entity.id for entity in descendants(program)], random.choice(hints.names)
            if ids and name not in ids:
                return self._valid(renamed(program, {random.choice(ids): name}))
        mix = replace(Mix.drawn(random, self._weights), liveness=0.5, repeats=0.2, slack=CARELESS)
        mix.edginess = random.choice((0.1, 0.3, 0.6))
        mix.reuse = random.choice((0.1, 0.4))
        drafter = self._drafter(random, mix, hints)
        draft = Draft.copy_of(program)
        try:
            MutatingSweep(draft, drafter, self._lore, hints.focus).run()
        except DeadEnd:
            return None
        if not self._needs_sweep:
            return cast(IR, draft.root)
        return self._valid(draft.root) or self._repaired(draft, drafter, 2)

    def large_families(self) -> dict[str, Callable[[int], IR]]:
        """Deep and wide programs for each list that can hold them, and chains of one class."""
        families: dict[str, Callable[[int], IR]] = {}
        sites = [
            (name, shape)
            for cls in (self._root, *self._entities)
            for name, shape in own_fields(cls).items()
            if is_entity_list(shape) and outline.growing_fields(cls)[name]
        ]
        for name, site in dict(reversed(sites[:4])).items():
            families[f"deep {name}"] = partial(self._large, site, "deep", {})
            if outline.holds_containers(site):
                continue
            families[f"wide {name}"] = partial(self._large, site, "wide", {})
            users = list(filter(outline.has_operands, outline.child_variants(site)))
            for cls in [c for c in users if _can_chain(c)][: 8 * (len(users) > 1)]:
                only = {other: 0.001 for other in users if other is not cls}
                families[f"chain of {cls.__name__}"] = partial(self._large, site, "deep", only)
        return families or {"large": partial(self._large, None, "wide", {})}

    def _large(
        self,
        site: Shape | None,
        style: Literal["deep", "wide"],
        weights: dict[type, float],
        size: int,
    ) -> IR:
        # The same seed at each size, so that two sizes differ in nothing else.
        leaves = {c: 0.2 for c in self._entities if style == "deep" and not outline.has_operands(c)}
        mix = Mix(
            leaves | weights,
            twins=0.1 * (style == "wide"),
            loops=0.0,
            reuse=0.1,
            edginess=0,
            style=style,
        )
        for seed in range(2 if self._seeds else 0):
            program = self._attempt(Random(seed), mix, size, site)
            if program is not None and len(descendants(program)) > size // 4:
                return program
        raise self._failure(f"of {size} entities")

    @cached_property
    def _seeds(self) -> list[IR]:
        """Calibrate: raise the weight of the variants that the rules make rare."""
        random, seeds = Random(0), list[IR]()
        usual_tries, self._lore.tries = self._lore.tries, _CALIBRATION_TRIES
        for round in range(_CALIBRATION_ROUNDS if self._needs_sweep else 1):
            mix = Mix(self._weights, reuse=0.5, edginess=0.05, reach=0.1)
            made = [self._attempt(random, mix, size) for size in _CALIBRATION_SIZES]
            for seed in filter(None, made):
                seeds.append(seed)
                self._lore.exemplars.learn(Index(seed))
            counts = Counter(type(entity) for seed in seeds for entity in descendants(seed))
            if round == 1:
                self._inward = {cls for cls in self._entities if not counts[cls]}
            if self._needs_sweep:
                self._rebalance(counts)
        self._lore.tries = usual_tries
        for attempt in range(0 if seeds else 400):
            if lucky := self._attempt(random, Mix.drawn(random, self._weights), attempt % 7):
                return [lucky]
        if not seeds:
            raise self._failure("at all")
        return seeds

    def _rebalance(self, counts: Counter[type]) -> None:
        for cls in (self._root, *self._entities):
            for shape in own_fields(cls).values():
                peers = list(filter(outline.has_operands, outline.child_variants(shape)))
                mean = sum(counts[peer] for peer in peers) / max(1, len(peers))
                for peer in peers if is_entity_list(shape) else ():
                    correction = ((mean + 1) / (counts[peer] + 1)) ** 0.5
                    self._weights[peer] = min(4.0, max(0.5, self._weights[peer] * correction))

    def _drafter(self, random: Random, mix: Mix, hints: Hints | None = None) -> Drafter:
        drafter = Drafter(self._root, random, mix, hints.constants if hints else ())
        drafter.inward = self._inward
        return drafter

    def _attempt(self, random: Random, mix: Mix, size: int, bulk: Shape | None = None) -> IR | None:
        drafter = self._drafter(random, mix)
        drafter.bulk = bulk
        try:
            program: IR = drafter.record(self._root, size)
        except DeadEnd as error:
            self._lore.rejections[self._root, str(error)] += 1
            return None
        if not self._needs_sweep:
            return program
        drafter.bulk = None
        return self._repaired(Draft(program), drafter, _SWEEPS, enliven=not mix.style)

    def _repaired(
        self, draft: Draft, drafter: Drafter, sweeps: int, *, enliven: bool = False
    ) -> IR | None:
        blamed: set[str] = set()
        for number in range(sweeps):
            if number or not enliven:
                draft.reindex()
            sweep = Sweep(draft, drafter, self._lore, enliven=enliven and not number)
            sweep.suspects = blamed
            try:
                sweep.run()
            except DeadEnd:
                return None
            if not (blamed := sweep.blamed) and (program := self._valid(draft.root)):
                return program
        return None

    def _valid(self, program: IR) -> IR | None:
        if not fits(record_shape(self._root), program):
            return None
        index = Index(program)
        try:
            problems = find_problems(index)
        except Exception as error:  # noqa: BLE001 - a rule that trips over a program has refused it
            self._lore.rejections[self._root, f"problems raised {describe(error)}"] += 1
            return None
        for entity, message in problems[:1]:
            self._lore.rejections[type(index.get(entity or "", program)), message] += 1
        return None if problems else program

    def _failure(self, extent: str) -> GenerationError:
        # Messages that differ only in ids and numbers come from one rule.
        rules: Counter[tuple[type, str]] = Counter()
        examples = {}
        for (cls, message), count in self._lore.rejections.items():
            rules[rule := (cls, re.sub(r"\w*\d+", "", message))] += count
            examples[rule] = message
        reasons = "; ".join(
            f"{rule[0].__name__}: {examples[rule]}" for rule, _ in rules.most_common(3)
        )
        name = self._root.__name__
        return GenerationError(
            f"cannot generate a valid {name} {extent} from its schema. Most often rejected by "
            f"{reasons or 'its size'}. Tighten the field types, or supply inputs: "
            f"--bp-corpus FILES, a blueprinting_strategy hook, or a pass that produces a {name}"
        )


def _can_chain(cls: type) -> bool:
    return any(s.ordered and issubclass(cls, s.targets) for s in outline.reference_shapes(cls))


def generate_record(record_type: type[R], random: Random) -> R:
    """A record outside any IR, such as a binding. Its numbers are small: they are often counts."""
    for _ in range(200):
        try:
            mix = Mix(reuse=0.3, edginess=0.2, modest=True)
            return cast(R, Drafter(record_type, random, mix).draw(record_shape(record_type), 3))
        except DeadEnd as error:
            cause = error
    raise GenerationError(
        f"cannot generate a {record_type.__name__}: {cause}. Supply a blueprinting_strategy hook"
    )
