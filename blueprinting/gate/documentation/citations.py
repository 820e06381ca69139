"""The files and tests that a page cites."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import unquote, urlsplit

from blueprinting.discovery.layout import python_files
from blueprinting.gate.documentation.parsing import SECTIONS, Page, prose
from blueprinting.gate.trials.subject import Subject
from blueprinting.passes.contract import Pass

_URL = re.compile(r"\w+://\S+")
_PYTHON_FILE = re.compile(r"(?<![\w*/<>{}.-])([\w./-]*\w\.py)\b((?:::\w+)*)")
_OTHER_FILE = re.compile(r"(?<![\w*/<>{}.-])[\w.-]+(?:/[\w.-]+)+\.[a-z]{2,8}\b(?![/*])")
_TEST = re.compile(r"(?<![\w/:.])test_\w+\b(?![*/]|\.\w)")
_GATE_TEST = re.compile(r"\bbp::([\w.-]+)::([\w-]+(?:\[[\w.-]+\])?)")


def problems(
    subject: Subject, page: Page, path: Path, tests_of: Callable[[Pass], list[str]]
) -> Iterator[str]:
    root = subject.settings.root
    files = list(python_files(root))
    text = _URL.sub("", "\n".join(map(prose, page.paragraphs)))
    last = page.sections.get(SECTIONS[-1])
    # Elsewhere such words may well be about the user's files, not the project's.
    closing = _URL.sub("", "\n".join(map(prose, last.paragraphs))) if last else ""

    def matching(name: str) -> list[Path]:
        exact = [file for base in (root, path.parent) if (file := base / name).is_file()]
        return exact or [file for file in files if str(file).endswith(f"/{name}")]

    for name, members in dict.fromkeys(_PYTHON_FILE.findall(text)):
        if not (found := matching(name)):
            yield f"it cites {name}, which does not exist"
        elif not any(all(_defines(f, member) for member in members.split("::")[1:]) for f in found):
            yield f"it cites {name}{members}, which that file does not define"
    for name in dict.fromkeys(_OTHER_FILE.findall(closing)):
        if not name.endswith(".py") and not matching(name):
            yield f"it cites {name}, which does not exist"
    for name in dict.fromkeys(_TEST.findall(closing)):
        if not any(file.stem == name or _defines(file, name) for file in files):
            yield f"it cites the test {name}, which does not exist"
    for pass_name, test in dict.fromkeys(_GATE_TEST.findall(text)):
        named = [pass_ for pass_ in subject.project.passes if pass_.contract.name == pass_name]
        if not any(test in tests_of(pass_) for pass_ in named):
            yield f"it cites the test bp::{pass_name}::{test}, which does not exist"
    for paragraph in page.paragraphs:
        for link in paragraph.children or ():
            target = urlsplit(str(link.attrs.get("href") or link.attrs.get("src") or ""))
            name = unquote(target.path).lstrip("/")
            if (
                name
                and not target.scheme
                and not any((b / name).exists() for b in (path.parent, root))
            ):
                yield f"it links to {name}, which does not exist"


def _defines(file: Path, name: str) -> bool:
    pattern = rb"(?m)^\s*(?:(?:async )?def |class )?" + name.encode() + rb"\s*[(:=\[]"
    return re.search(pattern, file.read_bytes()) is not None
