"""The pass's page breaks the template, or no longer agrees with the code."""

from __future__ import annotations

from collections.abc import Iterator

from blueprinting.errors import InputError
from blueprinting.files import read_text, write_file
from blueprinting.gate.checks.check import Check
from blueprinting.gate.documentation import citations, example, template
from blueprinting.gate.documentation.parsing import Page
from blueprinting.gate.verdicts.report import PASSED, Verdict
from blueprinting.passes.contract import Pass


class Docs(Check):
    name = "docs"
    needs_inputs = False

    @staticmethod
    def applies(pass_: Pass) -> bool:
        return not pass_.contract.adopted

    def audit(self) -> Verdict:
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
        if line := Page(text).unclosed:
            details = f"the fence at line {line} is never closed; end it with the same backticks"
            return Verdict.failed(self.name, f"{subject.name} has a faulty page, {shown}", details)
        if settings.update:
            refreshed = example.refreshed(subject, text, self.evidence.corpus)
            if refreshed != text or not path.exists():
                write_file(path, text := refreshed)
        page = Page(text)
        problems = [
            *template.problems(page),
            *self._unnamed(page),
            *citations.problems(subject, page, path, _tests_of),
        ]
        if template.EXAMPLE in page.sections:
            problems += example.problems(subject, text)
        if not problems:
            return PASSED
        return Verdict.failed(
            self.name, f"{subject.name} has a faulty page, {shown}", "\n".join(problems)
        )

    def _unnamed(self, page: Page) -> Iterator[str]:
        for kind, name in template.things_to_name(self.contract):
            if not page.mentions(name):
                yield f"it does not name the {kind} {name}"


def _tests_of(pass_: Pass) -> list[str]:
    """Through the class tree, since the list of checks imports this module."""
    return [test for check in Check.__subclasses__() for test in check.tests(pass_)]
