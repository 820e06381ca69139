"""Valid programs of one schema: draft, repair, verify."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from random import Random
from typing import Any, Literal, TypeVar, cast

from blueprinting.errors import BrokenRule, GenerationError
from blueprinting.fuzzing import pumping
from blueprinting.fuzzing.drafting import outline
from blueprinting.fuzzing.drafting.building import DeadEnd
from blueprinting.fuzzing.drafting.calibration import Calibration, fair_share
from blueprinting.fuzzing.drafting.drafter import Drafter
from blueprinting.fuzzing.drafting.mix import CARELESS, Mix
from blueprinting.fuzzing.mutation.edits import renamed
from blueprinting.fuzzing.mutation.mutating_sweep import MutatingSweep
from blueprinting.fuzzing.repair.draft import Draft
from blueprinting.fuzzing.repair.sweep import Sweep
from blueprinting.fuzzing.toolkit.space import Hints
from blueprinting.schema.index import Index
from blueprinting.schema.records import IR, Entity, Record
from blueprinting.schema.reflection import concrete, own_fields, record_shape
from blueprinting.schema.shapes import Shape
from blueprinting.schema.traversal import (
    descendants,
    is_entity_list,
    map_entities,
    nesting_fields,
    references,
)
from blueprinting.schema.typecheck import fits
from blueprinting.schema.verifier import find_problems, has_rules

R = TypeVar("R", bound=Record)

_Style = Literal["deep", "wide"]

_SWEEPS = 6
_LARGEST_RULE_BREAKER, _DRAFTS_TO_FINISH = 400, 40
_CALIBRATION_TRIES = 100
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
        self._calibration = self._uncalibrated()
        self._rule_breaker: IR | None = None
        self._surplus = 1.0
        """How much larger a draft must be than what is to remain of it."""

    def _uncalibrated(self) -> Calibration:
        return Calibration({cls: fair_share(cls) for cls in self._variants[1:]})

    def generate(self, random: Random, size: int) -> IR:
        if not (seeds := self._seeds):
            raise self._failure("at all")
        for attempt in range(4):
            mix = Mix.drawn(random, self._calibration.weights)
            if (
                program := self._attempt(random, mix, int(size * self._surplus * 2 / (2 + attempt)))
            ) is not None:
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
        mix = replace(
            Mix.drawn(random, self._calibration.weights), liveness=0.5, repeats=0.2, slack=CARELESS
        )
        mix.edginess = random.choice((0.1, 0.3, 0.6))
        mix.numbers = (
            random.choice((mix.numbers, None, None, "extreme", "extreme", "confusable"))
            if hints.focus
            else mix.numbers
        )
        mix.reuse = random.choice((0.1, 0.4))
        drafter = Drafter(self._root, random, mix, hints.constants, self._calibration)
        draft = Draft.copy_of(program, self._calibration)
        try:
            MutatingSweep(draft, drafter, hints.focus).run()
        except DeadEnd:
            return None
        if not self._needs_sweep:
            return cast(IR, draft.root)
        return self._valid(draft.root) or self._repaired(draft, drafter, 2)

    def rule_breaker(self) -> IR | None:
        """A program on which a rule raises though no rule objects, if any draft came near one.

        Repair takes an exception for a complaint, and so removes its cause. Here the drafts that
        raised are finished with the cause left in.
        """
        random, calibration = Random(0), self._calibration
        drafts, calibration.is_lenient = calibration.tripped[:], True
        try:
            for root in random.sample(drafts, min(len(drafts), _DRAFTS_TO_FINISH)):
                if self._rule_breaker is None and not self._valid(root):
                    drafter = Drafter(self._root, random, Mix(), (), calibration)
                    self._repaired(Draft.copy_of(root, calibration), drafter, 2)
        finally:
            calibration.is_lenient = False
        return self._rule_breaker

    def large_families(self) -> dict[str, Callable[[int], IR]]:
        """Deep and wide programs for each list that can hold them, and chains of one class."""
        families: dict[str, Callable[[int], IR]] = {}
        sites = [
            (name, shape)
            for cls in (self._root, *self._entities)
            for name, shape in own_fields(cls).items()
            if is_entity_list(shape) and outline.growing_fields(cls)[name] and _is_unbounded(shape)
        ]
        for name, site in dict(reversed(sites[:4])).items():
            families[f"deep {name}"] = partial(self._large, site, "deep", {})
            if outline.holds_containers(site):
                continue
            families[f"wide {name}"] = partial(self._large, site, "wide", {})
            for cls in list(filter(_can_chain, outline.child_variants(site)))[:8]:
                families[f"chain of {cls.__name__}"] = partial(self._chain, site, cls)
        if not families and (forking := self._forking()):
            families["large"] = partial(self._large, None, "wide", forking)
        return families

    def _forking(self) -> dict[type, float]:
        """A tree gets large by branching, since it may nest only so deep."""
        return {cls: 8.0 for cls in self._variants if len(outline.growing_fields(cls)) > 1}

    def _chain(self, site: Shape, cls: type, size: int) -> IR:
        """Pumped if that can be done: where operands must agree, repair breaks a drafted chain."""
        chain: IR | None = pumping.pumped(pumping.chains(self._seeds, cls), size, self._valid)
        users = filter(outline.has_operands, outline.child_variants(site))
        return chain or self._large(site, "deep", {c: 0.001 for c in users if c is not cls}, size)

    def _large(
        self, site: Shape | None, style: _Style, weights: dict[type, float], size: int
    ) -> IR:
        return self._drafted_large(site, style, weights, size) or self._repeated(site, size)

    def _repeated(self, site: Shape | None, size: int) -> IR:
        pumps = pumping.repetitions(self._seeds, site) if site else pumping.forks(self._seeds)
        program: IR | None = pumping.pumped(pumps, size, self._valid)
        if program is None:
            raise self._failure(f"of {size} entities")
        return program

    def _drafted_large(
        self, site: Shape | None, style: _Style, weights: dict[type, float], size: int
    ) -> IR | None:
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
        for seed in range((5 if size < 1000 else 2) if self._seeds else 0):
            program = self._attempt(Random(seed), mix, size, site)
            if program is not None and len(descendants(program)) > size // 4:
                return program
        return None

    @cached_property
    def _seeds(self) -> list[IR]:
        """Calibrate: learn from a few rounds of programs, and keep them to fall back on."""
        self._calibration = self._uncalibrated()  # an earlier attempt may have run out of time
        random, calibration, studied = Random(0), self._calibration, list[Index]()
        usual_tries, calibration.tries = calibration.tries, _CALIBRATION_TRIES
        for round in range(_CALIBRATION_ROUNDS if self._needs_sweep else 1):
            mix = Mix(calibration.weights, reuse=0.5, edginess=0.05, reach=0.1)
            made = [
                Index(p) for size in _CALIBRATION_SIZES if (p := self._attempt(random, mix, size))
            ]
            studied += made
            for index in made:
                calibration.exemplars.learn(index)
            if round == 1:
                unseen = set(self._entities) - {type(e) for i in studied for e in i.entities}
                calibration.inward = set(filter(_can_be_inside_its_operand, unseen))
            if self._needs_sweep:
                calibration.study(studied)
        calibration.tries, calibration.watched = usual_tries, None
        if self._entities:
            shortfall = sum(_CALIBRATION_SIZES) / max(1, sum(map(len, made)))
            self._surplus = min(2.5, shortfall) if shortfall > 1.2 else 1.0
        for attempt in range(0 if studied else 400):
            if lucky := self._attempt(random, Mix.drawn(random, calibration.weights), attempt % 7):
                return [lucky]
        return [index.root for index in studied]

    def _attempt(self, random: Random, mix: Mix, size: int, bulk: Shape | None = None) -> IR | None:
        drafter = Drafter(self._root, random, mix, (), self._calibration)
        drafter.bulk, drafter.provides = bulk, self._needs_sweep
        try:
            program: IR = drafter.record(self._root, size)
        except DeadEnd as error:
            self._calibration.rejections[self._root, str(error)] += 1
            return None
        if not self._needs_sweep:
            return program
        drafter.bulk = None
        valid = self._repaired(
            Draft(program, self._calibration), drafter, _SWEEPS, enliven=not mix.style
        )
        if valid is None or not drafter.provisions:
            return valid
        spare = drafter.provisions - {
            id for e in (valid, *descendants(valid)) for id in references(e)
        }
        return (
            self._valid(map_entities(valid, lambda es: [e for e in es if e.id not in spare]))
            or valid
        )

    def _repaired(
        self, draft: Draft, drafter: Drafter, sweeps: int, *, enliven: bool = False
    ) -> IR | None:
        blamed: set[str] = set()
        for number in range(sweeps):
            if number or not enliven:
                draft.reindex()
            sweep = Sweep(draft, drafter, enliven=enliven and not number)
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
        except BrokenRule as error:
            self._calibration.rejections[self._root, str(error)] += 1
            if self._rule_breaker is None and len(index) < _LARGEST_RULE_BREAKER:
                self._rule_breaker = Draft.copy_of(program, self._calibration).root
            return None
        for entity, message in problems[:1]:
            self._calibration.rejections[type(index.get(entity or "", program)), message] += 1
        return None if problems else program

    def _failure(self, extent: str) -> GenerationError:
        # Messages that differ only in ids and numbers come from one rule.
        rules: Counter[tuple[type, str]] = Counter()
        examples = {}
        for (cls, message), count in self._calibration.rejections.items():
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


def _is_unbounded(shape: Any) -> bool:
    return outline.lengths(shape)[1] >= 3200


def _can_chain(cls: type) -> bool:
    return any(s.ordered and issubclass(cls, s.targets) for s in outline.reference_shapes(cls))


def _can_be_inside_its_operand(cls: type) -> bool:
    targets = (target for s in outline.reference_shapes(cls) if s.ordered for target in s.targets)
    classes = (
        c for target in targets if target is not Entity for c in concrete(record_shape(target))
    )
    return any(cls in outline.variants(f) for c in classes for f in nesting_fields(c).values())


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
