import numpy as np
import pytest

from stockade.evaluation.metrics import detection_at
from stockade.hardening.statistics import Bootstrap, Predictions, is_above_zero

Y = np.arange(2000) % 2 == 1
ROWS = np.arange(2000)


def answers(seed, gap):
    scores = np.random.default_rng(seed).normal(gap * Y)
    return Predictions(scores, scores > 1)


@pytest.mark.parametrize("fpr", [0, 0.01, 0.2])
def test_the_matched_loss_is_that_of_an_audit(fpr):
    pair = answers(0, 2), answers(1, 1.5)
    before, after = (detection_at(it.scores[Y], it.scores[~Y], fpr).value for it in pair)
    assert Bootstrap(Y, ROWS, 0).matched(*pair, fpr).value == pytest.approx(before - after)


def test_the_error_is_the_spread_over_new_samples():
    losses = [
        Bootstrap(Y, ROWS, 0).matched(answers(seed, 2), answers(100 + seed, 1.5), None)
        for seed in range(40)
    ]
    spread = np.std([it.value for it in losses])
    assert np.mean([it.error for it in losses]) == pytest.approx(spread, rel=0.3)


def test_copies_are_no_further_evidence():
    pair, thrice = (answers(0, 2), answers(1, 1.5)), np.repeat(ROWS, 3)
    copied = (Predictions(it.scores[thrice], it.flagged[thrice]) for it in pair)
    once = Bootstrap(Y, ROWS, 0).as_run(*pair)
    assert Bootstrap(Y[thrice], thrice, 0).as_run(*copied).error == pytest.approx(once.error)
    gains = np.repeat([3.0, -1, 2, -2], 50)
    assert is_above_zero(gains, np.arange(200))
    assert not is_above_zero(gains, np.repeat(np.arange(4), 50))
