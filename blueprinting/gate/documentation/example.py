"""The "Before and after" section: running its example, and writing one."""

from __future__ import annotations

import json
import re
from typing import TYPE_CHECKING, Any

from blueprinting.cases import Case
from blueprinting.diff import diff, show_diff
from blueprinting.errors import InputError, InvalidIR
from blueprinting.files import naming, parse_json
from blueprinting.fuzzing.drafting.liveness import dead_ids
from blueprinting.gate.documentation.parsing import Page
from blueprinting.gate.documentation.template import EXAMPLE
from blueprinting.gate.search.sources import Sources
from blueprinting.gate.trials.failures import reduce_case
from blueprinting.gate.trials.subject import Blocked, Subject
from blueprinting.gate.trials.trial import Trial
from blueprinting.gate.verdicts.report import Packed
from blueprinting.ir import documents
from blueprinting.ir.snapshot import SNAPSHOT_FORMAT, Snapshot
from blueprinting.passes.session import Session
from blueprinting.schema.data import to_data

if TYPE_CHECKING:
    from markdown_it.token import Token

_ROLES = ("before", "session", "after", "products")
_REFRESH = "pytest --bp-update refreshes it"


def problems(subject: Subject, text: str) -> list[str]:
    page = Page(text)
    blocks = _blocks(page)
    if not blocks and _unmarked(page):
        return ["mark which of the example's blocks is ```json before, and which ```json after"]
    if not {"before", "after"} <= blocks.keys():
        return [
            "the example needs ```json before and ```json after; pytest --bp-update writes them"
        ]
    try:
        trial = Trial(subject, _case(subject, blocks))
        shown = _snapshot(subject.contract.target, blocks["after"])
        products = _data(blocks["products"]) if "products" in blocks else None
    except (InputError, Blocked) as error:
        return [f"the example cannot be run: {error}"]
    if trial.after is None:
        return [f"the example does not get through the pass: {trial.error or trial.escape}"]
    if not subject.contract.deterministic:
        return []
    if shown != trial.after.snapshot:
        changes = show_diff(diff(shown, trial.after.snapshot))
        return [f'"after" (-) is not what the pass gives (+); {_REFRESH}', changes]
    if products not in (None, _products(subject, trial)):
        return [f'"products" are not what the pass gives; {_REFRESH}']
    return []


def refreshed(subject: Subject, text: str, corpus: list[Packed]) -> str:
    """The page with a true example. The author's own "before" is kept, even if it is broken."""
    page = Page(text)
    blocks = _blocks(page)
    if EXAMPLE not in page.sections or not problems(subject, text):
        return text
    if not blocks and _unmarked(page):
        return text
    if "after" in blocks and not _is_a_program(subject, blocks["after"]):
        return text
    try:
        trial = (
            Trial(subject, _case(subject, blocks))
            if "before" in blocks
            else _smallest(subject, corpus)
        )
    except (InputError, Blocked):
        return text
    if trial is None or trial.after is None:
        return text
    contents = {
        "after": trial.after.snapshot.to_data()["ir"],
        "products": _products(subject, trial),
    }
    if "before" not in blocks:
        session = trial.case.session
        bindings = filter(None, map(session.get, dict.fromkeys(subject.binding_types)))
        data = Session(*bindings, seed=session.seed).to_data()
        contents = {
            "before": trial.case.snapshot.to_data()["ir"],
            "session": {key: value for key, value in data.items() if value},
            **contents,
        }
        if "session" in blocks:  # the author's, which must not be replaced
            return text
    return _with_blocks(
        page,
        blocks,
        {role: data for role, data in contents.items() if data or role in ("before", "after")},
    )


def _with_blocks(page: Page, blocks: dict[str, Token], contents: dict[str, Any]) -> str:
    newline = "\r\n" if page.lines[0].endswith("\r\n") else "\n"
    lines, end, added = page.lines[:], page.sections[EXAMPLE].end, ""
    for role, data in contents.items():
        body = documents.dumps(data).decode() if role in ("before", "after") else _compact(data)
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
        # Marking only the one that is refreshed would leave an unmarked "before" without a role.
        info = blocks[role].info.strip() if role in blocks else f"json {role}"
        block = f"{fence}{info}\n{body}{fence}\n"
        if role in blocks and (span := blocks[role].map):
            lines[span[0] : span[1]] = [
                block.replace("\n", newline),
                *[""] * (span[1] - span[0] - 1),
            ]
        else:
            added += f"{role.capitalize()}:\n\n{block}\n"
    gap = "\n" if added and page.lines[end - 1].strip() else ""
    lines.insert(end, (gap + added).replace("\n", newline))
    return "".join(lines)


def _compact(data: dict[str, Any]) -> str:
    members = (f"  {json.dumps(key)}: {json.dumps(data[key], ensure_ascii=False)}" for key in data)
    return "{\n" + ",\n".join(members) + "\n}\n"


def _blocks(page: Page) -> dict[str, Token]:
    """By the role in their info string. If none has one, and there are just two, those serve."""
    blocks = page.sections[EXAMPLE].blocks if EXAMPLE in page.sections else []
    named: dict[str, Token] = {}
    for block in blocks:
        # Not ```python before, nor ```json title="after the fix": those are the author's own.
        match block.info.lower().split():
            case ["json", role] | [role] if role in _ROLES and _is_json(block):
                named.setdefault(role, block)
    plain = _unmarked(page)
    return named or (dict(zip(("before", "after"), plain, strict=False)) if len(plain) <= 2 else {})


def _is_json(block: Token) -> bool:
    return block.info.lower().startswith("json") or block.content.lstrip().startswith("{")


def _unmarked(page: Page) -> list[Token]:
    blocks = page.sections[EXAMPLE].blocks if EXAMPLE in page.sections else []
    plain = (block for block in blocks if block.info.strip().lower() in ("", "json"))
    return [block for block in plain if block.content.lstrip().startswith("{")]


def _is_a_program(subject: Subject, block: Token) -> bool:
    """Whether a block is ours to replace: marked as "after", or else plainly an output."""
    try:
        return "after" in block.info.lower() or bool(_snapshot(subject.contract.target, block))
    except (InputError, InvalidIR):
        return False


def _data(block: Token) -> Any:
    with naming(f"the block at line {block.map[0] + 1 if block.map else 0}"):
        return parse_json(block.content)


def _snapshot(adapter: Any, block: Token) -> Snapshot[Any]:
    data = _data(block)
    envelope = {"schema": adapter.schema_name, "schema_version": adapter.schema_version, "ir": data}
    with naming(f"the block at line {block.map[0] + 1 if block.map else 0}"):
        body = SNAPSHOT_FORMAT.open(data) if SNAPSHOT_FORMAT.describes(data) else envelope
        return Snapshot.from_data(body, adapter.ir_type, verify=False)


def _case(subject: Subject, blocks: dict[str, Token]) -> Case:
    data = _data(blocks["session"]) if "session" in blocks else {}
    session = Session.from_data(data, subject.known_bindings)
    return Sources(subject).with_defaults(
        Case(_snapshot(subject.adapter, blocks["before"]), session)
    )


def _products(subject: Subject, trial: Trial) -> dict[str, Any]:
    assert trial.after
    return {
        key.name: to_data(key.shape, trial.after.analysis(key)) for key in subject.contract.produces
    }


def _smallest(subject: Subject, corpus: list[Packed]) -> Trial | None:
    """A small input that shows as many of the relations as any does."""

    def shows(case: Case) -> tuple[int, ...]:
        try:
            trial = Trial(subject, case)
        except Blocked:
            return ()
        relations, index = len(trial.transaction.lineage.matches), case.snapshot.index
        variety = min(len(subject.space.kinds(case.snapshot.ir)), 2), min(subject.size(case), 3)
        is_tidy = index is None or not dead_ids(index)
        return trial.after is not None, trial.changed, relations, *variety, is_tidy

    cases = sorted(map(subject.unpack, corpus), key=subject.size)
    cases = [case for case in cases if subject.size(case) < 400] or cases[:1]
    if not cases:
        return None
    best = shows(case := max(cases, key=shows))
    return Trial(subject, reduce_case(subject, case, lambda case: shows(case) >= best, 600))
