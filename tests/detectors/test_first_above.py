"""The search for the least value at which a rising function exceeds its threshold."""

import numpy as np
import pytest

from stockade.detectors.rounding import first_above

LARGEST = np.finfo(float).max


@pytest.mark.parametrize("count", [1, 700, 5000])
@pytest.mark.parametrize("is_hinted", [False, True])
def test_it_finds_the_very_next_number(count, is_hinted):
    random = np.random.default_rng(count)
    cuts = random.normal(size=count) * 10.0 ** random.integers(-300, 300, count)
    whole, far = random.random(count) < 0.5, np.full(count, LARGEST)
    hints = [cuts / 2, -cuts] if is_hinted else []
    found = first_above(lambda at, values: values > cuts[at], -far, far, whole, hints)
    following = np.nextafter(cuts, np.inf)
    np.testing.assert_array_equal(found, np.where(whole, np.ceil(following), following))


@pytest.mark.parametrize("high", [0, 1, 5, 40])
def test_it_stays_in_range_and_tells_when_none_or_all_are_above(high):
    cuts = np.arange(-1.0, high + 1)

    def is_above(at, values):
        assert ((values >= 0) & (values <= high)).all()
        return values > cuts[at]

    found = first_above(is_above, 0 * cuts, 0 * cuts + high, np.ones(len(cuts), bool), ())
    assert found.tolist() == [-np.inf, *range(1, high + 1), np.inf]


def test_a_few_cuts_take_few_calls():
    calls, far = [], np.array([LARGEST])
    first_above(lambda _, it: calls.append(it) or it > 0.1, -far, far, np.array([False]), ())
    assert len(calls) < 20
