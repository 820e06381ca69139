"""The contract or the outputs differ, at the same revision, from the committed recording."""

from __future__ import annotations

from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from blueprinting.cases import Case
from blueprinting.errors import InputError
from blueprinting.files import naming, read_json, write_file
from blueprinting.gate.checks.check import SUPPLY, Check
from blueprinting.gate.checks.docs import Docs
from blueprinting.gate.checks.replay import Replay
from blueprinting.gate.trials.behaviour import behaviour_of
from blueprinting.gate.trials.failures import explained
from blueprinting.gate.trials.subject import Subject
from blueprinting.gate.trials.trial import Finding, Trial
from blueprinting.gate.verdicts.report import PASSED, Packed, Verdict
from blueprinting.ir import documents
from blueprinting.passes.contract import Pass
from blueprinting.schema.canonical import NAN_PATTERN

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

    def audit(self) -> Verdict:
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
            return self._unless_unsteady(_compare(self.subject, recording))
        if subject.settings.update:
            for test in filter(self.report.has_failed, self.report.verdicts):
                if test != Docs.name and not subject.settings.known_failure(subject.name, test):
                    return Verdict.blocked_by(test)  # a recording would enshrine the fault
            return _record(self.subject, self.evidence.corpus, recording)
        if not any(path.parent.glob("*.json")):
            return Verdict("skipped", "the project has no recordings yet; --bp-update makes them")
        missing = f"no recording of revision {self.contract.revision}"
        return Verdict.failed(self.name, f"{subject.name} has {missing}; run pytest --bp-update")

    def _unless_unsteady(self, verdict: Verdict) -> Verdict:
        """Outputs that differ by chance are for `replay` to name."""
        if verdict.status == "failed" and self.report.has_failed(Replay.name):
            return Verdict.blocked_by(Replay.name)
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
    skips = []
    for number, data in enumerate(recording.cases):
        with naming(f"{shown}: cases[{number}]"):
            if not (case := subject.own(Case.from_data(data, subject.known_bindings))):
                raise InputError(f"not a {subject.adapter.schema_name}")
        if (behaviour := behaviour_of(subject, case)) is None:
            return Verdict("untested", "needs a pass that fails on a recorded input; fix that pass")
        if behaviour.skip:
            skips.append(behaviour.skip)
        elif str(behaviour) != data["outcome"] and not _is_as_first_recorded(subject, case, data):
            finding = Finding(
                "recorded", f"behaves differently than in {shown}; if that is meant, {_FIX}"
            )
            return Verdict(
                "failed", failures=(explained(subject, Trial(subject, case), finding, case),)
            )
    return Verdict("skipped", skips[0]) if skips else PASSED


def _is_as_first_recorded(subject: Subject, case: Case, data: dict[str, Any]) -> bool:
    """Release 0.1.0 digested as a NaN any bytes that look like one. Its recordings stay valid."""
    alike = partial(NAN_PATTERN.sub, b"\xcb\x7f\xf8\0\0\0\0\0\0")
    return bool(str(behaviour_of(subject, case, alike=alike)) == data["outcome"])


def _record(subject: Subject, corpus: list[Packed], earlier: _Recording | None) -> Verdict:
    """The smallest of the inputs that reached something new, and earlier ones that still load."""
    cases = sorted(map(subject.unpack, corpus), key=subject.size)
    for data in earlier.cases if earlier else ():
        with suppress(InputError):
            old = subject.own(Case.from_data(data, subject.known_bindings))
            cases += [old] if old and subject.accepts(old.snapshot) else []
    recorded: list[dict[str, Any]] = []
    room, has_output = _MOST_ENTITIES, False
    for case in dict.fromkeys(cases) if subject.contract.deterministic else ():
        behaviour, size = behaviour_of(subject, case), subject.size(case)
        if behaviour is None or behaviour.skip:  # a skip tells of the machine, not of the pass
            continue
        # However large it is, one input with an output is worth its room.
        if size <= room or (behaviour.digest and not has_output):
            recorded.append({"outcome": str(behaviour), **case.to_data()})
            room, has_output = room - size, has_output or bool(behaviour.digest)
    contract = subject.contract
    if contract.deterministic and not recorded:
        return Verdict("untested", f"has no input to record; {SUPPLY}")
    body = {
        "pass": contract.name,
        "revision": contract.revision,
        "contract_digest": contract.digest,
        "cases": recorded,
    }
    write_file(_path(subject), documents.dumps(RECORDING_FORMAT.stamp(body)))
    return PASSED
