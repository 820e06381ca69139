"""Pairs of models: which differences count, and which do not."""

import pytest

from blueprinting import Inconclusive
from blueprinting.errors import Unrunnable

CONSTANTS = """float zero = {0}, float minus_zero = {-0.0}, float one = {1}, float three = {3},
    float third = {0.33333334}, float tiny = {1e-9}, float big = {1000}, float near_one = {1.0001},
    float tenth = {0.1}, float fifth = {0.2}, float sum = {0.3}, float huge = {1e30},
    float nan = {nan}, int64[2,1] twice = {0, 0}, int64 turns = {3}"""


@pytest.fixture
def compare(adapter, parse):
    """Two bodies over the same interface. Gives the lines shown for a difference, or None."""

    def compare(first, second, interface="(float[8] x) => (float[8] y)", rest=""):
        source, output = (
            parse(f"g {interface} <{CONSTANTS}> {{ {body} }} {rest}") for body in (first, second)
        )
        assert [*adapter.problems(source), *adapter.problems(output)] == []
        for seed in range(3):
            before, after = adapter.evaluate(source, seed), adapter.evaluate(output, seed)
            if not adapter.same_results(output, before, after):
                return adapter.show_results(before, after)
        return None

    return compare


def loop(step):
    return f"""y = Loop (turns, "", x)
        <body = b (int64 i, bool c, float[8] v) => (bool d, float[8] w)
        {{ d = Identity (c)  {step} }}>"""


SPLIT_SUM = "a = Add (x, tenth)  b = Add (a, fifth)"
SOUND = {
    "reassociation": (f"{SPLIT_SUM}  y = Identity (b)", "y = Add (x, sum)"),
    "cancellation": ("a = Add (x, big)  y = Sub (a, big)", "y = Identity (x)"),
    "reciprocal": ("y = Div (x, three)", "y = Mul (x, third)"),
    "a step after rounding": (
        "a = Div (x, big)  b = Mul (a, big)  c = Mul (b, big)  y = Floor (c)",
        "c = Mul (x, big)  y = Floor (c)",
    ),
    "an approximation near zero": (
        "y = Sigmoid (x)",
        "a = Neg (x)  b = Exp (a)  c = Add (one, b)  y = Reciprocal (c)",
    ),
    "the sign of a sum's zero": (
        "a = Neg (x)  b = Add (a, zero)  y = Reciprocal (b)",
        "a = Neg (x)  y = Reciprocal (a)",
    ),
    "inside a loop": (loop("a = Add (v, big)  w = Sub (a, big)"), loop("w = Identity (v)")),
}
WRONG = {
    "an epsilon": ("a = Add (x, tiny)  y = Log (a)", "y = Log (x)", "= -20.72", "= -inf"),
    "a factor near one": ("y = Mul (x, near_one)", "y = Identity (x)", "y[0] = ", "y[0] = "),
    "the sign of an infinity": (
        "a = Abs (x)  b = Add (a, one)  y = Div (b, minus_zero)",
        "a = Abs (x)  b = Add (a, one)  y = Div (b, zero)",
        "= -inf",
        "= inf",
    ),
    "a copied zero": (
        "s = Shape (x)  y = Expand (minus_zero, s)",
        "s = Shape (x)  y = Expand (zero, s)",
        "= -0.0",
        "= 0.0",
    ),
    "a bound": ("y = Clip (x, zero, three)", "y = Relu (x)", "= 3.0", "y["),
    "a domain": ("a = Sqrt (x)  y = Mul (a, a)", "y = Identity (x)", "= nan", "= -"),
    "a cast to half precision": (
        "a = Cast <to = 10> (x)  y = Cast <to = 1> (a)",
        "y = Identity (x)",
        "y[",
        "y[",
    ),
    "inside a loop": (loop("w = Add (v, tiny)"), loop("w = Identity (v)"), "e-09", "= 0.0"),
    "randomness": ("y = RandomNormalLike (x)", "y = Identity (x)", "is random", "the same"),
}
OPEN = {
    "cannot hold it": (
        "a = Mul (x, huge)  b = Cast <to = 6> (a)  y = Cast <to = 1> (b)",
        "y = Mul (x, zero)",
    ),
    "given a NaN": ("y = Max (x, nan)", "y = Identity (x)"),
    "overflows": ("a = Mul (x, huge)  b = Mul (a, huge)  y = Div (b, huge)", "y = Mul (x, huge)"),
    "random": ("y = RandomNormalLike (x)", "a = RandomNormalLike (x)  y = Neg (a)"),
    "rounding decides": (
        f"{SPLIT_SUM}  c = Add (x, sum)  e = Equal (b, c)  y = Cast <to = 1> (e)",
        "e = Equal (x, x)  y = Cast <to = 1> (e)",
    ),
    "twice": (
        "u = Constant <value_floats = [1.0, 2.0]> ()  y = ScatterND (x, twice, u)",
        "u = Constant <value_floats = [2.0, 1.0]> ()  y = ScatterND (x, twice, u)",
    ),
}


@pytest.mark.parametrize("name", SOUND)
def test_rounding_is_no_difference(compare, name):
    assert compare(*SOUND[name]) is None


@pytest.mark.parametrize("name", WRONG)
def test_a_real_difference_is_shown(compare, name):
    first, second, in_before, in_after = WRONG[name]
    before, after = compare(first, second)
    assert in_before in before
    assert in_after in after


@pytest.mark.parametrize("reason", OPEN)
def test_a_result_that_the_input_leaves_open_is_inconclusive(compare, reason):
    with pytest.raises(Inconclusive, match=reason):
        compare(*OPEN[reason])


def test_an_open_output_does_not_excuse_another(compare):
    drawn = "r = RandomNormalLike (x)"
    interface = "(float[8] x) => (float[8] r, float[8] y)"
    assert compare(f"{drawn}  y = Abs (x)", f"{drawn}  y = Neg (x)", interface)[1].startswith("y[")


def test_padding_that_comes_out_negative_is_inconclusive(compare):
    pool = 'y = MaxPool <kernel_shape = [1], strides = [2], auto_pad = "SAME_UPPER"> (x)'
    with pytest.raises(Inconclusive, match="strides past its window"):
        compare(
            pool, "y = MaxPool <kernel_shape = [2]> (x)", "(double[1,1,2] x) => (double[1,1,1] y)"
        )


def test_two_random_draws_must_stay_apart(compare):
    first = "a = RandomNormalLike (x)"
    interface = "(float[8] x) => (float[8] a, float[8] b)"
    shown = compare(f"{first}  b = RandomNormalLike (x)", f"{first}  b = Identity (a)", interface)
    assert "a and b are equal" in shown[1]


def test_the_attributes_of_a_call_reach_its_function(compare):
    function = """<domain: "local", opset_import: ["" : 18]>
        f <a: float = 0.5> (p) => (q) { q = LeakyRelu <alpha: float = @a> (p) }"""
    spelled_out = "t = Div (x, three)  y = Max (x, t)"
    assert compare("y = local.f <a = 0.33333334> (x)", spelled_out, rest=function) is None
    assert compare("y = local.f (x)", spelled_out, rest=function)


def test_an_input_with_a_default_is_also_given_other_values(compare):
    interface = "(float[8] x, float one) => (float[8] y)"
    assert ", one = " in compare("y = Mul (x, one)", "y = Identity (x)", interface)[0]


@pytest.mark.parametrize("body", ["y = Relu (x)", "y = Min (x, three)", "y = Max (x, tiny)"])
def test_one_seed_gives_even_a_scalar_both_signs_zero_and_a_large_value(adapter, parse, body):
    source, output = (
        parse(f"g (float x) => (float y) <{CONSTANTS}> {{ {text} }}")
        for text in (body, "y = Relu (x)" if "tiny" in body else "y = Identity (x)")
    )
    for seed in range(6):
        before, after = adapter.evaluate(source, seed), adapter.evaluate(output, seed)
        assert not adapter.same_results(output, before, after)


def test_symbolic_sizes_are_not_always_equal(compare):
    interface = "(float[N,M] x) => (int64[1] y)"
    assert compare("y = Shape <end = 1> (x)", "y = Shape <start = 1> (x)", interface)


def test_an_output_that_runs_only_for_some_sizes_is_a_difference(compare):
    fixed = "s = Constant <value_ints = [2]> ()  y = Reshape (x, s)"
    shown = compare("y = Identity (x)", fixed, "(float[N] x) => (float[?] y)")
    assert "Reshape" in shown[1]


def test_a_model_that_never_runs_says_why(adapter, parse):
    model = parse("g (float[2] x) => (float y) <int64 i = {5}> { y = Gather (x, i) }")
    with pytest.raises(Unrunnable, match=r"onnxruntime.*Gather.*out of data bounds"):
        adapter.evaluate(model, 0)


def test_an_endless_loop_is_stopped(adapter, parse, monkeypatch):
    monkeypatch.setattr("blueprinting.adapters.onnx.evaluation.runtime.LOOP_SECONDS", 0.05)
    model = parse("""g (float x) => (float y) <bool on = {1}> { y = Loop ("", on, x)
        <body = b (int64 i, bool c, float v) => (bool d, float w) { d = Identity (c)  w = Neg (v) }>
    }""")
    with pytest.raises(Unrunnable, match="a Loop ran for over"):
        adapter.evaluate(model, 0)
