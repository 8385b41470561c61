"""Every estimator that `stockade.defenses` exports keeps scikit-learn's contract."""

import inspect

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

from stockade import defenses, load, save

ESTIMATORS = [it for it in map(vars(defenses).get, defenses.__all__) if inspect.isclass(it)]
READ_TEXTS = (defenses.PassageClassifier, defenses.TextNormalizer)


def made(kind):
    return kind([LogisticRegression()], thresholds=[0]) if kind is defenses.AnyOf else kind()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", ESTIMATORS)
def test_estimator_checks(kind):
    outcomes = check_estimator(made(kind), on_fail=None)
    failed = {it["check_name"]: it["exception"] for it in outcomes if it["status"] == "failed"}
    assert outcomes
    assert not failed


@pytest.mark.parametrize("kind", ESTIMATORS)
def test_each_can_be_saved(kind, tmp_path):
    y = np.arange(100) % 2
    X = np.random.default_rng(0).poisson(1 + 2 * y[:, None], (100, 4))
    if kind in READ_TEXTS:
        X = [" ".join(f"word{at}x{count}" for at, count in enumerate(row)) for row in X]
    model = made(kind).fit(X, y)
    save(model, tmp_path / "model.skops")
    answer = "predict" if hasattr(model, "predict") else "transform"
    restored = load(tmp_path / "model.skops")
    np.testing.assert_array_equal(getattr(restored, answer)(X), getattr(model, answer)(X))
