"""The adapter for IRs declared with `Record`, `Entity` and `IR`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from blueprinting.errors import Problem
from blueprinting.ir.adapter import IRAdapter
from blueprinting.schema import canonical
from blueprinting.schema.data import from_data, to_data
from blueprinting.schema.index import Index
from blueprinting.schema.records import IR, Entity, Tag
from blueprinting.schema.reflection import check_schema, record_shape
from blueprinting.schema.text import listing
from blueprinting.schema.traversal import descendants, map_entities
from blueprinting.schema.typecheck import check_type
from blueprinting.schema.verifier import find_problems


class NativeAdapter(IRAdapter[IR]):
    evaluates_everything = True

    def __init__(self, ir_type: type[IR]) -> None:
        check_schema(ir_type)
        self.ir_type = ir_type
        self.schema_name, self.schema_version = ir_type.schema_name, ir_type.schema_version
        self._shape = record_shape(ir_type)

    def encode(self, ir: IR) -> bytes:
        return canonical.encode(self._shape, ir)

    def decode(self, data: bytes) -> IR:
        ir: IR = canonical.decode(self._shape, data)
        return ir

    def show(self, ir: IR) -> str:
        return "\n".join(line.text for line in listing(ir))

    def to_data(self, ir: IR) -> Any:
        return to_data(self._shape, ir)

    def from_data(self, data: Any) -> IR:
        ir: IR = from_data(self._shape, data, "ir")
        return ir

    def owns(self, value: object) -> bool:
        return type(value) is self.ir_type  # a subclass is another schema

    def admit(self, ir: IR) -> tuple[IR, dict[str, Tag]]:
        check_type(self._shape, ir)
        tags = {e.id: e.lineage for e in descendants(ir) if e.lineage is not None}
        return (map_entities(ir, _untagged) if tags else ir), tags

    def comparable(self, data: bytes) -> bytes:
        return canonical.comparable(data)

    def index(self, ir: IR) -> Index:
        return Index(ir)

    def problems(self, ir: IR) -> Iterable[Problem]:
        return find_problems(Index(ir))

    def find_problems(self, ir: IR, index: Index | None) -> Iterator[Problem]:
        return iter(find_problems(Index(ir) if index is None else index))

    def evaluate(self, ir: IR, seed: int) -> Any:
        return ir.evaluate(seed)

    def can_evaluate(self) -> bool:
        return self.ir_type.evaluate is not IR.evaluate

    def same_results(self, output: IR, before: Any, after: Any) -> bool:
        return output.same_results(before, after)

    def size(self, ir: IR) -> int:
        return len(descendants(ir))


def _untagged(entities: Sequence[Entity]) -> list[Entity]:
    return [e if e.lineage is None else replace(e, lineage=None) for e in entities]
