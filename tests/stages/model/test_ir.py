import pytest

from blueprinting import Inconclusive, InvalidIR, PassManager, replace, verify
from stages.model.huggingface import import_config
from stages.model.operators import Operator
from stages.model.passes import Differentiate
from tests.stages.samples import GPT2, SMALL_GPT2, edit_first, small

STEP = PassManager().run(Differentiate(), small(SMALL_GPT2)).ir


def operator(name, equation, constant=0.0):
    return {"operator": Operator(name=name, equation=equation, constant=constant)}


@pytest.mark.parametrize(
    ("node", "changes", "message"),
    [
        ("0.embedding", {"axes": "bh"}, "are not the axes of parameter"),
        ("1.activated", operator("gelu", "bsf->bsh"), "not an equation of gelu"),
        ("1.activated", operator("gelu", "bsh->bsh"), r"operands with the axes \['bsf'\]"),
        ("1.up", operator("matmul", "bsh,hf->bs"), "in two of its three terms"),
        ("1.weights.mask", operator("mask", "bngst", 1.0), "constant 1.0 is not between"),
        ("1.weights.dropped", {"operands": ("1.weights", "1.weights")}, "float16, not bool"),
        ("1.up", {"layer": 6}, "past the head"),
        ("1.up", {"phase": "backward"}, "after the backward sweep has begun"),
        ("1.q.weight.update", {"parameter": "1.up.weight"}, "does not have the type"),
        ("1.q.weight.update", {"parameter": "2.q.weight"}, "updated twice"),
    ],
)
def test_the_verifier_names_the_broken_rule(node, changes, message):
    with pytest.raises(InvalidIR, match=message):
        verify(edit_first(STEP, "nodes", lambda x: x.id == node, **changes))


def test_a_real_model_is_too_large_to_evaluate():
    with pytest.raises(Inconclusive, match="too large"):
        import_config(GPT2).evaluate(0)


def test_results_differ_by_seed_by_effect_and_by_more_than_rounding():
    results = STEP.evaluate(0)
    loss = results["output", "loss"]

    assert STEP.same_results(results, {**results, ("output", "loss"): loss * (1 + 1e-12)})
    assert not STEP.same_results(results, {**results, ("output", "loss"): loss * (1 + 1e-5)})
    assert not STEP.same_results(results, {**results, ("output", "loss"): loss * float("nan")})
    assert not STEP.same_results(results, STEP.evaluate(1))
    assert not STEP.same_results(results, replace(STEP, nodes=STEP.nodes[:-1]).evaluate(0))
