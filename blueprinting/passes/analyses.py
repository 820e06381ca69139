"""Analysis products, and the immutable store that holds them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from blueprinting.errors import ContractError, InvalidIR, SchemaError
from blueprinting.schema.annotations import shape_of
from blueprinting.schema.canonical import decode, encode
from blueprinting.schema.pinned import Pinned
from blueprinting.schema.records import FrozenMap
from blueprinting.schema.reflection import reachable, reflected
from blueprinting.schema.shapes import Many, Records, Shape
from blueprinting.schema.typecheck import check_type

T = TypeVar("T")


@dataclass(frozen=True)
class AnalysisKey(Generic[T]):
    """Names an analysis, and the type of its product: anything that a field can be."""

    name: str
    type: type[T]
    shape: Shape = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise ContractError(
                'an analysis needs a name, as in AnalysisKey("live", frozenset[str])'
            )
        try:
            object.__setattr__(self, "shape", shape_of(self.type, {}))
        except SchemaError as error:
            raise SchemaError(f"analysis {self.name}: {error}") from None


class Address(NamedTuple):
    digest: str
    key: AnalysisKey[Any]
    session: str


class Product(Pinned):
    """The value of an analysis, pinned by its canonical bytes."""

    __slots__ = ("data", "key", "value")

    def __init__(self, key: AnalysisKey[Any], value: Any) -> None:
        try:
            check_type(key.shape, value)
        except InvalidIR as error:
            raise ContractError(f"its product for {key.name} is not canonical: {error}") from None
        self.key, self.value, self.data = key, value, encode(key.shape, value)

    def copy_of_value(self) -> Any:
        return decode(self.key.shape, self.data) if _can_be_forced(self.key.shape) else self.value

    def _encode_now(self) -> bytes:
        return encode(self.key.shape, self.value) if _can_be_forced(self.key.shape) else self.data

    def _rebuild(self) -> None:
        self.value = self.copy_of_value()


@reflected
def _can_be_forced(shape: Shape) -> bool:
    """Records and maps can be edited by force; tuples, sets and scalars cannot."""
    inside = reachable(shape, enter_entities=False)
    return any(
        isinstance(s, Records) or (isinstance(s, Many) and s.type is FrozenMap) for s in inside
    )


class AnalysisStore(Mapping[Address, Any]):
    """Products by (IR digest, key, session fingerprint). Publishing makes a new store."""

    __slots__ = ("_products",)

    def __init__(self, products: Mapping[Address, Product] | None = None) -> None:
        self._products = dict(products or {})

    def product(self, address: Address) -> Product | None:
        return self._products.get(address)

    def publishing(self, products: dict[Address, Product]) -> AnalysisStore:
        return AnalysisStore(self._products | products) if products else self

    def __getitem__(self, address: Address) -> Any:
        return self._products[address].value

    def __iter__(self) -> Iterator[Address]:
        return iter(self._products)

    def __len__(self) -> int:
        return len(self._products)
