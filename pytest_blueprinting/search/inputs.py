"""The stream of inputs for one pass, steered by what each one reaches."""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager
from random import Random
from typing import Any

from blueprinting import Hints, Session
from blueprinting.cases import Case
from blueprinting.errors import GenerationError
from blueprinting.generation.reduction import is_valid, pin
from blueprinting.schema.traversal import references
from pytest_blueprinting import storage
from pytest_blueprinting.failures import reduce_case
from pytest_blueprinting.processes.watchdog import Activity, Hang, announce
from pytest_blueprinting.search.corpus import Corpus, Entry
from pytest_blueprinting.search.sources import Sources
from pytest_blueprinting.search.tracing import Tracer
from pytest_blueprinting.subject import Subject, is_users
from pytest_blueprinting.trial import Trial

_SIZES = (3, 6, 4, 10, 8, 14, 2, 20, 6, 12, 8, 30, 5, 10, 16, 40)

# A default run is measured in inputs and entities, never in time, so that it is always the same.
_FEWEST, _USUAL, _MOST = 40, 1000, 4000
_QUIET_STRETCH = 800
_ENTITIES_AN_INPUT = 15
_LARGEST_TO_VARY = 400


class Inputs:
    def __init__(self, subject: Subject, notes: list[str], attempt: int = 0) -> None:
        settings = subject.settings
        self._subject, self._notes, self._cost = subject, notes, subject.adapter.input_cost
        self._sources, self.corpus = Sources(subject), Corpus()
        self._tracer = Tracer(self._steers)
        self._stored = storage.load(subject, storage.CORPUS, notes) if settings.fuzz else []
        # Fuzzing again must not repeat itself, even if the last run added nothing to the corpus.
        salt = time.time_ns() if settings.fuzz else attempt
        self._random = Random(f"{subject.name} {settings.seed} {salt}")
        self._seen: set[tuple[str, Session]] = set()
        self._outputs: list[Case] = []
        self._generated = self._work = self._last_novelty = 0
        self._is_saved_failure = False
        self.shortage = ""
        """Why no input could be generated, if none could."""

    def stream(self, deadline: float | None) -> Iterator[Case]:
        """The caller runs each input `around_run`, and then reports it to `learn`."""
        subject, settings = self._subject, self._subject.settings
        if not (settings.given_inputs_only and settings.corpus):
            self._is_saved_failure = True
            yield from self._usable(storage.load(subject, storage.FAILURES, self._notes))
            self._is_saved_failure = False
        for case in self._sources.given(self._random):
            yield case
            if self._outputs and subject.size(case) <= _LARGEST_TO_VARY:
                yield self._outputs.pop()
        yield from self._usable(self._stored)
        self._outputs.clear()
        self._work = self._sources.work = repeats = 0
        while repeats < 200 and self._wants_more(deadline):
            announce(Activity())
            if (made := self._next()) is None and self.shortage and not self.corpus.entries:
                return
            if made is None or (key := (made.snapshot.digest, made.session)) in self._seen:
                repeats += 1
                continue
            self._seen.add(key)
            self._generated, repeats = self._generated + 1, 0
            yield made

    def around_run(self, case: Case) -> AbstractContextManager[Any]:
        is_small = self._cost == 1 and len(case.snapshot.data) < 6000
        return self._tracer.tracing(by_instruction=is_small)

    def learn(self, trial: Trial) -> None:
        subject, case, features = self._subject, trial.case, self._tracer.features()
        if self._is_saved_failure:
            return  # or one failure would change all that a later run generates
        size = subject.size(case)
        source, output = trial.before.snapshot.index, trial.output and trial.output.index
        self._work += max(size, len(output or ()))
        if novelty := self.corpus.record(features | {(-1, (trial.changed, trial.declined), False)}):
            names = tuple(id for id in output or () if id not in (source or ()))[:16]
            self.corpus.entries.append(Entry(case, size, novelty, names, trial.changed))
            if any(not repeated for _, _, repeated in novelty):
                self._last_novelty = self._generated
            if subject.settings.fuzz and size <= _LARGEST_TO_VARY:
                storage.save(subject, storage.CORPUS, case)
        if trial.changed and trial.after and trial.after.snapshot.adapter is subject.adapter:
            is_wanted = novelty or not self._generated or self._random.random() < 0.1
            if is_wanted and size <= _LARGEST_TO_VARY and is_valid(trial.after.snapshot):
                self._outputs.append(Case(trial.after.snapshot, case.session))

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
        is_quiet = (self._generated - self._last_novelty) * spent > _QUIET_STRETCH * self._generated
        is_costly = spent > 2 * self._generated
        most = _USUAL if is_costly else _MOST
        return self._generated < _FEWEST or spent < _USUAL or (spent < most and not is_quiet)

    def _next(self) -> Case | None:
        random, exactly = self._random, self._subject.settings.inputs
        if self._outputs:
            return self._outputs.pop()
        opening = min(exactly or _USUAL, _USUAL // self._cost) // 8
        if self.shortage or (self._generated >= opening and random.random() < 0.7):
            entry = self.corpus.pick(random, _LARGEST_TO_VARY)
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
        if entry.trimmed is None and entry.picks > 3 * self._cost:
            entry.trimmed = self._trimmed(entry)
        snapshot, session = entry.trimmed if entry.trimmed and random.random() < 0.8 else entry.case
        if subject.binding_types and random.random() < 0.2:
            binding = self._sources.binding(random.choice(subject.binding_types), random)
            return Case(snapshot, session.with_bindings(binding))
        hints = Hints(tuple(self._tracer.constants), entry.names)
        for _ in range(3):
            self._work += entry.size // 4
            ir = subject.adapter.mutate(snapshot.ir, random, hints)
            if ir is None or not (varied := pin(snapshot, ir)) or varied == snapshot:
                continue
            if random.random() < 0.3:
                session = Session(*session.bindings, seed=random.randrange(100))
            if (varied.digest, session) not in self._seen and subject.accepts(varied):
                return Case(varied, session)
        return None

    def _trimmed(self, entry: Entry) -> Case:
        """A smaller input that reaches the same rare branch, so that mutations hit what matters."""
        wanted, idle = self.corpus.rarest(entry), _idle_entities(entry.case)

        def still_reaches(case: Case) -> bool:
            # What nothing uses cannot change the results, so the pattern must stay alive.
            if _idle_entities(case) > idle or (size := self._subject.size(case)) >= sizes[-1]:
                return False
            self._work += size // 3
            try:
                state = self._subject.prepared(case)
                announce(Activity("transaction", self._subject.pack(case)))
                with self.around_run(entry.case):
                    self._subject.run_bare(state)
            except (Exception, Hang, SystemExit):  # noqa: BLE001 - it counts as far as it got
                pass
            if reaches := wanted in self._tracer.features():
                sizes.append(size)
            return reaches

        sizes = [entry.size]
        return reduce_case(self._subject, entry.case, still_reaches, max(20, 60 // self._cost))

    def _steers(self, filename: str) -> bool:
        """A thin wrapper around a library's optimiser is steered by that library's code too."""
        subject = self._subject
        ir_package = subject.adapter.ir_type.__module__.partition(".")[0]
        is_library = subject.contract.adopted and f"/{ir_package}/" not in filename
        return subject.owns(filename) or (is_library and is_users(filename))


def _idle_entities(case: Case) -> int:
    if (index := case.snapshot.index) is None:
        return 0
    used = {id for record in (index.root, *index.entities) for id in references(record)}
    return len(index) - len(used)
