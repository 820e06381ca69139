"""Generating, varying and reducing."""

from random import Random

import pytest

from blueprinting import Hints, Inconclusive, Session, Snapshot
from blueprinting.cases import Case
from blueprinting.fuzzing.reducer import reduce


def generated(adapter, count, size=16):
    return [adapter.generate(Random(seed), size) for seed in range(count)]


def test_generated_models_are_valid_and_varied(adapter):
    models = generated(adapter, 250)
    for model in models:
        assert list(adapter.problems(model)) == []
        assert adapter.encode(adapter.decode(adapter.encode(model))) == adapter.encode(model)
    assert len({kind for m in models for kind in adapter.kinds(m) if " " not in kind}) > 90
    assert len({model.opset_imports[""] for model in models}) > 8
    text = "".join(map(adapter.show, models))
    forms = [
        "If (",
        "Loop (",
        "local.f",
        " = @a",
        "value_float",
        ', "")',
        "[N,",
        "float16",
        "string",
    ]
    assert [form for form in forms if form not in text] == []
    assert any(set(model.graph.inputs) & set(model.graph.initializers.values()) for model in models)


def test_a_seed_always_gives_the_same_model(adapter):
    first, again = (list(map(adapter.encode, generated(adapter, 20))) for _ in range(2))
    assert first == again
    assert len(set(first)) == 20


def test_mutants_differ_are_valid_and_leave_the_original_alone(adapter):
    random, mutants = Random(0), 0
    for model in generated(adapter, 80, size=8):
        data = adapter.encode(model)
        if mutant := adapter.mutate(model, random, Hints((0.25, 7, "Relu"))):
            mutants += 1
            assert adapter.encode(mutant) != data
            assert list(adapter.problems(mutant)) == []
        assert adapter.encode(model) == data
    assert mutants > 70


def test_a_number_in_the_pass_finds_its_way_into_a_mutant(adapter, parse):
    model = parse("g (float x) => (float y) <float c = {2}> { y = Mul (x, c) }")
    mutants = (adapter.mutate(model, Random(seed), Hints((1234.5,))) for seed in range(200))
    assert any("1234.5" in adapter.show(mutant) for mutant in mutants if mutant)


def test_even_the_least_size_gives_a_model(adapter):
    assert adapter.size(adapter.generate(Random(0), 0)) > 0


def identity(type_):
    return f"g ({type_} x) => ({type_} y) {{ y = Identity (x) }}"


@pytest.mark.parametrize(
    "text",
    [
        identity("float[-3]"),
        identity(f"float[{','.join('1' * 70)}]"),
        identity(f"float[0,{2**63 - 1}]"),
        identity("float[100000,100000]"),
        identity("bfloat16[2]"),
        """g (float[2] x) => (float[2] y) <float[2] low = {1, 2}, float[3] high = {1, 2, 3}>
            { y = Clip (x, low, high) }""",
    ],
    ids=["negative", "70 axes", "vast but empty", "vast", "bfloat16", "bounds that are no scalars"],
)
def test_a_valid_model_that_cannot_run_is_inconclusive_and_can_be_varied(adapter, parse, text):
    model = parse(text)
    with pytest.raises(Inconclusive):
        adapter.evaluate(model, 0)
    mutants = [adapter.mutate(model, Random(seed), Hints(())) for seed in range(60)]
    for valid in filter(None, [model, *mutants, *adapter.smaller(model)]):
        assert list(adapter.problems(valid)) == []


def reduced(adapter, model, still_fails):
    case = reduce(Case(Snapshot.of(model), Session()), lambda c: still_fails(c.snapshot.ir))
    return " ".join(adapter.show(case.snapshot.ir).split("\n", 1)[1].split())


def test_a_pattern_is_dug_out_of_a_function_a_branch_and_a_loop(adapter, parse):
    model = parse("""main (double[N,3] in, bool flag) => (double[N,3] out, double[N,3] other) {
        other = Sin (in)
        out = local.f <slope = 0.5> (other, flag)
    }
    <domain: "local", opset_import: ["" : 18]>
    f <slope> (p, on) => (q) {
        turns = Constant <value_int = 2> ()
        q = If (on) <then_branch = a () => (double[N,3] r) {
            r = Loop (turns, on, p)
            <body = b (int64 i, bool c, double[N,3] v) => (bool d, double[N,3] w) {
                d = Identity (c)
                s = LeakyRelu <alpha: float = @slope> (v)
                u = Abs (s)
                w = Sqrt (u)
            }>
        }, else_branch = e () => (double[N,3] r) { r = Neg (p) }>
    }""")
    text = reduced(adapter, model, lambda m: all(op in adapter.show(m) for op in ("Abs", "Sqrt")))
    assert text == "g (float x) => (float y) { t = Abs (x) y = Sqrt (t) }"


def test_a_pattern_is_dug_out_of_a_loop_that_cannot_be_unrolled(adapter, parse):
    model = parse("""g (float[2] a) => (float[?,2] rows) <int64 n = {2}> {
        last, rows = Loop (n, "", a)
        <body = b (int64 i, bool c, float[2] v) => (bool c, float[2] w, float[2] row) {
            w = Neg (v)
            row = Exp (a)
        }>
    }""")
    text = reduced(adapter, model, lambda m: "Exp" in adapter.kinds(m))
    assert text == "g (float x) => (float y) { y = Exp (x) }"


def test_dead_code_stays_if_it_matters(adapter, parse):
    model = parse("g (float a) => (float b) { c = Sin (a)  d = Exp (a)  b = Cos (a) }")

    def has_dead_exp(model):
        nodes = [node for node in model.graph if node.op_type == "Exp"]
        return any(not n.successors() and not n.outputs[0].is_graph_output() for n in nodes)

    text = reduced(adapter, model, has_dead_exp)
    assert text == "g (float x) => (float y) { t = Exp (x) y = Identity (x) }"


def test_generated_models_reduce_to_the_node_that_matters(adapter):
    models = [model for model in generated(adapter, 60, size=30) if "Mul" in adapter.kinds(model)]
    assert len(models) >= 5
    for model in models[:5]:
        assert reduced(adapter, model, lambda m: "Mul" in adapter.kinds(m)).count(" (") == 3


@pytest.mark.parametrize("family", ["deep", "wide"])
def test_large_models_are_valid_and_of_the_size_asked(adapter, family):
    model = adapter.large_families()[family](1000)
    assert list(adapter.problems(model)) == []
    assert adapter.size(model) == 1000
