"""The passes in imported modules, as the registry and the class tree know them."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any, NamedTuple

from blueprinting.errors import describe
from blueprinting.ir.adapter import IRAdapter
from blueprinting.ir.lookup import foreign_adapters, load_extras_for, subclasses
from blueprinting.passes import registry
from blueprinting.passes.adoption import AdoptedPass, adopt
from blueprinting.passes.contract import DerivationPass, Pass


@dataclass(frozen=True)
class Found:
    """A pass of the project. It has no instance if it cannot be built without arguments."""

    name: str
    module: str
    """Where it was found, which for an exported class is not where it is defined."""
    declaration: Any
    instance: Pass | None
    missing: str = ""
    is_variant: bool = False
    """Whether it shares another pass's contract, as a subclass or as a further instance."""


class _Instance(NamedTuple):
    module: str
    variable: str
    pass_: Pass


def passes_in(modules: Sequence[ModuleType], *, exported: bool) -> list[Found]:
    """With `exported`, foreign pass classes in a module's `__all__` count as its own."""
    found: list[Found] = []
    homes = _homes_of_variants(modules)
    built = _instances_in(modules)
    for module in modules:
        for declared in registry.declared_in(module):
            if isinstance(declared, type):
                found += _native(declared, declared.contract.name, module, built)  # type: ignore[attr-defined]
            else:
                found.append(Found(declared.contract.name, module.__name__, declared, declared))
        for cls, (name, home) in homes.items():
            if home is module:
                found += _native(cls, name, module, built)
    taken = {type(f.declaration.original) for f in found if isinstance(f.declaration, AdoptedPass)}
    for module in modules:
        for cls in (value for value in vars(module).values() if issubclass(type(value), type)):
            if any("Pass" in base.__name__ for base in cls.__mro__[1:]):
                load_extras_for(cls)
    for adapter in foreign_adapters():
        for module in modules if adapter.pass_base else ():
            for name, cls in _classes_of(module, adapter.pass_base, exported):
                if cls not in taken and not name.startswith("_") and not inspect.isabstract(cls):
                    taken.add(cls)
                    found.append(_foreign(cls, name, module, adapter))
    # A base class that needs arguments is tested through the subclasses that supply them, unless
    # they have contracts of their own.
    bases = {
        base
        for f in found
        if f.instance
        for base in _class_of(f).__mro__[1:]
        if not issubclass(base, DerivationPass)
        or getattr(base, "contract", None) is f.instance.contract
    }
    return [f for f in found if f.instance or f.declaration not in bases]


def _homes_of_variants(modules: Sequence[ModuleType]) -> dict[type, tuple[str, ModuleType]]:
    """Each once, however many modules hold it, and if possible under the one that defines it."""
    homes: dict[type, tuple[str, ModuleType]] = {}
    for module in modules:
        for name, cls in _classes_of(module, DerivationPass):
            if _is_variant(cls) and (cls not in homes or cls.__module__ == module.__name__):
                homes[cls] = name, module
    return homes


def _instances_in(modules: Sequence[ModuleType]) -> list[_Instance]:
    # By type(), since isinstance would wake any lazy proxy that a module holds.
    return [
        _Instance(module.__name__, name, value)
        for module in modules
        for name, value in vars(module).items()
        if issubclass(type(value), DerivationPass)
    ]


def _class_of(found: Found) -> type:
    return type(getattr(found.instance, "original", found.instance))


def _classes_of(
    module: ModuleType, base: Any, exported: bool = False
) -> Iterator[tuple[str, type]]:
    """The subclasses of `base` that a module defines, or has a factory make, each with a name."""
    family, bound = set(subclasses(base)), set()
    listed = vars(module).get("__all__", ()) if exported else ()
    for name, cls in vars(module).items():
        if issubclass(type(cls), type) and cls in family and cls not in bound:
            if _is_unbound(cls):
                bound.add(cls)
                yield name, cls
            elif name in listed or f"{cls.__module__}.".startswith(f"{module.__name__}."):
                bound.add(cls)
                yield cls.__name__, cls
    for cls in dict.fromkeys(subclasses(base)):
        if cls.__module__ == module.__name__ and cls not in bound and _is_unbound(cls):
            yield cls.__name__, cls


def _is_unbound(cls: type) -> bool:
    """Whether no module holds the class under its own name, as when a function made it."""
    return not hasattr(sys.modules.get(cls.__module__), cls.__name__)


def _is_variant(cls: Any) -> bool:
    """Whether a class has another's contract, but a `run()` that may be its own."""
    inherits = hasattr(cls, "contract") and "contract" not in vars(cls)
    return inherits and cls.run is not DerivationPass.run and not inspect.isabstract(cls)


def _native(cls: type, name: str, module: ModuleType, built: list[_Instance]) -> list[Found]:
    """The pass, and then each instance of it that was given other arguments."""
    own = [each for each in built if type(each.pass_) is cls]
    instance, missing = None, ""
    try:
        instance = cls()
    except Exception as error:  # noqa: BLE001 - shown as the failure of its test
        instance = own[0].pass_ if own else None
        missing = (
            f"cannot be built without arguments ({describe(error)}); take them as a binding, or "
            f"write PASS = {cls.__name__}(...) at the top level of its module or of a conftest.py"
        )
    found = [Found(name, module.__name__, cls, instance, missing, "contract" not in vars(cls))]
    for each in own if own and inspect.signature(cls).parameters else ():
        if not any(_are_alike(each.pass_, f.instance) for f in found):
            label = f"{name}.{each.variable}"
            if any(f.name.casefold() == label.casefold() for f in found):
                label = f"{name}.{each.module}.{each.variable}"
            found.append(replace(found[0], name=label, instance=each.pass_, is_variant=True))
    return found


def _are_alike(one: object, other: object) -> bool:
    try:
        return one is other or bool(object.__getstate__(one) == object.__getstate__(other))
    except Exception:  # noqa: BLE001 - arrays cannot be compared, and gating both is safe
        return False


def _foreign(cls: type, name: str, module: ModuleType, adapter: IRAdapter[Any]) -> Found:
    keywords = {"name": name, **adapter.adoption(cls)}
    try:
        instance = cls()
    except Exception as error:  # noqa: BLE001 - as above
        missing = (
            f"cannot be built without arguments ({describe(error)}); in a conftest.py, "
            f"write adopt({cls.__name__}(...), ir={adapter.ir_type.__name__})"
        )
        return Found(keywords["name"], module.__name__, cls, None, missing)
    pass_ = adopt(instance, ir=adapter.ir_type, **keywords)
    return Found(keywords["name"], module.__name__, cls, pass_)
