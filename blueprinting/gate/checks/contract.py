"""The pass is defined in the wrong place, its name is taken, or an analysis has no producer."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from blueprinting.discovery.layout import source_files
from blueprinting.errors import ContractError
from blueprinting.gate.checks.check import Check, Concern
from blueprinting.gate.verdicts.report import PASSED, Verdict
from blueprinting.passes.contract import Pass

_STAGE_IR = re.compile(r"((?:.*\.)?stages)\.(\w+)\.ir")


class Contract(Check):
    name = "contract"
    needs_inputs = False
    answers_for = Concern.DECLARING

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return not pass_.contract.adopted

    def audit(self) -> Verdict:
        problems = [*self._clashes(), *self._unmet_needs(), *self._misplacements()]
        if not problems:
            return PASSED
        return Verdict.failed(
            self.name, f"{self.subject.name} has a faulty contract", "\n".join(problems)
        )

    def _clashes(self) -> Iterator[str]:
        name = self.subject.name
        # Pages and saved inputs are files, and some file systems ignore case.
        owners = [f for f in self.subject.project.found if f.name.casefold() == name.casefold()]
        if len(owners) > 1:
            places = (f"{f.module}.{getattr(f.declaration, '__name__', f.name)}" for f in owners)
            yield f"its name is taken by {' and '.join(places)}; only the first is gated"

    def _unmet_needs(self) -> Iterator[str]:
        try:
            self.subject.with_producers(self.subject.pass_)
        except ContractError as error:
            yield str(error)

    def _misplacements(self) -> Iterator[str]:
        cls, layout = (
            type(self.subject.pass_),
            _STAGE_IR.fullmatch(self.contract.target.ir_type.__module__),
        )
        if layout is None or cls.__module__.partition(".")[0] != layout[0].partition(".")[0]:
            return  # not that layout, or a pass of another project's over these stages
        home = f"{layout[1]}.{layout[2]}.passes"
        if cls.__module__ != home:
            yield f"{cls.__name__} is defined in {cls.__module__}, but belongs in {home}"
        for name in _modules_mentioning(layout[1], cls.__name__):
            module = import_module(name)
            exported = getattr(
                module, "__all__", dir(module) if hasattr(module, "__path__") else ()
            )
            for attribute, value in vars(module).items():
                if name == cls.__module__ or attribute.startswith("_"):
                    continue
                is_alias = value is cls and attribute != cls.__name__
                if is_alias or (value is cls and attribute in exported):
                    yield f"{name} re-exports it as {attribute}; import it from {cls.__module__}"
                elif (
                    isinstance(value, type)
                    and cls in value.__bases__
                    and "contract" not in vars(value)
                ):
                    yield f"{name}.{attribute} is a second public class for the same contract"


def _modules_mentioning(package: str, word: str) -> Iterator[str]:
    folder = Path(next(iter(sys.modules[package].__path__)))
    for path in source_files(folder):
        if word.encode() in (text := path.read_bytes()) or b"import *" in text:
            parts = path.relative_to(folder).with_suffix("").parts
            yield ".".join((package, *parts)).removesuffix(".__init__")
