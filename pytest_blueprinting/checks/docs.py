"""The pass's page breaks the template, or no longer agrees with the code."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from blueprinting import InputError, Pass, write_file
from blueprinting.files import read_text
from pytest_blueprinting.checks.check import Check
from pytest_blueprinting.pages import citations, example, template
from pytest_blueprinting.pages.parsing import Page
from pytest_blueprinting.verdicts import Verdict

if TYPE_CHECKING:
    from pytest_blueprinting.processes.pool import Pool


class Docs(Check):
    name = "docs"
    needs_inputs = False

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return not pass_.contract.adopted

    def audit(self, pool: Pool) -> Verdict:
        subject, settings = self.subject, self.subject.settings
        path = settings.pages / f"{subject.name}.md"
        shown = settings.shown(path)
        if not path.exists() and not settings.update:
            message = f"{subject.name} has no page; pytest --bp-update starts one, at {shown}"
            return Verdict.failed(self.name, message)
        try:
            text = read_text(path) if path.exists() else template.skeleton(subject)
        except InputError as error:
            return Verdict.failed(self.name, f"{subject.name} has an unreadable page: {error}")
        if settings.update:
            refreshed = pool.call(subject.name, example.refreshed, text, self.report.corpus)
            if refreshed != text or not path.exists():
                write_file(path, text := refreshed)
        page = Page(text)
        problems = [
            *template.problems(page),
            *self._unnamed(page),
            *citations.problems(subject, page, path),
        ]
        if template.EXAMPLE in page.sections:
            problems += pool.call(subject.name, example.problems, text)
        if not problems:
            return Verdict("passed")
        return Verdict.failed(
            self.name, f"{subject.name} has a faulty page, {shown}", "\n".join(problems)
        )

    def _unnamed(self, page: Page) -> Iterator[str]:
        for kind, name in template.things_to_name(self.contract):
            if not page.mentions(name):
                yield f"it does not name the {kind} {name}"
