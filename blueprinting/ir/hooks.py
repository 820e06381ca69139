"""Extension points. A plugin is a module or object with functions of these names."""

from __future__ import annotations

from collections.abc import Iterable
from difflib import get_close_matches
from functools import cache
from importlib.util import find_spec
from inspect import isroutine
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pluggy

from blueprinting.errors import ContractError, suggest

if TYPE_CHECKING:
    from blueprinting.ir.adapter import IRAdapter

_PREFIX = "blueprinting_"
_specification = pluggy.HookspecMarker("blueprinting")


class Hooks:
    @_specification
    def blueprinting_adapters(self) -> Iterable[IRAdapter[Any]] | None:
        """Adapters for foreign IRs. An `Adapter` is itself a plugin that answers this."""

    @_specification(firstresult=True)
    def blueprinting_import(self, path: Path) -> Any:
        """The IR in a file of another format, or None if the file is not yours."""

    @_specification
    def blueprinting_inputs(self, ir_type: type) -> Iterable[Any] | None:
        """Fixed inputs for the gate: each an IR, or a pair of an IR and a Session."""

    @_specification
    def blueprinting_strategy(self, value_type: type) -> Any:
        """A source of inputs or bindings for the gate, or None.

        It is a Hypothesis strategy, or a function of a `Random` and a rough size in entities.
        Its values are of `value_type`, or pairs of an IR and a Session.
        """

    @_specification(firstresult=True)
    def blueprinting_examples(self, strategy: Any, seed: int) -> list[Any] | None:
        """Values drawn from a strategy of some library, or None if that library is not yours."""

    @_specification
    def blueprinting_modules(self) -> Iterable[str] | None:
        """The names of modules with passes that the command line should always offer."""

    @_specification
    def blueprinting_commands(self, commands: Any) -> None:
        """Add to argparse's subcommands. Each sets `run`, a function of the parsed arguments."""


class _Plugins(pluggy.PluginManager):
    def parse_hookimpl_opts(self, plugin: object, name: str) -> Any:
        # As in pytest, the prefix is enough: a plugin needs no decorator and no import.
        value = getattr(plugin, name) if name.startswith(_PREFIX) else None
        return {} if callable(value) and not _is_fixture(value) else None


@cache
def plugins() -> pluggy.PluginManager:
    from importlib.metadata import entry_points  # slow to import, and most programs never get here

    manager = _Plugins("blueprinting")
    manager.add_hookspecs(Hooks)
    for entry in entry_points(group="blueprinting"):
        if not _is_shadowed(entry.module):
            manager.register(entry.load())
    return manager


def _is_shadowed(module: str) -> bool:
    """Whether a package of the user's hides the installed plugin of its name."""
    try:
        return find_spec(module) is None
    except ModuleNotFoundError:
        return True


def register(plugin: object) -> None:
    """Add an `Adapter`, or any module or object with `blueprinting_*` hooks."""
    if not plugins().is_registered(plugin):
        _refuse_unknown_hooks(plugin)
        plugins().register(plugin, name=f"plugin-{id(plugin)}")


def _refuse_unknown_hooks(plugin: object) -> None:
    """A misspelt hook would never be called, and the inputs that it gives would never be tried."""
    hooks = [name for name in vars(Hooks) if name.startswith(_PREFIX)]
    for name in dir(plugin):
        if name in hooks and _is_fixture(getattr(plugin, name)):
            raise ContractError(f"{name} is a hook, and cannot be a fixture; remove its decorator")
        if name in hooks or not name.startswith(_PREFIX[:2]):
            continue
        is_meant = name.startswith(_PREFIX) or get_close_matches(name, hooks, cutoff=0.85)
        if is_meant and isroutine(value := getattr(plugin, name)) and not _is_fixture(value):
            raise ContractError(f"{name} is not a hook; {suggest(name, hooks)}")


def _is_fixture(value: object) -> bool:
    """By the mark that pytest leaves, which was renamed in 8.4. pytest may not be installed."""
    marks = {"_fixture_function_marker", "_pytestfixturefunction"}
    return not marks.isdisjoint(getattr(value, "__dict__", ()))
