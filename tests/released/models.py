"""Saves each kind of model that Stockade trains, with its answers: `python -m ... FOLDER`."""

import json
import sys
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from stockade import ThreatModel, defenses, harden, save
from stockade.defenses.bench import Bench
from stockade.models.recipes import RECIPES, featuriser
from tests.released import samples

COUNT = 160
LABELS = samples.labels(COUNT)
RISING = {"direction": "up", "low": 0, "high": 20, "step": 1}
THREAT = ThreatModel(columns={"links": RISING, "images": RISING})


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


def _stored(kind, count, seed):
    made = getattr(samples, "numbers" if kind == "sparse" else kind)(count, seed)
    return made if kind == "texts" else json.loads(made.to_json(orient="records"))


def _training(kind):
    return as_input(kind, _stored(kind, COUNT, seed=0))


def _recipes():
    pairs = [(name, "table") for name in RECIPES if name != "milr"]
    for name, kind in (*pairs, ("milr", "texts"), ("boosting", "sparse"), ("lr", "mail")):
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
    }
    on_texts = {
        "milr": defenses.MultipleInstanceLR(),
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
        with mock.patch.object(Bench, "finished", autospec=True, side_effect=Bench.finished) as spy:
            harden(_training(kind), LABELS, budget=3, effort=0.1, **options)
        bench = spy.call_args.args[0]
        for entry in bench.entries:
            name = f"harden-{entry.trial.defence.replace(' ', '-')}-{kind}"
            if name not in seen:
                seen.add(name)
                yield name, kind, bench.finished(entry)
    for kind, name, options in (
        ("texts", "cap", {"max_features": 4}),
        ("table", "hide", {"hide": 0.5}),
    ):
        hardened = harden(_training(kind), LABELS, budget=3, effort=0.1, **options)
        yield f"harden-{name}-{kind}", kind, hardened.model


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    write(Path(sys.argv[1]))
