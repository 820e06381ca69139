import json
from pathlib import Path

import pytest
from calc import Frame

from blueprinting import Session, Snapshot
from blueprinting.cases import Case, Reproducer
from tests.blueprinting.tools.samples import SUM


@pytest.fixture
def break_calc(shell):
    source = Path("calc.py").read_text()

    def edit(old="apply(node.op, lhs.value, rhs.value)", new="apply('add', lhs.value, rhs.value)"):
        assert old in source
        Path("calc.py").write_text(source.replace(old, new))

    return edit


def test_a_reproducer_fails_again_and_shrinks(cli):
    failure = cli("run subs.json -p swap,fold-badly --reproducer r.json")
    before = Path("r.json").read_bytes()

    assert cli("replay r.json") == (1, [], failure.err[:1])
    code, out, _ = cli("reduce r.json")

    assert (code, out[1], out[-1]) == (
        0,
        "input, reduced from 20 entities to 2",
        "saved: r.reduced.json",
    )
    assert Path("r.json").read_bytes() == before
    assert "broke the invariant equals_its_expression" in cli("replay r.reduced.json").err[0]


def test_any_input_of_a_failing_pipeline_shrinks(cli):
    assert cli("reduce subs.json -p swap,fold-badly -o small.json").code == 0

    reduced = Reproducer.load("small.json", [])
    assert (reduced.pass_name, len(reduced.case.snapshot.index)) == ("fold-badly", 2)


def test_a_group_that_never_settles_fails_again(cli):
    failure = cli("run subs.json -p 'find-live,fixpoint[3](swap,remove-dead)' --reproducer r.json")

    assert cli("replay r.json") == (1, [], failure.err[:1])
    assert cli("reduce r.json").out[1] == "input, reduced from 20 entities to 3"


def test_a_reproducer_passes_once_the_pass_is_mended(shell, break_calc):
    break_calc()
    assert shell("run subs.json -p fold-constants --reproducer r.json").code == 1

    break_calc('"fold-constants", revision=1', '"fold-constants", revision=2')
    code, out, err = shell("replay r.json")

    assert (code, out[0]) == (0, "fold-constants now commits on this input")
    assert err == ["note: the contract of fold-constants has changed since this was saved"]


def test_a_derivation_names_the_pass_that_was_edited(shell, break_calc):
    shell("run sum.json -p fold-constants --to bytecode --save run.json")
    assert shell("replay run.json") == (0, ["2 steps replayed, with the same digests"], [])

    break_calc("enumerate(program.nodes, first)", "enumerate(program.nodes, first + 1)")
    code, out, _ = shell("replay run.json")

    assert code == 1
    assert out[0].startswith("step 2, emit-bytecode, now gives")
    assert out[0].endswith("its contract and revision are unchanged")
    assert {"- x.d Store local=0", "+ x.d Store local=1"} < set(out)


def test_a_failure_of_the_gate_is_judged_and_reduced_by_the_gate(shell, break_calc):
    break_calc()
    shell("run subs.json -p fold-constants --reproducer r.json")
    failure = json.loads(Path("r.json").read_text()) | {"check": "relation[folded]"}
    Path("a b; c.json").write_text(json.dumps(failure))

    code, out, _ = shell("replay 'a b; c.json'")
    assert code == 1
    assert any("bp::fold-constants::relation[folded]" in line for line in out)

    assert shell("reduce 'a b; c.json' -o small.json").code == 0
    reduced = Reproducer.load("small.json", [])
    assert reduced.check == "relation[folded]"
    assert len(reduced.case.snapshot.index) <= 3

    break_calc("import operator", "import operator")
    assert shell("replay small.json").code == 0


def test_state_that_leaks_between_inputs_is_replayed_with_other_inputs(shell, break_calc):
    break_calc(
        "    first = context.binding(Frame).first_local",
        "    first = vars(emit).setdefault('first', context.binding(Frame).first_local)",
    )
    case = Case(Snapshot.of(SUM), Session(Frame()))
    Reproducer("emit-bytecode", case, check="replay").save("r.json")

    code, _, err = shell("replay r.json")

    assert code == 1
    assert err[0].startswith("note: it passes alone")


def test_a_file_cannot_pass_arguments_to_pytest(cli):
    cli("run subs.json -p fold-badly --reproducer r.json")
    failure = json.loads(Path("r.json").read_text()) | {"check": "replay -p evil"}
    Path("r.json").write_text(json.dumps(failure))

    assert cli("replay r.json") == (
        2,
        [],
        ["error: r.json: check: 'replay -p evil' is not the name of a check"],
    )
