"""`--bp-update` writes only what is its own."""

import pytest

from tests.pytest_blueprinting.conftest import CALC

PAGE = "docs/passes/fold-constants.md"
TEXT = (CALC / PAGE).read_text()
HEAD, TAIL = TEXT.split("```json after")
STALE = TAIL.replace("Const", "Input", 1)
NOTES = '```json\n{"my": "notes"}\n```\n\n'


def updated(calc, text):
    calc.write(PAGE, text)
    calc.write("test_calc.py", (CALC / "test_calc.py").read_text())
    (end,) = calc.gate("docs", update=True, inputs=20)
    return end, (calc.root / PAGE).read_text()


@pytest.mark.parametrize(
    "later", ["", "\n```text\nan aside\n```\n"], ids=["last", "before another"]
)
def test_nothing_after_an_unclosed_fence_is_erased(calc, later):
    text = HEAD + "```json after" + STALE.replace("```", "``", 1) + later

    assert updated(calc, text) == ("failed", text)
    assert f"the fence at line {HEAD.count(chr(10)) + 1} is never closed" in calc.text


@pytest.mark.parametrize("rest", ["```json" + STALE, STALE.partition("```")[2]], ids=["3", "2"])
def test_an_unmarked_block_that_is_no_output_is_kept(calc, rest):
    text = HEAD.replace("json before", "json") + NOTES + rest

    assert updated(calc, text) == ("failed", text)


def test_blocks_that_only_mention_a_role_are_the_author_s(calc):
    mine = '```python after\nprint(1)\n```\n\n```json title="a after b"\n{}\n```\n\n'

    assert updated(calc, f"{HEAD}{mine}```json after{STALE}") == (
        "passed",
        f"{HEAD}{mine}```json after{TAIL}",
    )


def test_two_unmarked_programs_are_still_an_example(calc):
    head = HEAD.replace("json before", "json") + "```json"

    assert updated(calc, head + TAIL.replace('"value": 0', '"value": 5')) == ("passed", head + TAIL)
