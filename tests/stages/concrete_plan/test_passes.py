import pytest

from blueprinting import InvalidIR, PassError, PassManager, Session, replace, verify
from stages.concrete_plan.ir import Target
from stages.concrete_plan.passes import BindTarget, SearchSchedule
from stages.concrete_plan.search import PROVENANCE, Search
from stages.distributed.sharding import Strategy
from stages.evidence.cost import CostView
from stages.evidence.device import AnalyticalProvider
from stages.model.huggingface import import_config
from stages.planner import plan
from tests.stages.samples import A100, GPT2, SMALL_LLAMA, edit_first, output_of, small

STRATEGY = Strategy(tensor=2, pipeline=2, data=2, sequence_parallel=True)
PLANNED = plan(small(SMALL_LLAMA), STRATEGY, train=True)
BOUND = PLANNED.concrete


def search(ir, budget=40, seed=0):
    session = Session(Search(budget=budget), A100, seed=seed)
    return PassManager().run(SearchSchedule(), ir, session)


def seconds(ir):
    return CostView(ir, AnalyticalProvider(A100)).step_seconds


def memory(layers, recompute=None, **strategy):
    config = {**GPT2, "n_layer": layers, "vocab_size": 64}
    model = import_config(config, batch=2, sequence=1024, dropout=True)
    return plan(model, Strategy(**strategy), train=True, recompute=recompute).concrete.devices[0]


@pytest.mark.parametrize(
    ("recompute", "sequence_parallel", "per_token"),
    [
        (None, False, 10 + 24 / 4 + 5 * 12 * 1024 / 768 / 4),
        (None, True, (34 + 5 * 12 * 1024 / 768) / 4),
        ("selective", False, 10 + 24 / 4),
        ("selective", True, 34 / 4),
        ("full", False, 2),
    ],
)
def test_a_layer_keeps_the_published_bytes(recompute, sequence_parallel, per_token):
    """The closed forms of Korthikanti et al. 2022 (arXiv:2205.05198), in units of sbh."""
    one, two = (memory(n, recompute, tensor=4, sequence_parallel=sequence_parallel) for n in (1, 2))

    assert two.frame_bytes - one.frame_bytes == per_token * 1024 * 2 * 768


def test_scratch_is_reused_so_it_does_not_grow_with_the_layers():
    assert memory(6, "full", tensor=2).scratch_bytes == memory(3, "full", tensor=2).scratch_bytes


def test_capacity_holds_to_the_byte():
    portable, peak = output_of(PLANNED, "fuse-elementwise"), BOUND.peak_bytes

    fits = PassManager().run(BindTarget(), portable, Session(Target(capacity_bytes=peak)))

    assert fits.ir.launches == BOUND.launches
    with pytest.raises(PassError, match=f"declined.*needs {peak:,} bytes.*has {peak - 1:,}"):
        PassManager().run(BindTarget(), portable, Session(Target(capacity_bytes=peak - 1)))


def named(name):
    return lambda entity: entity.id == name


def offset(name):
    return next(filter(named(name), BOUND.allocations)).offset


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (edit_first(BOUND, "launches", lambda x: x.waits, waits=()), "without waiting for"),
        (edit_first(BOUND, "launches", named("1.q.task"), queue="network"), "wrong queue"),
        (edit_first(BOUND, "allocations", named("1.k"), offset=offset("1.q")), "may be live"),
        (edit_first(BOUND, "allocations", named("1.up"), offset=offset("1.gate")), "both live"),
        (edit_first(BOUND, "allocations", named("1.k"), offset=offset("1.k") + 2), "misaligned"),
        (edit_first(BOUND, "allocations", named("1.k"), offset=2**30), "outside"),
        (edit_first(BOUND, "devices", bool, frames=1), "1 frames for 2 in flight"),
        (edit_first(BOUND, "devices", bool, first_device=1), "must start at the devices"),
        (replace(BOUND, target=Target(capacity_bytes=1000)), "but the device has 1,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_verifier_names_the_hazard(broken, message):
    with pytest.raises(InvalidIR, match=message):
        verify(broken)


def test_a_search_finds_a_faster_schedule_and_accounts_for_its_budget():
    found = search(BOUND)
    verdicts = [candidate.verdict for candidate in found.analysis(PROVENANCE)]

    assert seconds(found.ir) < seconds(BOUND)
    assert len(verdicts) - verdicts.count("pruned: moves nothing") == 40
    assert {"accepted", "pruned: moves nothing", "rejected: not faster"} <= set(verdicts)


def test_a_search_follows_its_seed():
    first, again, other = (search(BOUND, 6, seed).analysis(PROVENANCE) for seed in (1, 1, 2))

    assert first == again != other


def test_a_search_stays_within_capacity():
    bound = plan(small(SMALL_LLAMA), Strategy(data=2), train=True).concrete

    found = search(replace(bound, target=Target(capacity_bytes=bound.peak_bytes)), budget=80)

    assert found.ir.peak_bytes <= bound.peak_bytes
    assert "rejected: too big" in {candidate.verdict for candidate in found.analysis(PROVENANCE)}


def test_a_search_without_a_budget_changes_nothing():
    assert search(BOUND, budget=0).ir == BOUND
