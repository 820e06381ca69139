import pytest

from blueprinting.fuzzing.toolkit.halving import halvings


@pytest.mark.parametrize("length", [2, 3, 8, 21])
def test_halving_goes_from_the_later_half_down_to_each_single_item(length):
    pieces = [list(range(length))[piece] for piece in halvings(length)]

    assert pieces[0][-1] == length - 1
    assert pieces[-length:] == [[at] for at in reversed(range(length))]
