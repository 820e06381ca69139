import pytest
from calc import Frame

from blueprinting import PassManager, Pipeline, Session
from blueprinting.pages import write_page
from blueprinting.tools import History
from tests.blueprinting.tools.samples import (
    CABINET,
    CALC,
    HOSTILE,
    SUM,
    Cabinet,
    DropLast,
    Folder,
    Merge,
    Note,
    Swap,
    chain,
)


@pytest.fixture
def show(browser, tmp_path):
    def open_page(ir, *passes, fragment="", title="run"):
        derived = PassManager().run(Pipeline(*passes), ir, Session(Frame()))
        write_page(tmp_path / "página.html", History.of(derived), title=title)
        browser.open(tmp_path / "página.html", fragment)

    yield open_page
    browser.assert_quiet_and_offline()


def ids(browser, selector):
    return [text.split()[0] for text in browser.texts(selector)]


def test_a_click_lights_up_what_an_entity_became(browser, show):
    show(SUM, *CALC)
    assert browser.texts(".lit") == []

    browser.click(".row", "four")

    assert ids(browser, ".lit") == ["four", "four", "four", "four.a", "four.d"]
    assert "1 fold-constants: folded into four." in browser.texts("footer")[0]
    assert browser.texts("footer dd pre") == browser.texts(".lit")


def test_a_click_lights_up_what_an_entity_came_from(browser, show):
    show(CABINET, Merge(), DropLast())

    browser.click("section:last-child .row", "merged")

    assert ids(browser, ".lit") == ["a", "b", "merged", "merged"]
    assert "Made by 1 merge: merged from a, b. Kept to the end." in browser.texts("footer")[0]


def test_keys_move_the_choice_and_clear_it(browser, show):
    show(SUM, *CALC)
    browser.click(".row", "x")

    browser.press("ArrowDown")
    assert ids(browser, ".lit") == ["two", "two"]
    assert "Erased by 3 remove-dead: unused." in browser.texts("footer")[0]
    assert browser.value("location.hash") == "#0/two"

    browser.press("Escape")
    assert browser.texts(".lit") == []


def test_lineage_passes_through_hidden_snapshots(browser, show):
    show(SUM, *[Swap()] * 6, *CALC)
    assert ids(browser, "h2") == ["0", "9", "10"]

    browser.click("nav button", "9")
    browser.click(".row", "sum.c")

    assert browser.texts(".lit") == ["sum Binary op=add lhs=x rhs=four", "sum.c Apply op=add"]


def test_a_large_derivation_draws_only_what_is_in_view(browser, show):
    show(chain(5000), CALC[3], fragment="#1/n4321.c")

    assert ids(browser, ".lit") == ["n4321", "n4321.c"]
    assert len(browser.texts(".row")) < 120

    browser.click("#search")
    browser.type("N4999 ")
    assert ids(browser, "section:first-child .row") == ["n4321", "n4999", "result=n4999"]

    browser.click("#only")
    assert ids(browser, ".row") == ["n4321", "n4321.c"]


def test_text_from_an_ir_stays_text(browser, show):
    cabinet = Cabinet(folders=(Folder(id="f", notes=(Note(id=HOSTILE, text=HOSTILE),)),))
    show(cabinet, Merge(), title=HOSTILE)

    browser.click(".row", "merged")

    for selector in ("h1", "section:first-child .lit", "footer"):
        assert '</script><img src=x onerror="window.ran=1">' in browser.texts(selector)[0]
        assert browser.texts(selector)[0].isprintable()
    assert browser.value("[document.images.length, window.ran ?? null]") == [0, None]
