"""Backward selection from 114 counts to 23 with an RBF SVM, beside scikit-learn's, in CPU time."""

import time

import numpy as np
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.model_selection import StratifiedKFold
from sklearn.svm import SVC

from benchmarks.common import halves, print_table, timed
from benchmarks.kernel import GAMMA, THREAT, C
from stockade.defenses import AdversarialFeatureSelector


def main():
    seen, _ = halves("hidost-path-counts-114.csv.gz")
    drawn = seen.take(np.random.default_rng(0).permutation(len(seen))[:500])
    X, y = drawn.samples.to_numpy(float).clip(0, 100), drawn.is_malicious
    model, shared = SVC(C=C, gamma=GAMMA), {"direction": "backward", "cv": StratifiedKFold(5)}
    secure = {"security_weight": 0.9, "threat": THREAT}
    AdversarialFeatureSelector(model, 113, **secure, **shared).fit(X, y)  # Loads the compiled code.
    ours, theirs = (
        timed(lambda it=it: it.fit(X, y), clock=time.process_time)[1]
        for it in (
            AdversarialFeatureSelector(model, 23, **secure, **shared),
            SequentialFeatureSelector(model, n_features_to_select=23, **shared),
        )
    )
    row = [f"{ours:.0f}", f"{theirs:.0f}", f"{theirs / ours:.2f}"]
    print_table(["Seconds, λ = 0.9", "scikit-learn's", "Times ours"], [row])
