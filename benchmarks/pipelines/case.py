"""One pipeline on one data set: how much of the hardness that is found is also proven."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd

from benchmarks.common import halves, timed
from stockade import ThreatModel, evade
from stockade.samples.containers import take_rows

TABLES, TEXTS = ("Spambase", "URL"), ("SMS", "Enron")
TRAINED, ATTACKED = 4000, 40
FILES = {
    "Spambase": ("spambase.data", {}),
    "URL": ("url-phishing.csv", {}),
    "Phishing": ("phishing-websites.arff", {"malicious": "-1"}),
    "SMS": ("smsspamcollection.zip", {}),
    "Enron": ("enron-spam-preprocessed.tar.xz", {}),
}


@cache
def public(name):
    """Training samples with their labels, and held-out malicious samples."""
    file, options = FILES[name]
    seen, held_out = halves(file, **options)
    random = np.random.default_rng(0)
    rows = random.permutation(len(seen.is_malicious))[:TRAINED]
    targets = random.permutation(np.flatnonzero(held_out.is_malicious))
    X, malicious = take_rows(seen.samples, rows), take_rows(held_out.samples, targets)
    if isinstance(X, pd.DataFrame):
        X, malicious = (it.select_dtypes("number").astype(float) for it in (X, malicious))
    return X, seen.is_malicious[rows].astype(int), malicious


def in_ranges(norm, X):
    """Under `l1` and `l2`, moving a column across its whole range costs 1."""
    if norm == "l0":
        return ThreatModel()
    spans = (X.max() - X.min()).replace(0, 1)
    return ThreatModel(norm, columns={name: {"cost": 1 / span} for name, span in spans.items()})


@dataclass(frozen=True)
class Case:
    """`fit` makes the model from samples and labels; `load` and `threat` may replace the usual."""

    name: str
    fit: Callable
    data: tuple[str, ...] = TABLES
    norm: str = "l0"
    load: Callable = public
    threat: Callable = in_ranges
    benign: object = None

    def measure(self, data, attacked=ATTACKED):
        """The certified share of the hardness found, and the CPU seconds for each sample."""
        X, y, malicious = self.load(data)
        model = self.fit(X, y)
        labels = np.asarray(model.predict(malicious)).ravel()
        is_flagged = labels != self.benign if self.benign is not None else labels != y.min()
        samples = take_rows(malicious, np.flatnonzero(is_flagged)[:attacked])
        options = {} if self.benign is None else {"benign": self.benign}
        threat = self.threat(self.norm, X)
        found, seconds = timed(
            lambda: evade(model, samples, threat, reference=X, **options), clock=time.process_time
        )
        upper, lower = (
            np.minimum(it, found.budget).sum() for it in (found.cost, found.lower_bound)
        )
        return lower / upper, seconds / len(found)
