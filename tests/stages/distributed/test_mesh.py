from itertools import accumulate

import pytest

from stages.distributed.mesh import Mesh
from tests.stages.samples import SMALL_LLAMA, small


def mesh(pipeline, interleave, microbatches):
    sizes = small(SMALL_LLAMA, batch=microbatches).sizes
    return Mesh(sizes=sizes, pipeline=pipeline, interleave=interleave, microbatches=microbatches)


def test_a_stage_alternates_after_its_warm_up():
    runs = [run for run in mesh(2, 1, 3).schedule(0) if run.phase in ("forward", "backward")]

    assert " ".join(f"{run.phase[0]}{run.microbatch}" for run in runs) == "f0 f1 b0 f2 b1 b2"


@pytest.mark.parametrize("shape", [(1, 1, 3), (4, 1, 2), (3, 1, 7), (2, 2, 2), (4, 3, 8)])
def test_every_chunk_runs_every_microbatch_within_its_frames(shape):
    layout = mesh(*shape)
    seen = []
    for stage in range(layout.pipeline):
        runs = [run for run in layout.schedule(stage) if run.phase in ("forward", "backward")]
        held = accumulate(1 if run.phase == "forward" else -1 for run in runs)
        assert max(held) == layout.in_flight(stage)
        seen += runs

    assert len(seen) == len(set(seen)) == 2 * layout.chunks * layout.microbatches
