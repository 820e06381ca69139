"""What the gate collects and runs, seen through pytest itself."""

from importlib.util import find_spec

import pytest

IR = """
from blueprinting import IR, DerivationPass, adopt, derivation

class Number(IR):
    schema_name, schema_version = "number", 1
    value: int

Base = DerivationPass[Number, Number]

def keep(ir, context):
    return ir
"""
IMPORTS = "from number import *\n"
MAKE = IMPORTS + "def make(name): return adopt(abs, ir=Number, name=name)\n"
RUNS = "\nopen('ran', 'a').write(__name__ + ' ')\n"
LEVELS = """
from number import *

@derivation("level", revision=1, normalizer=keep)
class Level(Base):
    def __init__(self, level):
        self.level = level

    def run(self, ir, context):
        assert self.level < 2, "too high"
        return ir
"""
BROKEN = """
from number import *

def work(ir):
    raise ValueError("the real one")

class Helper:
    @staticmethod
    def work(ir):
        return work(ir)

def normalize(ir, context):
    return Helper.work(ir)

@derivation("broken", revision=1, normalizer=normalize)
class Broken(Base): ...
"""


def declared(name, indent=""):
    lines = f"@derivation({name!r}, revision=1, normalizer=keep)", "class P(Base): ..."
    return "".join(f"{indent}{line}\n" for line in lines)


@pytest.fixture
def gate(pytester, monkeypatch):
    monkeypatch.setenv("COLUMNS", "250")

    def gate(files, *arguments):
        for name, text in {"pytest.ini": "", "number.py": IR, **files}.items():
            (pytester.path / name).parent.mkdir(parents=True, exist_ok=True)
            (pytester.path / name).write_text(text)
        return pytester.runpytest_subprocess("--bp-inputs=10", "-rA", *arguments, timeout=120)

    return gate


@pytest.fixture
def collect(gate):
    def collect(files, *arguments):
        collect.result = result = gate(files, "bp::", "--co", "-q", *arguments)
        assert result.ret == pytest.ExitCode.OK
        return {line.split("::")[1] for line in result.outlines if line.startswith("bp::")}

    return collect


def outcomes(result, word):
    return {line.split()[1] for line in result.outlines if line.startswith(f"{word} bp::")}


def test_a_pass_is_found_wherever_an_import_declares_it(collect):
    places = {
        "nested": "class Passes:\n" + declared("nested", " "),
        "deeper": "class A:\n class B:\n  if True:\n" + declared("deeper", "   "),
        "attribute": "import kit\nclass Passes:\n one = kit.make('attribute')",
        "unequal": "if __name__ != '__main__':\n" + declared("unequal", " "),
        "negated": "if not __name__ == '__main__':\n" + declared("negated", " "),
        "either": "if __name__ == '__main__' or True:\n" + declared("either", " "),
        "default": "import kit\ndef f(p=kit.make('default')): ...",
        "context": "import kit, contextlib\nwith contextlib.nullcontext(kit.make('context')): ...",
        "anonymous": "from lambdas import short\nshort('anonymous')",
        "table": "from lambdas import TABLE\nTABLE['a']('table')",
        "loop": "from lambdas import TABLE\nfor each in TABLE.values(): each('loop')",
    }
    files = {f"in_{name}.py": IMPORTS + text for name, text in places.items()}
    files["kit.py"] = MAKE
    files["lambdas.py"] = "from kit import make\nshort = lambda n: make(n)\nTABLE = {'a': short}"

    assert collect(files) == places.keys()


def test_a_module_that_is_only_named_like_a_test_is_gated(collect):
    skip = "import pytest\npytest.importorskip('json')\n"
    files = {
        "cc/__init__.py": "",
        "cc/test_and_set.py": IMPORTS + declared("helper") + "def test_bit(x, n):\n return x >> n",
        "cc/loop_test.py": skip + IMPORTS + declared("skips"),
        "cc/test/__init__.py": "",
        "cc/test/p.py": IMPORTS + declared("subpackage"),
        "cc/test/test_p.py": "def test_p(): ...",
    }  # fmt: skip

    assert collect(files) == collect(files, "--bp-module=cc") == {"helper", "skips", "subpackage"}
    collect.result.stdout.no_fnmatch_line("SKIPPED*")


def test_a_test_or_a_program_in_a_package_that_declares_a_pass_is_named(collect):
    test = "def test_it():\n def inner(): return 1\n"
    files = {
        "cc/__init__.py": IMPORTS + declared("real"),
        "cc/__main__.py": IMPORTS + declared("program"),
        "cc/test_it.py": IMPORTS + declared("beside") + test,
        "cc/tests/faulty.py": IMPORTS + declared("below"),
        "cc/tests/test_plain.py": test,
        "tests/__init__.py": "",
        "tests/test_outside.py": IMPORTS + declared("outside") + test,
    }

    def named():
        return {line.split()[3] for line in collect.result.outlines if line.startswith("SKIPPED")}

    assert collect(files) == {"real"}
    assert named() == {"cc/__main__.py:", "cc/test_it.py:", "cc/tests/faulty.py:"}
    assert collect(files, "--bp-module=cc,cc.test_it") == {"real", "beside"}
    assert named() == {"cc/__main__.py:", "cc/tests/faulty.py:"}


def test_a_base_is_left_to_a_subclass_only_if_they_share_a_contract(collect):
    subclass = "class Low(Level):\n def __init__(self): self.level = 0"
    own_contract = "@derivation('low', revision=1, normalizer=keep)\n"

    assert collect({"p.py": LEVELS + subclass}) == {"Low"}
    assert collect({"p.py": LEVELS + own_contract + subclass}) == {"level", "low"}


def test_programs_stray_copies_and_other_libraries_classes_are_not_run(collect, pytester):
    real = IMPORTS + declared("real")
    files = {
        "cc/__init__.py": "",
        "cc/p.py": real,
        "cc/cli.py": MAKE,
        "cc/__main__.py": RUNS + "from cc.cli import make\nmake('program')",
        "cc/p.old.py": RUNS + real,
        "cc/p copy.py": RUNS + real,
        "cc.old/__init__.py": RUNS + real,
        "guarded.py": RUNS + MAKE + "if '__main__' == __name__ and True: make('guarded')",
        "otherwise.py": RUNS + MAKE + "if __name__ != '__main__': ...\nelse: make('otherwise')",
        "export.py": "import onnx_ir",
        "nn.py": "class Sequential: ...\nclass PasswordForm: ...",
        "train.py": RUNS + "import nn\nclass N(nn.Sequential): ...\nclass F(nn.PasswordForm): ...",
    }  # fmt: skip

    assert collect(files) == collect(files, "--bp-module=cc") == {"real"}
    assert not (pytester.path / "ran").exists()


@pytest.mark.skipif(not find_spec("onnxscript"), reason="onnxscript is not installed")
def test_a_library_s_base_class_counts_through_whatever_hands_it_on(collect):
    body = "(ir.passes.InPlacePass):\n def call(self, model): ..."
    through_a_package = {"one.py": f"from onnxscript import ir\nclass One{body}"}
    through_a_module = {
        "compat.py": "import onnx_ir as ir",
        "two.py": f"from compat import ir\nclass Two{body}",
    }

    assert collect(through_a_package) == {"One"}
    assert collect(through_a_module) == {"One", "Two"}


def test_a_subclass_that_its_package_exports_is_one_pass(gate):
    files = {
        "p.py": IMPORTS + declared("plain"),
        "cc/__init__.py": "from cc.fast import Fast",
        "cc/fast.py": "from p import P\nclass Fast(P):\n def run(self, ir, context): return ir",
    }
    result = gate(files, "bp::Fast", "-k", "contract or transaction")

    result.stdout.no_fnmatch_line("*name is taken*")
    assert outcomes(result, "PASSED") == {"bp::Fast::transaction"}


@pytest.mark.parametrize(
    "source",
    [LEVELS + "LOW = Level(1)\n", LEVELS.replace("self, level", "self, level=1")],
    ids=["required", "optional"],
)
def test_each_instance_with_arguments_of_its_own_is_gated(gate, source):
    files = {
        "p.py": source + "HIGH = Level(2)\nALIAS = HIGH\nAGAIN = Level(1)",
        "conftest.py": "import p\nHIGH = p.Level(0)",
    }
    result = gate(files, "bp::", "-k", "transaction")

    assert outcomes(result, "FAILED") == {"bp::level.HIGH::transaction"}
    assert outcomes(result, "PASSED") == {
        "bp::level::transaction",
        "bp::level.conftest.HIGH::transaction",
    }


def test_a_fixture_is_no_misspelt_hook(collect):
    fixture = "import pytest\n@pytest.fixture\ndef blueprinting_session(): ..."

    assert collect({"p.py": IMPORTS + declared("real"), "conftest.py": fixture}) == {"real"}


def test_a_hook_that_is_made_a_fixture_is_an_error(gate):
    fixture = "import pytest\n@pytest.fixture\ndef blueprinting_inputs(): ..."
    result = gate({"p.py": IMPORTS + declared("real"), "conftest.py": fixture}, "bp::")

    result.stdout.fnmatch_lines(["*blueprinting_inputs is a hook, and cannot be a fixture*"])


def test_the_hooks_of_the_plugins_that_a_conftest_lists_are_called(gate):
    files = {
        "p.py": IMPORTS + declared("real"),
        "conftest.py": "pytest_plugins = ['pytester', 'tests.outer']",
        "tests/outer.py": "pytest_plugins = 'tests.inner,tests.outer'",
        "tests/inner.py": "def blueprinting_inputs(ir_type): raise ValueError('it was called')",
    }
    result = gate(files, "bp::real::transaction")

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*ValueError: it was called*"])


@pytest.mark.parametrize(
    ("conftest", "stub"),
    [
        ("tests/ui/conftest.py", "import p\np.work = lambda ir: ir"),
        ("tests/ui/conftest.py", "import p\np.Broken.run = lambda self, ir, context: ir"),
        ("tests/conftest.py", "import tests.stubs\ndef blueprinting_inputs(ir_type): ..."),
        ("conftest.py", "from unittest import mock\nmock.patch('p.work', lambda ir: ir).start()"),
    ],
)
def test_a_conftest_s_stub_does_not_stand_in_for_the_pass(gate, conftest, stub):
    stubs = "import p\np.Helper.work = lambda ir: ir"
    result = gate(
        {"p.py": BROKEN, "tests/stubs.py": stubs, conftest: stub}, "bp::broken::transaction"
    )

    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*the real one*"])


def test_a_conftest_may_set_a_callback_and_the_project_may_patch_itself(gate):
    files = {
        "p.py": BROKEN.replace("Helper.work(ir)", "callback(Helper.work(ir))") + "callback = work",
        "patches.py": "import p\np.work = lambda ir: ir",
        "conftest.py": "import p, patches\np.callback = lambda ir: ir",
    }

    gate(files, "bp::broken::transaction").assert_outcomes(passed=1)
