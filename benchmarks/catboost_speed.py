"""CatBoost at its default settings, beside LightGBM with as many trees and leaves."""

import time

import numpy as np
from lightgbm import LGBMClassifier

from benchmarks.common import print_table, timed
from benchmarks.pipelines.case import ATTACKED, TABLES, in_ranges, public
from benchmarks.pipelines.forests import fit_catboost
from stockade import evade


def main():
    rows = []
    for data in TABLES:
        X, y, malicious = public(data)
        catboost = fit_catboost(X, y)
        models = catboost, like(catboost).fit(X, y)
        is_flagged = np.all([model.predict(malicious) == 1 for model in models], axis=0)
        samples = malicious[is_flagged][:ATTACKED]
        for norm in ("l0", "l1"):
            shares, seconds = zip(*(measure(it, samples, norm, X) for it in models), strict=True)
            figures = (*shares, *seconds, seconds[0] / seconds[1])
            rows.append([data, f"`{norm}`", *(f"{it:.2f}" for it in figures)])
    header = ["Share, CatBoost", "Share, LightGBM", "Seconds, CatBoost", "Seconds, LightGBM"]
    print_table(["Data", "Norm", *header, "Ratio"], rows)


def like(catboost):
    return LGBMClassifier(
        n_estimators=catboost.tree_count_,
        num_leaves=int(catboost.get_tree_leaf_counts().max()),
        learning_rate=catboost.learning_rate_,
        verbose=-1,
        n_jobs=1,
    )


def measure(model, samples, norm, X):
    """The certified share of the hardness found, and the CPU seconds of the whole attack."""
    threat = in_ranges(norm, X)
    evade(model, samples[:1], threat, reference=X)  # Loads the compiled code.
    found, seconds = timed(
        lambda: evade(model, samples, threat, reference=X), clock=time.process_time
    )
    upper, lower = (np.minimum(it, found.budget).sum() for it in (found.cost, found.lower_bound))
    return lower / upper, seconds
