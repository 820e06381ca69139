"""The passes that a command can use: the project's, and on demand those that plugins offer."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path
from typing import TypeVar

from blueprinting.cli.terminal import complain
from blueprinting.discovery.configuration import read_configuration
from blueprinting.discovery.layout import put_on_path
from blueprinting.discovery.project import Project, load_project
from blueprinting.discovery.settings import listed_modules
from blueprinting.errors import ContractError, InputError, LimitError, describe
from blueprinting.ir.hooks import plugins

T = TypeVar("T")


class Workspace:
    def __init__(self, modules: Sequence[str] = ()) -> None:
        self.root = Path.cwd()
        settings = read_configuration(self.root)
        for folder in reversed(settings.pythonpath):
            put_on_path(self.root / folder)
        names = listed_modules(modules or settings.bp_modules)
        self.project = load_project(self.root, names)
        _report_import_errors(self.project, fatal=names)
        self._asked, self._is_bare = False, not self.project.found

    def offered(self) -> list[str]:
        """The modules that plugins name, and that the project has not loaded as its own."""
        loaded = {module.__name__ for module in self.project.modules}
        names = chain.from_iterable(plugins().hook.blueprinting_modules())
        return [name for name in names if name not in loaded]

    def add_offered(self) -> bool:
        """Import what plugins offer. False if that adds nothing."""
        if self._asked or not (names := self.offered()):
            return False
        self._asked = True
        extra = load_project(self.root, names)
        _report_import_errors(extra, fatal=())
        own = {found.name for found in self.project.found}
        self.project.found += [found for found in extra.found if found.name not in own]
        return True

    def resolve(self, look_up: Callable[[Project], T]) -> T:
        """Look among the project's passes, and pay for the plugins' only if that fails."""
        try:
            return look_up(self.project)
        except (InputError, ContractError) as error:
            if isinstance(error, LimitError) or not self.add_offered():
                raise
        try:
            return look_up(self.project)
        except InputError as error:
            if self._is_bare and re.search("unknown (pass|schema|binding) ", str(error)):
                raise InputError(f"{error} (to load others, add --module NAME)") from None
            raise


def _report_import_errors(project: Project, fatal: Sequence[str]) -> None:
    for name, error in project.import_errors.items():
        message = f"cannot import {name}: {describe(error)}"
        if name in fatal:
            raise InputError(message) from error
        complain(f"warning: {message}")
    for name, reason in project.skipped.items():
        complain(f"warning: {name} is skipped: {reason}")
