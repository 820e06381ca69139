"""Which changes are a pass's own, and which are only its driver's."""

from random import Random

import pytest

pytest.importorskip("xdsl")

from xdsl.context import Context
from xdsl.dialects import arith, get_all_dialects
from xdsl.dialects.builtin import UnitAttr
from xdsl.pattern_rewriter import GreedyRewritePatternApplier, PatternRewriteWalker, RewritePattern
from xdsl.transforms import get_all_passes
from xdsl.transforms.dead_code_elimination import is_trivially_dead, region_dce


def function(body):
    return f"func.func @f(%x: i32) -> i32 {{\n{body}\nfunc.return %y : i32\n}}"


SQUARE = "%y = arith.muli %x, %x : i32"
DEAD = function(f"%a = arith.xori %x, %x : i32\n%b = arith.subi %a, %x : i32\n{SQUARE}")
LIVE = function("%a = arith.xori %x, %x : i32\n%y = arith.subi %x, %x : i32")
FOLDABLE = function("""%one = arith.constant 1 : i32
    %two = arith.addi %one, %one : i32
    %three = arith.addi %two, %one : i32
    %y = arith.muli %x, %three : i32""")
UNREACHABLE = function(f"{SQUARE}\nfunc.return %y : i32\n^never:")


class Pattern(RewritePattern):
    def __init__(self, rewrite):
        self.rewrite = rewrite

    def match_and_rewrite(self, op, rewriter):
        self.rewrite(op, rewriter)


def greedy(*rewrites, after_walk=None, folds=False):
    def run(module):
        context = Context()
        context.load_dialect(get_all_dialects()["arith"]())
        patterns = list(map(Pattern, rewrites))
        applier = GreedyRewritePatternApplier(patterns, context, folding_enabled=folds)
        PatternRewriteWalker(applier, post_walk_func=after_walk).rewrite_module(module)

    return run


def never(op, rewriter):
    pass


def lower_subtraction(op, rewriter):
    if isinstance(op, arith.SubiOp):
        rewriter.replace(op, arith.OrIOp(op.lhs, op.rhs))


def mark_in_secret(op, rewriter):
    if isinstance(op, arith.MuliOp):
        op.attributes["seen"] = UnitAttr()


def drop_dead(op, rewriter):
    if is_trivially_dead(op):
        rewriter.erase(op)


def fold_sums(op, rewriter):
    terms = [operand.owner for operand in op.operands]
    if isinstance(op, arith.AddiOp) and all(isinstance(t, arith.ConstantOp) for t in terms):
        total = sum(term.value.value.data for term in terms)
        rewriter.replace(op, arith.ConstantOp.from_int_and_width(total, 32))


def leave_the_old_one_to_the_driver(op, rewriter):
    """Without the driver's help, it would never end."""
    if isinstance(op, arith.SubiOp):
        new = rewriter.insert(arith.OrIOp(op.lhs, op.rhs))
        rewriter.replace_all_uses_with(op.result, new.result)


def choke_on_dead_code(op, rewriter):
    assert not is_trivially_dead(op)


def mark_the_module(module):
    module.attributes["seen"] = UnitAttr()


def in_turn(*passes):
    return lambda module: [pass_(module) for pass_ in passes]


@pytest.fixture
def is_incidental(adapter, parse):
    def is_incidental(pass_, text):
        applied = adapter.apply(pass_, parse(text))
        assert adapter.encode(applied.ir) != adapter.encode(parse(text))
        return applied.incidental

    return is_incidental


def stock(name):
    return get_all_passes()[name]()()


ONLY_THE_DRIVER = {
    "lower-affine": (stock("lower-affine"), DEAD),
    "apply-pdl without patterns": (stock("apply-pdl"), DEAD),
    "dead code": (greedy(never), DEAD),
    "folding": (greedy(never, folds=True), FOLDABLE),
    "a sweep after the walk": (greedy(never, after_walk=region_dce), UNREACHABLE),
    "two walks": (in_turn(greedy(never, folds=True), greedy(never)), FOLDABLE),
    "its only match is dead": (greedy(lower_subtraction), DEAD),
    "a pattern that needs the driver": (greedy(leave_the_old_one_to_the_driver), DEAD),
    "a pattern that cannot take dead code": (greedy(choke_on_dead_code), DEAD),
}
THE_PASS = {
    "dce": (stock("dce"), DEAD),
    "canonicalize, on dead code": (stock("canonicalize"), DEAD),
    "canonicalize, on constants": (stock("canonicalize"), FOLDABLE),
    "canonicalize, on a block": (stock("canonicalize"), UNREACHABLE),
    "a rewrite beside dead code": (greedy(lower_subtraction), LIVE),
    "a rewrite that the driver completes": (greedy(leave_the_old_one_to_the_driver), LIVE),
    "an edit that no rewriter hears of": (greedy(mark_in_secret), DEAD),
    "an edit before the walk": (in_turn(mark_the_module, greedy(never)), DEAD),
    "an edit after the walk": (in_turn(greedy(never), mark_the_module), DEAD),
    "a driver without patterns": (greedy(folds=True), FOLDABLE),
    "its own removal of dead code": (greedy(drop_dead), DEAD),
    "its own folding": (greedy(fold_sums, folds=True), FOLDABLE),
}


@pytest.mark.parametrize("name", ONLY_THE_DRIVER)
def test_what_only_the_driver_did_is_incidental(is_incidental, name):
    assert is_incidental(*ONLY_THE_DRIVER[name])


@pytest.mark.parametrize("name", THE_PASS)
def test_what_the_pass_did_or_is_there_to_do_counts(is_incidental, name):
    assert not is_incidental(*THE_PASS[name])


def test_watching_changes_no_output_and_explains_all_of_an_idle_pass(adapter):
    idle, changed = greedy(never, after_walk=region_dce, folds=True), 0
    for seed in range(30):
        data = adapter.encode(adapter.generate(Random(seed), 20))
        idle(unwatched := adapter.decode(data))
        applied = adapter.apply(idle, adapter.decode(data))
        assert adapter.encode(applied.ir) == adapter.encode(unwatched)
        assert applied.incidental == (adapter.encode(unwatched) != data)
        changed += applied.incidental
    assert changed > 10


def test_the_drivers_are_left_as_they_were_even_after_a_crash(adapter, parse):
    def methods():
        return GreedyRewritePatternApplier.match_and_rewrite, PatternRewriteWalker.rewrite_region

    before = methods()
    with pytest.raises(ZeroDivisionError):
        adapter.apply(greedy(lambda op, rewriter: 1 / 0), parse(DEAD))
    assert methods() == before
