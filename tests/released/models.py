"""Each kind of model that Stockade trains, with its answers.

`python -m tests.released.models FOLDER` saves them. With `--check`, it compares those in any number
of folders with their answers instead.
"""

import json
import sys
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import sklearn
from scipy import sparse
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from stockade import ThreatModel, defenses, harden, load, save
from stockade.hardening.search import CandidateSearch
from stockade.models.recipes import RECIPES, featuriser
from tests.released import samples

COUNT = 160
LABELS = samples.labels(COUNT)
RISING = {"direction": "up", "low": 0, "high": 20, "step": 1}
THREAT = ThreatModel(columns={"links": RISING, "images": RISING})
WITH_RULES = ThreatModel(
    relations=["images <= links + 20"], actions={"add": {"changes": {"links": 1, "images": 1}}}
)


def as_input(kind, stored):
    """Samples from the form in which `answers.json` has them."""
    if kind == "texts":
        return stored
    frame = pd.DataFrame(stored)
    frame = frame.where(frame.notna(), np.nan)
    return sparse.csr_matrix(frame) if kind == "sparse" else frame


def answers(model, X):
    methods = ("predict", "decision_function", "predict_proba")
    return {it: getattr(model, it)(X).tolist() for it in methods if hasattr(model, it)}


def write(folder):
    folder.mkdir(parents=True, exist_ok=True)
    kinds = ("texts", "numbers", "sparse", "table", "mail")
    record = {"samples": {kind: _stored(kind, 12, seed=7) for kind in kinds}, "models": {}}
    for name, kind, model in (*_recipes(), *_defences(), *_winners()):
        save(model, folder / f"{name}.skops")
        X = as_input(kind, record["samples"][kind])
        record["models"][name] = {"samples": kind, "answers": answers(model, X)}
    (folder / "answers.json").write_text(json.dumps(record) + "\n")


def check(path):
    """Assert that a saved model loads without a warning, and answers as it did."""
    record = json.loads(path.with_name("answers.json").read_text())
    kind, stored = record["models"][path.stem].values()
    with warnings.catch_warnings(action="error"):
        model = load(path)
        today = answers(model, as_input(kind, record["samples"][kind]))
    assert today.pop("predict") == stored.pop("predict"), path
    for method, scores in stored.items():
        np.testing.assert_allclose(today[method], scores, 1e-9, 1e-12, err_msg=str(path))
    # `harden` and `recover` train a copy, which takes every parameter.
    assert repr(clone(model)) == repr(model), path


def _stored(kind, count, seed):
    made = getattr(samples, "numbers" if kind == "sparse" else kind)(count, seed)
    return made if kind == "texts" else json.loads(made.to_json(orient="records"))


def _training(kind):
    return as_input(kind, _stored(kind, COUNT, seed=0))


def _recipes():
    pairs = [(name, "table") for name in RECIPES if name != "milr"]
    pairs += [(name, "sparse") for name in ("boosting", "rbf")]
    for name, kind in (*pairs, ("milr", "texts"), ("lr", "mail")):
        X = _training(kind)
        features = featuriser(X, ["body"])
        head = RECIPES[name](features.fit_transform(X), 0)
        if name in ("forest", "boosting"):
            size = "n_estimators" if "n_estimators" in head.get_params() else "max_iter"
            head.set_params(**{size: 4})
        yield f"train-{name}-{kind}", kind, make_pipeline(features, head).fit(X, LABELS)


def _defences():
    trees = HistGradientBoostingClassifier(max_iter=4)
    security = partial(defenses.security_score, threat=ThreatModel(direction="up"))
    selector = defenses.AdversarialFeatureSelector(LinearSVC(), 2, threat=THREAT, cv=2)
    on_numbers = {
        "bounded": defenses.BoundedLinearSVC(bound=0.2, threat=THREAT),
        "monotone": defenses.MonotoneClassifier(trees, THREAT),
        "retrainer": defenses.EvasionRetrainer(LogisticRegression(), THREAT, rounds=1, budget=1),
        "selector": make_pipeline(selector, LinearSVC()),
        "security-score": make_pipeline(SelectKBest(security, k=2), LinearSVC()),
        "one-class": defenses.OneClassDetector(),
        "hidden": defenses.HiddenFeatureClassifier(hide=["age", "size"]),
        "subspaces": defenses.SubspaceEnsemble(n_estimators=3, random_state=0),
        "robust-boosting": defenses.RobustBoostingClassifier(WITH_RULES, n_estimators=4),
    }
    on_texts = {
        "one-class-texts": make_pipeline(CountVectorizer(), defenses.OneClassDetector()),
        "milr": defenses.MultipleInstanceLR(),
        "passages": make_pipeline(defenses.TextNormalizer(), defenses.PassageClassifier()),
        "any-of": defenses.AnyOf([defenses.PassageClassifier(), defenses.MultipleInstanceLR()]),
        "information-gain": make_pipeline(
            CountVectorizer(), SelectKBest(defenses.information_gain, k=8), LogisticRegression()
        ),
    }
    for kind, models in (("numbers", on_numbers), ("texts", on_texts)):
        for name, model in models.items():
            yield name, kind, model.fit(_training(kind), LABELS)


def _winners():
    """What `harden` would return if each of its defences won."""
    seen = set()
    for kind, options in (
        ("table", {"threat": THREAT}),
        ("table", {"threat": THREAT, "max_features": 2}),
        ("texts", {}),
    ):
        with mock.patch.object(
            CandidateSearch,
            "start_with_ours",
            autospec=True,
            side_effect=CandidateSearch.start_with_ours,
        ) as spy:
            harden(_training(kind), LABELS, budget=3, effort=0.1, **options)
        search, baseline = spy.call_args_list[0].args
        for model in (baseline, *(entry.model for entry in search.entries)):
            name = f"harden-{model.candidate.defence.replace(' ', '-')}-{kind}"
            if name not in seen:
                seen.add(name)
                yield name, kind, search.validation.finished(model)[0]
    for kind, name, options in (
        ("texts", "cap", {"max_features": 4}),
        ("table", "hide", {"hide": 0.5}),
    ):
        hardened = harden(_training(kind), LABELS, budget=3, effort=0.1, **options)
        yield f"harden-{name}-{kind}", kind, hardened.model


if __name__ == "__main__":
    if sys.argv[1] == "--check":
        for folder in map(Path, sys.argv[2:]):
            names = json.loads((folder / "answers.json").read_text())["models"]
            for name in names:
                check(folder / f"{name}.skops")
            print(f"{folder.name}: {len(names)} models agree under {sklearn.__version__}")
    else:
        warnings.simplefilter("ignore")
        write(Path(sys.argv[1]))
