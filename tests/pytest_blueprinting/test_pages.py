import re
import shutil

import pytest

from tests.pytest_blueprinting.conftest import CALC

PAGE, DOCS = "docs/passes/fold-constants.md", "bp::fold-constants::docs"


def test_a_first_program_fails_only_docs_and_is_green_once_its_pages_are_filled_in(calc):
    shutil.copy(CALC / "test_calc.py", calc.path)
    first = calc.gate("--bp-replay")
    assert {id.split("::")[2] for id in calc.ids(first, "FAILED")} == {"docs"}
    first.assert_outcomes(failed=4, passed=36, skipped=4)

    calc.gate("--bp-update", "-k", "docs or recorded").assert_outcomes(failed=4, passed=4)
    for page in (calc.path / "docs" / "passes").glob("*.md"):
        page.write_text(re.sub("TODO: .*", "Something true.", page.read_text()))
    calc.gate("--bp-replay", "-k", "docs or recorded").assert_outcomes(passed=8)


def test_each_kind_of_fault_in_a_page_is_named(documented):
    for old, new in [
        ("## Algorithm", "## Method"),
        ("It accepts every valid program.", "<!-- later -->"),
        ("The lineage lists each folded node.", "TBD"),
        ("`keeps-id`", "another"),
        (
            "test_folding_keeps_the_result_node`",
            "test_gone`, `tests/gone.py`, test_lost, [x](no.md)",
        ),
        ('"op": "add"', '"op": "mul"'),
    ]:
        text = (documented.path / PAGE).read_text()
        assert old in text
        documented.write(PAGE, text.replace(old, new))
    text = (documented.path / PAGE).read_text()
    documented.write(PAGE, re.sub(r'"value": \d+', '"value": 3', text))

    documented.run(DOCS).stdout.fnmatch_lines(
        [
            '*"Algorithm" is missing',
            '*"Diagnostics and fallback policy" is empty',
            '*"Checkpoint and profiler integration" still has a placeholder',
            "*does not name the claim keeps-id",
            "*test_calc.py::test_gone, which that file does not define",
            "*tests/gone.py, which does not exist",
            "*the test test_lost, which does not exist",
            "*links to no.md*",
            '*"after" (-) is not what the pass gives (+)*',
            "*+ * Const *value=9",
        ]
    )


@pytest.mark.parametrize("newline", ["\r\n", "\n"])
def test_a_page_as_people_save_it_reads_the_same_and_only_its_example_is_refreshed(
    documented, newline
):
    path, numbers = documented.path / PAGE, iter(range(1, 10))
    text = re.sub(
        "(?m)^## (.*)", lambda m: f"#### {next(numbers)}. {m[1].upper()}", path.read_text()
    )
    right = ("Größe.\n\n" + text).replace("\n", newline)
    path.write_text(right, encoding="utf-8-sig", newline="")
    documented.run(DOCS).assert_outcomes(passed=1)

    head, tail = right.split("```json after")
    path.write_text(f"{head}```json after{tail.replace('Const', 'Input', 1)}", newline="")
    documented.gate(DOCS, "--bp-update").assert_outcomes(passed=1)
    assert path.read_bytes() == right.encode()
