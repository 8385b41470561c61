"""Models of many classes, where an evasion must reach the one that is benign."""

from functools import cache

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.datasets import load_digits
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC

from benchmarks.common import DATA
from benchmarks.pipelines.case import TEXTS, TRAINED, Case, public


@cache
def digits(name):
    """Ten classes, of which 0 plays the benign one."""
    if name == "Digits":
        X, y = load_digits(return_X_y=True, as_frame=True)
    else:
        X = pd.read_csv(DATA / "pendigits.tra", header=None).add_prefix("c")
        y = X.pop("c16")
    seen = np.arange(len(y)) < min(TRAINED, len(y) * 3 // 4)
    return X[seen].astype(float), y[seen].to_numpy(), X[~seen & (y != 0)].astype(float)


@cache
def with_other_corpus(name):
    """Four classes: this corpus's ham, which is benign, its spam, and those of the other corpus."""
    (X, y, spam), (more, its_y, _) = (public(it) for it in sorted(TEXTS, key=name.__ne__))
    half = TRAINED // 2
    return [*X[:half], *more[:half]], np.append(y[:half], its_y[:half] + 2), spam


def on_digits(name, make, norm="l0"):
    fit = lambda X, y: make().fit(X, y)  # noqa: E731
    return Case(f"{name}, 10 classes", fit, ("Pendigits", "Digits"), norm, digits, benign=0)


def on_texts(name, *steps):
    fit = lambda X, y: make_pipeline(*(it() for it in steps)).fit(X, y)  # noqa: E731
    return Case(f"{name}, 4 classes", fit, TEXTS, load=with_other_corpus, benign=0)


def logistic():
    return make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))


def catboost():
    return CatBoostClassifier(100, silent=True, allow_writing_files=False)


CASES = [
    on_digits("Logistic regression", logistic),
    on_digits("Logistic regression", logistic, "l1"),
    on_digits("Random forest", lambda: RandomForestClassifier(random_state=0)),
    on_digits("LightGBM", lambda: LGBMClassifier(verbose=-1)),
    on_digits("CatBoost", catboost),
    on_texts("Word counts, naive Bayes", CountVectorizer, MultinomialNB),
    on_texts("TF-IDF, linear SVM", TfidfVectorizer, LinearSVC),
]
