"""Trains plain models, with thresholds that the test data had no part in."""

from dataclasses import dataclass
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from stockade import parallel, progress
from stockade.arrays import Bools, Floats, Ints
from stockade.data.dataset import Dataset
from stockade.data.splits import copy_groups, folds
from stockade.detectors.detector import Detector
from stockade.errors import InputError
from stockade.evaluation.metrics import USUAL_FPR, threshold_at
from stockade.models.recipes import RECIPES, featuriser

# A sample with so many copies, and such a share of the data, is sure to come again.
_COMMON_COPIES, _COMMON_SHARE = 10, 0.01


@dataclass(frozen=True)
class Trained:
    """A pipeline that takes raw samples, and its threshold for 1% false positives.

    `seconds` is how long the last fit took, on ready features.
    """

    name: str
    model: Pipeline
    threshold: float
    seconds: float


def train(data: Dataset, names: list[str], seed: int) -> list[Trained]:
    """The models share one featuriser. It never sees a label, so the folds can share it too."""
    transformer = featuriser(data.samples, data.text_columns)
    with progress.task("Making features"):
        try:
            features = transformer.fit_transform(data.samples)
        except ValueError as error:
            raise InputError(f"cannot make features from the data: {error}") from error
    labels, splits = data.is_malicious, folds(data.samples, data.is_malicious, seed)
    groups = copy_groups(data.samples)
    trained, shared = [], parallel.Shared((features, labels))
    with progress.task("Training", len(names) * (len(splits) + 1)) as advance:
        for name in names:
            classifier, scores = RECIPES[name](features, seed), np.empty(len(labels))
            tasks = [(classifier, *fold) for fold in splits]
            for held, held_scores in parallel.each(_held_out, shared, tasks):
                scores[held] = held_scores
                advance(1)
            start = perf_counter()
            model = Pipeline([("features", transformer), (name, classifier.fit(features, labels))])
            seconds = perf_counter() - start
            fitted = Detector(classifier).judge(features)[0]
            threshold = threshold_from_folds(scores, fitted, labels, groups, USUAL_FPR)
            trained.append(Trained(name, model, threshold, seconds))
            advance(1)
    return trained


def threshold_from_folds(
    out_of_fold: Floats, fitted: Floats, is_malicious: Bools, groups: Ints, fpr: float
) -> float:
    """A threshold from the training samples' scores: the folds', and the final model's.

    The folds set it. But in a table of a few flags, a fold that lacks a common row scores on
    another scale than the final model. So that model speaks for such rows, and must keep to `fpr`
    at least on the samples that it was trained on.
    """
    is_common = np.bincount(groups)[groups] >= max(_COMMON_COPIES, _COMMON_SHARE * len(groups))
    expected = np.where(is_common, fitted, out_of_fold)
    return max(threshold_at(scores[~is_malicious], fpr) for scores in (expected, fitted))


def _held_out(data: tuple[Any, Bools], task: tuple[Any, Ints, Ints]) -> tuple[Ints, Floats]:
    (features, labels), (template, seen, held) = data, task
    classifier = clone(template).fit(features[seen], labels[seen])
    return held, Detector(classifier).judge(features[held])[0]
