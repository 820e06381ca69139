"""Foreign passes under the manager: the flag, the interface, declining, invalid output."""

import pytest

from blueprinting import PassError, PassManager, Unsupported, adopt

ir = pytest.importorskip("onnx_ir")

MODEL = """g (float[N,2] x, float[2] w) => (float[N,2] y) <float[2] w = {1, 2}> {
    t = Add (x, w)
    y = Relu (t)
}"""


@pytest.fixture
def run(parse):
    return lambda pass_, text=MODEL: PassManager().run(adopt(pass_, ir=ir.Model), parse(text))


def reporting(flag, edit):
    def flagged(model):
        edit(model)
        return ir.passes.PassResult(model, flag)

    return flagged


def swap_operator(model):
    model.graph[1].op_type = "Abs"


def note_a_type(model):
    model.graph[0].outputs[0].dtype = ir.DataType.FLOAT


@pytest.mark.parametrize(
    "function",
    [
        swap_operator,
        lambda model: swap_operator(model) or 1,
        lambda model: swap_operator(model) or ir.from_proto(ir.to_proto(model)),
        reporting(True, swap_operator),
    ],
    ids=["nothing", "a count", "a new model", "a PassResult"],
)
def test_a_function_may_return(run, function):
    function.__name__ = "swap"
    assert "y = Abs (t)" in str(run(function).snapshot)


def test_a_change_must_be_reported(run):
    with pytest.raises(PassError, match="changed the program, but reported modified=False"):
        run(reporting(False, swap_operator))


@pytest.mark.parametrize("flag", [False, True])
def test_an_inferred_type_may_be_reported_or_not(run, flag):
    assert "float[] t" in str(run(reporting(flag, note_a_type)).snapshot)


def test_a_pass_that_never_settles_fails(run):
    with pytest.raises(PassError, match="did not change the program, but reported modified=True"):
        run(reporting(True, lambda model: None))


def test_a_change_that_no_file_holds_may_be_reported(run, parse):
    def mark(model):
        is_new = "seen" not in model.graph.meta
        model.graph.meta["seen"] = True
        return ir.passes.PassResult(model, is_new)

    assert "y = Relu (t)" in str(run(mark).snapshot)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("y", "z", r"outputs changed from \(y\) to \(z\)"),
        ("x", "a", r"inputs changed from \(x\) to \(a\)"),
        (", float[2] w)", ")", "w, which has a default, can no longer be given"),
        ("<float[2] w = {1, 2}>", "", "w lost its default"),
        ("N", "1", r"input x changed from FLOAT\[N,2\] to FLOAT\[1,2\]"),
        ("float", "double", "input x changed from FLOAT"),
    ],
)
def test_the_interface_must_survive(run, parse, old, new, message):
    def edit(model):
        return parse(MODEL.replace(old, new))

    with pytest.raises(PassError, match=message):
        run(edit)


def test_a_size_that_the_model_needs_anyway_may_be_stated(run, parse):
    text = "g (float[N] x) => (float[2] y) <int64[1] s = {2}> { y = Reshape (x, s) }"

    def state_it(model):
        return parse(text.replace("N", "2"))

    assert "float[2] x" in str(run(state_it, text).snapshot)


def test_the_checker_looks_at_types(run):
    def mistype(model):
        model.graph[1].op_type = "IsNaN"

    with pytest.raises(PassError, match=r"onnx\.checker: .*IsNaN"):
        run(mistype)


def test_an_output_that_cannot_be_saved_is_invalid(run):
    def spoil(model):
        model.graph[1].attributes["a"] = ir.Attr("a", ir.AttributeType.STRINGS, [1])

    with pytest.raises(PassError, match="onnx_ir cannot serialize it: AttributeError"):
        run(spoil)


def test_a_model_that_cannot_be_saved_has_that_problem(adapter, parse):
    make_unserializable(model := parse(MODEL))
    (problem,) = adapter.problems(model)
    assert problem.startswith("onnx_ir cannot serialize it")


class Picky(ir.passes.InPlacePass):
    def requires(self, model):
        raise ValueError("needs opset 99")

    def call(self, model):
        raise AssertionError


class Broken(ir.passes.InPlacePass):
    def call(self, model):
        raise KeyError("the real cause")


@pytest.mark.parametrize("wrap", [lambda p: p, lambda p: ir.passes.PassManager([p])])
@pytest.mark.parametrize(
    ("pass_", "cause", "words"),
    [(Picky, Unsupported, "needs opset 99"), (Broken, KeyError, "the real cause")],
)
def test_only_a_precondition_declines(run, wrap, pass_, cause, words):
    with pytest.raises(PassError, match=words) as raised:
        run(wrap(pass_()))
    assert type(raised.value.__cause__) is cause


class Idle(ir.passes.InPlacePass):
    def call(self, model):
        return ir.passes.PassResult(model, False)


class Swap(ir.passes.InPlacePass):
    def call(self, model):
        swap_operator(model)
        return ir.passes.PassResult(model, True)


class SwapOnce(Swap):
    def requires(self, model):
        assert model.graph[1].op_type == "Relu", "no Relu"


class LooksFirst(ir.passes.InPlacePass):
    def call(self, model):
        Idle()(model)
        raise ir.passes.PreconditionError("needs opset 99")


Sequential = ir.passes.Sequential


@pytest.mark.parametrize(
    "pipeline",
    [
        Sequential(Picky(), Swap()),
        Sequential(Sequential(Picky(), Swap()), Swap()),
        Sequential(LooksFirst(), Swap()),
    ],
    ids=["plain", "nested", "after a look"],
)
def test_the_first_pass_of_a_pipeline_may_decline(run, pipeline):
    with pytest.raises(PassError, match=r"declined its input: .*needs opset 99"):
        run(pipeline)


@pytest.mark.parametrize(
    ("pipeline", "words"),
    [
        (Sequential(Swap(), SwapOnce()), "SwapOnce refused the model that Swap left .*no Relu"),
        (Sequential(Idle(), Picky()), "Picky refused the model that Idle left"),
        (Sequential(Swap(), Sequential(Picky())), "Sequential refused .* Swap left .*'Picky'"),
        (Sequential(Sequential(Swap(), Picky()), Idle()), "Picky refused the model that Swap"),
        (ir.passes.PassManager([SwapOnce()], steps=2), "SwapOnce refused the model that SwapOnce"),
    ],
    ids=["plain", "after no change", "first of a later group", "in a first group", "second step"],
)
def test_a_later_pass_may_not_decline(run, pipeline, words):
    with pytest.raises(PassError, match=f"failed at step 4 .*{words}") as raised:
        run(pipeline)
    assert not raised.value.declined


class Functional(ir.passes.FunctionalPass):
    def __init__(self, edit):
        self.edit = edit

    def call(self, model):
        copy = model.clone()
        swap_operator(copy)
        self.edit(model)
        return ir.passes.PassResult(copy, True)


class Inspects(Swap):
    changes_input = False


def make_unserializable(model):
    model.graph[1].attributes["a"] = ir.Attr("a", ir.AttributeType.STRINGS, [1])


@pytest.mark.parametrize(
    "pass_",
    [
        Functional(swap_operator),
        Functional(note_a_type),
        Functional(make_unserializable),
        Sequential(Functional(swap_operator), Idle()),
        Inspects(),
    ],
    ids=["an operator", "a type", "beyond saving", "in a pipeline", "in place"],
)
def test_a_pass_that_promises_to_leave_its_input_alone_must(run, pass_):
    with pytest.raises(PassError, match="edited the model that it was given, though its changes_"):
        run(pass_)


@pytest.mark.parametrize("pass_", [Functional(lambda model: None), ir.passes.functionalize(Swap())])
def test_a_functional_pass_may_edit_its_copy(run, pass_):
    assert "y = Abs (t)" in str(run(pass_).snapshot)


def test_the_checker_pass_may_reorder_the_initializers(run):
    zeros = ", ".join("0" * 300)
    text = f"""g () => (float[300] y) <float[300] large = {{{zeros}}}, float small = {{1}}>
        {{ y = Add (large, small) }}"""
    assert list(run(ir.passes.common.CheckerPass(), text).snapshot.ir.graph.initializers) == [
        "small",
        "large",
    ]
