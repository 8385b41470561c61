"""Bounds for a linear model of many classes, from models of two.

A benign class that beats all its rivals beats any mixture of them too. That contest is a linear
model of two classes, which the solvers know behind TF-IDF, behind curves and under rules.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.linear_model import LogisticRegression

from stockade._util.arrays import Floats, Ints, groups
from stockade._util.progress import Advance
from stockade.attacks.checks.witnesses import MISMATCH, witnesses
from stockade.attacks.problem import Problem
from stockade.attacks.runner import run_solvers
from stockade.attacks.verifier import Verifier
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import pipeline_of, transformed
from stockade.detectors.scorers.classes import ClassSplit
from stockade.detectors.views.linear import LinearHead, class_heads, feature_steps
from stockade.detectors.views.threshold_gap import threshold_gap
from stockade.samples.containers import column_names
from stockade.threat.edits import Edits

NAME = "mixtures"
_ROUNDS = 3


def attack(problem: Problem, verifier: Verifier, rows: Ints, advance: Advance) -> Ints:
    """Evade mixtures of rivals, adding each time the one that still wins. Returns the open rows."""
    split, heads = problem.detector.classes, class_heads(problem.detector)
    if not (split and heads):
        return rows
    contests = _Contests(problem, split, heads)
    if (threshold := contests.checked_threshold(rows)) is None:
        verifier.void(MISMATCH)
    elif np.isfinite(threshold):
        bounds = [contests.bounds(it, threshold, rows, verifier) for it in split.benign.tolist()]
        verifier.prove(rows, np.min(bounds, axis=0))
    is_done = verifier.is_exact(rows)
    advance(int(is_done.sum()))
    return rows[~is_done]


class _Contests:
    """A linear model's weights by class, and the models of two classes that they make."""

    def __init__(self, problem: Problem, split: ClassSplit, heads: list[LinearHead]) -> None:
        self._problem, self._split = problem, split
        self._steps = feature_steps(problem.detector)
        self._weights = np.array([it.weights for it in heads])
        self._biases = np.array([it.bias for it in heads])

    def checked_threshold(self, rows: Ints) -> float | None:
        """A lead above which the model flags; None if the weights do not give its answers."""
        problem, seen = self._problem, witnesses(self._problem.loosened, rows)
        own, further = self._scores(Edits.none(rows)), self._scores(seen.edits, is_loose=True)
        scores, sizes = map(np.concatenate, zip(own, further, strict=True))
        gap = threshold_gap(
            problem.detector,
            leads := self._split.lead(scores),
            sizes,
            np.append(problem.scores[rows], seen.scores),
            np.append(problem.flagged[rows], seen.flagged),
            usual_size=own[1].max(),
            is_single=problem.space.table.has_single_precision,
        )
        return None if gap is None else float((leads - gap.least)[: len(rows)].max())

    def bounds(self, benign: int, threshold: float, rows: Ints, verifier: Verifier) -> Floats:
        """What it costs at least to reach this benign class. Each evasion on the way is tried."""
        rivals, bounds = self._split.rivals, np.zeros(len(rows))
        counts, pending = np.zeros((len(rows), len(self._biases))), np.arange(len(rows))
        reached = Edits.none(rows)
        for _ in range(_ROUNDS):
            counts[pending, rivals[self._scores(reached)[0][:, rivals].argmax(axis=1)]] += 1
            mixtures, kinds = np.unique(counts[pending], axis=0, return_inverse=True)
            found = []
            for kind, at in groups(kinds.ravel()):
                shares = mixtures[kind] / mixtures[kind].sum()
                shares[benign], its = -1, pending[at]
                own = self._solved(shares, threshold, rows[its])
                verifier.void(own.doubt)
                bounds[its] = np.maximum(bounds[its], own.lower_bound(rows[its]))
                found.append(own.best(rows[its]))
            reached = Edits.joined(found).changing()
            reached = reached.take(np.flatnonzero(~verifier.submit(reached, NAME)[1]))
            if not len(pending := pd.Index(rows).get_indexer(reached.rows)):
                break
        return bounds

    def _solved(self, shares: Floats, threshold: float, rows: Ints) -> Verifier:
        model = LogisticRegression()
        model.coef_, model.intercept_ = shares[None] @ self._weights, shares[None] @ self._biases
        model.classes_, model.n_features_in_ = np.arange(2), self._weights.shape[1]
        names = column_names(self._features(Edits.none(rows[:1])))
        if names is not None and all(isinstance(it, str) for it in names):
            model.feature_names_in_ = np.array(names, object)
        contest = self._problem.against(
            Detector(pipeline_of(self._steps, model), 1, threshold), rows
        )
        verifier = Verifier(contest)
        if len(contest.flagged_targets):
            run_solvers(contest, verifier, contest.flagged_targets, lambda _: None)
        return verifier

    def _features(self, edits: Edits, is_loose: bool = False) -> Any:
        space = self._problem.space.loosened if is_loose else self._problem.space
        return transformed(self._steps, space.samples(edits))

    def _scores(self, edits: Edits, is_loose: bool = False) -> tuple[Floats, Floats]:
        """Each class's score, and the magnitude of the terms in a lead."""
        if not len(edits):
            return np.empty((0, len(self._biases))), np.empty(0)
        features = self._features(edits, is_loose)
        features = features if sparse.issparse(features) else np.asarray(features, float)
        with np.errstate(all="ignore"):
            sizes = abs(features) @ np.abs(self._weights).T + np.abs(self._biases)
            return features @ self._weights.T + self._biases, 2 * sizes.max(axis=1)
