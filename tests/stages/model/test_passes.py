import numpy as np
import pytest

from blueprinting import PassError, PassManager, Pipeline, Session, replace
from stages.model.counts import count
from stages.model.ir import Input, Operation, Output
from stages.model.numerics import Host
from stages.model.operators import Operator
from stages.model.passes import (
    Differentiate,
    EliminateCommonSubexpressions,
    EliminateDeadOperations,
    Recompute,
)
from stages.model.recomputation import Recomputation
from stages.model.reference import run
from tests.stages.samples import SMALL_GPT2, SMALL_LLAMA, small

MODEL = small(SMALL_LLAMA)


def derive(model, *passes, mode="selective"):
    session = Session(Recomputation(mode=mode))
    return PassManager(replay=True).run(Pipeline(*passes), model, session).ir


def scale(name, operand, factor=2.0, **more):
    operator = Operator(name="scale", equation="h->h", constant=factor)
    return Operation(id=name, operator=operator, operands=(operand,), **more)


def program(*nodes):
    return replace(MODEL, nodes=(Input(id="w", role="parameter", axes="h"), *nodes))


def test_whole_chains_of_duplicates_merge():
    chains = scale("a", "w"), scale("b", "w"), scale("c", "a"), scale("d", "b")

    merged = derive(program(*chains, Output(id="out", value="d")), EliminateCommonSubexpressions())

    assert merged == program(scale("a", "w"), scale("c", "a"), Output(id="out", value="c"))


@pytest.mark.parametrize(
    "other",
    [scale("b", "w", -0.0), scale("b", "w", 0.0, layer=1), scale("b", "w", 0.0, phase="recompute")],
)
def test_another_zero_layer_or_phase_does_not_merge(other):
    model = program(scale("a", "w", 0.0), other)

    assert derive(model, EliminateCommonSubexpressions()) == model


def test_the_masks_of_two_dropouts_do_not_merge():
    model = small(SMALL_GPT2)

    assert derive(model, EliminateCommonSubexpressions()) == model


def test_only_what_no_effect_needs_is_dropped():
    live = scale("a", "w"), Output(id="out", value="a")

    cleaned = derive(program(*live, scale("b", "a"), scale("c", "b")), EliminateDeadOperations())

    assert cleaned == program(*live)


@pytest.mark.parametrize(
    "config",
    [
        {**SMALL_GPT2, "n_layer": 2},
        {**SMALL_LLAMA, "num_hidden_layers": 2},
        {**SMALL_LLAMA, "num_hidden_layers": 1, "model_type": "qwen3", "hidden_act": "relu"},
        {**SMALL_LLAMA, "num_hidden_layers": 1, "model_type": "gemma", "attention_bias": True},
    ],
    ids=lambda config: config["model_type"],
)
def test_every_gradient_agrees_with_finite_differences(config):
    step = derive(small(config, batch=2), Differentiate())
    results, host, random = step.evaluate(0), Host(step.sizes, 0), np.random.default_rng(0)
    parameters = [x for x in step.nodes if isinstance(x, Input) and x.role == "parameter"]

    for parameter in parameters:
        value = host.tensor("parameter", parameter.id, parameter.axes)
        nudge = 1e-6 * random.normal(size=value.shape)
        up, down = (run(step, 0, {parameter.id: value + x}) for x in (nudge, -nudge))
        measured = (up["output", "loss"] - down["output", "loss"]) / 2
        predicted = (results["gradient", parameter.id] * nudge).sum()
        assert predicted == pytest.approx(measured, rel=1e-5, abs=1e-14), parameter.id


def test_the_loss_is_the_mean_cross_entropy():
    logits = MODEL.evaluate(3)["output", "logits"]
    labels = Host(MODEL.sizes, 3).tensor("tokens", "labels", "bs").astype(int)
    likelihoods = np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)
    expected = -np.log(np.take_along_axis(likelihoods, labels[..., None], -1)).mean()

    assert derive(MODEL, Differentiate()).evaluate(3)["output", "loss"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("model", "reason"),
    [(derive(MODEL, Differentiate()), "already has a backward"), (program(), "output of logits")],
)
def test_only_a_forward_step_to_logits_is_differentiated(model, reason):
    with pytest.raises(PassError, match=f"declined.*{reason}"):
        derive(model, Differentiate())


@pytest.mark.parametrize("mode", ["selective", "full"])
def test_recomputation_repeats_its_region_and_keeps_the_results(mode):
    step = derive(MODEL, Differentiate())
    tokens, layers, hidden, heads, head_dim = 4 * 4, 4, 6, 4, 4
    core = layers * 4 * tokens * 4 * heads * head_dim
    all_but_the_head = count(MODEL).matmul_flops - 2 * tokens * hidden * 10

    again = derive(step, Recompute(), mode=mode)

    assert count(again).recomputed_flops == (core if mode == "selective" else all_but_the_head)
    assert count(again).matmul_flops == count(step).matmul_flops
    assert step.same_results(step.evaluate(0), again.evaluate(0))
    assert derive(again, Recompute(), mode=mode) == again
