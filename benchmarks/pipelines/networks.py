"""Neural networks behind a scaler, behind a curve, and on word counts."""

from functools import partial

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

from benchmarks.pipelines.case import TEXTS, Case


def scaled(layers, X, y, activation="relu"):
    network = MLPClassifier(layers, activation, random_state=0)
    return make_pipeline(StandardScaler(), network).fit(X, y)


def on_logarithms(X, y):
    logarithm = FunctionTransformer(lambda X: np.log1p(X.clip(0)))
    network = MLPClassifier((32,), random_state=0)
    return make_pipeline(logarithm, StandardScaler(), network).fit(X, y)


def on_words(X, y):
    words = CountVectorizer(binary=True, max_features=1000)
    return make_pipeline(words, MLPClassifier((32,), early_stopping=True, random_state=0)).fit(X, y)


CASES = [
    *(
        Case(f"`MLPClassifier({layers})`", partial(scaled, layers), norm=norm)
        for layers in ((64,), (32, 32))
        for norm in ("l0", "l1", "l2")
    ),
    Case("`np.log1p`, `MLPClassifier((32,))`", on_logarithms, norm="l1"),
    Case("`MLPClassifier((32,), 'tanh')`", partial(scaled, (32,), activation="tanh"), norm="l1"),
    Case("`MLPClassifier((32,))` on 1,000 words", on_words, TEXTS),
]
