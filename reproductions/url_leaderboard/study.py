"""Chooses settings for each accuracy on the training data, and then proves them on the test set."""

from functools import cache

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedKFold

from stockade import evade
from stockade.defenses import RobustBoostingClassifier

ROBUSTNESS = (0.1, 0.4, 0.8, 1.0)
_FOLDS, _ATTACKED_TO_CHOOSE = 5, 300


def frontier(X, fresh, y, truth, threat, budget, accuracies):
    """A row for each accuracy that cross-validation reaches."""
    folds = list(StratifiedKFold(_FOLDS, shuffle=True, random_state=0).split(X, y))
    attacked = X.iloc[folds[0][1]][y[folds[0][1]]][:_ATTACKED_TO_CHOOSE]

    @cache
    def trained(robustness, fold=None):
        rows = slice(None) if fold is None else folds[fold][0]
        model = RobustBoostingClassifier(threat, budget, robustness=robustness)
        return model.fit(X.iloc[rows], y[rows])

    def threshold_for(robustness, accuracy):
        scores = np.empty(len(y))
        for fold, (_, held) in enumerate(folds):
            scores[held] = trained(robustness, fold).decision_function(X.iloc[held])
        return lowest_threshold(scores, y, accuracy)

    def statuses(model, samples, threshold):
        return evade(model, samples, threat, budget=budget, threshold=threshold).status

    def point(aim):
        # Aim one standard error of the test set's accuracy higher, so as to reach it there too.
        accuracy = aim + np.sqrt(aim * (1 - aim) / len(truth))
        options = [
            (np.mean(statuses(trained(it, 0), attacked, threshold) == "safe"), it, threshold)
            for it in ROBUSTNESS
            if (threshold := threshold_for(it, accuracy)) is not None
        ]
        if options:
            _, robustness, threshold = max(options)
            status = statuses(model := trained(robustness), fresh[truth], threshold)
            yield {
                "aim": aim,
                "robustness": robustness,
                "threshold": threshold,
                "accuracy": np.mean((model.decision_function(fresh) > threshold) == truth),
                "proven": np.mean(status == "safe"),
                "not evaded": np.isin(status, ("safe", "unknown")).mean(),
            }

    return pd.DataFrame([row for aim in accuracies for row in point(aim)])


def lowest_threshold(scores, is_malicious, accuracy):
    """The lowest threshold with this accuracy, halfway between two scores; None if none has it."""
    distinct, places = np.unique(scores, return_inverse=True)
    right = is_malicious.sum() + np.cumsum(np.bincount(places, np.where(is_malicious, -1, 1)))
    reached = np.flatnonzero(right[:-1] >= accuracy * len(scores))
    return float(distinct[reached[0] : reached[0] + 2].mean()) if len(reached) else None
