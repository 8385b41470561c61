import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import ensemble
from sklearn import preprocessing as pre
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.tree import DecisionTreeClassifier

from stockade import ThreatModel, evade
from stockade.attacks.solvers.trees import search
from tests import oracles

NORMS = ["l0", "l1", "l2"]
FAMILIES = ["tree", "forest", "extra", "gradient", "ada", "bagging", "hist", "lightgbm", "xgboost"]
BOOSTERS = FAMILIES[-3:]


@pytest.fixture
def make(request):
    def make(family, **options):
        if family == "lightgbm":
            small = {"min_child_samples": 3, "min_data_per_group": 2, "min_data_in_bin": 1}
            library = request.getfixturevalue(family)
            return library.LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1, **small, **options)
        if family == "xgboost":
            library = request.getfixturevalue(family)
            return library.XGBClassifier(
                n_estimators=7, n_jobs=1, enable_categorical=True, **options
            )
        return {
            "tree": DecisionTreeClassifier(max_depth=5),
            "forest": ensemble.RandomForestClassifier(8),
            "extra": ensemble.ExtraTreesClassifier(7, min_samples_leaf=2),
            "gradient": ensemble.GradientBoostingClassifier(n_estimators=12),
            "ada": ensemble.AdaBoostClassifier(n_estimators=9),
            "bagging": ensemble.BaggingClassifier(n_estimators=5, max_features=0.8),
            "hist": ensemble.HistGradientBoostingClassifier(max_iter=9, min_samples_leaf=3),
        }[family].set_params(random_state=0)

    return make


def use_tolls_alone(patch):
    """Without quick bounds, and without lucky guesses that could hide a wrong floor."""
    patch.setattr(search, "QUICK", 0)
    patch.setattr(search, "FEW_CHANGES", -1)
    patch.setattr(search.ForestSearch, "_descend", lambda *_: 0)


def check_against_enumeration(model, frame, labels, threat, malicious=1, convert=lambda X: X):
    model = clone(model).fit(convert(frame), labels)
    frame = frame[:14]

    def flags(samples):
        return model.predict(convert(samples)) == malicious

    found = evade(model, convert(frame), threat, malicious, budget=5)
    assert set(found.method) <= {"", "trees"}
    oracles.assert_exact(found, truth := oracles.true_costs(flags, frame, threat))
    # Small forests never outlast the quick search.
    with pytest.MonkeyPatch.context() as patch:
        use_tolls_alone(patch)
        oracles.assert_exact(evade(model, convert(frame), threat, malicious, budget=5), truth)
    return found, flags, frame


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("seed", "family"), list(enumerate(FAMILIES)))
def test_bare_trees_equal_enumeration(make, seed, family, norm):
    random = np.random.default_rng([seed, NORMS.index(norm)])
    frame, labels = oracles.random_table(random, 90, 4, missing=family not in ("gradient", "ada"))
    threat = oracles.random_threat(random, frame, norm, uneven=seed % 3)
    found, flags, frame = check_against_enumeration(make(family), frame, labels, threat, seed % 2)
    oracles.assert_real(found, flags, frame, threat)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize(("seed", "family"), list(enumerate(FAMILIES)))
def test_trees_behind_encoders_and_scalers_equal_enumeration(make, seed, family, norm):
    random = np.random.default_rng([seed, NORMS.index(norm), 1])
    frame, labels = oracles.random_table(random, 90, missing=True, category=True)
    scaler = [pre.StandardScaler(), pre.PowerTransformer(), pre.MaxAbsScaler()][seed % 3]
    columns = make_column_transformer(
        ([pre.OneHotEncoder(), pre.OrdinalEncoder()][seed % 4 == 1], ["colour"]),
        (make_pipeline(SimpleImputer(add_indicator=True), scaler), ["n0", "n1"]),
        remainder="passthrough",
        sparse_threshold=family == "xgboost",
    )
    model, threat = make_pipeline(columns, make(family)), oracles.random_threat(random, frame, norm)
    found, flags, frame = check_against_enumeration(model, frame, labels, threat, seed % 2)
    oracles.assert_real(found, flags, frame, threat)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("family", BOOSTERS)
def test_native_categories_equal_enumeration(make, family, seed):
    random = np.random.default_rng(seed)
    frame, labels = oracles.random_table(random, 150, missing=True, category=True)
    frame["colour"] = pd.Categorical(frame.colour.mask(random.random(150) < 0.1), oracles.COLOURS)
    threat = oracles.random_threat(random, frame, NORMS[seed])
    check_against_enumeration(make(family), frame, labels, threat)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    ("family", "options", "convert"),
    [
        ("xgboost", {}, sparse.csr_matrix),
        ("xgboost", {"missing": 2}, np.asarray),
        ("xgboost", {"booster": "dart", "rate_drop": 0.3}, np.asarray),
        ("lightgbm", {"zero_as_missing": True}, np.asarray),
        ("lightgbm", {}, sparse.csr_matrix),
    ],
)
def test_values_read_as_missing_equal_enumeration(make, family, options, convert, seed):
    random = np.random.default_rng(seed)
    frame, labels = oracles.random_table(random, 90)
    frame.columns = range(3)
    threat = oracles.random_threat(random, frame, NORMS[seed])
    check_against_enumeration(make(family, **options), frame, labels, threat, convert=convert)


@pytest.mark.parametrize("prices", [(1, 1), (1, 2), (1, False), (False, 1)])
@pytest.mark.parametrize(("seed", "family"), list(enumerate(["forest", "gradient", *BOOSTERS[1:]])))
def test_trees_on_words_equal_enumeration(make, seed, family, prices):
    texts, labels = oracles.random_texts(np.random.default_rng(seed), 80)
    words = CountVectorizer(binary=prices[1] == 2, dtype=float)
    model, (add, disguise) = make_pipeline(words, make(family)).fit(texts, labels), prices
    spam = texts[1:16:2]

    def flags(messages):
        return model.predict(messages) == 1

    found = evade(model, spam, ThreatModel(words={"add": add, "disguise": disguise}), budget=3)
    assert found.cost.tolist() == [oracles.true_word_cost(flags, t, add, disguise, 3) for t in spam]
    assert found.exact.all()
    assert (flags(found.samples) == np.isinf(found.cost)).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("family", ["forest", *BOOSTERS])
def test_rows_at_a_split_and_beside_it_are_scored_as_the_model_does(make, family, dtype):
    X = np.tile([0.1, 0.3, 0.7, 1.1, np.nan], 30)[:, None].astype(dtype)
    model = make(family).fit(X, np.tile([0, 1, 0, 1, 1], 30))
    splits = np.array([0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1.1])
    rows = [
        splits,
        *(
            np.nextafter(splits.astype(kind), kind(to))
            for to in (0, 2)
            for kind in (np.float32, float)
        ),
    ]
    rows = np.append(np.concatenate(rows), np.nan)[:, None].astype(dtype)
    found = evade(model, rows, ThreatModel("l1", low=0, high=2, cost=1))
    assert set(found.method) == {"", "trees"}
    assert (found.cost - found.lower_bound < 1e-6).all()
    assert not model.predict(found.samples).any()


def test_an_early_stop_hides_later_trees_from_the_wrapper_only(xgboost):
    frame, labels = oracles.random_table(np.random.default_rng(0), 200)
    model = xgboost.XGBClassifier(early_stopping_rounds=9, learning_rate=1, n_jobs=1)
    model.fit(frame[:100], labels[:100], eval_set=[(frame[100:], labels[100:])], verbose=False)
    for either in (model, model.get_booster()):
        found = evade(either, frame)
        assert found.exact.all()
        assert set(found.method) == {"", "trees"}


@pytest.fixture(scope="module")
def hard():
    random = np.random.default_rng(0)
    frame, labels = oracles.random_table(random, 300, 5)
    model = ensemble.GradientBoostingClassifier(n_estimators=25, random_state=0).fit(frame, labels)
    frame, threat = frame[:24], ThreatModel("l1", columns=oracles.random_rules(random, frame))
    return model, frame, threat, oracles.true_costs(lambda X: model.predict(X) == 1, frame, threat)


@pytest.mark.parametrize("longest_sweep", [0, search.LONGEST_SWEEP])
def test_the_longer_searches_alone_equal_enumeration(hard, monkeypatch, longest_sweep):
    model, frame, threat, truth = hard
    use_tolls_alone(monkeypatch)
    monkeypatch.setattr(search, "LONGEST_SWEEP", longest_sweep)
    oracles.assert_exact(evade(model, frame, threat), truth)


@pytest.mark.parametrize("norm", NORMS)
@pytest.mark.parametrize("family", ["forest", "hist"])
def test_both_bounds_agree_beyond_enumeration(make, monkeypatch, family, norm):
    random = np.random.default_rng(0)
    X = random.random((400, 9))
    labels = X.sum(axis=1) + np.sin(9 * X[:, 0] * X[:, 1]) > 5
    X[random.random(X.shape) < 0.05] = np.nan
    model = make(family).fit(X, labels)
    X, threat = X[model.predict(X)][:12], ThreatModel(norm, low=0, high=1, cost=1)
    monkeypatch.setattr(search, "QUICK", 1)
    quick = evade(model, X, threat, budget=3)
    use_tolls_alone(monkeypatch)
    by_tolls = evade(model, X, threat, budget=3)
    assert quick.exact.all()
    assert by_tolls.exact.all()
    assert by_tolls.cost == pytest.approx(quick.cost)


@pytest.mark.parametrize("blank", [True, False])
def test_both_bounds_agree_on_many_binary_columns(monkeypatch, blank):
    random = np.random.default_rng(0)
    labels = random.random(300) < 0.5
    X = (random.random((300, 30)) < 0.3 + 0.4 * labels[:, None]).astype(float)
    model = ensemble.RandomForestClassifier(25, random_state=0).fit(X, labels)
    X, threat = X[labels][:10], ThreatModel(low=0, high=1, step=1, blank=blank)
    quick = evade(model, X, threat)
    use_tolls_alone(monkeypatch)
    by_tolls = evade(model, X, threat)
    assert quick.exact.all()
    assert quick.cost.max() >= 4
    assert by_tolls.exact.all()
    assert by_tolls.cost.tolist() == quick.cost.tolist()


def test_an_answer_does_not_depend_on_the_other_rows():
    random = np.random.default_rng(0)
    X = random.random((400, 12))
    model = ensemble.GradientBoostingClassifier(n_estimators=40, random_state=0)
    model.fit(X, X.sum(axis=1) > 6)
    X, threat = X[model.predict(X)][:30], ThreatModel("l2", low=0, high=1, cost=1)
    together = evade(model, X, threat, budget=2, effort=1e-3)
    assert 0 < together.exact.sum() < len(X)
    for rows in (np.arange(30)[::-1], np.flatnonzero(~together.exact)[:1]):
        apart = evade(model, X[rows], threat, budget=2, effort=1e-3)
        assert apart.cost == pytest.approx(together.cost[rows])
        assert apart.lower_bound == pytest.approx(together.lower_bound[rows])


@pytest.mark.parametrize("effort", [0, 1e-7, 1e-5, 3e-5])
def test_running_out_of_work_leaves_true_bounds(hard, effort):
    model, frame, threat, truth = hard
    found = evade(model, frame, threat, effort=effort)
    oracles.assert_brackets(found, truth)
    assert not found.exact.all()
    assert effort or set(found.status) == {"missed", "unknown"}


def test_lightgbm_as_a_random_forest(lightgbm):
    random = np.random.default_rng(0)
    frame, labels = oracles.random_table(random, rows=200)
    model = lightgbm.LGBMClassifier(
        boosting_type="rf", n_estimators=5, subsample=0.7, subsample_freq=1, verbose=-1
    )
    model.fit(frame, labels)
    threat, frame = oracles.random_threat(random, frame, "l0"), frame[:15]
    truth = oracles.true_costs(lambda samples: model.predict(samples) == 1, frame, threat)
    oracles.assert_exact(evade(model, frame, threat), truth)


def test_trees_without_a_split_cannot_be_evaded():
    for model in (DecisionTreeClassifier(), HistGradientBoostingClassifier()):
        model.fit(np.zeros((3, 2)), [0, 1, 1])
        assert evade(model, [[1, 0]]).status.tolist() == ["safe"]
