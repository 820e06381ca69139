"""Saved failures and the fuzzing corpus, under `.blueprinting/`.

Each input is one file, named by its content and written atomically, so runs may share the folder.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from hashlib import sha256
from pathlib import Path

from blueprinting.cases import Case, Reproducer
from blueprinting.errors import InputError, WriteError
from blueprinting.files import write_file
from blueprinting.gate.trials.subject import Subject

FAILURES, CORPUS = "failures", "corpus"


def save(
    subject: Subject,
    shelf: str,
    case: Case,
    note: Callable[[str], None],
    check: str | None = None,
    message: str = "",
) -> Path | None:
    """None, with a note, if the disk is full or read-only. The verdict does not depend on it."""
    folder = subject.settings.root / ".blueprinting"
    key = sha256(f"{check} {case.snapshot.digest} {case.session.fingerprint}".encode()).hexdigest()
    path = folder / shelf / f"{subject.name}-{key[:10]}.json"
    try:
        if not (folder / ".gitignore").exists():
            write_file(folder / ".gitignore", "*\n")
        if shelf == FAILURES or not path.exists():
            Reproducer(subject.name, case, subject.contract.digest, check, message).save(path)
    except WriteError as error:
        note(f"inputs cannot be saved in {subject.settings.shown(folder)}: {error.cause}")
        return None
    return path


def load(subject: Subject, shelf: str, note: Callable[[str], None]) -> list[Case]:
    """What is stored for this pass. A file that no longer loads is left alone, with a note."""
    cases = []
    for path in sorted((subject.settings.root / ".blueprinting" / shelf).glob("*.json")):
        if re.fullmatch(rf"{re.escape(subject.name)}-[0-9a-f]{{10}}", path.stem):
            try:
                cases.append(Reproducer.load(path, subject.known_bindings).case)
            except InputError as error:
                note(f"not tried: {error}")
    return list(filter(None, map(subject.own, cases)))
