"""An IR together with the bytes and the digest that pin it."""

from __future__ import annotations

from hashlib import sha256
from typing import Any, Generic, TypeVar

from blueprinting.errors import InputError, InvalidIR
from blueprinting.files import PathLike, naming, read_json, write_file
from blueprinting.ir import documents, migrations
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.lookup import adapter_for, adapters_for_schema
from blueprinting.schema.index import Index
from blueprinting.schema.pinned import Pinned

T = TypeVar("T")

SNAPSHOT_FORMAT = documents.Format(
    "snapshot", 1, required=("schema", "schema_version", "ir"), optional=("digest", "parent")
)


class Snapshot(Pinned, Generic[T]):
    """An IR, its schema, its content digest, and the digest of the snapshot that it came from.

    The bytes in `data` are the truth: `ir` can always be rebuilt from them.
    """

    __slots__ = ("_index", "_ir", "_verified", "adapter", "data", "digest", "parent")
    adapter: IRAdapter[T]
    data: bytes
    digest: str
    parent: str | None
    _ir: T
    _index: Index | None
    _verified: bool

    def __init__(self, adapter: IRAdapter[T], ir: T, parent: str | None = None) -> None:
        """Wrap an IR that `adapter` has admitted. Callers use `Snapshot.of`."""
        data = adapter.encode(ir)
        content = sha256(f"{adapter.schema_name}\0{adapter.schema_version}\0".encode())
        content.update(data)
        self._set(adapter=adapter, data=data, digest=content.hexdigest(), parent=parent)
        self._set(_ir=ir, _index=None, _verified=False)

    @staticmethod
    def of(ir: T, parent: str | None = None) -> Snapshot[T]:
        """Pin an IR. Its field types are checked now, its other rules by `verify`."""
        adapter = adapter_for(type(ir))
        return Snapshot(adapter, adapter.admit(ir)[0], parent)

    def unchanged(self) -> Snapshot[T]:
        """The same program, as a child of this snapshot."""
        child: Snapshot[T] = object.__new__(Snapshot)
        child._set(
            **{name: getattr(self, name) for name in self.__slots__} | {"parent": self.digest}
        )
        return child

    @property
    def ir(self) -> T:
        return self._ir

    @property
    def schema_name(self) -> str:
        return self.adapter.schema_name

    @property
    def schema_version(self) -> int:
        return self.adapter.schema_version

    @property
    def index(self) -> Index | None:
        """The entities of a native IR. A foreign one has none."""
        if self._index is None:
            self._set(_index=self.adapter.index(self._ir))
        return self._index

    def verify(self) -> None:
        """Raise InvalidIR if the IR breaks any rule."""
        if not self._verified:
            if problems := tuple(self.adapter.find_problems(self._ir, self.index)):
                raise InvalidIR(*problems)
            self._set(_verified=True)

    def copy_of_ir(self) -> T:
        """An IR that shares nothing with this one."""
        return self.adapter.decode(self.data)

    def _encode_now(self) -> bytes:
        return self.adapter.encode(self._ir)

    def _rebuild(self) -> None:
        self._set(_ir=self.copy_of_ir(), _index=None)

    def save(self, path: PathLike) -> None:
        """Write the snapshot, atomically, as JSON with one entity a line."""
        write_file(path, documents.dumps(SNAPSHOT_FORMAT.stamp(self.to_data())))

    @staticmethod
    def load(path: PathLike, ir_type: type[Any] | None = None) -> Snapshot[Any]:
        """Read and verify a file. Its IR class must already be imported."""
        data = read_json(path)
        with naming(path):
            return Snapshot.from_data(SNAPSHOT_FORMAT.open(data), ir_type)

    def to_data(self) -> dict[str, Any]:
        return {
            "schema": self.schema_name,
            "schema_version": self.schema_version,
            "digest": self.digest,
            "parent": self.parent,
            "ir": self.adapter.to_data(self._ir if self.is_intact() else self.copy_of_ir()),
        }

    @staticmethod
    def from_data(
        data: Any, ir_type: type[Any] | None = None, *, verify: bool = True
    ) -> Snapshot[Any]:
        SNAPSHOT_FORMAT.check_keys(data)
        name, version, parent = data["schema"], data["schema_version"], data.get("parent")
        if type(name) is not str or type(version) is not int or not isinstance(parent, str | None):
            raise InputError("schema and parent must be strings, and schema_version an integer")
        adapters = [adapter_for(ir_type)] if ir_type else adapters_for_schema(name, version)
        errors = []
        for adapter in adapters:  # two modules may well use one name
            try:
                return Snapshot._read(adapter, data, verify)
            except (InputError, InvalidIR) as error:
                errors.append(error)
        raise errors[0]

    @staticmethod
    def _read(adapter: IRAdapter[T], data: dict[str, Any], verify: bool) -> Snapshot[T]:
        name, version, parent = data["schema"], data["schema_version"], data.get("parent")
        if adapter.schema_name != name:
            raise InputError(f"schema: this is a {name}, not a {adapter.schema_name}")
        ir = adapter.from_data(migrations.upgrade(adapter, version, data["ir"]))
        snapshot = Snapshot(adapter, adapter.admit(ir)[0], parent)
        if version == adapter.schema_version and data.get("digest") not in (None, snapshot.digest):
            raise InputError(
                "digest: it does not match the content. If you edited the file, delete its digest "
                f"line; if {adapter.ir_type.__name__}'s fields changed, raise its schema_version"
            )
        if verify:
            snapshot.verify()
        return snapshot

    def _set(self, **attributes: Any) -> None:
        for name, value in attributes.items():
            object.__setattr__(self, name, value)

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("a Snapshot is immutable; make another with Snapshot.of(ir)")

    def __reduce__(self) -> tuple[Any, ...]:
        return _from_bytes, (self.adapter.ir_type, self.data, self.parent)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __str__(self) -> str:
        return self.adapter.show(self._ir)

    def __repr__(self) -> str:
        return f"<Snapshot {self.schema_name} v{self.schema_version} {self.digest[:12]}>"


def _from_bytes(ir_type: type[T], data: bytes, parent: str | None) -> Snapshot[T]:
    adapter = adapter_for(ir_type)
    return Snapshot(adapter, adapter.decode(data), parent)


def verify(ir: object) -> None:
    """Raise InvalidIR unless `ir` keeps its field types and all its rules."""
    Snapshot.of(ir).verify()
