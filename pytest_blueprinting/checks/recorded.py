"""The contract or the outputs differ, at the same revision, from the committed recording."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from blueprinting import InputError, Pass, read_json, write_file
from blueprinting.cases import Case
from blueprinting.files import naming
from blueprinting.snapshots import documents
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.failures import explained
from pytest_blueprinting.subject import Subject
from pytest_blueprinting.trial import Finding, Trial
from pytest_blueprinting.verdicts import Packed, Verdict

if TYPE_CHECKING:
    from pytest_blueprinting.processes.pool import Pool

RECORDING_FORMAT = documents.Format(
    "recording", 1, ("pass", "revision", "contract_digest", "cases")
)

_MOST_ENTITIES = 200
_FIX = "raise its revision, then run pytest --bp-update"


class _Recording(NamedTuple):
    revision: int
    contract_digest: str
    cases: list[Any]


class Recorded(Check):
    name = "recorded"
    needs_inputs = False

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return not pass_.contract.adopted

    def audit(self, pool: Pool) -> Verdict:
        subject, path = self.subject, _path(self.subject)
        shown = subject.settings.shown(path)
        try:
            recording = _read(path) if path.exists() else None
        except InputError as error:
            return Verdict.failed(self.name, f"{subject.name} has an unreadable recording: {error}")
        if recording and recording.revision == self.contract.revision:
            if recording.contract_digest != self.contract.digest:
                message = f"{subject.name} has another contract than in {shown}; {_FIX}"
                return Verdict.failed(self.name, message)
            return self._unless_unsteady(pool.call(subject.name, _compare, recording))
        if subject.settings.update:
            if failed := next(
                filter(self.report.has_failed, self.report.verdicts.keys() - {"docs"}), None
            ):
                return Verdict("skipped", f"not recorded, because {failed} fails")
            return pool.call(subject.name, _record, self.report.corpus, recording)
        if not any(path.parent.glob("*.json")):
            return Verdict("skipped", "the project has no recordings yet; --bp-update makes them")
        missing = f"no recording of revision {self.contract.revision}"
        return Verdict.failed(self.name, f"{subject.name} has {missing}; run pytest --bp-update")

    def _unless_unsteady(self, verdict: Verdict) -> Verdict:
        """Outputs that differ by chance are for `replay` to name."""
        if verdict.status == "failed" and self.report.has_failed("replay"):
            return Verdict("skipped", "blocked by replay")
        return verdict


def _path(subject: Subject) -> Path:
    return subject.settings.pages / "recordings" / f"{subject.name}.json"


def _read(path: Path) -> _Recording:
    data = read_json(path)
    with naming(path):
        body = RECORDING_FORMAT.open(data)
        cases = body["cases"]
        if type(cases) is not list or not all(type(c) is dict and "outcome" in c for c in cases):
            raise InputError("cases: expected a list of objects, each with an outcome")
        return _Recording(body["revision"], body["contract_digest"], cases)


def _compare(subject: Subject, recording: _Recording) -> Verdict:
    shown = subject.settings.shown(_path(subject))
    for number, data in enumerate(recording.cases):
        with naming(f"{shown}: cases[{number}]"):
            if not (case := subject.own(Case.from_data(data, subject.known_bindings))):
                raise InputError(f"not a {subject.adapter.schema_name}")
        if (outcome := subject.fingerprint(case)) == "blocked":
            return Verdict("skipped", "a pass that it needs fails on a recorded input")
        if outcome != data["outcome"]:
            finding = Finding(
                "recorded", f"behaves differently than in {shown}; if that is meant, {_FIX}"
            )
            return Verdict(
                "failed", failures=[explained(subject, Trial(subject, case), finding, case)]
            )
    return Verdict("passed")


def _record(subject: Subject, corpus: list[Packed], earlier: _Recording | None) -> Verdict:
    """The smallest of the inputs that reached something new, and earlier ones that still load."""
    cases = sorted(map(subject.unpack, corpus), key=subject.size)
    for data in earlier.cases if earlier else ():
        with suppress(InputError):
            old = subject.own(Case.from_data(data, subject.known_bindings))
            cases += [old] if old and subject.accepts(old.snapshot) else []
    recorded, room = list[dict[str, Any]](), _MOST_ENTITIES
    for case in dict.fromkeys(cases) if subject.contract.deterministic else ():
        outcome = subject.fingerprint(case)
        has_output = any(len(each["outcome"]) == 64 for each in recorded)
        if (
            subject.size(case) <= room or (len(outcome) == 64 and not has_output)
        ) and outcome != "blocked":
            recorded.append({"outcome": outcome, **case.to_data()})
            room -= subject.size(case)
    contract = subject.contract
    if contract.deterministic and not recorded:
        return Verdict("skipped", "there was no input to record")
    body = {
        "pass": contract.name,
        "revision": contract.revision,
        "contract_digest": contract.digest,
        "cases": recorded,
    }
    write_file(_path(subject), documents.dumps(RECORDING_FORMAT.stamp(body)))
    return Verdict("passed")
