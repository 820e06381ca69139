"""Declaring a pass. These only build metadata, and refuse a mistake where it is written."""

from __future__ import annotations

import inspect
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any, Literal, TypeVar, get_args, get_origin

from blueprinting.errors import ContractError, SchemaError
from blueprinting.ir.lookup import adapter_for
from blueprinting.passes import registry
from blueprinting.passes.analyses import AnalysisKey
from blueprinting.passes.context import PassContext
from blueprinting.passes.contract import Contract, DerivationPass
from blueprinting.passes.names import check_name
from blueprinting.passes.relations import Cardinality, Claim, Predicate, Relation
from blueprinting.schema.annotations import shape_of
from blueprinting.schema.records import IR, Entity, Record
from blueprinting.schema.reflection import classes, fields, reachable, record_shape
from blueprinting.schema.shapes import Many, Records

__all__ = ["claim", "derivation", "relation"]

P = TypeVar("P", bound=type[DerivationPass[Any, Any]])

_CARDINALITIES = {
    ("one", "one"): Cardinality.ONE_TO_ONE,
    ("one", "many"): Cardinality.DECOMPOSITION,
    ("many", "one"): Cardinality.FUSION,
    ("many", "many"): Cardinality.MANY_TO_MANY,
    ("none", "one"): Cardinality.GENERATED,
    ("one", "none"): Cardinality.ERASED,
    ("root", "root"): Cardinality.ROOT,
}


def claim(name: str, holds: Predicate) -> Claim:
    """A named fact about a relation, with the signature of its invariant."""
    check_name("claim", name)
    _check_signature(f"claim {name}", holds, "old", "new", "context")
    return Claim(name, holds)


def relation(
    name: str, *, source: Any, target: Any, invariant: Predicate, claims: Iterable[Claim] = ()
) -> Relation:
    """How output entities come from input ones. The two types give the cardinality.

    Each is an entity class or union `A`, `tuple[A, ...]`, None, or an IR class.
    `invariant(old, new, context)` returns True if `new` is a right thing to make of `old`.
    """
    check_name("relation", name)
    owner = f"relation {name}"
    (source_count, sources), (target_count, targets) = _side(owner, source), _side(owner, target)
    if (source_count, target_count) not in _CARDINALITIES:
        raise ContractError(
            f"{owner} cannot go from {source} to {target}: None pairs with a single entity type, "
            "and an IR class with an IR class"
        )
    _check_signature(f"{owner}: the invariant", invariant, "old", "new", "context")
    listed = _listed(owner, "claims", claims, Claim)
    return Relation(
        name, _CARDINALITIES[source_count, target_count], sources, targets, invariant, listed
    )


def derivation(
    name: str,
    *,
    revision: int,
    normalizer: Callable[[Any, PassContext], Any],
    relations: Iterable[Relation] = (),
    bindings: Iterable[type[Record]] = (),
    requires: Iterable[AnalysisKey[Any]] = (),
    preserves: Iterable[AnalysisKey[Any]] = (),
    produces: Iterable[AnalysisKey[Any]] = (),
    accepts: int | tuple[int, int] | None = None,
    mutation: Literal["immutable", "isolated"] = "immutable",
    verify: Iterable[Literal["input", "output"]] = ("input", "output"),
    deterministic: bool = True,
    seeded: bool = False,
    keeps_results: bool = True,
    superlinear: bool = False,
) -> Callable[[P], P]:
    """Give a `DerivationPass[Source, Target]` subclass its contract, and leave it otherwise be."""
    check_name("pass", name)
    owner = f"pass {name}"
    if type(revision) is not int or revision < 1:
        raise ContractError(f"{owner}: revision is a whole number from 1, not {revision!r}")
    if not inspect.isfunction(inspect.unwrap(normalizer)) or "<" in normalizer.__qualname__:
        raise ContractError(
            f"{owner}: the normalizer must be a function defined at the top level of a module, "
            "so that it captures no state; pass options as a binding"
        )
    _check_signature(f"{owner}: the normalizer", normalizer, "ir", "context")
    if inspect.iscoroutinefunction(normalizer) or inspect.isgeneratorfunction(normalizer):
        raise ContractError(f"{owner}: the normalizer must be a plain function that returns the IR")
    if {type(deterministic), type(seeded), type(keeps_results), type(superlinear)} != {bool}:
        raise ContractError(
            f"{owner}: deterministic, seeded, keeps_results and superlinear are True or False"
        )
    if mutation not in ("immutable", "isolated"):
        raise ContractError(f'{owner}: mutation is "immutable" or "isolated", not {mutation!r}')
    if not isinstance(verify, Iterable) or not set(verify := tuple(verify)) <= {"input", "output"}:
        raise ContractError(f'{owner}: verify is a list with "input", "output" or both')

    def declare(cls: P) -> P:
        source, target = map(adapter_for, _ir_types(owner, cls))
        cls.contract = Contract(
            name=name,
            revision=revision,
            source=source,
            target=target,
            accepts=_versions(owner, source.schema_version if accepts is None else accepts),
            normalizer=normalizer,
            relations=_listed(owner, "relations", relations, Relation),
            bindings=_binding_types(owner, bindings),
            requires=_listed(owner, "requires", requires, AnalysisKey),
            preserves=_listed(owner, "preserves", preserves, AnalysisKey),
            produces=_listed(owner, "produces", produces, AnalysisKey),
            mutation=mutation,
            verify=tuple(verify),
            deterministic=deterministic,
            seeded=seeded,
            keeps_results=keeps_results,
            superlinear=superlinear,
        )
        _check_coherence(owner, cls.contract)
        registry.declare(cls)
        return cls

    return declare


def _side(owner: str, annotation: Any) -> tuple[str, tuple[type, ...]]:
    if annotation is None:
        return "none", ()
    try:
        shape = shape_of(annotation, {})
    except (SchemaError, NameError):
        shape = None
    count = "many" if isinstance(shape, Many) and shape.type is tuple else "one"
    shape = shape.item if isinstance(shape, Many) and count == "many" else shape
    if isinstance(shape, Records):
        if all(issubclass(cls, Entity) for cls in shape.declared):
            return count, shape.declared
        if count == "one" and all(issubclass(cls, IR) for cls in shape.declared):
            return "root", shape.declared
    raise ContractError(
        f"{owner}: {annotation!r} is not an entity class or union A, tuple[A, ...], None or an IR"
    )


def _check_signature(owner: str, function: Any, *parameters: str) -> None:
    try:
        inspect.signature(function).bind(*parameters)
    except TypeError:
        raise ContractError(f"{owner} must be a function of ({', '.join(parameters)})") from None


def _listed(owner: str, keyword: str, values: Any, kind: type) -> tuple[Any, ...]:
    listed = tuple(values) if isinstance(values, Iterable) else None
    if listed is None or not all(isinstance(value, kind) for value in listed):
        raise ContractError(f"{owner}: {keyword} must be a list of {kind.__name__} values")
    for name, count in Counter(getattr(value, "name", value) for value in listed).items():
        if count > 1:
            raise ContractError(f"{owner}: {keyword} lists {name} twice")
    return listed


def _binding_types(owner: str, bindings: Any) -> tuple[type[Record], ...]:
    listed = tuple(bindings) if isinstance(bindings, Iterable) else (None,)
    for binding in listed:
        if not (isinstance(binding, type) and issubclass(binding, Record)):
            raise ContractError(f"{owner}: bindings must be a list of Record classes")
        fields(binding)
    return listed


def _versions(owner: str, accepts: Any) -> tuple[int, int]:
    match accepts:
        case int():
            return accepts, accepts
        case (int(lowest), int(highest)) if lowest <= highest:
            return lowest, highest
    raise ContractError(f"{owner}: accepts is a schema version, or a pair (lowest, highest)")


def _ir_types(owner: str, cls: Any) -> tuple[type, ...]:
    """Source and Target, also through generic classes between `cls` and DerivationPass."""

    def arguments(base: Any) -> tuple[Any, ...] | None:
        origin = get_origin(base) or base
        if origin is DerivationPass:
            return get_args(base)
        given = dict(zip(getattr(origin, "__parameters__", ()), get_args(base), strict=False))
        for parent in vars(origin).get("__orig_bases__", origin.__bases__):
            if found := arguments(parent):
                return tuple(given.get(argument, argument) for argument in found)
        return None

    found = arguments(cls) if isinstance(cls, type) else None
    if not found or not all(isinstance(argument, type) for argument in found):
        raise ContractError(
            f"{owner} must subclass DerivationPass[Source, Target], with IR classes"
        )
    return found


def _check_coherence(owner: str, contract: Contract) -> None:
    for key in contract.produces:
        if key in contract.preserves:
            raise ContractError(f"{owner} both produces and preserves {key.name}; choose one")
    for declared in contract.relations:
        for named, adapter in (
            (declared.source, contract.source),
            (declared.target, contract.target),
        ):
            held = _classes_in(adapter.ir_type)
            if named and not any(issubclass(cls, named) for cls in held):
                raise ContractError(
                    f"{owner}: relation {declared.name} names "
                    f"{' | '.join(cls.__name__ for cls in named)}, "
                    f"which is not part of {adapter.ir_type.__name__}"
                )


def _classes_in(ir_type: type) -> list[type]:
    if not issubclass(ir_type, IR):
        return []
    shapes = reachable(record_shape(ir_type), enter_entities=True)
    return [cls for s in shapes if isinstance(s, Records) for cls in classes(s).values()]
