"""The gate's front door, for the plugin and for the command line."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from typing import Self

from blueprinting.discovery.settings import Settings
from blueprinting.errors import InputError, suggest
from blueprinting.gate.catalogue import Catalogue, catalogue_of
from blueprinting.gate.checks import check_of
from blueprinting.gate.supervision import Supervisor
from blueprinting.gate.verdicts.outcomes import (
    checked_nothing,
    outcome_of,
    stale_known_failures,
    unmatched_known_failures,
)
from blueprinting.gate.verdicts.report import Report, Verdict
from blueprinting.gate.workers.jobs import Died, Job, WorkerError
from blueprinting.gate.workers.pool import Pool
from blueprinting.gate.workers.scratch import scratch_folder

_JOBS_NEED = (Supervisor.__module__, "coverage", "markdown_it")
_MOST_PASSES_ABREAST = 8


def run_gate(settings: Settings, tests: Mapping[str, list[str]] | None = None) -> list[Report]:
    """A report on each pass of a project. `tests` chooses passes by name, and tests of each."""
    with Gate(settings) as gate:
        catalogue = gate.catalogue
        for error in catalogue.import_errors.values():
            raise InputError(error)
        if tests is None:
            tests = catalogue.tests
        for name, chosen in tests.items():
            if name not in catalogue.passes:
                raise InputError(f"unknown pass {name!r}; {suggest(name, catalogue.passes)}")
            known = catalogue.passes[name].tests
            for test in (test for test in chosen if test not in known):
                raise InputError(f"{name} has no test {test}; {suggest(test, known)}")
        started = [gate.start(name, chosen) for name, chosen in tests.items()]
        return [future.result() for future in started]


class Gate:
    """`run_gate` in steps, for a caller that lists the tests first and wants reports as they come.

    Closing it ends every process that it started.
    """

    def __init__(self, settings: Settings, scratch: Path | None = None) -> None:
        """Gates in several processes share their work through one `scratch` folder."""
        if not hasattr(os, "fork"):
            raise InputError("the gate runs passes in forked workers: use Linux, macOS or WSL")
        self.settings, self._cleanup = settings, ExitStack()
        self.scratch = scratch or self._cleanup.enter_context(scratch_folder())
        self._threads = ThreadPoolExecutor(min(_MOST_PASSES_ABREAST, os.cpu_count() or 1))
        self._cleanup.callback(self._threads.shutdown)

    @cached_property
    def _pool(self) -> Pool:
        pool = Pool(self.settings, self.scratch, _JOBS_NEED)
        self._cleanup.callback(pool.close)
        return pool

    @cached_property
    def catalogue(self) -> Catalogue:
        try:
            catalogue: Catalogue = self._pool.run(Job(catalogue_of))
        except WorkerError as error:
            raise InputError(str(error)) from None
        except Died as death:
            raise InputError(
                f"{death.activity.file or 'the project'} cannot be read: {death}"
            ) from None
        return catalogue

    def start(self, name: str, tests: list[str]) -> Future[Report]:
        """Check a pass of the catalogue, beside others as far as there are cores."""
        self._pool.follow_environment()
        return self._threads.submit(self._check, name, tests)

    def _check(self, name: str, tests: list[str]) -> Report:
        entry = self.catalogue.passes[name]
        if entry.missing:
            verdict = Verdict("untested", entry.missing)
            report = Report(name=name, verdicts=dict.fromkeys(tests, verdict))
        else:
            report = Supervisor(entry, tests, self.settings, self._pool).check()
        report.is_swept_up = entry.is_swept_up
        report.outcomes = {test: outcome_of(report, test, tests, self.settings) for test in tests}
        return report

    def run_errors(self, reports: Sequence[Report], *, strict: bool = False) -> list[str]:
        """What is wrong with a run as a whole, though none of its tests need have failed."""
        tests = [test for report in reports for test in report.outcomes]
        nothing = checked_nothing(reports, [test for test in tests if check_of(test).needs_inputs])
        errors = [nothing] if nothing else []
        if self.settings.known_failures and reports and not self.catalogue.import_errors:
            errors += stale_known_failures(reports, self.catalogue.tests, self.settings, strict)
        return errors

    def unmatched_known_failures(self) -> list[str]:
        """The patterns that cover no test of any pass."""
        if (
            not self.settings.known_failures
            or self.catalogue.import_errors
            or self.catalogue.skipped
        ):
            return []
        return unmatched_known_failures(self.catalogue.tests, self.settings)

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._cleanup.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
