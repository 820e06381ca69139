"""Every pass is found, however it is declared, and no script is run for nothing."""

import json
import os
import subprocess
import sys
from importlib.util import find_spec

import pytest

IR = """
from blueprinting import IR

class Number(IR):
    schema_name, schema_version = "number", 1
    value: int

def keep(ir, context):
    return ir
"""
IMPORTS = "from blueprinting import DerivationPass, adopt, derivation\nfrom number import *\n"
DECLARE = """
@derivation("lost", revision=1, normalizer=keep)
class Lost(DerivationPass[Number, Number]): ...
"""
PASS = IMPORTS + DECLARE
KIT = (
    IMPORTS
    + """
from functools import partial

class Base(DerivationPass[Number, Number]): ...

def rewrite(name):
    return derivation(name, revision=1, normalizer=keep)

def make(name):
    @rewrite(name)
    class Made(Base): ...
    return Made

def wrap(name):
    return adopt(abs, ir=Number, name=name)

first = partial(derivation, revision=1, normalizer=keep)

class Registry:
    def add(self, name):
        return make(name)

RULES = Registry()
"""
)
OLD = PASS.replace("lost", "old").replace("Lost", "Old")
ONNX_BASE = """
import abc, onnx_ir
class Rewriter(onnx_ir.passes.InPlacePass):
    @abc.abstractmethod
    def rewrite(self): ...
    def call(self, model): ...
"""

LAYOUTS = {
    "a factory elsewhere": {"kit.py": KIT, "p.py": "from kit import make\nLost = make('lost')"},
    "a factory, unassigned": {"kit.py": KIT, "p.py": "import kit as k\nfor n in ['lost']: k.make(n)"},
    "a factory, mapped": {"kit.py": KIT, "p.py": "import kit\nALL = list(map(kit.make, ['lost']))"},
    "a decorator elsewhere": {"kit.py": KIT, "p.py": "from kit import *\n@rewrite('lost')\nclass Lost(Base): ..."},
    "a partial": {"kit.py": KIT, "p.py": "import kit\n@kit.first('lost')\nclass Lost(kit.Base): ..."},
    "a registry": {"kit.py": KIT, "p.py": "from kit import RULES\nRULES.add('lost')"},
    "adopted elsewhere": {"kit.py": KIT, "p.py": "from kit import wrap as w\ntry:\n    w('lost')\nfinally:\n    pass"},
    "a kit in a package": {"cc/__init__.py": "from .kit import make", "cc/kit.py": KIT, "cc/a/__init__.py": "", "cc/a/p.py": "from .. import make\nmake('lost')"},
    "an installed kit": {"../site-packages/acme/__init__.py": "from acme.kit import make", "../site-packages/acme/kit.py": KIT, "p.py": "import acme\nacme.make('lost')"},
    "a prelude": {"prelude.py": IMPORTS, "p.py": "from prelude import (\n    DerivationPass,\n    Number,\n    derivation,\n    keep,\n)" + DECLARE},
    "a star": {"prelude.py": IMPORTS, "p.py": "from prelude import *" + DECLARE},
    "named like a test": {"cc/__init__.py": "", "cc/dead_test.py": PASS},
    "a normalizer named like a test": {"cc/__init__.py": "", "cc/test_and_set.py": IMPORTS + "def test_and_set(ir, context): return ir" + DECLARE.replace("keep", "test_and_set")},
    "setup.py in a package": {"cc/__init__.py": "", "cc/setup.py": PASS},
    "a subpackage test": {"cc/__init__.py": "", "cc/test/__init__.py": "", "cc/test/p.py": PASS},
    "a namespace dist": {"src/cc/dist/p.py": PASS},
    "a hyphen": {"dead-code.py": PASS},
    "a linked folder": {"../elsewhere/p.py": PASS, "cc": "->../elsewhere", "loop": "->."},
    "a linked file": {"../elsewhere/p.py": PASS, "p.py": "->../elsewhere/p.py"},
    "a link to itself twice": {"cc/p.py": PASS, "again": "->cc"},
    "a conftest with a factory": {"kit.py": KIT, "tests/deep/conftest.py": "from kit import wrap\nwrap('lost')"},
}  # fmt: skip
NOT_TO_RUN = {
    "script.py": "from number import *\nimport blueprinting\nraise SystemExit('a script')",
    "uses.py": "from old import Old\nfrom blueprinting import PassManager\nPassManager().run(Old(), 1)",
    "guarded.py": IMPORTS + "1 / 0\nif __name__ == '__main__':\n    adopt(abs, ir=Number)",
    "setup.py": "from setuptools import setup\n1 / 0",
    "pkg/__init__.py": "",
    "pkg/test_passes.py": PASS + "1 / 0\ndef test_it(): ...",
    "pkg/tests/faulty.py": PASS + "1 / 0",
    "pkg/tests/test_it.py": "def test_it(): ...",
}

LIST = """
import json, sys
from pathlib import Path
from blueprinting.discovery.project import open_project
from blueprinting.discovery.settings import Settings

project = open_project(Settings(Path.cwd(), tuple(sys.argv[1:])))
found = {f.name: bool(f.instance) for f in project.found}
errors = {name: str(error) for name, error in project.import_errors.items()}
print(json.dumps([found, len(project.found), errors, project.skipped]))
"""


@pytest.fixture
def discover(tmp_path):
    def discover(files, *modules, path=()):
        root = tmp_path / "project"
        for name, text in {"number.py": IR, **files}.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            if text.startswith("->"):
                (root / name).symlink_to(text[2:])
            else:
                (root / name).write_text(text)
        folders = os.pathsep.join((*path, str(tmp_path / "site-packages"), *sys.path))
        output = subprocess.check_output(
            [sys.executable, "-c", LIST, *modules],
            cwd=root,
            env=os.environ | {"PYTHONPATH": folders},
        )
        found, count, discover.errors, discover.skipped = json.loads(output)
        assert count == len(found)
        return found

    return discover


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_pass_is_found(discover, layout):
    assert discover({"old.py": OLD, **NOT_TO_RUN, **LAYOUTS[layout]}) == {"old": True, "lost": True}
    assert discover.errors == {}


def test_a_namespace_package_in_two_folders(discover):
    found = discover({"a/cc/one.py": OLD, "b/cc/two.py": PASS}, "cc", path=["a", "b"])

    assert found.keys() == {"old", "lost"}


def test_a_named_module_owns_what_a_factory_makes_for_it(discover):
    files = {"kit.py": KIT + "make('theirs')", "p.py": "from kit import make\nmake('lost')"}

    assert discover(files, "p").keys() == {"lost"}


def test_a_subclass_that_overrides_run_goes_by_its_own_name(discover):
    subclasses = "class Fast(Old):\n    def run(self, ir, context): ...\nclass Same(Old): ..."

    assert discover({"old.py": OLD, "p.py": f"from old import *\n{subclasses}"}).keys() == {
        "old",
        "Fast",
    }


@pytest.mark.skipif(not find_spec("onnx_ir"), reason="onnx_ir is not installed")
def test_a_foreign_pass_with_its_base_class_in_another_file(discover):
    leak = "from base import Rewriter\nclass Leak(Rewriter):\n    def rewrite(self): ..."

    assert discover({"base.py": ONNX_BASE, "leak.py": leak}) == {"Leak": True}


def test_a_pass_that_takes_arguments_is_built_by_an_instance_in_a_conftest(discover):
    files = {"p.py": PASS.replace("...", "\n    def __init__(self, level): ...")}

    assert discover(files) == {"lost": False}
    assert discover(files | {"tests/conftest.py": "import p\nPASS = p.Lost(2)"}) == {"lost": True}


@pytest.mark.parametrize("name", ["blueprinting_input", "blueprint_inputs"])
def test_a_misspelt_hook_is_an_error(discover, name):
    discover({"p.py": PASS, "tests/conftest.py": f"def {name}(ir_type): ..."})

    assert discover.errors == {
        "tests/conftest.py": f"{name} is not a hook; did you mean blueprinting_inputs?"
    }


def test_a_module_that_asks_to_be_skipped_is_no_error(discover):
    skip = "import pytest\npytest.importorskip('no_such_solver')\n"

    assert discover({"old.py": OLD, "p.py": skip + PASS}).keys() == {"old"}
    assert discover.errors == {} and "no_such_solver" in discover.skipped["p"]
