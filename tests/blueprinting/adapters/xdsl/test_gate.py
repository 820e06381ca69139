"""Passes with planted faults, under a real run of the gate."""

import pytest

from blueprinting import PassError, PassManager, Unsupported, adopt

pytest.importorskip("xdsl")

from xdsl.dialects.builtin import ModuleOp
from xdsl.utils.exceptions import PassFailedException

PASSES = """
from xdsl.dialects import arith, scf
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

def each(module, kind):
    return [op for op in module.walk() if isinstance(op, kind)]

class Commute(ModulePass):
    name = "commute"
    def apply(self, ctx, op):
        for add in each(op, arith.AddiOp | arith.MulfOp):
            Rewriter.replace_op(add, type(add)(add.rhs, add.lhs))

class Unsign(ModulePass):
    name = "unsign"
    def apply(self, ctx, op):
        for compare in each(op, arith.CmpiOp):
            if 2 <= (signed := compare.predicate.value.data) < 6:
                Rewriter.replace_op(compare, arith.CmpiOp(compare.lhs, compare.rhs, signed + 4))

class Hoist(ModulePass):
    name = "hoist"
    def apply(self, ctx, op):
        for add in each(op, arith.AddiOp):
            if isinstance(loop := add.parent_op(), scf.ForOp):
                add.detach()
                loop.parent.insert_op_before(add, loop)
"""

OWN_DIALECT = """
from xdsl.dialects import arith
from xdsl.ir import Data, Dialect
from xdsl.irdl import *
from xdsl.passes import ModulePass
from xdsl.rewriter import Rewriter

@irdl_attr_definition
class Unit(Data[str]):
    name = "own.unit"
    @classmethod
    def parse_parameter(cls, parser):
        with parser.in_angle_brackets():
            return parser.parse_identifier()
    def print_parameter(self, printer):
        printer.print_string(f"<{self.data}>")

@irdl_op_definition
class Twice(IRDLOperation):
    name = "own.twice"
    input, result, unit = operand_def(), result_def(), prop_def(Unit)
    assembly_format = "$input $unit attr-dict `:` type($input) `->` type($result)"

Own = Dialect("own", [Twice], [Unit])

class Lower(ModulePass):
    name = "lower"
    def apply(self, ctx, op):
        assert ctx.get_op("own.twice") is Twice
        for twice in [inner for inner in op.walk() if isinstance(inner, Twice)]:
            assert twice.unit == Unit("metre")
            Rewriter.replace_op(twice, arith.SubiOp(twice.input, twice.result))
"""


def test_each_planted_fault_fails_its_check_and_a_sound_pass_none(pytester):
    pytester.makepyfile(passes=PASSES)
    result = pytester.runpytest_subprocess(
        "--bp-replay", "--bp-inputs=200", "-k", "transaction or results", "-rA"
    )
    verdicts = {" ".join(line.split()[:2]) for line in result.outlines}
    assert {line for line in verdicts if line.startswith("FAILED")} == {
        "FAILED bp::unsign::results",
        "FAILED bp::hoist::transaction",
    }
    assert "PASSED bp::commute::results" in verdicts
    result.stdout.fnmatch_lines(["*- * = arith.cmpi s*", "*+ * = arith.cmpi u*", "*@main(*"])
    result.stdout.fnmatch_lines(["*of arith.addi does not dominate this use*"])


def test_a_file_in_the_projects_own_dialect_is_run_and_reduced(pytester):
    pytester.makepyfile(own=OWN_DIALECT)
    pytester.makefile(
        ".mlir",
        cases="""
        func.func @unrelated() { func.return }
        // -----
        func.func @f(%x: i32) -> i32 {
          %square = arith.muli %x, %x : i32
          %y = own.twice %square <metre> : i32 -> i32
          func.return %y : i32
        }""",
    )
    result = pytester.runpytest_subprocess(
        "bp::lower::transaction", "--bp-corpus=cases.mlir", "--bp-inputs=0"
    )
    result.assert_outcomes(failed=1)
    result.stdout.fnmatch_lines(["*does not dominate*", "*%y = own.twice %x *metre*"])
    result.stdout.no_fnmatch_line("*arith.muli*")


@pytest.mark.parametrize(
    ("error", "step", "cause"),
    [
        (PassFailedException, 1, Unsupported),
        (NotImplementedError, 1, Unsupported),
        (ZeroDivisionError, 1, ZeroDivisionError),
        (ZeroDivisionError, 0, Unsupported),
    ],
)
def test_which_exceptions_decline_an_input(parse, error, step, cause):
    def raises(module):
        raise error("no")

    module = parse(f"%0 = arith.constant {step} : index\nscf.for %i = %0 to %0 step %0 {{ }}")
    with pytest.raises(PassError) as raised:
        PassManager().run(adopt(raises, ir=ModuleOp), module)
    assert type(raised.value.__cause__) is cause
