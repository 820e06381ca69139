import dataclasses
from pathlib import Path

import pytest

from blueprinting import PassError, PassManager, Session, Unsupported, digest, replace
from stages.concrete_plan.ir import Target
from stages.concrete_plan.passes import BindTarget
from stages.distributed.sharding import Strategy
from stages.evidence.cost import CostView
from stages.evidence.device import AnalyticalProvider
from stages.evidence.observers import Discrepancy, Profile, ProfileCheck, conserve_work
from stages.evidence.store import EvidenceStore
from stages.hardware.estimates import Estimate, Request
from stages.planner import plan
from stages.portable_plan.work import Work
from tests.stages.evidence.measured_runs import compare
from tests.stages.samples import A100, SMALL_LLAMA, output_of, small

PROVIDER = AnalyticalProvider(A100)
PLANNED = plan(small(SMALL_LLAMA), Strategy(tensor=2), device=A100)


def test_the_measured_runs_are_predicted_better_than_by_calculon_and_as_the_manual_says():
    rows, error = compare()
    manual = (Path(__file__).parents[3] / "docs" / "stages.md").read_text(encoding="utf-8")

    assert error < 0.0365
    assert "\n".join(rows) in manual
    assert f"mean absolute error is {error:.2%}" in manual


class LayersOnly:
    """A second for each matmul FLOP, but none for the head's, so that all chunks take as long."""

    revision = "layers-only"

    def estimate(self, request):
        flops = request.work.matmul_flops
        return Estimate(0.0 if flops % 11 == 0 else float(flops))


@pytest.mark.parametrize(("p", "v", "m"), [(1, 1, 3), (4, 1, 2), (4, 1, 9), (2, 2, 4), (4, 2, 8)])
def test_the_bubble_has_its_closed_form(p, v, m):
    model = small({**SMALL_LLAMA, "num_hidden_layers": p * v, "vocab_size": 11}, batch=m)
    planned = plan(model, Strategy(pipeline=p, interleave=v, microbatch=1), train=True)
    ideal = (planned.counts.matmul_flops - 3 * 2 * m * 4 * 6 * 11) / p

    view = CostView(planned.concrete, LayersOnly())

    assert view.step_seconds == pytest.approx(ideal * (1 + (p - 1) / (v * m)))
    assert view.bubble == pytest.approx((p - 1) / (v * m))


@pytest.mark.parametrize(
    ("work", "seconds"),
    [
        (Work(), 0.0),
        (Work(matmul_flops=16 * 10**9), 16e9 / (312e12 * 0.9)),
        (Work(matmul_flops=16 * 10**9 - 1), 16e9 / (312e12 * 0.6)),
        (Work(vector_flops=10**6, memory_bytes=10**8), 1e6 / 7.8e12 + 1e8 / (2048e9 * 0.9)),
    ],
)
def test_work_is_divided_by_the_rate_for_its_size(work, seconds):
    assert PROVIDER.estimate(Request(work=work)).seconds == pytest.approx(seconds)


@pytest.mark.parametrize(
    ("ranks", "devices", "seconds"),
    [
        (8, 64, 1e-5 + 2e9 * 7 / 8 / (300e9 * 0.65)),
        (3, 6, 1e-5 + 2e9 * 2 / 3 / (300e9 * 0.65)),
        (3, 12, 2e-5 + 1e9 / (25e9 * 0.9)),
        (16, 16, 2e-5 + 1e9 / (25e9 * 0.9)),
    ],
)
def test_a_collective_takes_the_smallest_link_that_holds_every_group(ranks, devices, seconds):
    work = Work(message_bytes=10**9)
    request = Request(work=work, transfer="all_reduce", ranks=ranks, span=ranks, devices=devices)

    assert PROVIDER.estimate(request).seconds == pytest.approx(seconds)


def test_a_device_without_a_link_for_the_cluster_says_so():
    with pytest.raises(Unsupported, match="no link of the device joins 2 devices"):
        CostView(PLANNED.concrete, AnalyticalProvider(replace(A100, links=())))


def test_evidence_is_stored_by_request_and_revision_and_is_in_no_digest():
    slow = replace(A100, hbm=replace(A100.hbm, bandwidth_bytes_per_s=1e6))
    store = EvidenceStore()

    fast = CostView(PLANNED.concrete, PROVIDER, store)
    requests = len(store)
    CostView(PLANNED.concrete, AnalyticalProvider(A100), store)

    assert len(store) == requests < len(PLANNED.concrete.launches) / 4
    assert (
        CostView(PLANNED.concrete, AnalyticalProvider(slow), store).step_seconds > fast.step_seconds
    )
    assert len(store) == 2 * requests
    assert digest(plan(PLANNED.model, Strategy(tensor=2), device=slow).program) == digest(
        PLANNED.program
    )


def bind_under(observer):
    portable = output_of(PLANNED, "fuse-elementwise")
    return PassManager(observers=[observer]).run(BindTarget(), portable, Session(Target()))


def test_a_profile_is_compared_and_can_reject():
    profile = Profile(
        step_seconds=PLANNED.cost.step_seconds / 1.25, peak_bytes=PLANNED.cost.peak_bytes
    )
    check = ProfileCheck(profile, PROVIDER)

    bind_under(check)

    assert [found.error for found in check.comparisons] == pytest.approx([0.25, 0])
    with pytest.raises(PassError, match=r"an error of \+25.0% against a tolerance of 10.0%"):
        bind_under(ProfileCheck(profile, PROVIDER, tolerance=0.1))


def test_the_conservation_observer_rejects_a_step_that_loses_work():
    longer = plan(small({**SMALL_LLAMA, "num_hidden_layers": 5})).derivation.checkpoints
    checkpoints = PLANNED.derivation.checkpoints

    for own, other in zip(checkpoints[1:-1], longer[1:-1], strict=True):
        conserve_work(own)
        with pytest.raises(Discrepancy, match=f"now has {PLANNED.counts.matmul_flops:,}"):
            conserve_work(dataclasses.replace(own, source=other.source))
