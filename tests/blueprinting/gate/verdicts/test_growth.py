import math
from random import Random

import pytest

from blueprinting.gate.verdicts.growth import confirmed_growth, exponent


def machine(cost, noise=lambda: 1):
    """A way to time a size, on a machine where `size` entities take `cost(size)` seconds."""

    def timed(size, runs=2):
        timed.sizes.append(size)
        return size, min(cost(size) * noise() for _ in range(runs))

    timed.sizes = []
    return timed


def test_the_exponent_is_the_slope_between_two_points():
    assert exponent((100, 0.01), (800, 0.64)) == pytest.approx(2)
    assert exponent((100, 0.01), (150, 9.0)) == 0  # sizes that close say nothing


@pytest.mark.parametrize(
    "cost",
    [lambda n: n * 1e-6, lambda n: n * 1e-3, lambda n: n * math.log(n) * 1e-6, lambda n: 0.3],
    ids=["linear", "slow", "n log n", "constant"],
)
def test_ordinary_costs_are_acquitted(cost):
    assert confirmed_growth(machine(cost), only_the_stack=False) == []


@pytest.mark.parametrize("factor", [1e-9, 1e-8, 1e-6])
def test_a_quadratic_cost_is_convicted_on_any_machine(factor):
    points = confirmed_growth(machine(lambda n: n * n * factor), only_the_stack=False)

    assert exponent(*points[-2:]) == pytest.approx(2)


def test_a_quadratic_cost_too_small_to_measure_is_not_judged():
    assert confirmed_growth(machine(lambda n: n * n * 1e-11), only_the_stack=False) == []


def test_bursts_of_load_do_not_convict():
    for seed in range(200):
        random = Random(seed)
        timed = machine(lambda n: n * 1e-5, lambda: random.choice((1, 1, 1, 1, 1, 4)))  # noqa: B023

        assert confirmed_growth(timed, only_the_stack=False) == []


def test_a_pass_that_may_be_superlinear_still_meets_a_deep_input():
    timed = machine(lambda n: n * n * 1e-8)

    assert confirmed_growth(timed, only_the_stack=True) == []
    assert max(timed.sizes) == 3200
