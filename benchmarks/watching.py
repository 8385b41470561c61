"""The time of `Monitor.update`, as a multiple of the model's own `predict` on the same batch."""

import time

import numpy as np
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC

from benchmarks.common import halves, print_table, timed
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
    cases = {
        "Digits, linear": (LinearSVC(), numbers),
        "Digits, RBF": (SVC(), numbers),
        "SMS, linear": (LinearSVC(), texts),
    }
    rows = []
    for name, (base, data) in cases.items():
        for kind, head in {"hidden": HiddenFeatureClassifier(base), "plain": base}.items():
            model = make_pipeline(word_vectorizer(), head) if data is texts else head
            rows.append([name, kind, *ratios(model.fit(*data[:2]), data[2])])
    print_table(["Data", "Model", *(f"Batches of {size:,}" for size in BATCHES)], rows)


def ratios(model, clean):
    monitor, random = Monitor(model, clean), np.random.default_rng(0)
    for size in BATCHES:
        batches = [take_rows(clean, random.integers(len(clean), size=size)) for _ in range(20)]
        predicting, watching = (
            timed(lambda it=it, batches=batches: list(map(it, batches)), 3, time.process_time)[1]
            for it in (model.predict, monitor.update)
        )
        yield f"{watching / predicting:.1f}"
