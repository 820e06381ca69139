"""The closed forms are those of Korthikanti et al. 2022 (arXiv:2205.05198)."""

from collections import Counter

import pytest

from blueprinting import InvalidIR, PassError, PassManager, Session, replace, verify
from stages.distributed.actions import Move, move_kind
from stages.distributed.mesh import Section
from stages.distributed.passes import Distribute
from stages.distributed.sharding import Strategy
from stages.model.huggingface import import_config
from stages.model.ir import Operation, Output
from stages.model.operators import Operator
from stages.planner import plan
from tests.stages.samples import GPT2, SMALL_GPT2, SMALL_LLAMA, edit_first, llama, output_of, small

WIDE = {"gpt2": {**GPT2, "vocab_size": 50304}, "llama": llama(768, 2048, 1, 12, 4, 32000)}
ACTIVATION_BYTES = 2 * 128 * 768 * 2


def distribute(model, **strategy):
    return PassManager().run(Distribute(), model, Session(Strategy(**strategy))).ir


def transfers_of_a_layer(config, recompute=None, **strategy):
    """How many of each (kind, whole bytes, bytes sent) one more layer adds to a microbatch."""

    def transfers(layers):
        model = import_config({**config, "num_hidden_layers": layers}, batch=2, sequence=128)
        planned = plan(model, Strategy(**strategy), train=True, recompute=recompute)
        return Counter(
            (move_kind(x.steps[0].action), x.work.message_bytes, x.work.network_bytes)
            for x in planned.concrete.launches
            if x.queue == "network" and x.section.repeats
        )

    return transfers(2) - transfers(1)


@pytest.mark.parametrize("name", WIDE)
@pytest.mark.parametrize(("recompute", "count"), [(None, 4), ("selective", 4), ("full", 6)])
def test_tensor_parallelism_all_reduces_four_times_a_layer(name, recompute, count):
    ring = 2 * ACTIVATION_BYTES * 3 // 4

    found = transfers_of_a_layer(WIDE[name], recompute, tensor=4)

    assert found == {("all_reduce", ACTIVATION_BYTES, ring): count}


@pytest.mark.parametrize("name", WIDE)
def test_sequence_parallelism_scatters_four_times_and_gathers_twice_more(name):
    sizes = ACTIVATION_BYTES, ACTIVATION_BYTES * 3 // 4

    found = transfers_of_a_layer(WIDE[name], tensor=4, sequence_parallel=True)

    assert found == {("reduce_scatter", *sizes): 4, ("all_gather", *sizes): 4 + 2}


def test_the_residual_stream_is_split_by_sequence_and_never_left_partial():
    program = distribute(small(SMALL_LLAMA), tensor=2, sequence_parallel=True)

    joins = [task.result for task in program.tasks if task.id.endswith((".attention", ".mlp"))]

    assert [(shard.split, shard.pending) for shard in joins] == [("s", "")] * 8


def test_data_parallelism_reduces_each_gradient_and_the_loss_once_a_step():
    planned = plan(small(SMALL_LLAMA, batch=8), Strategy(data=4, microbatch=1), train=True)
    reductions = [x for x in planned.concrete.launches if x.queue == "network"]
    whole = 4 * (planned.counts.parameters + 1)

    assert not any(launch.section.repeats for launch in reductions)
    assert sum(launch.work.message_bytes for launch in reductions) == whole
    assert sum(launch.work.network_bytes for launch in reductions) == 2 * whole * 3 // 4


def test_one_tensor_crosses_each_boundary_each_way():
    planned = plan(small(SMALL_LLAMA), Strategy(pipeline=2, interleave=2), train=True)
    tasks = output_of(planned, "distribute").tasks

    senders = [str(task.section) for task in tasks if move_kind(task.action) == "send"]

    assert senders == [*(f"forward {n}" for n in (0, 1, 2)), *(f"backward {n}" for n in (3, 2, 1))]


def test_size_does_not_grow_with_the_cluster():
    model = import_config(llama(1024, 1024, 4, 64, 64, 1024), batch=4096)

    few = distribute(model, tensor=2, pipeline=2, data=2, microbatch=1024)
    many = distribute(model, tensor=64, pipeline=2, data=32, microbatch=1)

    assert len(few.tasks) == len(many.tasks)


@pytest.mark.parametrize(
    ("strategy", "message"),
    [
        ({"tensor": 4}, "4 tensor ranks do not divide the 2 key-value heads"),
        ({"tensor": 3}, "3 tensor ranks do not divide the 8 feed-forward units"),
        (
            {"tensor": 2, "sequence_parallel": True},
            "2 tensor ranks do not divide the sequence of 5",
        ),
        ({"pipeline": 3}, "3 pipeline stages x 1 chunks do not divide the 4 layers"),
        ({"data": 2}, "2 data ranks x microbatches of 1 do not divide the batch of 3"),
        ({"microbatch": 2}, "microbatches of 2 do not divide the batch of 3"),
        ({"interleave": 2}, "needs at least 2 pipeline stages"),
        ({"pipeline": 2, "interleave": 2}, "the 2 pipeline stages to divide the 3 microbatches"),
    ],
)
def test_a_strategy_that_does_not_divide_the_model_is_declined(strategy, message):
    with pytest.raises(PassError, match=f"declined.*{message}"):
        distribute(import_config(SMALL_LLAMA, batch=3, sequence=5), **strategy)


def test_a_model_whose_samples_depend_on_each_other_is_declined():
    model = small(SMALL_LLAMA)
    total = Operator(name="sum", equation="bsv->v")
    centre = Operator(name="add", equation="bsv,v->bsv")
    nodes = (
        Operation(id="total", operator=total, operands=("5.head",)),
        Operation(id="centred", operator=centre, operands=("5.head", "total")),
        Output(id="out", value="centred"),
    )

    with pytest.raises(PassError, match="centred needs a sum over the whole batch"):
        distribute(replace(model, nodes=model.nodes + nodes), data=2)


PROGRAM = output_of(
    plan(small(SMALL_GPT2), Strategy(tensor=2, pipeline=2), train=True), "distribute"
)


@pytest.mark.parametrize(
    ("task", "changes", "message"),
    [
        ("1.down.biased", {"operands": ("1.down", "1.down.bias")}, "cannot turn.*pending='sum'"),
        ("1.down.all_reduce", {"action": Move(kind="all_gather")}, "all_gather cannot turn"),
        ("3.attention_norm", {"operands": ("2.mlp",) * 3}, "cannot read 2.mlp of forward 0"),
        ("2.mlp.slice.send.receive", {"operands": ("2.mlp.slice",)}, "cannot read"),
        ("1.up", {"section": Section(phase="backward", chunk=0)}, "cannot read|cannot follow"),
    ],
)
def test_the_verifier_rejects_shards_that_do_not_rebuild_the_tensor(task, changes, message):
    with pytest.raises(InvalidIR, match=message):
        verify(edit_first(PROGRAM, "tasks", lambda x: x.id == task, **changes))


def test_the_verifier_rejects_a_send_that_nobody_receives():
    last = max(n for n, task in enumerate(PROGRAM.tasks) if move_kind(task.action) == "send")

    with pytest.raises(InvalidIR, match="is received 0 times"):
        verify(replace(PROGRAM, tasks=PROGRAM.tasks[: last + 1]))
