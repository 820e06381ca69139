import io

import pytest
from calc import FindLive, FoldConstants

from blueprinting import PassError, PassManager, Pipeline, Session, adopt, replace
from blueprinting.tools import PrintIR, Statistics, Timing
from tests.blueprinting.tools.samples import (
    CABINET,
    CALC,
    HOSTILE,
    SUM,
    AddLabel,
    Cabinet,
    DropLast,
    FoldBadly,
    Folder,
    Label,
    Merge,
    Note,
    chain,
    words,
)

OPTIMIZE = Pipeline(*CALC[:3])


def printed(pipeline=OPTIMIZE, ir=SUM, **options):
    file = io.StringIO()
    PassManager(observers=[PrintIR(file=file, **options)]).run(pipeline, ir)
    return words(file.getvalue())


def titles(lines):
    return [line[9:].partition(":")[0] for line in lines if line.startswith("// -----")]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, []),
        ({"after": True}, ["after fold-constants", "after find-live", "after remove-dead"]),
        ({"after": True, "only_changed": True}, ["after fold-constants", "after remove-dead"]),
        ({"before": "find-live", "after": ["find-live"]}, ["before find-live", "after find-live"]),
        ({"before": "find-live-and-more"}, []),
    ],
)
def test_the_ir_is_printed_where_it_is_asked_for(options, expected):
    assert titles(printed(**options)) == expected


def test_before_and_after_show_their_own_sides():
    assert "four Binary op=mul lhs=two rhs=two" in printed(before="fold-constants")
    assert "four Const value=4" in printed(after="fold-constants")


def test_changes_are_printed_with_lineage():
    lines = printed(after=True, as_diff=True)

    assert [line for line in lines if not line.startswith("//")] == [
        "- four Binary op=mul lhs=two rhs=two",
        "+ four Const value=4 folded from four",
        "(none)",
        "- two Const value=2 erased as unused",
    ]


def test_a_failure_prints_its_input_and_the_refused_changes(capsys):
    with pytest.raises(PassError):
        manager = PassManager(observers=[PrintIR(on_failure=True)])
        manager.run(Pipeline(FindLive(), FoldBadly()), chain(2, "sub"))

    lines = words(capsys.readouterr().err)
    assert titles(lines) == ["before fold-badly, which failed", "refused changes by fold-badly"]
    assert "+ n1 Const value=1" in lines


def test_printed_text_cannot_drive_the_terminal():
    cabinet = Cabinet(folders=(Folder(id=HOSTILE, notes=(Note(id="n", text=HOSTILE),)),))

    lines = printed(DropLast(), cabinet, before=True, after=True, as_diff=True)

    assert all(line.isprintable() for line in lines)
    assert sum("[bold]\\x1b[2J" in line for line in lines) == 4


def test_timing_adds_up_the_runs_of_each_pass():
    timing = Timing()
    pipeline = Pipeline(FoldConstants(), FindLive(), FoldConstants())
    records = PassManager(observers=[timing]).run(pipeline, chain(200)).records

    _, heading, folds, finds, total = (line.split() for line in str(timing).splitlines())
    assert (folds[:2], finds[:2], total[1]) == (["fold-constants", "2"], ["find-live", "1"], "3")
    run_ns = records[0].step_ns[3] + records[2].step_ns[3]
    assert folds[heading.index("run")] == f"{run_ns / 1e6:.2f}"
    assert total[-1] == f"{sum(sum(record.step_ns) for record in records) / 1e6:.2f}"


def test_statistics_count_entities_and_not_their_containers():
    statistics = Statistics()
    pipeline = Pipeline(Merge(), AddLabel(), DropLast())
    PassManager(observers=[statistics]).run(pipeline, CABINET, Session(Label(text="")))

    assert words(statistics) == [
        "pass before after added changed erased",
        "merge 5 4 1 0 2",
        "label 4 5 1 0 0",
        "drop-last 5 3 0 0 2",
    ]


def test_statistics_see_a_change_of_sign_in_a_copy():
    def negate(cabinet):
        keep, trash = cabinet.folders
        return Cabinet(
            folders=(keep, replace(trash, notes=(replace(trash.notes[0], weight=-0.0),)))
        )

    statistics = Statistics()
    PassManager(observers=[statistics]).run(adopt(negate, ir=Cabinet), CABINET)

    assert statistics.counts == [("negate", 5, 5, 0, 1, 0)]
