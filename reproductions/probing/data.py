"""The training data of one repeat. True is malicious."""

import numpy as np

from benchmarks.tables import TABLES

PLANE, SYNTHETIC = "Synthetic, 2-D", "Synthetic, 10-D"
# Only phishing has more rows, and its ensembles would take most of the run.
MOST_ROWS = 2500


def synthetic(dimensions, random, size=1000):
    is_malicious = np.arange(size) % 2 == 1
    centres = np.where(is_malicious, 0.25, 0.75)[:, None]
    return random.normal(centres, 0.05, (size, dimensions)).clip(0, 1), is_malicious


def read_tables():
    return {name: read() for name, read in TABLES.items()}


def training_sets(tables, seed):
    random = np.random.default_rng(seed)
    sets = {PLANE: synthetic(2, random), SYNTHETIC: synthetic(10, random)}
    for name, (X, is_malicious) in tables.items():
        rows = random.permutation(len(X))[:MOST_ROWS]
        sets[name] = X[rows], is_malicious[rows]
    return sets
