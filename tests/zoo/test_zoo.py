"""One seed of the table in docs/fault-zoo.md: the real gate, with its default settings.

A sample runs with the other tests, and `pytest -m zoo` runs every pass.
"""

import pytest

from tests.zoo.planting import FAULTS, SOUND
from tests.zoo.scoring import is_caught, is_minimal, run_gate

# One fault in each of the three IRs.
SAMPLE = ["fuse-projections-backwards", "fold-swaps-operands", "prune-forgets-the-other-arm"]
SAMPLE += SOUND[:2]


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run_gate(tmp_path_factory.mktemp("zoo"), seed=0)


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    return run_gate(tmp_path_factory.mktemp("sample"), seed=0, names=SAMPLE)


def assert_caught_by_its_check_alone(name, outcome):
    assert is_caught(name, outcome)
    assert list(outcome.failures) == [FAULTS[name].check]
    assert is_minimal(name, outcome)


@pytest.mark.parametrize("name", SAMPLE)
def test_a_sample_gets_the_right_verdicts(sampled, name):
    if name in FAULTS:
        assert_caught_by_its_check_alone(name, sampled[name])
    else:
        assert sampled[name].failures == {}


@pytest.mark.zoo
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_the_check_that_names_it_and_no_other(outcomes, name):
    assert_caught_by_its_check_alone(name, outcomes[name])


@pytest.mark.zoo
@pytest.mark.parametrize("name", SOUND)
def test_a_sound_pass_fails_nothing(outcomes, name):
    assert outcomes[name].failures == {}
