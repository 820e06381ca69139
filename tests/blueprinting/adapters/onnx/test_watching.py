"""Which changes are a pass's own, and which are only the library's."""

import pytest

ir = pytest.importorskip("onnx_ir")
rewriter = pytest.importorskip("onnxscript.rewriter")

from onnx_ir.passes import Sequential, common  # noqa: E402

MODEL = """g (float[2] x) => (float[2] y) {
    dead = Exp (x)
    k = Constant <value_float = 2.0> ()
    t = Mul (x, k)
    y = Relu (t)
}"""


def rule(op_type, **options):
    return rewriter.RewriteRule(
        lambda op, x: getattr(op, op_type)(x), lambda op, x: op.Abs(x), **options
    )


class Swap(ir.passes.InPlacePass):
    def __init__(self, op_type, admits_it=True):
        self.op_type, self.admits_it = op_type, admits_it

    def call(self, model):
        nodes = [node for node in model.graph if node.op_type == self.op_type]
        for node in nodes:
            node.op_type = "Abs"
        return ir.passes.PassResult(model, bool(nodes) and self.admits_it)


class DropExp(ir.passes.InPlacePass):
    def call(self, model):
        model.graph.remove(model.graph[0], safe=True)
        return ir.passes.PassResult(model, True)


class Delegate(ir.passes.InPlacePass):
    def call(self, model):
        return common.RemoveUnusedNodesPass()(model)


class Pipeline(ir.passes.PassManager):
    def __init__(self):
        super().__init__([Swap("Sin"), common.RemoveUnusedNodesPass()], steps=2)


def rules_alone(*rules):
    return rewriter.RewriteRuleSet(rules).apply_to_model


def rewriting(*rules):
    return lambda model: rewriter.rewrite(model, rules)


def through_a_proto(model):
    return ir.from_proto(rewriter.rewrite(ir.to_proto(model), [rule("Sin")]))


def in_turn(first, second):
    return lambda model: [first(model), second(model), model][-1]


CLEAN_UP = common.RemoveUnusedNodesPass()
ONLY_THE_LIBRARY = {
    "rewrite": rewriting(rule("Sin")),
    "rewrite, on a proto": through_a_proto,
    "the types that RewritePass notes": rewriter.RewritePass([rule("Sin")]),
    "a rule set that drops dead nodes": rules_alone(rule("Sin", remove_nodes=False)),
    "clean-up after rules": in_turn(rule("Sin").apply_to_model, CLEAN_UP),
    "a pipeline of rules": Sequential(rewriter.RewritePass([rule("Sin")]), CLEAN_UP),
    "a pipeline": Sequential(common.ShapeInferencePass(), Swap("Sin"), Sequential(CLEAN_UP)),
    "a subclass of a pipeline": Pipeline(),
}
THE_PASS = {
    "rewrite": rewriting(rule("Relu")),
    "RewritePass": rewriter.RewritePass([rule("Relu")]),
    "an edit before rewrite": in_turn(Swap("Relu"), rewriting(rule("Sin"))),
    "an edit after rewrite": in_turn(rewriting(rule("Sin")), Swap("Relu")),
    "a pipeline": Sequential(Swap("Relu"), CLEAN_UP),
    "a member that denies it": Sequential(CLEAN_UP, Swap("Relu", admits_it=False), CLEAN_UP),
    "the clean-up itself": CLEAN_UP,
    "shape inference": common.ShapeInferencePass(),
    "a pipeline of clean-up": Sequential(common.TopologicalSortPass(), CLEAN_UP),
    "its own removal of dead nodes": Sequential(DropExp(), CLEAN_UP),
    "a pass that has the clean-up do its job": Sequential(Delegate(), CLEAN_UP),
}


@pytest.fixture
def is_incidental(adapter, parse):
    def is_incidental(pass_):
        applied = adapter.apply(pass_, parse(MODEL))
        assert adapter.encode(applied.ir) != adapter.encode(parse(MODEL))
        return applied.incidental

    return is_incidental


@pytest.mark.parametrize("name", ONLY_THE_LIBRARY)
def test_what_only_the_library_did_is_incidental(is_incidental, name):
    assert is_incidental(ONLY_THE_LIBRARY[name])


@pytest.mark.parametrize("name", THE_PASS)
def test_what_the_pass_did_or_is_there_to_do_counts(is_incidental, name):
    assert not is_incidental(THE_PASS[name])


def test_the_libraries_are_left_as_they_were_even_after_a_crash(adapter, parse):
    def methods():
        return ir.passes.PassBase.__call__, rewriter.RewriteRuleSet.apply_to_model

    before = methods()
    with pytest.raises(ZeroDivisionError):
        adapter.apply(lambda model: 1 / 0, parse(MODEL))
    assert methods() == before
