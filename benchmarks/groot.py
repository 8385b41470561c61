"""Robust boosting beside GROOT's forests at equal clean accuracy, and timed beside LightGBM."""

import time
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

from benchmarks import url_task
from benchmarks.common import GROOT_PYTHON, halves, in_peer, print_table, timed
from reproductions.url_leaderboard.study import lowest_threshold
from stockade import evade
from stockade.defenses import RobustBoostingClassifier
from stockade.detectors.forest import Forest, InputConversion, Tree
from stockade.detectors.libraries.own_trees import TreeSum

ATTACKED = 200
TREES, DEPTH = 100, 10
# GROOT trains against a box, and not a shared budget. Its radius is each of these shares of ours.
RADII = (0.03, 0.1, 0.25, 0.5, 1)
ROBUSTNESS = (0.1, 0.4, 0.8, 1)
POINTS_UNDER_LIGHTGBM = (2, 4)


class GrootForest(TreeSum):
    """GROOT's trees, in a form that the tree solver reads. The score is their mean vote."""

    def __init__(self, arrays):
        self.arrays, self.classes_, self.categories_ = arrays, np.array([False, True]), {}

    def fit(self, X, y, sample_weight=None):
        raise TypeError("GROOT is trained in its own environment")

    def _log_odds(self, X):
        (nodes, roots), X = self._forest().nodes, np.asarray(X)
        at, rows = np.tile(roots, (len(X), 1)), np.arange(len(X))[:, None]
        for _ in range(DEPTH):
            goes_left = X[rows, nodes.feature[at]] <= nodes.threshold[at]
            at = np.where(
                nodes.left[at] < 0, at, np.where(goes_left, nodes.left[at], nodes.right[at])
            )
        return nodes.value[at].sum(axis=1)

    def _forest(self):
        trees = [
            Tree(*it[:3].astype(int), it[3], np.zeros(it.shape[1], bool), it[4] / len(self.arrays))
            for it in self.arrays
        ]
        return Forest(trees, 0.0, True, InputConversion())

    def _check_intact(self):
        """It is never loaded from a file."""


def main():
    def parts(*files, **options):
        seen, held_out = halves(*files, **options)
        return seen.samples, held_out.samples, seen.is_malicious, held_out.is_malicious

    tables = {
        "URL": (url_task.split(), "l2", url_task.BUDGET),
        "Spambase": (parts("spambase.data"), "l1", 0.05),
        "Phishing": (parts("phishing-websites.arff", malicious="-1"), "l2", 0.5),
        "Hidost, 114 counts": (parts("hidost-path-counts-114.csv.gz"), "l2", 0.5),
    }
    found = {name: compare(*it[0], *it[1:]) for name, it in tables.items()}
    header = ["Accuracy", "Ours, certified", "GROOT, certified", "GROOT, not evaded"]
    print_table(["Data", *header], [[name, *it] for name in found for it in found[name][0]])
    print()
    header = ["CPU seconds to train", "LightGBM", "Ours", "Times LightGBM", "GROOT"]
    print_table(header, [[name, *found[name][1]] for name in found])


def compare(X, fresh, y, truth, norm, budget):
    """Both face the URL task's kind of attacker, for whom it costs 1 to cross a column's range."""
    X, fresh = np.asarray(X, float), np.asarray(fresh, float)
    y, truth = np.asarray(y, bool), np.asarray(truth, bool)
    whole = pd.DataFrame(np.vstack([X, fresh]))
    threat = replace(url_task.threat(whole), norm=norm)
    radii = np.outer(RADII, np.ptp(whole.to_numpy(), axis=0)) * budget
    # GROOT knows no whole numbers, so it is told which columns cannot move one step.
    radii[:, (whole % 1 == 0).all() & (radii[-1] < 1)] = 0

    clocked = partial(timed, repeats=3, clock=time.process_time)
    plain, plain_seconds = clocked(lambda: LGBMClassifier(verbose=-1, n_jobs=1).fit(X, y))
    _, seconds = clocked(lambda: RobustBoostingClassifier(threat, budget).fit(X, y))
    ours = [RobustBoostingClassifier(threat, budget, robustness=it).fit(X, y) for it in ROBUSTNESS]
    theirs, their_seconds = groot_forests(X, y, fresh, radii)
    attacked = np.random.default_rng(0).permutation(fresh[truth])[:ATTACKED]

    def best(models, accuracy):
        """The most that any model certifies, and keeps, at its lowest threshold this accurate."""
        rates = [(0, 0)]
        for model in models:
            cut = lowest_threshold(model.decision_function(fresh), truth, accuracy)
            if cut is not None:
                status = evade(model, attacked, threat, budget=budget, threshold=cut).status
                rates.append(
                    (np.mean(status == "safe"), np.isin(status, ("safe", "unknown")).mean())
                )
        return [f"{it:.1%}" for it in np.max(rates, axis=0)]

    levels = [plain.score(fresh, truth) - it / 100 for it in POINTS_UNDER_LIGHTGBM]
    rows = [[f"{it:.1%}", best(ours, it)[0], *best(theirs, it)] for it in levels]
    times = plain_seconds, seconds, seconds / plain_seconds, their_seconds
    return rows, [f"{it:.2g}" for it in times]


def groot_forests(X, y, fresh, radii):
    """A forest for each row of radii, and the median seconds that one took."""
    given = {"X": X, "y": y * 1, "fresh": fresh, "radii": radii, "trees": TREES, "depth": DEPTH}
    answer, forests = in_peer(GROOT_PYTHON, "groot_forest.py", **given), []
    for at in range(len(radii)):
        forests.append(GrootForest([answer[f"tree {at} {it}"] for it in range(TREES)]))
        votes = (forests[-1].decision_function(fresh) + 1) / 2
        np.testing.assert_allclose(votes, answer[f"scores {at}"], atol=1e-5)
    return forests, np.median([answer[f"seconds {at}"] for at in range(len(radii))])
