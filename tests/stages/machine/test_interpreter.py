from itertools import product

import pytest

from blueprinting import InvalidIR, replace, verify
from stages.distributed.actions import move_kind
from stages.distributed.sharding import Strategy
from stages.machine.interpreter import Deadlock
from stages.machine.ir import Execute, Signal, Wait
from stages.planner import plan
from tests.stages.samples import A100, SMALL_GPT2, SMALL_LLAMA, edit_first, small

MODELS = {"gpt2": small(SMALL_GPT2), "llama": small(SMALL_LLAMA)}
TENSOR = {"": {}, "tp": {"tensor": 2}, "tp-sp": {"tensor": 2, "sequence_parallel": True}}
PIPELINE = {"": {}, "pp": {"pipeline": 4}, "interleaved": {"pipeline": 2, "interleave": 2}}
DATA = {"": {}, "dp": {"data": 2, "microbatch": 1}}
STRATEGIES = {
    "-".join(filter(None, (t, p, d))) or "alone": Strategy(**TENSOR[t], **PIPELINE[p], **DATA[d])
    for t, p, d in product(TENSOR, PIPELINE, DATA)
}
EVERYTHING = STRATEGIES["tp-sp-interleaved-dp"]


def agrees(planned, program=None, seed=0):
    program = program or planned.program
    return program.same_results(planned.model.evaluate(seed), program.evaluate(seed))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_logits_loss_gradients_and_updates_are_the_models(model, strategy):
    assert agrees(plan(MODELS[model], STRATEGIES[strategy]))
    assert agrees(plan(MODELS[model], STRATEGIES[strategy], train=True))


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("recompute", ["selective", "full"])
def test_every_stage_agrees_after_recomputation_and_a_search(model, recompute):
    planned = plan(
        MODELS[model], EVERYTHING, train=True, recompute=recompute, device=A100, search=8
    )
    unlowered, *others = (each.ir for each in planned.derivation.checkpoints)
    expected = unlowered.evaluate(1)

    assert [ir.same_results(expected, ir.evaluate(1)) for ir in others] == [True] * 8


def test_a_vocabulary_that_the_ranks_do_not_divide_stays_whole():
    assert agrees(plan(small({**SMALL_GPT2, "vocab_size": 7}), EVERYTHING, train=True))


PLANNED = plan(MODELS["llama"], STRATEGIES["tp-pp"], train=True)
PROGRAM = PLANNED.program
CODE = {instruction.id: instruction for instruction in PROGRAM.code}


def edited(name, **changes):
    program = edit_first(PROGRAM, "code", lambda instruction: instruction.id == name, **changes)
    verify(program)
    return program


def test_a_missing_wait_gives_a_wrong_answer():
    wait = CODE["1.attention.task.wait"]
    code = tuple(Signal(id=x.id, event=10**6) if x is wait else x for x in PROGRAM.code)

    assert isinstance(wait, Wait)
    assert not agrees(PLANNED, replace(PROGRAM, code=code))


def test_a_buffer_that_overlaps_a_live_one_by_an_element_gives_a_wrong_answer():
    q, k = CODE["1.q"].writes, CODE["1.k"].writes
    last_element = q.offset + 2 * (4 * 2 * 4 - 1)

    def moved(offset):
        there = replace(k, offset=offset)
        program = edit_first(PROGRAM, "code", lambda x: x.id == "1.k", writes=there)
        return edit_first(program, "code", lambda x: x.id == "1.k.rotated", reads=(there,))

    assert agrees(PLANNED, moved(last_element + 2))
    assert not agrees(PLANNED, moved(last_element))


def test_reading_another_shard_gives_a_wrong_answer():
    assert not agrees(PLANNED, edited("1.up", reads=CODE["1.gate"].reads))


def test_a_wait_that_nothing_signals_is_reported_as_a_deadlock():
    with pytest.raises(Deadlock, match=r"8 devices: device 0 at .*1\.attention\.task\.wait"):
        edited("1.attention.task.wait", event=10**6).evaluate(0)


def test_a_receive_that_nothing_sends_to_is_reported_as_a_deadlock():
    send = next(x for x in PROGRAM.code if isinstance(x, Execute) and move_kind(x.action) == "send")

    with pytest.raises(Deadlock, match=r"device 2 at .*receive"):
        edited(send.id, writes=replace(send.writes, offset=10**6)).evaluate(0)


def test_the_verifier_rejects_an_address_outside_its_segment():
    with pytest.raises(InvalidIR, match=r"1\.k reaches past the scratch segment"):
        edited("1.k", writes=replace(CODE["1.k"].writes, offset=10**9))


def test_the_verifier_rejects_code_that_no_entry_point_covers():
    with pytest.raises(InvalidIR, match="must cover the code"):
        verify(replace(PROGRAM, entry_points=PROGRAM.entry_points[1:]))
