from random import Random

import pytest
from calc import Const, Frame, Program

from blueprinting import InputError, PassManager, Pipeline, Session, Snapshot, replace
from blueprinting.diff import diff, show_diff
from blueprinting.tools import History, diff_steps, explain
from tests.blueprinting.tools.samples import (
    CABINET,
    CALC,
    SUM,
    AddLabel,
    Cabinet,
    DropLast,
    Folder,
    Label,
    Merge,
    Note,
    words,
)


def history_of(ir, *passes):
    return History.of(PassManager().run(Pipeline(*passes), ir, Session(Frame(), Label(text=""))))


LOWERED = history_of(SUM, *CALC)
FILED = history_of(CABINET, Merge(), AddLabel(), DropLast())


def test_an_entity_is_traced_forward_to_the_last_stage():
    assert words(explain(LOWERED, "four")) == [
        "0 input (calc.program)",
        "four Binary op=mul lhs=two rhs=two",
        "1 fold-constants (calc.program)",
        "four Const value=4 folded from four",
        "4 emit-bytecode (calc.bytecode)",
        "four.a Push source=literal operand=4 emitted from four",
        "four.d Store local=1 emitted from four",
    ]


def test_an_entity_is_traced_back_without_its_siblings():
    assert words(explain(LOWERED, "four.a")) == words(explain(LOWERED, "four"))[:-1]


def test_a_fusion_leads_back_to_every_source_and_forward_from_each():
    assert [line.split()[0] for line in words(explain(FILED, "merged"))] == [*"0ab1", "merged"]
    assert [line.split()[0] for line in words(explain(FILED, "b"))] == [*"0b1", "merged"]


def test_generated_and_erased_entities_say_so():
    assert words(explain(FILED, "label"))[0] == "2 label (tools.cabinet)"
    assert words(explain(FILED, "trash"))[-1] == "trash Folder erased as trashed"
    assert words(explain(FILED, "c"))[-1].endswith("erased with trash")


def test_an_unknown_id_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no snapshot has an entity 'fuor'; did you mean four\?"):
        explain(LOWERED, "fuor")
    with pytest.raises(InputError, match="snapshot 3 has no entity 'two'"):
        explain(LOWERED, "two", "remove-dead")


def test_a_diff_across_steps_puts_each_entity_after_its_source():
    assert words(show_diff(diff_steps(LOWERED)))[:7] == [
        "- x Input slot=0",
        "+ x.a Push source=argument operand=0 emitted from x",
        "+ x.d Store local=0 emitted from x",
        "- two Const value=2 erased as unused",
        "- four Binary op=mul lhs=two rhs=two",
        "+ four.a Push source=literal operand=4 folded then emitted from four",
        "+ four.d Store local=1 folded then emitted from four",
    ]


def test_an_entity_is_erased_when_its_last_descendant_is():
    emptied = history_of(CABINET, Merge(), DropLast(), DropLast())

    notes = {line.id: line.note for line in diff_steps(emptied)}
    assert notes["a"] == notes["b"] == "erased with keep"
    assert {line.id: line.note for line in diff_steps(emptied, 0, 2)}["a"] == ""


def cabinet(*notes):
    return Snapshot.of(Cabinet(folders=(Folder(id="f", notes=notes),)))


def test_spaces_count_inside_a_value_but_not_as_padding():
    before = cabinet(Note(id="a", text="x y"), Note(id="b"))
    after = cabinet(Note(id="a", text="x  y"), Note(id="b"), Note(id="a wider id"))

    assert "".join(line.sign for line in diff(before, after)) == " -+ +"


def test_a_long_line_points_at_its_difference():
    note = Note(id="n", text="long " * 30)
    changes = diff(cabinet(note), cabinet(replace(note, weight=-0.0)))

    assert [line.note for line in changes if line.sign == "+"] == ["differs in weight"]


def test_context_shows_each_line_once():
    shown = words(show_diff(diff_steps(LOWERED, 0, 3), context=1))

    assert [line.lstrip("+- ").split()[0] for line in shown] == ["x", "two", "four", "four", "sum"]


def test_a_diff_holds_both_listings_whole_and_in_order():
    random = Random(0)

    def program():
        ids = random.sample("abcdefgh", random.randint(1, 8))
        nodes = tuple(Const(id=id, value=random.randrange(2)) for id in ids)
        return Snapshot.of(Program(nodes=nodes, result=ids[0]))

    for before, after in ((program(), program()) for _ in range(300)):
        lines = diff(before, after)
        for side, absent in ((before, "+"), (after, "-")):
            assert [line.text for line in lines if line.sign != absent] == str(side).splitlines()
        assert {line.sign for line in diff(before, before)} == {" "}
