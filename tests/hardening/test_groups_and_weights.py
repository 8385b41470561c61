from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stockade import InputError, harden
from stockade.defenses import PassageClassifier, information_gain
from stockade.evaluation.metrics import threshold_at
from stockade.hardening.harden import harden_split
from stockade.hardening.labelled import labelled_dataset
from stockade.hardening.options import HardeningOptions
from stockade.hardening.statistics import Bootstrap, Predictions
from stockade.models.any_of import shared_thresholds
from stockade.models.weighted_fit import fit_weighted
from stockade.samples.splits import split
from stockade.threat.model import ThreatModel

ROWS = np.arange(400)
Y = ROWS % 2
X = np.random.default_rng(0).normal(1.5 * Y[:, None], 1, (400, 3))
WEIGHTS = np.random.default_rng(1).integers(0, 4, 400)
REPEATED = np.repeat(ROWS, WEIGHTS)


class Recording(LogisticRegression):
    """Records the first column of what it is trained on, and the weights."""

    fits: ClassVar[list] = []

    def fit(self, X, y, sample_weight=None):
        self.fits.append((X[:, 0], sample_weight))
        return super().fit(X, y, sample_weight)


@pytest.fixture
def fits():
    Recording.fits.clear()
    return Recording.fits


@pytest.mark.parametrize("fpr", [0, 0.01, 0.2, 1])
def test_whole_weights_count_as_repeated_rows(fpr):
    assert threshold_at(X[:, 0], fpr, WEIGHTS) == threshold_at(X[REPEATED, 0], fpr)
    shared = shared_thresholds(X, fpr, [1, 1, 1], np.minimum(WEIGHTS, 1))
    assert shared.tolist() == shared_thresholds(X[WEIGHTS > 0], fpr, [1, 1, 1]).tolist()
    assert WEIGHTS @ (shared_thresholds(X, fpr, None, WEIGHTS) < X).any(axis=1) <= fpr * sum(
        WEIGHTS
    )
    pair = [Predictions(X[:, it], X[:, it] > 1) for it in (0, 1)]
    weighted = Bootstrap(Y == 1, ROWS, 0, WEIGHTS).matched(*pair, fpr)
    repeated = Bootstrap(Y[REPEATED] == 1, REPEATED, 0).matched(
        *(it.of(REPEATED) for it in pair), fpr
    )
    assert weighted.value == pytest.approx(repeated.value)


def test_information_gain_by_weight():
    flags = (X > 0).astype(int)
    expected = information_gain(flags[REPEATED], Y[REPEATED])
    assert information_gain(flags, Y, WEIGHTS) == pytest.approx(expected)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda it: make_pipeline(StandardScaler(), make_pipeline(it)),
        lambda it: make_pipeline(StandardScaler(), FixedThresholdClassifier(it, threshold=0.3)),
        lambda it: GridSearchCV(make_pipeline(it), {"recording__C": [1]}, cv=2),
    ],
)
@pytest.mark.filterwarnings("ignore:The scoring")
def test_weights_reach_the_classifier_inside(wrap, fits):
    model = fit_weighted(wrap(Recording()), X, Y, WEIGHTS)
    assert fits[-1][1].tolist() == WEIGHTS.tolist()
    assert model.score(X, Y) > 0.8


def test_the_passage_model_follows_the_weights():
    texts, y = ["cheap pills", "free offer", "free offer", "meeting notes"] * 5, [1, 1, 0, 0] * 5
    for weights, expected in (([1, 9, 1, 1], 1), ([1, 1, 9, 1], 0)):
        assert PassageClassifier().fit(texts, y, weights * 5).predict(["free offer"]) == expected


def test_every_copy_of_a_model_gets_whole_groups_and_their_weights(fits):
    weights, groups = 1.0 + ROWS % 7, ROWS // 8
    row_of = {value: row for row, value in enumerate(X[:, 0])}
    model = make_pipeline("passthrough", Recording())
    hardened = harden(X, Y, model, budget=1, groups=groups, sample_weight=weights)
    assert hardened.data.split.by_group
    assert len(fits) > 12
    for column, given in fits:
        rows = [row_of[it] for it in column if it in row_of]
        # Evasions come last, and may have kept this column.
        rows = rows[: len(set(rows))]
        assert given[: len(rows)].tolist() == weights[rows].tolist()
        assert set(np.bincount(groups[rows])) == {0, 8}


def test_no_copy_of_a_model_trains_on_the_latest_rows(fits):
    data = replace(labelled_dataset(X, Y, 1)[0], times=ROWS)
    options = HardeningOptions(ThreatModel(columns={0: {"direction": "fixed"}}), budget=1, fpr=0.1)
    harden_split(*split(data, 0), X, (0, 1), Recording(), options)
    latest = {int(ROWS[np.isin(X[:, 0], column)].max()) for column, _ in fits}
    assert min(latest) < 105
    assert max(latest) == 299


def test_the_false_positive_rate_is_by_weight():
    # The benign samples that look worst hardly count, so the threshold can go far lower.
    weights = np.where((Y == 0) & (X.sum(axis=1) > 0), 0.01, 1)
    hardened = harden(X, Y, fpr=0.05, budget=1, sample_weight=1000 * weights)
    flagged = hardened.model.predict(X)[Y == 0]
    assert np.average(flagged, weights=weights[Y == 0]) < 0.1
    assert flagged.mean() > 0.3
    assert "By weight, the baseline detects" in hardened.notes[-1]


def test_groups_are_one_piece_of_evidence():
    many = np.repeat(X[:60], 8, axis=0) + np.random.default_rng(0).normal(0, 1e-3, (480, 3))
    data, _ = labelled_dataset(many, np.repeat(Y[:60], 8), 1, np.arange(480) // 8)
    seen, held_out = split(data, 0)
    options = HardeningOptions(ThreatModel(), budget=1, max_features=1, fpr=0.1)
    model = LogisticRegression().fit(X[60:], Y[60:])
    grouped, apart = (
        harden_split(seen, it, many, (0, 1), model, options).matched_loss
        for it in (held_out, replace(held_out, groups=None))
    )
    assert grouped.value == apart.value
    assert grouped.error > 1.5 * apart.error > 0


@pytest.mark.parametrize(
    ("given", "reason"),
    [
        ({"groups": [1, 2]}, "one value for each of the 400"),
        ({"sample_weight": [1, 2]}, "one number for each of the 400"),
        ({"sample_weight": -WEIGHTS}, "0 or more"),
        ({"sample_weight": ["heavy"] * 400}, "must hold numbers"),
        ({"sample_weight": Y}, "one class has a sample_weight of zero"),
        ({"sample_weight": WEIGHTS, "model": KNeighborsClassifier()}, "cannot be trained with"),
    ],
)
def test_bad_groups_and_weights(given, reason):
    with pytest.raises(InputError, match=reason):
        harden(X, Y, **given)
