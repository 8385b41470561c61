import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import roc_auc_score

from stockade.evaluation import metrics


@pytest.mark.parametrize("seed", range(4))
def test_auc10_is_the_raw_area_behind_scikit_learns_rescaled_one(seed):
    random = np.random.default_rng(seed)
    bad, good = random.normal(1, 1, 70).round(seed), random.normal(0, 1, 93).round(seed)
    rescaled = roc_auc_score([1] * 70 + [0] * 93, [*bad, *good], max_fpr=0.1)
    assert metrics.partial_auc(bad, good) == pytest.approx(0.005 + (2 * rescaled - 1) * 0.095)


@pytest.mark.parametrize("fpr", [0, 0.01, 0.07, 0.29])
def test_the_threshold_is_the_lowest_that_keeps_to_the_rate(fpr):
    benign = np.random.default_rng(0).normal(size=100).round(1)
    lowest = min(t for t in benign if (benign > t).sum() <= round(fpr * 100))
    assert metrics.threshold_at(benign, fpr) == lowest


@pytest.mark.parametrize("benign", [50, 1000])
def test_the_detection_interval_covers_the_truth(benign):
    random, truth = np.random.default_rng(0), stats.norm.sf(stats.norm.isf(0.01) - 3)
    found = [
        metrics.detection_at(random.normal(3, 1, 300), random.normal(size=benign), 0.01)
        for _ in range(200)
    ]
    assert np.mean([each.low <= truth <= each.high for each in found]) >= 0.94
    assert benign < 100 or np.mean([each.high - each.low for each in found]) < 0.25


@pytest.mark.parametrize("hits", [0, 3, 40])
def test_a_proportion_has_the_exact_interval(hits):
    found = metrics.proportion(hits, 40)
    assert (found.low, found.high) == pytest.approx(stats.binomtest(hits, 40).proportion_ci())


@pytest.mark.parametrize(
    ("weights", "evenness"), [([2, -2, 2], 1), ([0, 5, 0], 0), ([3, -1], 0.5), ([0, 0], None)]
)
def test_weight_evenness(weights, evenness):
    assert metrics.weight_evenness(np.array(weights)) == pytest.approx(evenness)
