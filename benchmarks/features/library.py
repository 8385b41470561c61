"""The features of the library other than `evade`, each beside the model's `fit` or `predict`."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from benchmarks.common import timed
from benchmarks.solvers import light, logistic, scaled, tfidf
from benchmarks.synthetic import SMALL, numbers, texts
from stockade import Monitor, ThreatModel, audit, defenses, harden, load, poison, probe, save
from stockade.monitoring import recover, worth_labelling

MODELS = {
    "linear": (numbers, lambda: scaled(logistic())),
    "SVM": (numbers, LinearSVC),
    "LightGBM": (numbers, light),
    "words": (texts, lambda: make_pipeline(CountVectorizer(binary=True), logistic())),
    "TF-IDF": (texts, lambda: tfidf(logistic())),
}


class Setting:
    """A fitted model, its training samples, and as many that it has not seen."""

    def __init__(self, model, size):
        data, make = MODELS[model]
        self.seen, self.unseen, self.traffic = (data(size, seed) for seed in range(3))
        self.model = make().fit(*self.seen)

    def fit(self):
        return clone(self.model).fit(*self.seen)

    def predict(self):
        return self.model.predict(self.unseen[0])

    @cached_property
    def monitor(self):
        return Monitor(self.model, self.traffic[0])


@dataclass(frozen=True)
class Feature:
    """`work` takes a `Setting`, or else what `prepare` makes of it outside the timing."""

    name: str
    model: str
    call: str
    work: Callable
    prepare: Callable = lambda setting: setting

    @property
    def floor(self):
        return f"`{self.call}`, {self.model}"

    def measure(self, size):
        setting = Setting(self.model, size)
        if size == SMALL:
            self.work(self.prepare(setting))  # Loads the compiled code.
        prepared = self.prepare(setting)
        _, seconds = timed(lambda: self.work(prepared), clock=time.process_time)
        return seconds, timed(getattr(setting, self.call), 3, time.process_time)[1]


def audited(it, **options):
    return audit(it.model, *it.unseen, **options)


def hardened(it):
    return harden(*it.unseen, it.model)


def reported(result):
    with tempfile.TemporaryDirectory() as folder:
        result.to_html(Path(folder, "report.html"))
        result.to_json(Path(folder, "result.json"))
    return str(result)


def saved_and_loaded(it):
    with tempfile.TemporaryDirectory() as folder:
        save(it.model, file := Path(folder, "model.skops"))
        return load(file)


def recovered(it):
    traffic, _ = it.traffic
    asked = worth_labelling(it.model, traffic)
    # A fifth of the accepted samples are called malicious, which confirms an attack.
    labels = dict(zip(asked, (np.arange(len(asked)) % 5 == 0).astype(int), strict=True))
    return recover(it.model, *it.seen, traffic, labels)


def defence(kind, model, *arguments, **options):
    fit = lambda it: kind(*arguments, **options).fit(*it.seen)  # noqa: E731
    return Feature(f"`{kind.__name__}`", model, "fit", fit)


def scoring(name, make):
    fitted = lambda it: (make().fit(*it.seen), it.unseen[0])  # noqa: E731
    return Feature(name, "words", "predict", lambda it: it[0].predict(it[1]), fitted)


def normalized():
    return make_pipeline(defenses.TextNormalizer(), CountVectorizer(binary=True), logistic())


UPWARDS = ThreatModel(direction="up")
FEATURES = [
    Feature("`audit`", "linear", "predict", audited),
    Feature("`audit`", "LightGBM", "predict", audited),
    Feature("`audit`, no tricks", "words", "predict", lambda it: audited(it, tricks=False)),
    Feature("`audit`, with tricks", "words", "predict", audited),
    Feature("`audit`, with tricks", "TF-IDF", "predict", audited),
    Feature(
        "`audit`, good words",
        "words",
        "predict",
        lambda it: audited(it, tricks=False, good_words=["random", "indicative"]),
    ),
    Feature("`audit`, limited", "linear", "fit", lambda it: audited(it, knowledge="limited")),
    Feature("`audit`, limited", "LightGBM", "fit", lambda it: audited(it, knowledge="limited")),
    Feature("Report and JSON", "LightGBM", "fit", reported, audited),
    Feature("`ThreatModel.infer`", "linear", "fit", lambda it: ThreatModel.infer(it.seen[0])),
    Feature("`harden`", "linear", "fit", hardened),
    Feature("`harden`", "LightGBM", "fit", hardened),
    Feature("`harden`", "TF-IDF", "fit", hardened),
    Feature("`poison`", "words", "fit", lambda it: poison(clone(it.model), *it.seen)),
    Feature("`probe`", "linear", "fit", lambda it: probe(*it.unseen, it.model)),
    Feature("`Monitor`", "LightGBM", "fit", lambda it: Monitor(it.model, it.traffic[0])),
    Feature("`Monitor`", "TF-IDF", "fit", lambda it: Monitor(it.model, it.traffic[0])),
    *(
        Feature(
            "`Monitor.update`",
            model,
            "predict",
            lambda it: it[0].update(it[1]),
            lambda it: (it.monitor, it.unseen[0]),
        )
        for model in ("LightGBM", "TF-IDF")
    ),
    Feature("`recover`", "LightGBM", "fit", recovered),
    Feature("`save` and `load`", "TF-IDF", "fit", saved_and_loaded),
    Feature("`security_score`", "linear", "fit", lambda it: defenses.security_score(*it.seen)),
    defence(defenses.AdversarialFeatureSelector, "SVM", LinearSVC(), 10),
    defence(defenses.BoundedLinearSVC, "SVM"),
    defence(defenses.EvasionRetrainer, "LightGBM", light()),
    defence(defenses.HiddenFeatureClassifier, "SVM", LinearSVC()),
    defence(defenses.MonotoneClassifier, "LightGBM", light(), UPWARDS),
    defence(defenses.OneClassDetector, "SVM"),
    defence(defenses.RobustBoostingClassifier, "LightGBM"),
    defence(defenses.SubspaceEnsemble, "SVM"),
    defence(defenses.AnyOf, "LightGBM", [light(), LinearSVC()]),
    defence(defenses.MultipleInstanceLR, "words"),
    defence(defenses.PassageClassifier, "words"),
    defence(defenses.TextNormalizer, "words"),
    scoring("Scoring by passages", defenses.PassageClassifier),
    scoring("Scoring behind the normaliser", normalized),
]
