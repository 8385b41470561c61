"""Tree models where an evasion takes many changes, so that proofs may run out of work."""

import time

import numpy as np
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer

from benchmarks.common import halves, print_table, timed
from benchmarks.trees import MODELS
from stockade import ThreatModel, evade

SAMPLES, FLAGS = 100, 200
# Enough to compile each part of the search before the clock starts.
WARM_UP = 20


def main():
    header = ["Exact", "Unknown", "Hardness", "Certified", "Gap", "CPU seconds"]
    print_table(["Data", "Model", *header], rows())


def rows():
    cases = {
        "Spambase, `l1`": (spambase(), ThreatModel("l1")),
        "Contagio, add-only": (contagio(), ThreatModel("l1", step=1, direction="up")),
    }
    for case, (data, threat) in cases.items():
        for name, make in MODELS.items():
            yield case, name, *measure(make(), *data, threat)
    for case, data in {"Hidost": hidost, "SpamAssassin": words, "Synthetic": families}.items():
        forest = RandomForestClassifier(500, random_state=0)
        yield f"{case}, {FLAGS} flags", "500 random trees", *measure(forest, *data(), ThreatModel())


def arrays(parts, convert):
    """The samples to train on, their labels, and the malicious samples that are held out."""
    seen, held_out = (np.asarray(convert(part.samples), float) for part in parts)
    return seen, parts[0].is_malicious, held_out[parts[1].is_malicious]


def spambase():
    return arrays(halves("spambase.data"), np.asarray)


def contagio():
    parts = halves("contagio-ben.csv", "contagio-mal.csv")
    return arrays(parts, lambda table: table.filter(regex="^count_"))


def hidost():
    """The distinct paths that vary most."""
    X, y, samples = arrays(halves("hidost.libsvm.gz"), lambda table: table.toarray())
    distinct = np.unique(X, axis=1, return_index=True)[1]
    kept = distinct[np.argsort(-X[:, distinct].std(axis=0))[:FLAGS]]
    return X[:, kept], y, samples[:, kept]


def words():
    """Whether each of the commonest words is there."""
    parts = halves("spamassassin-public-corpus.tar.xz")
    flags = CountVectorizer(binary=True, max_features=FLAGS, stop_words="english")
    flags.fit(map(str, parts[0].samples))
    return arrays(parts, lambda mails: flags.transform(map(str, mails)).toarray())


def families():
    """Thirty families, half of them malicious. Every flag tells a little, so trees grow deep."""
    random = np.random.default_rng(2)
    odds = logit(0.01 + 0.9 * random.beta(0.8, 2, FLAGS))
    odds = odds + np.outer(np.repeat([1, -1], 15), random.normal(0, 0.42, FLAGS))
    odds += random.normal(0, 0.6, odds.shape)
    family = random.integers(30, size=5000)
    X, y = (random.random((5000, FLAGS)) < expit(odds[family])).astype(float), family < 15
    return X[:4000], y[:4000], X[4000:][y[4000:]]


def measure(model, X, y, samples, threat):
    model.fit(X, y)
    samples = np.random.default_rng(0).permutation(samples[model.predict(samples) == 1])[:SAMPLES]
    evade(model, samples[:WARM_UP], threat, reference=X)
    found, seconds = timed(
        lambda: evade(model, samples, threat, reference=X), clock=time.process_time
    )
    upper, lower = (np.minimum(it, found.budget).mean() for it in (found.cost, found.lower_bound))
    unknown = (found.status == "unknown").sum()
    gap = f"{1 - lower / upper:.1%}"
    return (
        f"{found.exact.mean():.0%}",
        unknown,
        f"{upper:.3g}",
        f"{lower:.3g}",
        gap,
        f"{seconds:.1f}",
    )
