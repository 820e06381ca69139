"""The passes in imported modules, as the registry and the class tree know them."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any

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
    """Whether it inherits its contract from another pass, and so goes by its class's name."""


def passes_in(modules: Sequence[ModuleType], *, exported: bool) -> list[Found]:
    """With `exported`, foreign pass classes in a module's `__all__` count as its own."""
    values = [value for module in modules for value in vars(module).values()]
    # By type(), since isinstance would wake any lazy proxy that a module holds.
    built = {type(value): value for value in values if issubclass(type(value), DerivationPass)}
    found = []
    for module in modules:
        for declared in registry.declared_in(module):
            if isinstance(declared, type):
                found.append(_native(declared, declared.contract.name, module, built))  # type: ignore[attr-defined]
            else:
                found.append(Found(declared.contract.name, module.__name__, declared, declared))
        for name, cls in _classes_of(module, DerivationPass):
            if _is_variant(cls):
                found.append(_native(cls, name, module, built))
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
    # A base class that needs arguments is tested through the subclasses that supply them.
    bases = {base for f in found if f.instance for base in _class_of(f).__mro__[1:]}
    return [f for f in found if f.instance or f.declaration not in bases]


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


def _native(cls: type, name: str, module: ModuleType, built: dict[type, Any]) -> Found:
    instance, missing = None, ""
    try:
        instance = cls()
    except Exception as error:  # noqa: BLE001 - shown as the failure of its test
        instance = built.get(cls)
        missing = (
            f"cannot be built without arguments ({describe(error)}); take them as a binding, or "
            f"write PASS = {cls.__name__}(...) at the top level of its module or of a conftest.py"
        )
    return Found(name, module.__name__, cls, instance, missing, "contract" not in vars(cls))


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
