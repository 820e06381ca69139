import json
from pathlib import Path

import pytest
from calc import EmitBytecode


@pytest.fixture
def cli(cli):
    cli("run sum.json -p fold-constants,remove-dead --to bytecode --save run.json -o last.json")
    return cli


def test_passes_are_listed_with_what_they_need(cli):
    out = cli("passes").out

    assert "fold-badly 1 calc.program calc.program live Fold with [bold]two[/bold] faults." in out
    assert "label 1 tools.cabinet tools.cabinet Label" in out


def test_a_contract_is_shown_in_full(cli):
    assert {
        "binding Frame.first_local: int = 0",
        "relation emitted: Binary | Const | Input -> Apply | Push | Store (decomposition)",
        f"digest {EmitBytecode.contract.digest}",
    } < set(cli("passes emit-bytecode").out)
    (data,) = json.loads("".join(cli("passes emit-bytecode --json").out))
    assert data == {**EmitBytecode.contract.to_data(), "digest": EmitBytecode.contract.digest}


def test_diff_exits_as_diff_does(cli):
    assert cli("diff run.json last.json") == (0, [], [])
    assert cli("diff sum.json run.json@1") == (
        1,
        ["- four Binary op=mul lhs=two rhs=two", "+ four Const value=4"],
        [],
    )


def test_diff_within_a_derivation_has_lineage(cli):
    assert cli("diff run.json@remove-dead").out == ["- two Const value=2 erased as unused"]
    assert cli("diff run.json").out == cli("diff run.json@0 run.json@-1").out
    assert "+ four.d Store local=1 emitted from four" in cli("diff run.json@1 run.json").out


def test_explain_follows_an_entity_through_the_file(cli):
    out = cli("explain run.json four.a").out

    assert out[1] == "four Binary op=mul lhs=two rhs=two"
    assert out[-1] == "four.a Push source=literal operand=4 emitted from four"


def test_a_run_can_go_on_from_the_middle_of_a_derivation(cli):
    assert cli("run run.json@remove-dead --to bytecode").out == cli("run last.json").out


def test_a_file_whose_name_has_an_at_sign_is_read_whole(cli):
    Path("sum.json").rename("run.json@1")

    assert "four Binary op=mul lhs=two rhs=two" in cli("run run.json@1").out


def test_a_page_is_written_beside_its_derivation(cli):
    assert cli("page run.json") == (0, ["saved: run.html"], [])
    assert "four.a" in Path("run.html").read_text()


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("passes swab", "unknown pass 'swab'; did you mean swap?"),
        ("diff sum.json", "sum.json: not a derivation, so give a second file"),
        ("diff run.json@3 run.json@1", "run.json: snapshot 3 comes after 1"),
        ("diff run.json@swap", "run.json: no step ran 'swap'"),
        ("explain run.json@0 four.a", "run.json: snapshot 0 has no entity 'four.a'"),
        ("replay sum.json", "sum.json: neither a derivation nor a reproducer"),
        ("reduce sum.json", "sum.json: not a reproducer"),
        ("reduce sum.json -p swap", "sum.json: no pass fails on it"),
        ("rnu", "unknown command 'rnu'; did you mean run?"),
    ],
)
def test_bad_input_is_one_line(cli, line, message):
    code, out, (error,) = cli(line)

    assert (code, out) == (2, [])
    assert error.startswith(f"error: {message}")
