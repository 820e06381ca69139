"""Passes with planted faults, under a real run of the gate."""

import subprocess
import sys

import pytest

PASSES = """
import onnx_ir as ir

def each(model, *ops):
    return [n for n in ir.traversal.RecursiveGraphIterator(model.graph) if n.op_type in ops]

def commute(nodes):
    nodes = [node for node in nodes if node.inputs[0] is not node.inputs[1]]
    for node in nodes:
        a, b = node.inputs
        node.replace_input_with(0, b)
        node.replace_input_with(1, a)
    return bool(nodes)

class Commute(ir.passes.InPlacePass):
    def call(self, model):
        return ir.passes.PassResult(model, commute(each(model, "Add", "Mul")))

class CommuteTooMuch(ir.passes.InPlacePass):
    def call(self, model):
        return ir.passes.PassResult(model, commute(each(model, "Add", "Sub")))

class Quiet(ir.passes.InPlacePass):
    def call(self, model):
        commute(each(model, "Mul"))
        return ir.passes.PassResult(model, False)

class ForgetAttributes(ir.passes.InPlacePass):
    def call(self, model):
        nodes = each(model, "Concat")
        for node in nodes:
            node.attributes.clear()
        return ir.passes.PassResult(model, bool(nodes))

class NeedsALimit(Commute):
    def __init__(self, limit):
        super().__init__()
"""

BY_HASH = """
import onnx_ir as ir
from blueprinting import adopt

def name_after_an_operator(model):
    model.graph.name = next(iter({node.op_type for node in model.graph}))

adopt(name_after_an_operator, ir=ir.Model, name="by-hash")
"""


@pytest.mark.usefixtures("adapter")
def test_each_planted_fault_fails_its_check_and_a_sound_pass_none(pytester):
    pytester.makepyfile(passes=PASSES)
    result = pytester.runpytest_subprocess(
        "--bp-replay", "--bp-inputs=80", "-k", "transaction or results", "-rA"
    )
    verdicts = {" ".join(line.split()[:2]) for line in result.outlines}
    assert {line for line in verdicts if line.startswith("FAILED")} == {
        "FAILED bp::CommuteTooMuch::results",
        "FAILED bp::Quiet::transaction",
        "FAILED bp::ForgetAttributes::transaction",
        "FAILED bp::NeedsALimit::transaction",
    }
    assert "PASSED bp::ForgetAttributes::results" not in verdicts  # no output got that far
    assert "PASSED bp::Commute::results" in verdicts
    result.stdout.fnmatch_lines(["*- * y = Sub (*", "*+ * y = Sub (*", "*before  y = * for x = *"])
    result.stdout.fnmatch_lines(["*NeedsALimit*adopt(NeedsALimit(...)*"])


@pytest.mark.usefixtures("adapter")
def test_an_adopted_function_is_replayed_on_a_users_file(pytester):
    pytester.makeconftest(BY_HASH)
    pytester.makefile(
        ".onnxtxt",
        model="""<ir_version: 10, opset_import: ["" : 18]>
        g (float x) => (float y) { a = Neg (x)  b = Neg (a)  y = Identity (b) }""",
    )
    result = pytester.runpytest_subprocess(
        "bp::by-hash::replay", "--bp-corpus=model.onnxtxt", "--bp-inputs=0"
    )
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*different interpreters*", "*reduced from 3 * to 2*"])


@pytest.mark.parametrize("missing", ["onnx", "onnxruntime"])
def test_without_the_extra_a_model_file_says_what_to_install(missing):
    program = f"""
import sys, pathlib
sys.modules[{missing!r}] = None
from blueprinting.ir.lookup import adapter_for_file
adapter_for_file(pathlib.Path("model.onnx"))
"""
    result = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "InputError: the onnx adapter needs" in result.stderr
    assert "[onnx] extra" in result.stderr
