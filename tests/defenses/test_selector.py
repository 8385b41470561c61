import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, GroupKFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from stockade import InputError, ThreatModel, audit
from stockade.defenses import AdversarialFeatureSelector as Selector
from stockade.defenses.selection.exhaustive import ExhaustiveEvaluator, security_of
from stockade.defenses.selection.folds import folds_for
from stockade.defenses.selection.picker import CandidatePicker, picker_for
from stockade.defenses.selection.task import SelectionStep

RANDOM = np.random.default_rng(0)
Y = np.arange(160) % 2
RATES = RANDOM.uniform(0.1, 0.7, (2, 10))
WORDS = RANDOM.binomial(1, RATES[Y]).astype(float)
COUNTS = RANDOM.binomial(6, RATES[Y]).astype(float)
FOLDS = list(StratifiedKFold(3).split(WORDS, Y))
SVM = LinearSVC(tol=1e-10, max_iter=10**5)
LR = LogisticRegression(tol=1e-10, max_iter=1000)
THREATS = {
    "flips": (WORDS, ThreatModel()),
    "l0": (COUNTS, ThreatModel(columns={3: {"direction": "fixed"}})),
    "add-only": (COUNTS, ThreatModel("l1", step=1, direction="up")),
    "l1": (COUNTS, ThreatModel("l1", step=0, cost=2)),
    "l2": (COUNTS, ThreatModel("l2", step=0, cost=2)),
}


def picker_and_oracle(estimator, X, y, **options):
    task = Selector(estimator, cv=FOLDS, budget=10, **options)._task(X, y, None)
    return picker_for(estimator, task, True, None), ExhaustiveEvaluator(estimator, task)


def step_of(direction, is_grouped=False):
    selected = np.array([1, 3, 4, 8])
    candidates = np.array([0, 2, 5]) if direction == "forward" else selected
    if not is_grouped:
        return SelectionStep(selected, candidates, direction == "forward")
    groups = {0: np.array([0, 6, 9]), 5: np.array([5, 7]), 1: np.array([1, 8])}
    return SelectionStep(selected, candidates[:3], direction == "forward", groups)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("estimator", [LinearSVC(), DecisionTreeClassifier(random_state=0)])
def test_without_security_it_is_ordinary_selection(estimator, direction):
    options = {"n_features_to_select": 4, "direction": direction, "cv": FOLDS}
    ours = Selector(estimator, security_weight=0, method="exhaustive", **options).fit(WORDS, Y)
    theirs = SequentialFeatureSelector(estimator, **options).fit(WORDS, Y)
    np.testing.assert_array_equal(ours.get_support(), theirs.get_support())


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("threat", THREATS)
@pytest.mark.parametrize("estimator", [SVM, LR], ids=["svm", "lr"])
def test_the_linear_path_measures_what_the_exhaustive_one_does(estimator, threat, direction):
    X, threat = THREATS[threat]
    picker, oracle = picker_and_oracle(estimator, X, Y, threat=threat)
    step = step_of(direction)
    np.testing.assert_allclose(picker.exact(step, True), oracle(step, True), rtol=1e-3)
    np.testing.assert_allclose(picker.rough(step, True)[0], oracle(step, False)[0], atol=0.06)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_without_an_intercept_an_empty_sample_is_on_the_boundary(direction):
    picker, oracle = picker_and_oracle(clone(SVM).set_params(fit_intercept=False), WORDS, Y)
    step = step_of(direction)
    np.testing.assert_allclose(picker.exact(step, False), oracle(step, False))


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("options", [{"scoring": "roc_auc"}, {"scoring": "f1_macro"}, {"fpr": 0.1}])
def test_scorers_and_thresholds_with_the_malicious_class_first(options, direction):
    estimator = LinearSVC(tol=1e-10, class_weight={"fraud": 2})
    X = sparse.csr_matrix(COUNTS + np.random.default_rng(1).random(COUNTS.shape))
    picker, oracle = picker_and_oracle(estimator, X, np.where(Y, "fraud", "legit"), **options)
    step = step_of(direction)
    np.testing.assert_allclose(picker.exact(step, True), oracle(step, True), rtol=1e-3)


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("threat", THREATS)
def test_the_kernel_path_trains_exactly_and_attacks_nearly_as_well(threat, direction):
    X, threat = THREATS[threat]
    picker, oracle = picker_and_oracle(SVC(), X, np.where(Y, "fraud", "legit"), threat=threat)
    quick, full = picker.exact(step_of(direction), True), oracle(step_of(direction), True)
    np.testing.assert_allclose(quick[0], full[0])
    assert ((quick[1] > 0.7 * full[1]) & (quick[1] < 1.2 * full[1])).all()


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(("estimator", "scoring"), [(SVM, None), (LR, "roc_auc")])
def test_the_linear_path_measures_groups(estimator, scoring, container, direction):
    picker, oracle = picker_and_oracle(estimator, container(COUNTS), Y, scoring=scoring)
    step = step_of(direction, is_grouped=True)
    exact = oracle(step, True)
    np.testing.assert_allclose(picker.exact(step, True), exact, rtol=1e-3)
    np.testing.assert_allclose(picker.rough(step, True)[0], exact[0], atol=0.06)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_one_newton_step_is_exact_for_a_group_where_the_loss_is_quadratic(direction):
    # With so small a C, every sample stays inside the margin.
    picker, _ = picker_and_oracle(LinearSVC(C=1e-4), COUNTS, Y, scoring="roc_auc")
    step = step_of(direction, is_grouped=True)
    np.testing.assert_allclose(picker.rough(step, True), picker.exact(step, True), rtol=1e-6)


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_the_kernel_path_measures_groups(direction):
    picker, oracle = picker_and_oracle(SVC(), COUNTS, Y)
    step = step_of(direction, is_grouped=True)
    np.testing.assert_allclose(picker.exact(step, False), oracle(step, False))


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    ("settings", "scoring"),
    [
        ({"C": 30, "gamma": 0.2, "class_weight": "balanced"}, "f1_macro"),
        ({"C": 0.01, "gamma": "auto"}, "balanced_accuracy"),
        ({"class_weight": {"fraud": 3}}, lambda model, X, y: model.decision_function(X).mean()),
    ],
)
def test_the_kernel_path_trains_on_copies_as_scikit_learn_does(settings, scoring, direction):
    estimator, labels = SVC(tol=1e-6, **settings), np.where(Y, "fraud", "legit")
    copies = WORDS[np.arange(len(Y)) % 60]
    picker, oracle = picker_and_oracle(estimator, copies, labels, scoring=scoring)
    step = step_of(direction)
    np.testing.assert_allclose(picker.exact(step, False), oracle(step, False), atol=1e-4)


def greedy_by_brute_force(estimator, X, free, fixed, steps, direction):
    def accuracy(groups):
        columns = sorted([*fixed, *(column for group in groups for column in group)])
        return cross_val_score(estimator, X[:, columns], Y, cv=FOLDS).mean().round(9)

    kept = [] if direction == "forward" else free
    for _ in range(steps):
        if direction == "forward":
            options = [[*kept, group] for group in free if group not in kept]
        else:
            options = [[it for it in kept if it != group] for group in kept]
        kept = max(options, key=accuracy)
    return sorted([*fixed, *(column for group in kept for column in group)])


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("estimator", [SVM, LR, SVC(), GaussianNB()], ids=lambda it: str(it)[:9])
def test_groups_and_fixed_columns_are_selected_as_by_brute_force(estimator, direction):
    frame = pd.DataFrame(COUNTS).add_prefix("w")
    groups = [["w0", "w6", "w9"], [7, 5], ["w2", 3]]
    selector = Selector(estimator, 3, direction, 0, cv=FOLDS, feature_groups=groups)
    selector.set_params(fixed_features=["w3"]).fit(frame, Y)
    free, steps = [[0, 6, 9], [1], [4], [5, 7], [8]], 2 if direction == "forward" else 3
    expected = greedy_by_brute_force(estimator, COUNTS, free, [2, 3], steps, direction)
    assert selector.get_support(indices=True).tolist() == expected
    assert selector.path_["size"].tolist() == ([2, 3] if direction == "forward" else [5, 4, 3])
    assert set(selector.path_.feature) <= {("w0", "w6", "w9"), "w1", "w4", ("w5", "w7"), "w8"}


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_at_most_may_keep_just_the_fixed_columns(direction):
    X = np.column_stack([np.random.default_rng(0).random((160, 3)), Y])
    selector = Selector(SVM, 3, direction, 0, at_most=True, fixed_features=[3]).fit(X, Y)
    assert selector.get_support(indices=True).tolist() == [3]
    assert Selector(SVM, 1, direction, fixed_features=[0]).fit(X, Y).support_[0]


def test_a_checkpoint_knows_its_groups(tmp_path):
    options = {"feature_groups": [[0, 6, 9], [5, 7]], "fixed_features": [2]}
    resumed = Selector(SVM, 3, checkpoint=tmp_path / "steps.json", **options).fit(WORDS, Y)
    resumed.set_params(n_features_to_select=6).fit(WORDS, Y)
    pd.testing.assert_frame_equal(resumed.path_, Selector(SVM, 6, **options).fit(WORDS, Y).path_)
    for name in options:
        with pytest.raises(InputError, match="other data or settings"):
            clone(resumed).set_params(**{name: None}).fit(WORDS, Y)


def test_the_security_term_buys_hardness():
    X, threat = THREATS["add-only"]

    def hardness(weight):
        kept = Selector(SVM, 3, security_weight=weight, threat=threat).fit_transform(X, Y)
        return audit(LinearSVC().fit(kept, Y), kept, Y, threat).hardness

    assert hardness(0.9) > 1.5 * hardness(0)


@pytest.mark.parametrize("method", ["auto", "exhaustive"])
def test_a_model_that_flags_everything_has_no_security(method):
    mostly_spam, noise = np.arange(160) % 8 > 0, RANDOM.integers(0, 2, (160, 2))
    path = Selector(SVM, 1, method=method, cv=FOLDS).fit(noise, mostly_spam).path_
    assert path.security.tolist() == [0]


def test_a_failed_attack_earns_nothing():
    costs = np.array([2, 4, np.inf])
    assert security_of(costs, np.isinf(costs), 0, 50) == 3
    assert security_of(costs[2:], np.array([True]), 0, 50) == 0


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_one_run_gives_every_size(direction):
    frame = pd.DataFrame(WORDS).add_prefix("w")
    long = Selector(SVM, 8 if direction == "forward" else 2, direction).fit(frame, Y)
    short = Selector(SVM, 5, direction).fit(frame, Y)
    np.testing.assert_array_equal(long.support_at(5), short.get_support())
    moved = set(short.path_.feature)
    kept = moved if direction == "forward" else set(frame) - moved
    assert set(short.get_feature_names_out()) == kept


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_at_most_stops_where_more_does_not_help(direction):
    X = np.column_stack([RANDOM.random((160, 3)), Y])
    selector = Selector(SVM, 3, direction, security_weight=0, at_most=True).fit(X, Y)
    assert selector.get_support(indices=True).tolist() == [3]


def test_both_inner_searches_rescue_a_bad_setting():
    weak, grid = SVC(gamma=1e4), {"gamma": [1e4, 0.01]}
    X = COUNTS[:, :4] + RANDOM.random((160, 4))
    plain, *tuned = (
        Selector(estimator, 3, "backward", 0, cv=FOLDS, **options).fit(X, Y).path_.generalisation[0]
        for estimator, options in (
            (weak, {}),
            (weak, {"param_grid": grid}),
            (GridSearchCV(weak, grid, cv=2), {}),
        )
    )
    assert min(tuned) > plain + 0.1


def test_a_stopped_run_resumes_to_the_same_result(tmp_path, monkeypatch):
    file, real, calls = tmp_path / "steps.json", CandidatePicker.pick, []

    def pick(*arguments):
        calls.append(None)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return real(*arguments)

    unbroken = Selector(SVM, 6).fit(WORDS, Y)
    monkeypatch.setattr(CandidatePicker, "pick", pick)
    with pytest.raises(KeyboardInterrupt):
        Selector(SVM, 6, checkpoint=file).fit(WORDS, Y)
    assert len(json.loads(file.read_text())["steps"]) == 3
    resumed = Selector(SVM, 6, checkpoint=file).fit(WORDS, Y)
    pd.testing.assert_frame_equal(resumed.path_, unbroken.path_)
    assert len(calls) == 7

    for other, X in ((Selector(SVM, 6), WORDS[::-1]), (Selector(LR, 6), WORDS)):
        with pytest.raises(InputError, match="other data or settings"):
            other.set_params(checkpoint=file).fit(X, Y)
    scored = Selector(SVM, 1, scoring=lambda it, X, y: it.score(X, y), checkpoint=tmp_path / "b")
    with pytest.raises(InputError, match="other data or settings"):
        scored.fit(WORDS, Y).set_params(scoring=lambda it, X, y: -it.score(X, y)).fit(WORDS, Y)
    file.write_text("notes")
    with pytest.raises(InputError, match="damaged"):
        Selector(SVM, 6, checkpoint=file).fit(WORDS, Y)
    assert file.read_text() == "notes"


def test_folds_as_a_generator_a_list_or_groups():
    groups = np.arange(160) // 8
    splits = GroupKFold(4).split
    paths = [
        Selector(SVM, 3, cv=cv).fit(WORDS, Y, groups=given).path_
        for cv, given in (
            (splits(WORDS, Y, groups), None),
            (list(splits(WORDS, Y, groups)), None),
            (GroupKFold(4), groups),
        )
    ]
    assert paths[0].equals(paths[1])
    assert paths[0].equals(paths[2])
    for seen, held in folds_for(4, WORDS, Y, Y == 1, groups, 0):
        assert not set(groups[seen]) & set(groups[held])


def test_jobs_change_nothing():
    one, two = (Selector(SVC(), 2, n_jobs=jobs).fit(COUNTS, Y).path_ for jobs in (1, 2))
    assert one.equals(two)


def test_a_progress_bar_is_shown_on_request(capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    Selector(SVM, 2, verbose=True).fit(WORDS, Y)
    assert "Selecting features" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("options", "rows", "message"),
    [
        ({"n_features_to_select": 11}, 160, "11 features from 10 columns"),
        ({"n_features_to_select": 0}, 160, "1 or more"),
        ({"checkpoint": "unused.json", "random_state": None}, 160, "whole number"),
        ({}, 6, "too few samples for 5 folds"),
        ({"feature_groups": [[0, 1], [1, 2]]}, 160, "column 1 is in two"),
        ({"feature_groups": [0, 1]}, 160, "lists of columns"),
        ({"fixed_features": ["age"]}, 160, "cannot fix 'age'"),
        ({"fixed_features": [0, 1], "n_features_to_select": 1}, 160, "2 or more"),
        ({"direction": "up"}, 160, "forward or backward"),
        ({"threat": ThreatModel(columns={12: {}})}, 160, "data lacks"),
    ],
)
def test_clear_errors(options, rows, message):
    with pytest.raises(InputError, match=message):
        Selector(**options).fit(WORDS[:rows], Y[:rows])
