import numpy as np
import pytest
from scipy.optimize import lsq_linear

from stockade.models.box_minimum import box_minimum


@pytest.mark.parametrize("seed", range(10))
def test_it_agrees_with_bounded_least_squares(seed):
    random = np.random.default_rng(seed)
    A, b = random.normal(size=(40, 25)) + random.normal(size=(40, 1)), random.normal(size=40)
    low, high = -random.choice([0, 0.05, np.inf], 25), random.choice([0.01, 0.2, np.inf], 25)

    def squares(x):
        return ((A @ x - b) ** 2).sum() / 2, (A @ x - b) @ A

    found, steps = box_minimum(squares, low, high, 1e-13, 1000)
    np.testing.assert_allclose(found, lsq_linear(A, b, (low, high), "bvls").x, atol=1e-4)
    assert steps < 1000


def test_a_box_of_one_point():
    found, _ = box_minimum(lambda x: (x.sum(), np.ones(3)), np.zeros(3), np.zeros(3), 0, 10)
    assert not found.any()
