"""A usual model for each solver and search, to attack at any size."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier, VotingClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer, StandardScaler
from sklearn.svm import SVC
from xgboost import XGBClassifier

from benchmarks.common import timed
from benchmarks.synthetic import classes, numbers, texts, with_total
from stockade import ThreatModel, evade
from stockade.defenses import MultipleInstanceLR, PassageClassifier
from stockade.samples.containers import take_rows

RULES = ThreatModel(
    derived={"total": "count0 + count1 + count2"}, relations=["count1 <= count0 + 9"]
)
PRICES = ThreatModel(columns={"count0": {"cost": 5}, "count1": {"cost": 2.5}, "size3": {"cost": 2}})
# Samples to attack for each thousand rows: few where each takes a search of its own.
MANY, FEW = 300, 5


@dataclass(frozen=True)
class Attack:
    """`make` gives an unfitted model. Where it `has_trees`, it takes their number."""

    name: str
    make: Callable
    data: Callable = numbers
    attacked: int = FEW
    threat: ThreatModel = field(default_factory=ThreatModel)
    has_trees: bool = False
    as_function: bool = False
    floor = "`predict`"

    def measure(self, size):
        """The CPU seconds of `evade` and of `predict`, and the certified share of the hardness."""
        (X, y), (unseen, _) = self.data(size, 0), self.data(size, 1)
        model = (self.make(100 * size.trees) if self.has_trees else self.make()).fit(X, y)
        flagged = np.flatnonzero(model.predict(unseen))
        samples = take_rows(unseen, flagged[: self.attacked * size.rows])
        target = (lambda it: model.predict_proba(it)[:, 1]) if self.as_function else model
        options = {
            "threshold": 0.5 if self.as_function else None,
            "benign": 0 if y.max() > 1 else None,
        }

        def attack(these):
            return evade(target, these, self.threat, reference=X, **options)

        if self.name not in _warmed_up:
            _warmed_up.add(self.name)
            attack(take_rows(samples, np.arange(FEW)))
        found, seconds = timed(lambda: attack(samples), clock=time.process_time)
        _, predicting = timed(lambda: model.predict(samples), 5, time.process_time)
        upper, lower = (
            np.minimum(it, found.budget).sum() for it in (found.cost, found.lower_bound)
        )
        return seconds, predicting, lower / upper


_warmed_up = set()


def logistic():
    return LogisticRegression(max_iter=1000)


def scaled(*steps):
    return make_pipeline(StandardScaler(), *steps)


def light(trees=100):
    return LGBMClassifier(n_estimators=trees, verbose=-1, n_jobs=1)


def forest(trees):
    return RandomForestClassifier(trees, random_state=0)


def catboost(trees):
    return CatBoostClassifier(trees, silent=True, allow_writing_files=False, thread_count=1)


def vote(trees):
    return VotingClassifier(
        [("linear", scaled(logistic())), ("light", light(trees))], voting="soft"
    )


def tfidf(head, **options):
    return make_pipeline(TfidfVectorizer(**options), head)


def on_trees(name, make, attacked=FEW, **options):
    return Attack(name, make, attacked=attacked, has_trees=True, **options)


ATTACKS = [
    Attack("Linear", lambda: scaled(logistic()), attacked=MANY),
    Attack("Linear, `l2`", lambda: scaled(logistic()), attacked=MANY, threat=ThreatModel("l2")),
    Attack("Linear, with prices", lambda: scaled(logistic()), attacked=MANY, threat=PRICES),
    Attack("Linear, with rules", lambda: scaled(logistic()), with_total, 30, RULES),
    Attack("Linear, 4 classes", lambda: scaled(logistic()), classes, 30),
    Attack(
        "Splines, `l1`", lambda: scaled(SplineTransformer(), logistic()), threat=ThreatModel("l1")
    ),
    on_trees("LightGBM", light, MANY),
    on_trees("LightGBM, `l1`", light, threat=ThreatModel("l1", blank=False)),
    on_trees("LightGBM, with rules", light, data=with_total, threat=RULES),
    on_trees("LightGBM, 4 classes", light, data=classes),
    on_trees("LightGBM behind PCA", lambda trees: scaled(PCA(10, random_state=0), light(trees))),
    on_trees("XGBoost", lambda trees: XGBClassifier(n_estimators=trees, n_jobs=1), MANY),
    on_trees("CatBoost", catboost, 30),
    on_trees("Random forest", forest, 30),
    on_trees("Soft vote", vote),
    Attack("RBF SVM", lambda: scaled(SVC())),
    Attack("Network", lambda: scaled(MLPClassifier(32, random_state=0, early_stopping=True))),
    Attack("Nearest neighbours", lambda: scaled(KNeighborsClassifier())),
    Attack("Function on a table", light, as_function=True),
    Attack("Word counts", lambda: make_pipeline(CountVectorizer(), MultinomialNB()), texts, MANY),
    Attack("TF-IDF", lambda: tfidf(logistic()), texts, 30),
    Attack("Word pairs", lambda: tfidf(logistic(), ngram_range=(1, 2)), texts),
    Attack("Characters", lambda: tfidf(logistic(), analyzer="char_wb", ngram_range=(3, 4)), texts),
    on_trees("LightGBM on TF-IDF", lambda trees: tfidf(light(trees)), data=texts),
    Attack("MILR", MultipleInstanceLR, texts, 30),
    Attack("Passages", PassageClassifier, texts, 30),
    Attack("Function on texts", lambda: tfidf(logistic()), texts, as_function=True),
]
