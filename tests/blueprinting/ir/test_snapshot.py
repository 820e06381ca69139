import json
import pickle
import sys

import pytest
from calc import Binary, Bytecode, Const, Program

from blueprinting import IR, InputError, Snapshot, migration

PROGRAM = Program(
    nodes=(Const(id="a", value=1), Binary(id="b", op="add", lhs="a", rhs="a")), result="b"
)


class Note(IR):
    schema_name = "test.note"
    schema_version = 4

    lines: tuple[str, ...]


@migration(Note, from_version=2)
def rename_words(data):
    return {"text": data["words"]}


@migration(Note, from_version=3)
def split_text(data):
    return {"lines": data["text"].split("\n")}


def written(path, **fields):
    envelope = {"format": "blueprinting.snapshot", "format_version": 1}
    path.write_text(json.dumps(envelope | fields))
    return path


@pytest.fixture
def saved(tmp_path):
    Snapshot.of(PROGRAM, parent="0" * 64).save(path := tmp_path / "program.json")
    return path


def test_a_file_has_one_entity_a_line_and_keeps_the_parent(saved):
    lines = [line.strip(" ,") for line in saved.read_text().splitlines() if '"id"' in line]

    assert [json.loads(line)["id"] for line in lines] == ["a", "b"]
    assert Snapshot.load(saved).parent == "0" * 64


def test_an_edit_is_noticed_unless_the_digest_is_left_out(saved):
    data = json.loads(saved.read_text().replace('"value": 1', '"value": 2'))
    with pytest.raises(InputError, match=r"program\.json: digest: it does not match"):
        Snapshot.load(written(saved, **data))

    del data["digest"]
    assert Snapshot.load(written(saved, **data)).ir.evaluate(0) == 4


def test_loading_verifies(tmp_path):
    ir = {"nodes": [], "result": "gone"}
    path = written(tmp_path / "p.json", schema="calc.program", schema_version=1, ir=ir)

    with pytest.raises(InputError, match="result refers to 'gone'"):
        Snapshot.load(path)


def test_loading_imports_nothing_that_the_file_names(tmp_path):
    with pytest.raises(InputError, match="unknown schema 'this'"):
        Snapshot.load(written(tmp_path / "p.json", schema="this", schema_version=1, ir={}))
    assert "this" not in sys.modules


def test_the_expected_type_is_enforced(saved):
    with pytest.raises(InputError, match=r"calc\.program, not a calc\.bytecode"):
        Snapshot.load(saved, Bytecode)


def test_an_older_version_goes_through_each_migration(tmp_path):
    old = written(tmp_path / "n.json", schema="test.note", schema_version=2, ir={"words": "a\nb"})

    assert Snapshot.load(old).ir == Note(lines=("a", "b"))


@pytest.mark.parametrize(
    ("version", "message"),
    [(1, "nothing migrates from 1"), (3, "split_text failed: KeyError"), (5, "5 is newer")],
)
def test_a_version_that_cannot_be_reached_is_explained(tmp_path, version, message):
    with pytest.raises(InputError, match=message):
        Snapshot.load(
            written(tmp_path / "n.json", schema="test.note", schema_version=version, ir={})
        )


def test_a_snapshot_is_immutable_and_can_be_sent_to_another_process():
    snapshot = Snapshot.of(PROGRAM)

    assert pickle.loads(pickle.dumps(snapshot)).ir == PROGRAM
    with pytest.raises(AttributeError, match="immutable"):
        snapshot.digest = "0"
