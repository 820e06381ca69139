"""What a pass declares, and the classes that carry it."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import sha256
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, Protocol, TypeVar

from blueprinting.ir.adapter import IRAdapter
from blueprinting.passes.analyses import AnalysisKey
from blueprinting.passes.relations import Relation, function_name
from blueprinting.schema.records import Record
from blueprinting.schema.typecheck import spell

if TYPE_CHECKING:
    from blueprinting.passes.context import PassContext

Source = TypeVar("Source")
Target = TypeVar("Target")


@dataclass(frozen=True)
class PassResult(Generic[Target]):
    """An output together with the products of the analyses that the pass computed."""

    ir: Target
    products: Mapping[AnalysisKey[Any], Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True, eq=False)
class Contract:
    name: str
    revision: int
    source: IRAdapter[Any]
    target: IRAdapter[Any]
    accepts: tuple[int, int]
    """The lowest and the highest schema version of the input."""
    normalizer: Callable[[Any, PassContext], Any] | None = None
    """None for an adopted pass, which has no lineage either."""
    relations: tuple[Relation, ...] = ()
    bindings: tuple[type[Record], ...] = ()
    requires: tuple[AnalysisKey[Any], ...] = ()
    preserves: tuple[AnalysisKey[Any], ...] = ()
    produces: tuple[AnalysisKey[Any], ...] = ()
    mutation: Literal["immutable", "isolated"] = "immutable"
    verify: tuple[Literal["input", "output"], ...] = ("input", "output")
    deterministic: bool = True
    seeded: bool = False
    keeps_results: bool = True
    keeps_interface: bool = True
    superlinear: bool = False

    @property
    def adopted(self) -> bool:
        return self.normalizer is None

    def to_data(self) -> dict[str, Any]:
        """Everything declared, with classes and functions by name."""

        def names(classes: tuple[type, ...]) -> list[str]:
            return sorted(cls.__name__ for cls in classes)

        def keys(analyses: tuple[AnalysisKey[Any], ...]) -> dict[str, str]:
            return {key.name: spell(key.shape) for key in analyses}

        return {
            "name": self.name,
            "revision": self.revision,
            "source": self.source.schema_name,
            "accepts": list(self.accepts),
            "target": self.target.schema_name,
            "target_version": self.target.schema_version,
            "normalizer": self.normalizer and function_name(self.normalizer),
            "relations": {
                relation.name: {
                    "cardinality": relation.cardinality.value,
                    "source": names(relation.source),
                    "target": names(relation.target),
                    "invariant": function_name(relation.invariant),
                    "claims": {c.name: function_name(c.holds) for c in relation.claims},
                }
                for relation in self.relations
            },
            "bindings": names(self.bindings),
            "requires": keys(self.requires),
            "preserves": keys(self.preserves),
            "produces": keys(self.produces),
            "mutation": self.mutation,
            "verify": sorted(self.verify),
            "deterministic": self.deterministic,
            "seeded": self.seeded,
            "keeps_results": self.keeps_results,
            "keeps_interface": self.keeps_interface,
            "superlinear": self.superlinear,
        }

    @cached_property
    def digest(self) -> str:
        return sha256(json.dumps(self.to_data(), sort_keys=True).encode()).hexdigest()


class Pass(Protocol):
    """Anything with a contract and a `run`: a `DerivationPass`, or what `adopt` returns."""

    @property
    def contract(self) -> Contract: ...

    def run(self, ir: Any, context: PassContext) -> Any: ...


class DerivationPass(Generic[Source, Target]):
    """The base of a pass from `Source` to `Target`. Decorate the subclass with `@derivation`."""

    contract: ClassVar[Contract]

    def run(self, ir: Source, context: PassContext) -> Target | PassResult[Target]:
        """Call the normalizer. An override must give the same output, lineage and products."""
        assert self.contract.normalizer is not None
        result: Target | PassResult[Target] = self.contract.normalizer(ir, context)
        return result

    def __repr__(self) -> str:
        return f"{type(self).__name__}()"


def runs_its_normalizer(pass_: Pass) -> bool:
    return getattr(pass_.run, "__func__", None) is DerivationPass.run
