import json
from pathlib import Path

import pytest
from calc import Frame

from blueprinting import Session, Snapshot
from blueprinting.cases import Reproducer
from tests.blueprinting.tools.samples import HOSTILE, Cabinet, Folder, Label, Margin


def test_passes_run_with_the_analyses_that_they_need(cli):
    assert cli("run sum.json -p fold-constants,remove-dead --print-pipeline") == (
        0,
        ["x Input slot=0", "four Const value=4", "sum Binary op=add lhs=x rhs=four", "result=sum"],
        ["fold-constants,find-live,remove-dead"],
    )


def test_the_printed_pipeline_runs_as_itself(cli):
    first = cli(
        "run sum.json -p 'fixpoint(remove-dead,fold-constants)' --to bytecode --print-pipeline"
    )

    assert first.err == ["fixpoint[10](find-live,remove-dead,fold-constants),emit-bytecode"]
    assert cli(f"run sum.json -p '{first.err[0]}' --print-pipeline") == first


@pytest.mark.parametrize("name", ["calc.bytecode", "bytecode", "Bytecode"])
def test_an_ir_is_reached_by_any_of_its_names(cli, name):
    assert cli(f"run sum.json --to {name} -o out.json") == (0, [], [])
    assert Snapshot.load("out.json").ir.result == 3


def test_flags_override_the_bindings_file_field_by_field(cli, write):
    write("b.toml", 'seed = 4\n[Label]\ntext = "café"\ncase = "upper"\nmargin.width = 2\n')
    flags = "--bind Label.margin.height=1e3 --bind Label.urgent=True --bind Label.case=keep"

    cli(f"run cabinet.json -p label --bindings b.toml {flags} -o out.json --save run.json")

    expected = Label(text="café", urgent=True, margin=Margin(width=2.0, height=1000.0))
    assert Snapshot.load("out.json").index["label"].text == repr(expected)
    assert json.loads(Path("run.json").read_text())["session"]["seed"] == 4


@pytest.mark.parametrize("text", ["123", "true", "a=b", ""])
def test_a_text_field_takes_its_value_as_typed(cli, text):
    cli(f"run cabinet.json -p label --bind Label.text={text} -o out.json")

    assert Snapshot.load("out.json").index["label"].text == repr(Label(text=text))


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("--print-after-all", ["after fold-constants", "after find-live"]),
        ("--print-changed", ["after fold-constants"]),
        ("--print-before-all --print-changed", ["before fold-constants"]),
        ("--print-before find-live", ["before find-live"]),
        ("--print-diff --print-after find-live", ["changes by find-live"]),
    ],
)
def test_printing_goes_to_standard_error(cli, flags, expected):
    code, out, err = cli(f"run sum.json -q -p fold-constants,find-live {flags}")

    assert (code, out) == (0, [])
    assert [line[9:].partition(":")[0] for line in err if line.startswith("//")] == expected


def test_tables_cover_the_passes_before_a_failure(cli):
    code, _, err = cli("run sum.json -p swap,fold-badly --timing --statistics")

    assert code == 1
    assert any(line.startswith("swap 1 ") for line in err)
    assert "swap 4 4 0 1 0" in err


def test_a_crash_is_one_line_with_its_place_and_writes_nothing_but_the_reproducer(cli):
    code, out, (error, saved) = cli(
        "run sum.json -p fold-badly -o out.json --save run.json --reproducer r.json "
        "--bind Frame.first_local=2"
    )

    assert (code, out, saved) == (1, [], "saved: r.json")
    assert error.startswith("error: fold-badly failed at step 4 (run): ZeroDivisionError: two")
    assert "(samples.py:" in error
    assert not Path("out.json").exists() and not Path("run.json").exists()
    assert Reproducer.load("r.json", [Frame]).case.session == Session(Frame(first_local=2))


def test_a_group_that_never_settles_fails_at_its_limit(cli):
    code, _, (error,) = cli("run subs.json -p 'fixpoint[3](swap)'")

    assert code == 1
    assert "fixpoint[3](swap) still changed the program" in error


def test_the_result_stays_text(cli):
    Snapshot.of(Cabinet(folders=(Folder(id=HOSTILE, notes=()),))).save("hostile.json")

    (line,) = cli("run hostile.json").out
    assert line.isprintable() and "[bold]" in line


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("none.json", "none.json: No such file"),
        (".", ".: Is a directory"),
        ("sum.json -p fold-constant", "--passes: column 1: unknown pass 'fold-constant'; did you"),
        ("sum.json -p merge", "merge takes a tests.blueprinting.tools.samples.Cabinet, but the"),
        ("sum.json --to bitecode", "--to: unknown IR 'bitecode'"),
        ("sum.json --to cabinet", "no passes lead from Program to Cabinet"),
        ("sum.json --bind Fram.first_local=1", "--bind: unknown binding 'Fram'; did you mean"),
        ("sum.json --bind Frame.first=1", "--bind: Frame: Frame has no field 'first'"),
        ("sum.json --bind Frame.first_local=256", "--bind: Frame.first_local must be"),
        ("sum.json --bind Frame", "--bind Frame: expected NAME.FIELD=VALUE"),
        ("sum.json --bindings twice.toml", "twice.toml: Cannot overwrite a value (at line 3"),
        ("sum.json --bindings loose.toml", "loose.toml: unknown binding 'first_local'"),
        ("sum.json --bindings seed.toml", "seed.toml: seed: expected an integer"),
        ("cabinet.json -p label", "label needs the binding Label; give --bind Label.text=VALUE"),
        ("sum.json -p swap --print-after swab", "--print-after: the pipeline has no 'swab'"),
        ("sum.json -o sum.json/out.json", "sum.json/out.json: cannot write"),
        ("sum.json@2", "sum.json: there is no program 2"),
        ("dangling.json -p swap", "dangling.json: "),
        ("sum.json -m nowhere", "cannot import nowhere: ModuleNotFoundError"),
        ("sum.json --seed x", "argument --seed: invalid int value"),
    ],
)
def test_bad_input_is_one_line(cli, write, line, message):
    write("twice.toml", "[Frame]\nfirst_local = 1\nfirst_local = 2\n")
    write("loose.toml", "first_local = 1\n")
    write("seed.toml", 'seed = "1"\n')
    dangling = json.loads(Path("sum.json").read_text()) | {"digest": None}
    dangling["ir"]["result"] = "nothing"
    write("dangling.json", json.dumps(dangling))

    code, out, (error,) = cli(f"run {line}")

    assert (code, out) == (2, [])
    assert error.startswith(f"error: {message}")


@pytest.mark.parametrize(
    "command",
    [
        "page run.json -o run.json",
        "page run.json -o link.json",
        "run sum.json -o same.json --save ./same.json",
        "run run.json -o run.json",
        "run run.json@0 --save run.json",
        "run sum.json -p fold-constants --reproducer sum.json",
        "reduce run.json -p fold-constants -o run.json",
    ],
)
def test_a_command_that_would_destroy_a_file_is_refused(cli, command):
    cli("run sum.json -p fold-constants --save run.json")
    Path("link.json").symlink_to("run.json")
    before = {path: path.read_bytes() for path in Path().glob("*.json")}

    code, _, (error,) = cli(command)

    assert code == 2 and " is both " in error
    assert {path: path.read_bytes() for path in Path().glob("*.json")} == before


def test_a_single_program_may_be_rewritten_in_place(cli):
    assert cli("run sum.json -p fold-constants -o sum.json").code == 0
