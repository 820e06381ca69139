"""A Markdown page, divided into the sections of the template."""

from __future__ import annotations

import re
from collections.abc import Container
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from markdown_it.token import Token

SECTIONS = (
    "Problem and decision authority",
    "Input assumptions and required analyses",
    "Algorithm",
    "Before and after",
    "Preserved semantics and output invariants",
    "Complexity and search budget",
    "Diagnostics and fallback policy",
    "Checkpoint and profiler integration",
    "Implementation and tests",
)


@dataclass
class Section:
    end: int
    """The number of the line after its last, from 0."""
    paragraphs: list[Token] = field(default_factory=list)
    blocks: list[Token] = field(default_factory=list)


class Page:
    def __init__(self, text: str) -> None:
        from markdown_it import MarkdownIt  # slow to import, and most workers read no page

        self.lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", text)
        self.sections: dict[str, Section] = {}
        self.paragraphs: list[Token] = []
        self.unclosed: int | None = None
        """The line, from 1, of a fence that is left open, and so swallows what follows it."""
        titles = {_words(title): title for title in SECTIONS}
        tokens = MarkdownIt("commonmark").enable("table").parse(text)
        current, level = Section(0), ""
        for previous, token in zip([None, *tokens], tokens, strict=False):
            if previous and previous.type == "heading_open" and previous.map:
                title = titles.get(_words(token.content))
                if title or previous.tag <= level:  # a deeper heading belongs to the section
                    current.end, current, level = previous.map[0], Section(0), previous.tag
                    current = self.sections.setdefault(title, current) if title else current
            elif token.type == "inline":
                self.paragraphs.append(token)
                current.paragraphs.append(token)
            elif token.type in ("fence", "code_block"):
                current.blocks.append(token)
                if self.unclosed is None and token.map and self._is_open(token, titles):
                    self.unclosed = token.map[0] + 1
        current.end = len(self.lines)

    def _is_open(self, block: Token, titles: Container[tuple[str, ...]]) -> bool:
        """It runs to the end of the page, or to the end of some later block."""
        if block.type != "fence" or not block.map:
            return False
        last = self.lines[block.map[1] - 1].strip(" \t\r\n>")
        is_closed = block.map[1] - block.map[0] > 1 and set(last) == set(block.markup)
        if not is_closed or len(last) < len(block.markup):
            return True
        inside = [line.strip() for line in block.content.splitlines()]
        return (
            any(
                line.startswith(block.markup) or (line.startswith("#") and _words(line) in titles)
                for line in inside
            )
            and "markdown" not in block.info
            and "md" not in block.info.split()
        )

    def mentions(self, name: str) -> bool:
        """Whether the prose names `name`. The generated example does not count."""
        pattern = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-])", re.IGNORECASE)
        return any(pattern.search(prose(paragraph)) for paragraph in self.paragraphs)


def prose(paragraph: Token) -> str:
    """The visible text, without comments and markup."""
    parts = (
        child.content or " " * child.type.endswith("break")
        for child in paragraph.children or ()
        if child.type != "html_inline"
    )
    return "".join(parts).strip()


def _words(heading: str) -> tuple[str, ...]:
    unnumbered = re.sub(r"^\W*(?:[ivx]+|[a-i])[.)]\s", "", heading.lower().replace("&", " and "))
    return tuple(re.findall(r"[^\W\d_]+", unnumbered))
