import json

import pytest
from calc import FOLDED, LIVE, EmitBytecode, FindLive, Frame, Program, RemoveDead

from blueprinting import (
    DerivationPass,
    Fixpoint,
    InputError,
    PassManager,
    Pipeline,
    Session,
    derivation,
)
from blueprinting.tools import History, replay
from tests.blueprinting.tools.samples import CALC, SUM, Swap, fold_badly, words


@pytest.fixture
def saved(tmp_path):
    pipeline = Pipeline(Fixpoint(*CALC[:3]), EmitBytecode())
    derived = PassManager().run(pipeline, SUM, Session(Frame(first_local=7), seed=5))
    History.of(derived).save(tmp_path / "run.json")
    return tmp_path / "run.json"


def test_a_history_survives_its_file_byte_for_byte(saved, tmp_path):
    history = History.load(saved)
    history.save(tmp_path / "again.json")

    assert (tmp_path / "again.json").read_bytes() == saved.read_bytes()
    assert history.input.ir == SUM
    assert history.snapshot().ir.result == 9
    assert history.steps[2].edges == (("unused", ("two",), ()),)
    assert saved.read_text().count('"ir":') == 4  # of eight snapshots; the rest are repeats


def test_a_pass_names_its_last_run_that_changed_anything(saved):
    history = History.load(saved)

    assert [history.number(at) for at in ("remove-dead", "find-live", -1, 0)] == [3, 5, 7, 0]
    with pytest.raises(InputError, match="no snapshot 8; they go from 0 to 7"):
        history.snapshot(8)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda d: d["steps"].pop(0), "step 2: its parent is not the snapshot before"),
        (lambda d: d["steps"][0]["snapshot"]["ir"].update(result="x"), "step 1: digest:"),
        (lambda d: d["steps"][0]["lineage"][0][1].append("y"), "step 1: lineage: folded names 'y'"),
        (lambda d: d["steps"][1].update(colour=1), "step 2: .* unknown field `colour`"),
        (lambda d: d.update(format_version=2), "format_version: 2 is newer than 1"),
    ],
)
def test_an_edited_file_is_refused_with_the_place(saved, edit, message):
    edit(data := json.loads(saved.read_text()))
    saved.write_text(json.dumps(data))

    with pytest.raises(InputError, match=f"run.json: {message}"):
        History.load(saved)


def test_unchanged_passes_replay(saved):
    assert replay(History.load(saved), CALC) is None


@pytest.mark.parametrize(
    ("revision", "contract"),
    [(1, "its contract changed, but not its revision"), (2, "its revision went from 1 to 2")],
)
def test_replay_names_the_first_pass_that_differs(saved, revision, contract):
    @derivation("remove-dead", revision=revision, normalizer=remove_nothing, requires=[LIVE])
    class Changed(DerivationPass[Program, Program]):
        pass

    mismatch = replay(History.load(saved), [Changed(), *CALC])

    assert mismatch.number == 3
    assert words(mismatch)[0].startswith("step 3, remove-dead, now gives")
    assert words(mismatch)[0].endswith(contract)
    assert "+ two Const value=2" in words(mismatch)


def remove_nothing(program, context):
    return program


def test_replay_names_a_pass_that_now_fails(saved):
    @derivation("fold-constants", revision=1, normalizer=fold_badly, relations=[FOLDED])
    class Broken(DerivationPass[Program, Program]):
        pass

    mismatch = replay(History.load(saved), [Broken(), *CALC])

    assert (mismatch.number, type(mismatch.outcome.cause)) == (1, ZeroDivisionError)


def test_replay_follows_a_change_of_session_and_supplies_inherited_analyses(tmp_path):
    manager = PassManager()
    known = manager.run(FindLive(), SUM).analyses
    first = manager.run(Pipeline(RemoveDead(), Swap()), SUM, analyses=known)
    History.of(manager.run(EmitBytecode(), first, Session(Frame(first_local=9)))).save(
        tmp_path / "r"
    )

    assert replay(History.load(tmp_path / "r"), [Swap(), *CALC]) is None


def test_replay_refuses_an_unknown_pass(saved):
    with pytest.raises(InputError, match="step 2: unknown pass 'find-live'"):
        replay(History.load(saved), [CALC[0], CALC[3]])
