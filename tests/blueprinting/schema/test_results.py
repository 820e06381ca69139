import math

import numpy as np
import pytest
from calc import Const, Program

same_results = Program(nodes=(), result="").same_results


@pytest.mark.parametrize(
    ("a", "b"),
    [
        (1, True),
        (1, 1.0),
        (0.0, -0.0),
        ([math.nan], [1.0]),
        ((1,), [1]),
        ((1,), (1, 2)),
        ({"x": 0.0}, {"x": -0.0}),
        (complex(0.0, 1), complex(-0.0, 1)),
        (Const(id="c", value=1), Const(id="c", value=True)),
        (np.array([0.0]), np.array([-0.0])),
        (np.zeros(2, "float32"), np.zeros(2, "float64")),
        (np.zeros((0, 2)), np.zeros((0, 3))),
    ],
)
def test_results_differ_by_type_sign_and_shape(a, b):
    assert not same_results(a, b)
    assert same_results(a, a)


def test_any_nan_is_any_other():
    assert same_results([math.nan, np.array([np.nan])], [-math.nan, np.array([-np.nan])])
