import pytest

from blueprinting import InvalidIR, PassManager, verify
from stages.distributed.sharding import Strategy
from stages.planner import plan
from stages.portable_plan.passes import FuseElementwise
from stages.portable_plan.work import Work
from tests.stages.samples import SMALL_GPT2, edit_first, output_of, small

PLANNED = plan(small(SMALL_GPT2), Strategy(tensor=2, microbatch=2), train=True)
APART, FUSED = output_of(PLANNED, "plan-work"), output_of(PLANNED, "fuse-elementwise")
TOKENS, HIDDEN, FFN = 2 * 4, 6, 24 // 2  # Of one rank and microbatch.


def writer(ir, buffer):
    return next(task for task in ir.tasks if any(step.writes == buffer for step in task.steps))


def test_a_matmul_has_its_exact_work():
    elements = TOKENS * HIDDEN + HIDDEN * FFN + TOKENS * FFN

    assert writer(APART, "1.up").work == Work(
        matmul_flops=2 * TOKENS * HIDDEN * FFN, memory_bytes=2 * elements
    )


def test_a_lookup_reads_only_the_rows_that_it_returns():
    ir = output_of(plan(small({**SMALL_GPT2, "vocab_size": 1000})), "plan-work")

    assert writer(ir, "0.embedded").work.memory_bytes == 16 * (4 + 2 * 2 * HIDDEN)


def test_bias_dropout_and_residual_fuse_and_store_only_what_is_read_later():
    task = writer(FUSED, "1.mlp")
    lifetimes = {buffer.id: buffer.lifetime for buffer in FUSED.buffers}

    assert {step.writes: lifetimes[step.writes] for step in task.steps} == {
        "1.down.biased": "register",
        "1.mlp.mask": "frame",
        "1.mlp.dropped": "register",
        "1.mlp": "frame",
    }
    assert task.work.memory_bytes == TOKENS * HIDDEN * (2 + 2 + 1 + 2) + 2 * HIDDEN


def test_a_weight_gradient_goes_straight_into_its_accumulator():
    task = writer(FUSED, "1.up.weight.grad")

    assert [str(step.action) for step in task.steps] == ["matmul bsf,bsh->hf", "accumulate"]
    assert task.work.memory_bytes == 2 * TOKENS * (HIDDEN + FFN) + 2 * 4 * HIDDEN * FFN


def test_fusing_again_changes_nothing():
    assert PassManager().run(FuseElementwise(), FUSED).ir == FUSED


@pytest.mark.parametrize(
    ("field", "name", "changes", "message"),
    [
        ("buffers", "1.mlp", {"lifetime": "scratch"}, "its uses need a frame buffer"),
        ("buffers", "1.down", {"lifetime": "register"}, "its uses need a scratch buffer"),
        ("buffers", "1.mlp", {"size": 1}, "has 1 bytes, not 96"),
        ("tasks", "1.up.task", {"work": Work()}, "but its steps do"),
        ("tasks", "1.up.task", {"steps": ()}, "reads 1.up, which nothing has written"),
    ],
)
def test_the_verifier_names_the_broken_rule(field, name, changes, message):
    with pytest.raises(InvalidIR, match=message):
        verify(edit_first(FUSED, field, lambda x: x.id == name, **changes))
