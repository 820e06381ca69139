"""What a page must have, and a skeleton that says so."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator

from blueprinting.gate.documentation.parsing import SECTIONS, Page, prose
from blueprinting.gate.trials.subject import Subject
from blueprinting.passes.contract import Contract
from blueprinting.passes.relations import function_name

EXAMPLE = SECTIONS[3]

_MARK = "TODO"
_PLACEHOLDER = re.compile(
    rf"\b(?:{_MARK}|TBD|FIXME)\b|^(?i:\W*(?:todo|tbd|xxx|wip|placeholder|fill (?:me |this )?in|"
    r"coming soon|to be (?:written|done))\W*$|todo:|lorem ipsum)"
)
_PROMPTS = (
    "What is wrong with the input, and which decisions are this pass's to make?",
    "What may the pass take for granted?",
    "How does it work, and when must it not fire?",
    "",
    "What does each relation guarantee?",
    "How does its cost grow, and what bounds any search?",
    "When does it decline an input, and what should the caller do then?",
    "What do observers learn from its checkpoint?",
    "Which tests cover what the gate does not?",
)


def problems(page: Page) -> Iterator[str]:
    for title in SECTIONS:
        if (section := page.sections.get(title)) is None:
            yield f'the section "{title}" is missing'
            continue
        texts = list(map(prose, section.paragraphs))
        if any(map(_PLACEHOLDER.search, texts)):
            yield f'the section "{title}" still has a placeholder'
        elif not any(
            re.search(r"\w", text) for text in texts + [b.content for b in section.blocks]
        ):
            yield f'the section "{title}" is empty'


def things_to_name(contract: Contract) -> Iterator[tuple[str, str]]:
    yield from (("binding", binding.__name__) for binding in contract.bindings)
    keys = dict.fromkeys((*contract.requires, *contract.preserves, *contract.produces))
    yield from (("analysis", key.name) for key in keys)
    for relation in contract.relations:
        yield "relation", relation.name
        yield from (("claim", claim.name) for claim in relation.claims)


def skeleton(subject: Subject) -> str:
    """A page with what the contract tells, and a placeholder wherever a person must write."""
    contract, cls = subject.contract, type(subject.pass_)
    needs = [f"- The input is a `{contract.source.ir_type.__name__}`."]
    needs += [f"- It takes the binding `{binding.__name__}`." for binding in contract.bindings]
    needs += [f"- It requires the analysis `{key.name}`." for key in contract.requires]
    gives = [
        f"- `{relation.name}` ({relation.cardinality.value}) is checked by "
        f"`{function_name(relation.invariant)}`"
        + "".join(f", and claims `{claim.name}`" for claim in relation.claims)
        + "."
        for relation in contract.relations
    ]
    gives += [f"- It preserves the analysis `{key.name}`." for key in contract.preserves]
    gives += [f"- It produces the analysis `{key.name}`." for key in contract.produces]
    code = [f"`{cls.__name__}` is in `{subject.settings.shown(inspect.getfile(cls))}`."]
    facts = {0: [inspect.cleandoc(cls.__doc__ or "")], 1: needs, 4: gives, 8: code}
    parts = [f"# {contract.name}"]
    for number, (title, prompt) in enumerate(zip(SECTIONS, _PROMPTS, strict=True)):
        parts += [f"## {title}", "\n".join(facts.get(number, ())), prompt and f"{_MARK}: {prompt}"]
    return "\n\n".join(filter(None, parts)) + "\n"
