"""The stream of inputs for one pass, steered by what each one reaches."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from functools import partial
from random import Random
from typing import Any

from blueprinting.cases import Case
from blueprinting.errors import GenerationError
from blueprinting.frames import is_users
from blueprinting.fuzzing.drafting.liveness import dead_ids
from blueprinting.fuzzing.reducer import is_valid, pin
from blueprinting.fuzzing.toolkit.space import Hints
from blueprinting.gate.search import rewrites, stored_inputs
from blueprinting.gate.search.branches import Tracer
from blueprinting.gate.search.corpus import Corpus, Entry, Specimen
from blueprinting.gate.search.sources import TIMEOUTS_TO_MAKE, Sources, as_case
from blueprinting.gate.trials.failures import reduce_case
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Trial
from blueprinting.gate.verdicts.outcomes import MOST_INPUTS
from blueprinting.gate.workers.watchdog import Hang, time_limit
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.session import Session
from blueprinting.schema.index import Index
from blueprinting.schema.traversal import references

_SIZES = (3, 6, 4, 10, 8, 14, 2, 20, 6, 12, 8, 30, 5, 10, 16, 40)

# A default run is measured in inputs and entities, never in time, so that it is always the same.
_FEWEST, _USUAL = 40, 1000
_AFTER_A_FAILURE = 250  # the pass must be fixed and gated again anyway, so answer soon
_ENTITIES_AN_INPUT = 25
_LARGEST_TO_VARY = 400


class Inputs:
    def __init__(self, subject: Subject, note: Callable[[str], None], attempt: int = 0) -> None:
        settings = subject.settings
        self._subject, self._note, self._cost = subject, note, subject.effort.cost
        self._sources, self.corpus = Sources(subject), Corpus(_LARGEST_TO_VARY)
        self._tracer = Tracer(self._steers)
        self._stored = (
            stored_inputs.load(subject, stored_inputs.CORPUS, note) if settings.fuzz else []
        )
        # Fuzzing again must not repeat itself, even if the last run added nothing to the corpus.
        salt = time.time_ns() if settings.fuzz else attempt
        self._random = Random(f"{subject.name} {settings.seed} {salt}")
        self._seen: set[tuple[str, Session]] = set()
        self._outputs: list[Case] = []
        self._generated = self._work = 0
        self._is_saved_failure = False
        self._can_mutate: bool | None = None
        self._parent: Entry | None = None
        self._unused = {relation.name: relation for relation in subject.contract.relations}
        self.has_failed = False
        self.shortage = ""
        """Why no input could be generated, if none could."""
        self.broken_strategy: str | None = None
        """What is wrong with the user's strategy, once the stream has ended."""

    def stream(self, deadline: float | None) -> Iterator[Case]:
        """The caller runs each input `around_run`, and then reports it to `learn`."""
        subject, settings = self._subject, self._subject.settings
        if not (settings.given_inputs_only and settings.corpus):
            self._is_saved_failure = True
            yield from self._usable(stored_inputs.load(subject, stored_inputs.FAILURES, self._note))
            self._is_saved_failure = False
        for case in self._sources.given(self._random):
            yield case
            if self._outputs and subject.size(case) <= _LARGEST_TO_VARY:
                yield self._outputs.pop()
        yield from self._usable(self._stored)
        self._outputs.clear()
        self._work = self._sources.work = repeats = 0
        while repeats < 200 and self._wants_more(deadline):
            if (made := self._next()) is None and self.shortage and not self.corpus.entries:
                break
            if made is None or (key := (made.snapshot.digest, made.session)) in self._seen:
                repeats += 1
                continue
            self._seen.add(key)
            self._generated, repeats = self._generated + 1, 0
            yield made
        if not settings.given_inputs_only:
            abandoned = self._sources.abandoned_strategies()
            self.broken_strategy = self._sources.broken_strategy()
            for complaint in () if self.shortage or self.broken_strategy else abandoned:
                self._note(f"your blueprinting_strategy was given up: {complaint}")
        if (ir := subject.space.rule_breaker()) is not None:
            yield self._sources.completed(as_case(ir, subject.adapter, 0), Random(0))

    def around_run(self, case: Case) -> AbstractContextManager[Any]:
        by_instruction = self._subject.effort.traces_instructions(case.snapshot)
        return self._tracer.tracing(by_instruction=by_instruction)

    def learn(self, trial: Trial) -> None:
        subject, (steps, repeated) = self._subject, self._tracer.steps()
        parent, self._parent = self._parent, None
        if self._is_saved_failure:
            return  # or one failure would change all that a later run generates
        for matches in trial.transaction.lineage.matches:
            self._unused.pop(matches.relation.name, None)
        specimen, situations = self._specimen(trial)
        entry = self.corpus.record(specimen, steps, situations | repeated)
        if not entry:
            self.corpus.offer(specimen, steps | situations | repeated, parent, self._random)
        if entry and subject.settings.fuzz and specimen.size <= _LARGEST_TO_VARY:
            stored_inputs.save(subject, stored_inputs.CORPUS, trial.case, self._note)
        if trial.changed and trial.after and trial.after.snapshot.adapter is subject.adapter:
            is_wanted = (
                (entry and entry.branches) or not self._generated or self._random.random() < 0.05
            )
            if is_wanted and specimen.size <= _LARGEST_TO_VARY and is_valid(trial.after.snapshot):
                self._outputs.append(Case(trial.after.snapshot, trial.case.session))

    def _specimen(self, trial: Trial) -> tuple[Specimen, set[Any]]:
        situations: set[Any]
        size, situations = (
            self._subject.size(trial.case),
            {("outcome", trial.rewritten, trial.declined)},
        )
        source, target = trial.before.snapshot.index, trial.output and trial.output.index
        self._work += max(size, len(target or ()) // 2)
        if source is None or not isinstance(target, Index) or not trial.changed:
            return Specimen(trial.case, size), situations
        sites = rewrites.rewritten(source, target, trial.transaction.tags)
        names = tuple([id for id in target if id not in source][:16])
        # Erasing what looks dead is telling too: the guess may be wrong, and so may the pass.
        dead = dead_ids(source) if trial.transaction.tags else set()
        telling = [] if trial.inconclusive else [site for site in sites if site.id not in dead]
        found = {site.id: rewrites.situation(site, source) for site in telling or sites}
        specimen = Specimen(trial.case, size, names, found, bool(telling))
        return specimen, situations | set(found.values() if telling else ())

    def _usable(self, cases: list[Case]) -> Iterator[Case]:
        for case in cases:
            if self._subject.accepts(case.snapshot):
                yield self._sources.completed(case, Random(0))

    def _wants_more(self, deadline: float | None) -> bool:
        if deadline is not None:
            return time.monotonic() < deadline
        if (exactly := self._subject.settings.inputs) is not None:
            return self._generated < exactly
        work = self._work + self._sources.work
        spent = max(self._generated * self._cost, work // _ENTITIES_AN_INPUT)
        if self.has_failed:  # someone else's pass may have several faults, and stay unfixed
            return spent < (_USUAL if self._subject.contract.adopted else _AFTER_A_FAILURE)
        if self._generated < _FEWEST or spent < _USUAL:
            return True
        is_costly = spent > 2 * self._generated
        return (
            not is_costly
            and spent < MOST_INPUTS
            and (bool(self._unused) or not self.corpus.is_worn_out())
        )

    def _next(self) -> Case | None:
        random, exactly = self._random, self._subject.settings.inputs
        if self._outputs:
            return self._outputs.pop()
        opening = min(exactly or _USUAL, _USUAL // self._cost) // 8
        if self.shortage or (
            self._generated >= opening
            and random.random() < (0.7 if self._generated < _USUAL else 0.9)
        ):
            entry = self.corpus.pick(random)
            if entry and (varied := self._varied(entry)):
                return varied
        if self.shortage:
            return None
        try:
            return self._sources.fresh(random, _SIZES[self._generated % len(_SIZES)])
        except GenerationError as error:
            self.shortage = str(error)
            return None

    def _varied(self, entry: Entry) -> Case | None:
        subject, random = self._subject, self._random
        if entry.trimmed is None and entry.picks > (2 if entry.branches else 8) * self._cost:
            entry.trimmed = self._trimmed(entry)
        self._parent, base = entry, entry.specimen(random)
        snapshot, session = base.case
        if subject.binding_types and random.random() < 0.2:
            binding = self._sources.binding(random.choice(subject.binding_types), random)
            return Case(snapshot, session.with_bindings(binding))
        near = self._tracer.constants_near(self.corpus.goal(entry)) if entry.branches else []
        near += [cls.__name__ for relation in self._unused.values() for cls in relation.source]
        focus = entry.focus(base, self.corpus.goal(entry))
        for _ in range(3):
            constants = near if near and random.random() < 0.6 else tuple(self._tracer.constants)
            self._work += base.size // 4
            ir = self._mutated(snapshot, Hints(constants, base.names, focus))
            if ir is None or not (varied := pin(subject.adapter, ir)) or varied == snapshot:
                continue
            if random.random() < 0.5:
                session = Session(*session.bindings, seed=random.randrange(100))
            if (varied.digest, session) not in self._seen and subject.accepts(varied):
                return Case(varied, session)
        self._parent = None
        return None

    def _mutated(self, snapshot: Snapshot[Any], hints: Hints) -> Any:
        """None if it hangs, as a user's rule may. The first also pays for studying the IR."""
        subject, is_first = self._subject, self._can_mutate is None
        if self._can_mutate is False:
            return None
        seconds = subject.time_allowed(snapshot)
        try:
            with time_limit(seconds + is_first * TIMEOUTS_TO_MAKE * subject.settings.timeout):
                ir = subject.space.mutate(snapshot.ir, self._random, hints)
        except Hang as hang:
            if is_first:
                self._can_mutate = False
                self._note(f"no input was varied, since varying one hangs: {hang}")
            return None
        self._can_mutate = True
        return ir

    def _trimmed(self, entry: Entry) -> Specimen:
        """A smaller input that gets to the same rare place, so that mutations hit what matters."""
        goal, best = self.corpus.goal(entry), entry.first
        flaws = _degeneracies(best.case)

        def still_gets_there(case: Case) -> bool:
            nonlocal best
            if self._subject.size(case) >= best.size or not _degeneracies(case) <= flaws:
                return False
            try:
                trial = Trial(
                    self._subject, case, around_run=partial(self.around_run, entry.first.case)
                )
            except Blocked:
                return False
            (steps, repeated), (specimen, situations) = self._tracer.steps(), self._specimen(trial)
            if trial.exhausts:
                self._outputs.append(case)  # to be met again, and reported
                raise TimeoutError
            if gets_there := goal in steps | repeated | situations:
                best = specimen
            return gets_there

        with suppress(TimeoutError):
            reduce_case(self._subject, best.case, still_gets_there, max(20, 80 // self._cost))
        return best

    def _steers(self, filename: str) -> bool:
        """A thin wrapper around a library's optimiser is steered by that library's code too."""
        subject = self._subject
        ir_package = subject.adapter.ir_type.__module__.partition(".")[0]
        is_library = subject.contract.adopted and f"/{ir_package}/" not in filename
        return subject.owns(filename) or (is_library and is_users(filename))


def _degeneracies(case: Case) -> set[str]:
    """Entities that are dead, or use one thing twice. Either can hide a wrong rewrite."""
    if (index := case.snapshot.index) is None:
        return set()
    twice = {f"{e.id} twice" for e in index.entities if len(set(ids := references(e))) < len(ids)}
    return dead_ids(index) | twice
