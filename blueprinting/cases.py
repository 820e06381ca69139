"""An input to a pass, and the file that keeps one together with its failure."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from blueprinting.errors import InputError, describe
from blueprinting.files import PathLike, naming, one_line, read_json, write_file
from blueprinting.ir import documents
from blueprinting.ir.hooks import plugins
from blueprinting.ir.lookup import adapter_for_file
from blueprinting.ir.snapshot import SNAPSHOT_FORMAT, Snapshot
from blueprinting.passes.session import Session
from blueprinting.schema.records import Record

REPRODUCER_FORMAT = documents.Format(
    "reproducer",
    1,
    required=("pass", "session", "snapshot"),
    optional=("contract_digest", "check", "message"),
)


class Case(NamedTuple):
    snapshot: Snapshot[Any]
    session: Session

    def to_data(self) -> dict[str, Any]:
        return {"session": self.session.to_data(), "snapshot": self.snapshot.to_data()}

    @staticmethod
    def from_data(data: dict[str, Any], binding_types: Iterable[type[Record]]) -> Case:
        """The snapshot is not verified: a pass that repairs IR takes invalid input."""
        with naming("snapshot"):
            snapshot = Snapshot.from_data(data.get("snapshot"), verify=False)
        with naming("session"):
            return Case(snapshot, Session.from_data(data.get("session", {}), binding_types))


@dataclass(frozen=True)
class Reproducer:
    """All that it takes to run a failed pass again."""

    pass_name: str
    case: Case
    contract_digest: str | None = None
    check: str | None = None
    """The check of the gate that failed, or None for a transaction outside the gate."""
    message: str = ""

    def save(self, path: PathLike) -> None:
        body = {
            "pass": self.pass_name,
            "contract_digest": self.contract_digest,
            "check": self.check,
            "message": self.message.encode(errors="backslashreplace").decode(),
            **self.case.to_data(),
        }
        write_file(path, documents.dumps(REPRODUCER_FORMAT.stamp(body)))

    @staticmethod
    def load(path: PathLike, binding_types: Iterable[type[Record]]) -> Reproducer:
        data = read_json(path)
        with naming(path):
            return Reproducer.from_document(data, binding_types)

    @staticmethod
    def from_document(data: Any, binding_types: Iterable[type[Record]]) -> Reproducer:
        body = REPRODUCER_FORMAT.open(data)
        for key in ("pass", *REPRODUCER_FORMAT.optional):
            if not isinstance(body.get(key), str if key == "pass" else str | None):
                raise InputError(f"{key}: expected a string")
        case = Case.from_data(body, binding_types)
        digest, check, message = map(body.get, REPRODUCER_FORMAT.optional)
        return Reproducer(body["pass"], case, digest, check, message or "")


def read_cases(path: PathLike, binding_types: Iterable[type[Record]] = ()) -> list[Case]:
    """The programs, not yet verified, in any file that an adapter, an importer or we can read."""
    content = read_content(path)
    if not isinstance(content, Document):
        return content
    with naming(path):
        return [content.case(binding_types)]


class Document(NamedTuple):
    """The JSON of a file that no adapter or importer claims."""

    data: Any

    def case(self, binding_types: Iterable[type[Record]]) -> Case:
        if REPRODUCER_FORMAT.describes(self.data):
            return Reproducer.from_document(self.data, binding_types).case
        if not (isinstance(self.data, dict) and "format" in self.data):
            raise InputError(
                f'no importer knows this file, and it lacks "format": "{SNAPSHOT_FORMAT.title}"'
            )
        return Case(Snapshot.from_data(SNAPSHOT_FORMAT.open(self.data), verify=False), Session())


def read_content(path: PathLike) -> list[Case] | Document:
    path = Path(path)
    if adapter := adapter_for_file(path):
        try:
            return [Case(Snapshot.of(ir), Session()) for ir in adapter.read(path)]
        except InputError:
            raise
        except Exception as error:  # a parser raises whatever it likes
            cause = f"not a valid {adapter.schema_name}: {describe(error)}"
            raise InputError(one_line(f"{path}: {cause}")) from error
    data = read_json(path) if path.suffix.lower() == ".json" else None
    if not (isinstance(data, dict) and str(data.get("format")).startswith("blueprinting.")):
        if (ir := plugins().hook.blueprinting_import(path=path)) is not None:
            return [Case(Snapshot.of(ir), Session())]
        data = read_json(path) if data is None else data
    return Document(data)
