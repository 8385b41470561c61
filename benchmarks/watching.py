"""The time of `Monitor.update`, as a multiple of the model's own `predict` on the same batch."""

import time

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

from benchmarks.common import halves, print_table, timed
from benchmarks.pipelines.case import public
from benchmarks.tables import digits
from stockade import Monitor
from stockade.defenses import HiddenFeatureClassifier
from stockade.models.words import word_vectorizer
from stockade.samples.containers import take_rows

BATCHES = (1, 100, 10_000)


def main():
    X, y = digits(0, 8)
    seen, fresh = halves("smsspamcollection.zip")
    numbers, texts = (X[::2], y[::2], X[1::2]), (seen.samples, seen.is_malicious, fresh.samples)
    url, is_phishing, _ = public("URL")
    words = make_pipeline(TfidfVectorizer(), LogisticRegression())
    cases = {
        "Digits, linear SVM": (LinearSVC(), numbers),
        "Digits, RBF SVM": (SVC(), numbers),
        "Digits, RBF SVM, half hidden": (HiddenFeatureClassifier(SVC()), numbers),
        "Digits, network": (MLPClassifier(random_state=0), numbers),
        "Digits, one tree": (DecisionTreeClassifier(random_state=0), numbers),
        "URL, LightGBM": (LGBMClassifier(verbose=-1), (url[:2000], is_phishing[:2000], url[2000:])),
        "URL, random forest": (
            RandomForestClassifier(),
            (url[:2000], is_phishing[:2000], url[2000:]),
        ),
        "SMS, TF-IDF and logistic regression": (words, texts),
        "SMS, linear SVM, half hidden": (
            make_pipeline(word_vectorizer(), HiddenFeatureClassifier()),
            texts,
        ),
    }
    rows = ([name, *ratios(it.fit(*data[:2]), data[2])] for name, (it, data) in cases.items())
    print_table(["Model", *(f"Batches of {size:,}" for size in BATCHES)], rows)


def ratios(model, clean):
    monitor, random = Monitor(model, clean), np.random.default_rng(0)
    for size in BATCHES:
        batches = [
            take_rows(clean, random.integers(len(clean), size=size))
            for _ in range(20 if size < 1000 else 2)
        ]
        predicting, watching = (
            timed(lambda it=it, batches=batches: list(map(it, batches)), 3, time.process_time)[1]
            for it in (model.predict, monitor.update)
        )
        yield f"{watching / predicting:.1f}"
