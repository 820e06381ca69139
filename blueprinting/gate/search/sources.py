"""Where fresh inputs come from: the schema, the user's strategies, and the passes upstream."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from random import Random
from typing import Any, cast

from blueprinting.cases import Case, read_cases
from blueprinting.errors import BrokenRule, ContractError, GenerationError, InputError, InvalidIR
from blueprinting.fuzzing.generator import generate_record
from blueprinting.fuzzing.reducer import is_valid
from blueprinting.fuzzing.spaces import search_space
from blueprinting.gate.trials.failures import frames
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.workers.watchdog import Activity, Hang, doing, time_limit
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.hooks import plugins
from blueprinting.ir.lookup import EXTRAS
from blueprinting.ir.snapshot import Snapshot
from blueprinting.passes.contract import Pass
from blueprinting.passes.session import Session
from blueprinting.passes.state import Derivation
from blueprinting.schema.records import Record

Make = Callable[[Random, int], Any]

_GIVE_UP_AFTER = 25
_TRIES_TO_CONVICT = 200
TIMEOUTS_TO_MAKE = 12


@dataclass
class _Source:
    make: Make
    failures_in_a_row: int = 0
    complaint: str = ""
    has_delivered: bool = False
    has_quit: bool = False
    """Whether it hung, or said that it can make nothing."""

    @property
    def is_given_up(self) -> bool:
        return self.has_quit or self.failures_in_a_row >= _GIVE_UP_AFTER


class Sources:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._by_adapter: dict[IRAdapter[Any], list[_Source]] = {}
        self._strategies: dict[type, list[Make]] = {}
        self._making: set[IRAdapter[Any]] = set()
        self.work = 0
        """Entities that other passes were run on."""

    def fresh(self, random: Random, size: int) -> Case:
        """A valid input. Raises GenerationError once every source has given up."""
        return self.completed(self._fresh(self._subject.adapter, random, size), random)

    def completed(
        self, case: Case, random: Random, types: list[type[Record]] | None = None
    ) -> Case:
        """`case` with a binding for each type that it lacks."""
        types = self._subject.binding_types if types is None else types
        missing = [cls for cls in dict.fromkeys(types) if case.session.get(cls) is None]
        bindings = [self.binding(cls, random) for cls in missing]
        return Case(case.snapshot, case.session.with_bindings(*bindings)) if missing else case

    def binding(self, cls: type[Record], random: Random) -> Record:
        if strategies := self.strategies(cls):
            with self._asking(f"blueprinting_strategy for {cls.__name__}"):
                return cast(Record, random.choice(strategies)(random, 4))
        return (random.random() < 0.2 and _default(cls)) or generate_record(cls, random)

    def strategies(self, cls: type) -> list[Make]:
        if cls not in self._strategies:
            seed = self._subject.settings.seed
            with self._asking(f"blueprinting_strategy for {cls.__name__}"):
                found = plugins().hook.blueprinting_strategy(value_type=cls)
                self._strategies[cls] = [s if callable(s) else _sampled(s, seed) for s in found]
        return self._strategies[cls]

    @contextmanager
    def _asking(self, hook: str) -> Iterator[None]:
        settings = self._subject.settings
        seconds = TIMEOUTS_TO_MAKE * settings.timeout
        try:
            with doing(Activity(seconds=seconds, file=f"your {hook}")), time_limit(seconds):
                yield
        except Hang as hang:
            raise InputError(
                f"your {hook} hangs: {hang}; if it must take longer, raise --bp-timeout\n"
                f"{frames(settings, hang)}".rstrip()
            ) from None

    def given(self, random: Random) -> Iterator[Case]:
        """The user's files and fixed inputs. A bad one is an error: it was asked for by name."""
        subject = self._subject
        for path in _files(subject.settings.corpus):
            with doing(Activity(file=str(path))):
                cases = read_cases(path, subject.known_bindings)
            for case in filter(None, map(subject.own, cases)):
                yield self._checked(case, random, str(path))
        if not (subject.settings.given_inputs_only and subject.settings.corpus):
            for case in self._fixed(subject.adapter, random):
                yield self._checked(case, random, "an input from blueprinting_inputs")

    def abandoned_strategies(self) -> list[str]:
        """Why any of the user's strategies was given up, while other sources went on."""
        return [source.complaint for source in self._users_own() if source.is_given_up]

    def broken_strategy(self) -> str | None:
        """What is wrong, if a strategy of the user's hangs or gives no valid input at all."""
        random = Random(0)
        for source in self._users_own():
            # A short run may have asked it too seldom to tell.
            while not (source.has_delivered or source.has_quit):
                if source.failures_in_a_row >= _TRIES_TO_CONVICT:
                    return source.complaint
                self._drawn(source, self._subject.adapter, random, random.randint(2, 20))
            if source.has_quit:
                return source.complaint
        return None

    def _users_own(self) -> list[_Source]:
        adapter = self._subject.adapter
        own = self.strategies(adapter.ir_type)
        return [source for source in self._sources(adapter) if source.make in own]

    def producers(self, adapter: IRAdapter[Any]) -> list[Pass]:
        """The passes that lower another IR to this one."""
        return [
            pass_
            for pass_ in self._subject.project.passes
            if pass_.contract.target is adapter
            and pass_.contract.source not in (adapter, *self._making)
        ]

    def lowered(self, pass_: Pass, case: Case, random: Random) -> Case:
        """Raises Blocked if `pass_` declines or fails."""
        try:
            passes = self._subject.with_producers(pass_)
        except ContractError as error:
            raise Blocked(str(error)) from None
        case = self.completed(case, random, [b for p in passes for b in p.contract.bindings])
        self.work += self._subject.size(case)
        return Case(self._subject.run_helpers(passes, Derivation(*case)).snapshot, case.session)

    def _checked(self, case: Case, random: Random, origin: str) -> Case:
        if not self._subject.accepts(case.snapshot):
            try:
                case.snapshot.verify()
            except InvalidIR as error:
                raise InputError(f"{origin}: {error}") from None
        return self.completed(self.with_defaults(case), random)

    def with_defaults(self, case: Case) -> Case:
        """`case` with the default of each binding that it lacks, where there is one."""
        missing = [cls for cls in self._subject.binding_types if not case.session.get(cls)]
        return Case(
            case.snapshot, case.session.with_bindings(*filter(None, map(_default, missing)))
        )

    def _fixed(self, adapter: IRAdapter[Any], random: Random) -> list[Case]:
        with self._asking("blueprinting_inputs"):
            answers = plugins().hook.blueprinting_inputs(ir_type=adapter.ir_type)
            cases = [as_case(value, adapter, 0) for values in answers for value in values]
        if not cases:
            self._making.add(adapter)
            for pass_ in self.producers(adapter)[:1]:
                for case in self._fixed(pass_.contract.source, random):
                    with suppress(Blocked):
                        cases.append(self.lowered(pass_, case, random))
            self._making.discard(adapter)
        return cases

    def _sources(self, adapter: IRAdapter[Any]) -> list[_Source]:
        if adapter not in self._by_adapter:
            upstream = [partial(self._through, pass_) for pass_ in self.producers(adapter)]
            makers: list[Make] = [
                search_space(adapter).generate,
                *self.strategies(adapter.ir_type),
                *upstream,
            ]
            self._by_adapter[adapter] = list(map(_Source, makers))
        return self._by_adapter[adapter]

    def _through(self, pass_: Pass, random: Random, size: int) -> Case:
        return self.lowered(
            pass_, self._fresh(pass_.contract.source, random, 1 + size // 2), random
        )

    def _fresh(self, adapter: IRAdapter[Any], random: Random, size: int) -> Case:
        sources = self._sources(adapter)
        while usable := [source for source in sources if not source.is_given_up]:
            self._making.add(adapter)
            try:
                if case := self._drawn(random.choice(usable), adapter, random, size):
                    return self._rewritten(case, random)
            finally:
                self._making.discard(adapter)
        raise GenerationError("; and ".join(dict.fromkeys(s.complaint for s in sources)))

    def _drawn(
        self, source: _Source, adapter: IRAdapter[Any], random: Random, size: int
    ) -> Case | None:
        """A valid input or, with a complaint left on `source`, None."""
        try:
            with time_limit(TIMEOUTS_TO_MAKE * self._subject.settings.timeout):
                case = as_case(source.make(random, size), adapter, random.randrange(100))
                is_own = adapter is self._subject.adapter
                if not is_own or not self._subject.accepts(case.snapshot):
                    case.snapshot.verify()
        except GenerationError as error:
            source.has_quit, source.complaint = True, str(error)
        except Hang as hang:
            source.has_quit, source.complaint = True, f"making one hangs: {hang}"
        except (Blocked, BrokenRule, InvalidIR) as error:
            source.failures_in_a_row += 1
            source.complaint = f"inputs that were made for it did not get through: {error}"
        else:
            source.failures_in_a_row, source.has_delivered = 0, True
            return case
        return None

    def _rewritten(self, case: Case, random: Random) -> Case:
        """At times, what another pass over the same IR makes of `case`, as in a real pipeline."""
        adapter, subject = case.snapshot.adapter, self._subject
        peers = [
            pass_
            for pass_ in subject.project.passes
            if pass_.contract.source is adapter is pass_.contract.target
            and pass_.contract.relations
            and pass_.contract.deterministic
            and pass_ is not subject.pass_
        ]
        chance = 0.15 if adapter is subject.adapter is subject.contract.target else 0.4
        while peers and random.random() < chance:
            with suppress(Blocked):
                rewritten = self.lowered(random.choice(peers), case, random)
                case = rewritten if is_valid(rewritten.snapshot) else case
        return case


def as_case(value: Any, adapter: IRAdapter[Any], seed: int) -> Case:
    if isinstance(value, Case):
        return value
    ir, session = value if isinstance(value, tuple) else (value, Session(seed=seed))
    snapshot = ir if isinstance(ir, Snapshot) else None
    if not adapter.owns(snapshot.ir if snapshot else ir) or not isinstance(session, Session):
        name = adapter.ir_type.__name__
        raise InputError(
            f"a hook that was asked for a {name} gave a {type(ir).__name__}; "
            "answer only for your own type, with an IR or a pair of an IR and a Session"
        )
    return Case(snapshot or Snapshot(adapter, adapter.admit(ir)[0]), session)


def _default(cls: type[Record]) -> Record | None:
    try:
        return cls()
    except TypeError:
        return None


def _sampled(strategy: Any, seed: int) -> Make:
    examples = plugins().hook.blueprinting_examples(strategy=strategy, seed=seed)
    if examples is None:
        raise InputError(
            f"blueprinting_strategy gave a {type(strategy).__name__}; return a Hypothesis "
            "strategy, a function of a Random and a size, or None"
        )
    return lambda random, size: random.choice(examples)


def _files(paths: tuple[Path, ...]) -> Iterator[Path]:
    adapters = plugins().hook.blueprinting_adapters()
    known = {".json", *(s for e in EXTRAS.values() for s in e.suffixes)}
    known |= {suffix for found in adapters for adapter in found for suffix in adapter.suffixes}
    for path in paths:
        if path.is_dir():
            yield from sorted(file for file in path.rglob("*") if file.suffix.lower() in known)
        else:
            yield path
