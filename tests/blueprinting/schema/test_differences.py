from dataclasses import dataclass

import numpy as np
import pytest

from blueprinting.schema.differences import show_both


@dataclass
class Run:
    printed: list
    memory: dict


def nested(depth, leaf):
    return leaf if depth == 0 else [nested(depth - 1, leaf)]


def test_short_values_are_shown_whole():
    assert show_both((1, 0.0), (1, -0.0), repr) == ("(1, 0.0)", "(1, -0.0)")


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ([0.0] * 50_000, [0.0] * 49_999 + [-0.0], ("[49999] is 0.0", "[49999] is -0.0")),
        ([1] * 200, [1] * 199, ("[199] is 1", "[199] is absent")),
        ([1] * 200, [1] * 199 + [True], ("[199] is 1", "[199] is True")),
        (frozenset(range(200)), frozenset(range(199)), ("[199] is present", "[199] is absent")),
        (
            Run([7] * 200, {"x": 1}),
            Run([7] * 200, {"x": 2}),
            ("[memory][x] is 1", "[memory][x] is 2"),
        ),
        (np.eye(9), np.eye(9) * (np.arange(9) < 8), ("[8][8] is 1.0", "[8][8] is 0.0")),
    ],
)
def test_of_long_values_the_place_that_differs_is_shown(before, after, expected):
    assert show_both(before, after, repr) == expected


def test_long_text_is_shown_from_where_it_parts():
    before, after = show_both("a" * 500 + "left", "a" * 500 + "right", repr)

    assert "aleft" in before and "aright" in after and len(before) < 60


def test_many_differences_and_great_depth_stay_short():
    assert show_both([1] * 999, [2] * 999, repr)[1] == "[0] is 2, [1] is 2, [2] is 2, and more"
    assert "2]" in show_both(nested(300, 1), nested(300, 2), repr)[1]
