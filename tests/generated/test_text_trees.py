"""Trees on normalised or sublinear TF-IDF, against every edit within the budget."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.feature_selection import SelectKBest, chi2
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler, Normalizer
from xgboost import XGBClassifier

from stockade import ThreatModel, evade
from stockade.attacks.problem import Problem
from stockade.attacks.runner import lower_scores
from stockade.attacks.solvers.text_trees import solver
from stockade.detectors.detector import Detector
from tests.oracles import WORDS, assert_brackets, assert_exact

BUDGET = 4
LIGHT = {"n_estimators": 15, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}
TREES = {
    "forest": RandomForestClassifier(10, random_state=0),
    "extra": ExtraTreesClassifier(9, min_samples_leaf=2, random_state=0),
    "light": LGBMClassifier(**LIGHT),
    "zeros missing": LGBMClassifier(zero_as_missing=True, **LIGHT),
    "extreme": XGBClassifier(n_estimators=15, min_child_weight=0.1, n_jobs=1),
}
STEPS = {
    "l2": [TfidfVectorizer()],
    "l1": [TfidfVectorizer(norm="l1")],
    "sublinear": [TfidfVectorizer(sublinear_tf=True, stop_words=["the"])],
    "no norm": [TfidfVectorizer(sublinear_tf=True, norm=None)],
    "binary": [TfidfVectorizer(binary=True)],
    "single": [TfidfVectorizer(dtype=np.float32)],
    "selected after": [TfidfVectorizer(), SelectKBest(chi2, k=4), MaxAbsScaler()],
    "selected before": [CountVectorizer(), SelectKBest(chi2, k=5), TfidfTransformer()],
    "unit counts": [CountVectorizer(), Normalizer()],
}
THREATS = [
    {"add": 1, "disguise": 1},
    {"add": 1, "disguise": False},
    {"add": 1.5, "disguise": 0.8},
    {"add": 1, "disguise": 2.5, "keep": WORDS[:2], "vocabulary": WORDS[1:5]},
    {"add": False, "disguise": 1},
]


def corpus(seed):
    random, labels = np.random.default_rng(seed), np.arange(120) % 2
    leanings = random.dirichlet(np.ones(len(WORDS)), 2)
    texts = [random.choice(WORDS, random.integers(2, 18), p=leanings[it]) for it in labels]
    return [" ".join(it) for it in texts], labels


def true_cost(passes, text, words):
    """The cheapest evasion within the budget. The order of words does not matter."""
    own, add, disguise = text.split(), words["add"], words["disguise"]
    hideable = sorted(set(own) - set(words.get("keep", ()))) if disguise else []
    addable, prices = words.get("vocabulary", WORDS), {}
    for hides, adds in itertools.product(range(len(hideable) + 1), range(BUDGET * bool(add) + 1)):
        if (price := hides * disguise + adds * add) <= BUDGET:
            for hidden in itertools.combinations(hideable, hides):
                for added in itertools.combinations_with_replacement(addable, adds):
                    edited = " ".join(sorted([*(it for it in own if it not in hidden), *added]))
                    prices[edited] = min(price, prices.get(edited, np.inf))
    return np.array([*prices.values()], float)[passes([*prices])].min(initial=np.inf)


def attacked(seed, steps, trees, **options):
    (texts, labels), words = corpus(seed), THREATS[seed % len(THREATS)]
    model = make_pipeline(*map(clone, STEPS[steps]), clone(TREES[trees])).fit(texts, labels)
    samples = [*texts[1:6:2], *(f"{it} {WORDS[seed % len(WORDS)]}" for it in texts[7:12:2])]
    found = evade(model, samples, ThreatModel(words=words), budget=BUDGET, **options)
    assert found.doubt is None
    truth = [true_cost(lambda it: model.predict(it) == 0, text, words) for text in samples]
    return found, np.array(truth)


# Each kind of tree meets each kind of threat model.
CASES = [(at + at // 5, *it) for at, it in enumerate(itertools.product(STEPS, TREES))]


@pytest.mark.parametrize(("seed", "steps", "trees"), CASES)
def test_costs_are_exact(seed, steps, trees, monkeypatch):
    # An evasion in hand would hide a bound that is too high.
    monkeypatch.setattr(solver, "_THRIFTS", ())
    assert_exact(*attacked(seed, steps, trees))


@pytest.mark.parametrize("trees", TREES)
def test_bounds_hold_when_work_runs_out(trees):
    assert_brackets(*attacked(5, "l2", trees, effort=2e-4))


def test_an_attacker_with_a_surrogate_can_lower_the_score():
    texts, labels = corpus(2)
    model = make_pipeline(TfidfVectorizer(), clone(TREES["light"])).fit(texts, labels)
    problem = Problem.of(Detector(model), texts, None, budget=BUDGET)
    rows, scores = problem.flagged_targets[:5], []

    def judge(edits, budget):
        assert (problem.space.costs(edits) <= budget).all()
        scores.append(model.predict_proba(problem.space.samples(edits))[:, 1])
        return np.zeros(len(edits), bool)

    assert lower_scores(problem, rows, np.arange(1.0, BUDGET + 1), judge)
    assert (np.diff([problem.scores[rows], *scores], axis=0) <= 0).all()
    assert (scores[-1] < 0.5).all()


def test_a_frame_with_one_text_column_is_proven():
    texts, labels = corpus(1)
    frame = pd.DataFrame({"body": texts, "unread": labels})
    words = make_column_transformer((TfidfVectorizer(), "body"))
    model = make_pipeline(words, clone(TREES["light"])).fit(frame, labels)
    found = evade(model, frame[1:12:2], budget=BUDGET)

    def passes(edited):
        return model.predict(pd.DataFrame({"body": edited, "unread": 0})) == 0

    assert_exact(found, np.array([true_cost(passes, it, THREATS[0]) for it in texts[1:12:2]]))
