import json
import pickle
import subprocess
import sys
from random import Random

import pytest

from blueprinting import InputError, Snapshot
from blueprinting.errors import LimitError

ADD = "func.func @f(%x: i32) -> i32 {\n  %y = arith.addi %x, %x : i32\n  func.return %y : i32\n}"


def python(code, **options):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, timeout=100, **options)


def test_another_process_decodes_the_same_modules(adapter):
    snapshots = [Snapshot.of(adapter.generate(Random(seed), 30)) for seed in range(40)]
    echo = "import pickle, sys\nfor s in pickle.load(sys.stdin.buffer): print(s.digest, s)"
    printed = python(echo, input=pickle.dumps(snapshots)).stdout.decode()
    assert printed == "".join(f"{s.digest} {s}\n" for s in snapshots)


def test_the_sign_of_zero_changes_the_digest(parse):
    plus, minus = (parse(f"%0 = arith.constant {zero} : f32") for zero in ("0.0", "-0.0"))
    assert Snapshot.of(plus) != Snapshot.of(minus)


def test_a_snapshot_file_holds_mlir(parse, tmp_path):
    snapshot = Snapshot.of(parse(ADD))
    snapshot.save(tmp_path / "add.json")
    assert json.loads((tmp_path / "add.json").read_text())["ir"] == ADD.split("\n")
    assert Snapshot.load(tmp_path / "add.json") == snapshot


def test_a_module_that_has_no_text_is_saved_and_shown_all_the_same(adapter, parse):
    module = parse(ADD)
    addition = list(module.walk())[2]
    addition.parent.erase_op(addition, safe_erase=False)
    copy = adapter.from_data(adapter.to_data(module))
    assert adapter.encode(copy) == adapter.encode(module)
    assert "func.return" in adapter.show(copy)


def test_unregistered_operations_and_types_survive(adapter, parse):
    text = '%0 = "my.make"() {k = #my.kind<a>} : () -> !my.thing<3>'
    assert adapter.show(adapter.decode(adapter.encode(parse(text)))) == text


def test_a_file_of_several_cases(adapter, tmp_path):
    text = f"// RUN: opt %s\n// -----\n{ADD}\n\n// ----- second\n{ADD}\n// -----\n"
    (tmp_path / "cases.mlir").write_bytes(text.replace("\n", "\r\n").encode("utf-8-sig"))
    first, second = adapter.read(tmp_path / "cases.mlir")
    adapter.write(second, tmp_path / "one.mlir")
    assert (tmp_path / "one.mlir").read_text() == adapter.show(first) + "\n" == ADD + "\n"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (f"{ADD}\n// -----\n\n%0 = arith.constant oops", "bad.mlir: line 7: "),
        ("// nothing\n", "bad.mlir: the file holds no operation"),
        ("%0 = arith.constant 1 : ui8", "bad.mlir: the case from line 1: Verify.*; correct it"),
        ("%0 = arith.constant 1.0 : f80", "bad.mlir: .*cannot print a FloatAttr.*; take that"),
        ("\0", "bad.mlir: line 1: Unexpected character.*; correct it"),
    ],
)
def test_a_bad_file_is_named_with_its_line(adapter, tmp_path, text, complaint):
    (tmp_path / "bad.mlir").write_text(text)
    with pytest.raises(InputError, match=complaint):
        adapter.read(tmp_path / "bad.mlir")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('"a.b"() ({' * 5000, "nests too deeply for xDSL; use a flatter one"),
        ("%0 = arith.constant dense<1> : tensor<65536x65536xi32>", "dense .*; use smaller shapes"),
    ],
    ids=["deep", "vast"],
)
def test_a_file_past_a_limit_is_named_with_the_fix(adapter, tmp_path, text, complaint):
    (tmp_path / "big.mlir").write_text(text)
    with pytest.raises(LimitError, match=f"big.mlir: the case from line 1 .*{complaint}"):
        adapter.read(tmp_path / "big.mlir")


def test_a_file_of_gigabytes_is_not_read(adapter, tmp_path):
    with (tmp_path / "big.mlir").open("wb") as file:
        file.truncate(3 * 2**30)
    with pytest.raises(LimitError, match=r"big\.mlir: .*over the limit.*; split it"):
        adapter.read(tmp_path / "big.mlir")


def test_asking_for_xdsl_without_it_says_what_to_install():
    result = python(
        "import sys; sys.modules['xdsl'] = None\n"
        "import blueprinting\n"
        "blueprinting.Snapshot.from_data({'schema': 'xdsl', 'schema_version': 1, 'ir': []})"
    )
    assert b"install blueprinting with its [xdsl] extra" in result.stderr
