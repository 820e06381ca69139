"""One seed of the table in docs/fault-zoo.md: the real gate, with its default settings."""

import pytest

from tests.zoo.planting import FAULTS, SOUND
from tests.zoo.scoring import is_caught, is_minimal, run_gate


@pytest.fixture(scope="module")
def outcomes(tmp_path_factory):
    return run_gate(tmp_path_factory.mktemp("zoo"), seed=0)


@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_fails_the_check_that_names_it_and_no_other(outcomes, name):
    assert is_caught(name, outcomes[name])
    assert list(outcomes[name].failures) == [FAULTS[name].check]
    assert is_minimal(name, outcomes[name])


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_pass_fails_nothing(outcomes, name):
    assert outcomes[name].failures == {}
