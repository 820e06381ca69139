"""The decisions that a run is made under: bindings and a seed."""

from __future__ import annotations

from collections.abc import Iterable
from hashlib import sha256
from typing import Any, TypeVar, cast

from blueprinting.errors import ContractError, InputError, suggest
from blueprinting.files import record_from_data
from blueprinting.schema.canonical import decode, encode_record
from blueprinting.schema.data import to_data
from blueprinting.schema.pinned import Pinned
from blueprinting.schema.records import Record
from blueprinting.schema.reflection import record_shape
from blueprinting.schema.typecheck import check_type

R = TypeVar("R", bound=Record)


class Session(Pinned):
    """At most one binding of each record type, and the seed of all seeded passes."""

    __slots__ = ("_bindings", "_encoded", "_fingerprint", "_seed", "data")

    def __init__(self, *bindings: Record, seed: int = 0) -> None:
        if type(seed) is not int:
            raise ContractError(f"a session's seed is an integer, not {seed!r}")
        for binding in bindings:
            if not isinstance(binding, Record):
                raise ContractError(f"a binding is an instance of a Record, not {binding!r}")
            check_type(record_shape(type(binding)), binding)
        self._bindings = {type(b): b for b in sorted(bindings, key=lambda b: type(b).__name__)}
        if len({cls.__name__ for cls in self._bindings}) < len(bindings):
            names = ", ".join(type(binding).__name__ for binding in bindings)
            raise ContractError(f"a session has one binding of each class name, but got {names}")
        self._seed = seed
        self._encoded = [encode_record(binding) for binding in self.bindings]
        self.data = b"".join(self._encoded)
        self._fingerprint = sha256(f"{seed}\0".encode() + self.data).hexdigest()

    @property
    def bindings(self) -> tuple[Record, ...]:
        return tuple(self._bindings.values())

    @property
    def seed(self) -> int:
        return self._seed

    @property
    def fingerprint(self) -> str:
        """A digest of the bindings and the seed."""
        return self._fingerprint

    def get(self, binding_type: type[R]) -> R | None:
        """The binding of this type, or else of a subclass."""
        found = self._bindings.get(binding_type)
        if found is None:
            found = next((b for b in self.bindings if isinstance(b, binding_type)), None)
        return cast("R | None", found)

    def with_bindings(self, *bindings: Record) -> Session:
        """A session in which these bindings replace those of the same class names."""
        merged = {type(binding).__name__: binding for binding in (*self.bindings, *bindings)}
        return Session(*merged.values(), seed=self.seed)

    def _encode_now(self) -> bytes:
        return b"".join(map(encode_record, self.bindings))

    def _rebuild(self) -> None:
        stored = zip(self._bindings, self._encoded, strict=True)
        self._bindings = {cls: decode(record_shape(cls), data) for cls, data in stored}

    def to_data(self) -> dict[str, Any]:
        bindings = {c.__name__: to_data(record_shape(c), b) for c, b in self._bindings.items()}
        return {"seed": self.seed, "bindings": bindings}

    @staticmethod
    def from_data(data: Any, binding_types: Iterable[type[Record]]) -> Session:
        """Read `to_data`'s form, whose bindings are among `binding_types` or their subclasses."""
        if not isinstance(data, dict) or not isinstance(given := data.get("bindings", {}), dict):
            raise InputError('expected a session such as {"seed": 0, "bindings": {"Name": {...}}}')
        if type(seed := data.get("seed", 0)) is not int:
            raise InputError(f"seed: expected an integer, not {seed!r:.40}")
        for key in data.keys() - {"seed", "bindings"}:
            raise InputError(f"unknown field {key!r}; {suggest(key, ('seed', 'bindings'))}")
        known = {c.__name__: c for base in binding_types for c in (*base.__subclasses__(), base)}
        for name in given.keys() - known.keys():
            raise InputError(f"unknown binding {name!r}; {suggest(name, known)}")
        return Session(*(record_from_data(known[n], given[n], n) for n in given), seed=seed)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Session) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __repr__(self) -> str:
        return f"Session({', '.join((*map(repr, self.bindings), f'seed={self.seed}'))})"
