"""CatBoost's counters over several columns, against every combination of values."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from stockade import ThreatModel, evade
from stockade.detectors.libraries.catboost_trees import exported
from tests.generated.classifiers import COUNTERS, cat

VALUES = {
    "amount": [0, 1, 2, 3, np.nan],
    "channel": ["web", "app", "phone", "post"],
    "shop": [30, 10, 20, 50, 40],
    "land": ["de", "fr", "it"],
    "is_new": [True, False],
}
UNSEEN = {"channel": "other", "shop": 99, "land": "other"}
CODED = [*UNSEEN, "is_new"]
EVERY = pd.DataFrame(
    product(*([*it, UNSEEN[name]] if name in UNSEEN else it for name, it in VALUES.items())),
    columns=list(VALUES),
)


def trained(seed, **options):
    """A model of labels that follow pairs of columns. Some combinations never occur."""
    random = np.random.default_rng(seed)
    drawn = np.array([random.integers(len(it), size=500) for it in VALUES.values()])
    drawn = drawn[:, drawn[1] != drawn[2]]
    risk = sum(random.normal(size=(5, 5))[drawn[at - 1], drawn[at]] for at in range(len(drawn)))
    X = pd.DataFrame(
        {name: [VALUES[name][at] for at in it] for name, it in zip(VALUES, drawn, strict=True)}
    )
    settings = {"iterations": 25, "depth": 5, "max_ctr_complexity": 4} | options
    return cat(cat_features=CODED, **settings).fit(X, risk > np.quantile(risk, 0.2)), X


def elements_of(model):
    return [it["elements"] for it in exported(model)["features_info"]["ctrs"]]


def assert_exact_under_l0(model, X):
    passing = EVERY[model.predict_proba(EVERY)[:, 1] <= 0.5].fillna(-1).to_numpy()
    differences = X[:80].fillna(-1).to_numpy()[:, None] != passing
    found = evade(model, X[:80], ThreatModel("l0"), reference=X)
    assert found.doubt is None
    assert found.lower_bound.tolist() == differences.sum(axis=2).min(axis=1).tolist()
    assert found.exact.all()


@pytest.mark.parametrize(
    ("seed", "options"),
    [
        (0, {}),
        (1, {"nan_mode": "Max", "one_hot_max_size": 3}),
        (2, {"loss_function": "MultiClass"}),
        *((3 + at, {"combinations_ctr": [it]}) for at, it in enumerate(COUNTERS)),
    ],
    ids=str,
)
def test_costs_are_those_of_enumeration(seed, options):
    model, X = trained(seed, **options)
    assert max(map(len, elements_of(model))) > 1
    assert_exact_under_l0(model, X)


def test_a_column_without_a_counter_of_its_own_is_read_from_the_combined_ones():
    model, X = trained(0, iterations=2, model_size_reg=0)
    columns = [
        [it["cat_feature_index"] for it in its if len(it) == 2] for its in elements_of(model)
    ]
    alone = {its[0]["cat_feature_index"] for its in elements_of(model) if len(its) == 1}
    hidden = {it for its in columns for it in its} - alone
    assert hidden
    assert_exact_under_l0(model, X)

    name = CODED[min(hidden)]
    lacking = X[X[name] != VALUES[name][0]]
    assert repr(name) in evade(model, lacking[:20], effort=0.1).obstacle
