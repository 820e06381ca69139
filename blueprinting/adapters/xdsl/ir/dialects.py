"""The dialects in play: xDSL's own, and those that the project has imported."""

from __future__ import annotations

import sys
from collections.abc import Iterator
from functools import lru_cache, partial

from xdsl.context import Context
from xdsl.dialects import get_all_dialects
from xdsl.ir import Attribute, Dialect, Operation


def new_context() -> Context:
    """A context of the caller's own, in which an unknown operation is an unregistered one."""
    return _context(len(sys.modules)).clone()


@lru_cache(maxsize=1)
def _context(imported_modules: int) -> Context:
    """Built again after any import, which may have brought a dialect."""
    factories = get_all_dialects()
    factories.update({d.name: partial(_itself, d) for d in _project_dialects()})
    context = Context(allow_unregistered=True)
    for name, factory in factories.items():
        context.register_dialect(name, factory)
    for name in ("builtin", "func", "arith", "scf", "cf"):
        context.load_registered_dialect(name)
    return context


def _itself(dialect: Dialect) -> Dialect:
    return dialect


def _project_dialects() -> Iterator[Dialect]:
    """xDSL keeps no list of these, so look in each package that defines an operation or a type."""
    classes = (*_subclasses(Operation), *_subclasses(Attribute))
    packages = {cls.__module__.partition(".")[0] for cls in classes} - {"xdsl"}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in packages:
            yield from (v for v in getattr(module, "__dict__", {}).values() if type(v) is Dialect)


def _subclasses(root: type) -> set[type]:
    found: set[type] = set()
    pending = [root]
    while pending:
        new: set[type] = set(pending.pop().__subclasses__()) - found
        found |= new
        pending += new
    return found
