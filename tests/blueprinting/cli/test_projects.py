"""The command as a process: what it finds, what it imports, and how it ends."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from blueprinting import Snapshot
from tests.blueprinting.tools.samples import chain

WORDS = """
from blueprinting import Adapter, adopt, register

class Words(list):
    pass

class WordsAdapter(Adapter):
    ir_type, schema_name, suffixes = Words, "words", (".words",)
    def encode(self, ir): return "\\n".join(ir).encode()
    def decode(self, data): return Words(data.decode().split())
    def show(self, ir): return "\\n".join(ir)
    def read(self, path): return [self.decode(part) for part in path.read_bytes().split(b"--")]
    def problems(self, ir): return ["it is empty"] * (not ir)

register(WordsAdapter())
adopt(lambda words: words.sort(), ir=Words, name="sort")
"""


def imported(outcome):
    return {line.split("'")[1] for line in outcome.err if line.startswith("import '")}


def test_a_run_imports_nothing_that_it_does_not_need(shell):
    outcome = shell("run sum.json -p fold-constants", python=["-v"])

    assert "four Const value=4" in outcome.out
    assert "calc" in (modules := imported(outcome))
    heavy = {"pytest", "hypothesis", "rich", "numpy", "deepdiff", "coverage", "stages.model.passes"}
    assert not heavy & modules


def test_the_passes_of_plugins_need_no_flag(shell):
    assert shell("passes differentiate").out[0].startswith("differentiate, revision")
    assert not any("differentiate" in line for line in shell("passes").out)
    assert any("differentiate" in line for line in shell("passes --all").out)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pyproject.toml", '[tool.pytest.ini_options]\nbp_modules = "words"\npythonpath = ["lib"]'),
        ("pyproject.toml", '[tool.pytest]\nbp_modules = ["words"]\npythonpath = ["lib"]'),
        ("pytest.ini", "\ufeff[pytest]\r\nbp_modules =\r\n  words\r\npythonpath = lib\r\nx = 9%"),
    ],
)
def test_the_settings_of_pytest_name_the_modules(shell, write, name, text):
    write("lib/words.py", WORDS)
    write(name, text)

    assert [line.split()[0] for line in shell("passes").out] == ["pass", "sort"]


def test_a_module_that_cannot_be_imported_is_reported_beside_the_rest(shell, write):
    write("broken.py", "from blueprinting import derivation\n@derivation(\n")

    code, out, err = shell("run sum.json -p fold-constants")

    assert (code, len(out), len(err)) == (0, 5, 1)
    assert err[0].startswith("warning: cannot import broken: SyntaxError")


def test_a_package_of_the_project_hides_a_plugin_of_its_name(shell, write):
    write("stages/__init__.py", "")
    write("stages/sorting.py", WORDS)

    assert shell("passes sort").out[0] == "sort, revision 1, in stages.sorting"


def test_a_project_can_add_a_command(shell, write):
    hook = "def blueprinting_commands(commands):\n"
    hook += "    commands.add_parser('hi').set_defaults(run=lambda arguments: 7)"
    write("vocabulary.py", WORDS + hook)

    assert shell("hi") == (7, [], [])


def test_a_folder_without_passes_says_how_to_name_them(shell):
    Path("calc.py").unlink()

    assert shell("run sum.json").err[0].endswith("(to load others, add --module NAME)")


@pytest.mark.parametrize(
    ("library", "text", "suffixes"),
    [
        ("xdsl", "func.func @f(%a: i32) -> i32 { return %a : i32 }", [".mlir"]),
        (
            "onnx_ir",
            '<ir_version: 10, opset_import: ["" : 20]> g (float[2] x) => (float[2] y) {y = Abs(x)}',
            [".onnxtxt", ".onnx"],
        ),
    ],
    ids=["xdsl", "onnx"],
)
def test_what_an_adapter_writes_reads_back_the_same(shell, write, library, text, suffixes):
    if find_spec(library) is None:
        pytest.skip(f"{library} is not installed")
    write(f"in{suffixes[0]}", text)

    for suffix in suffixes:
        assert shell(f"run in{suffixes[0]} -o out{suffix}") == (0, [], [])
        assert shell(f"diff in{suffixes[0]} out{suffix}") == (0, [], [])


def test_a_pass_that_exits_is_not_a_success(shell, write):
    write("vocabulary.py", WORDS + "adopt(lambda words: exit(0), ir=Words, name='leave')")
    write("in.words", "a")

    assert shell("run in.words -p leave") == (1, [], ["error: a pass called sys.exit(0)"])


def test_a_file_never_causes_an_import(shell, write):
    write("planted.py", "open('ran', 'w')")
    write("x.json", json.dumps(json.loads(Path("sum.json").read_text()) | {"schema": "planted"}))

    code, _, (error,) = shell("run x.json")

    assert (code, Path("ran").exists()) == (2, False)
    assert error.startswith("error: x.json: unknown schema 'planted'")


def test_a_foreign_ir_is_run_compared_and_written_in_its_own_form(shell, write):
    write("vocabulary.py", WORDS)
    write("in.words", "b a -- -- d c")

    assert shell("run in.words -p sort") == (
        1,
        ["a", "b", "// -----", "// -----", "c", "d"],
        ["error: in.words@2: it is empty"],
    )
    assert shell("run in.words@3 -p sort -o out.words --save run.json --statistics").err[1:] == [
        "sort 2 2 - - -"
    ]
    assert Path("out.words").read_text() == "c\nd"
    assert shell("diff run.json").out == ["+ c", "- c"]
    assert "words is a foreign IR" in shell("explain run.json c").err[0]


def test_runs_chain_through_a_pipe(shell):
    folded = "\n".join(shell("run sum.json -p fold-constants -o -").out)

    assert shell("run - -p remove-dead", input=folded).out[1] == "four Const value=4"


def test_a_terminal_that_lacks_a_character_gets_an_escape(shell):
    Path("é.json").write_text(Path("sum.json").read_text()[:-9])

    code, _, (error,) = shell("run é.json", env=os.environ | {"PYTHONIOENCODING": "ascii"})

    assert code == 2 and error.startswith("error: \\xe9.json: line")


def test_a_reader_that_leaves_early_causes_no_traceback(shell):
    Snapshot.of(chain(5000)).save("long.json")
    command = [sys.executable, "-m", "blueprinting", "run", "long.json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_a_traceback_is_shown_on_request(shell):
    assert shell("run none.json --traceback").err[0] == "Traceback (most recent call last):"
