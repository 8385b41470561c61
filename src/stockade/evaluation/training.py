"""Trains plain models, with thresholds that the test data had no part in."""

from dataclasses import dataclass
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from stockade._util import parallel, progress
from stockade._util.arrays import Bools, Floats, Ints, marked
from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.evaluation.metrics import USUAL_FPR, threshold_at
from stockade.models.recipes import RECIPES, featuriser
from stockade.models.words import fit_words
from stockade.samples.containers import are_texts
from stockade.samples.dataset import Dataset
from stockade.samples.splits import Sides, copy_groups, folds_of, is_common
from stockade.samples.weights import checked_weights


@dataclass(frozen=True)
class TrainedModel:
    """A pipeline that takes raw samples, and its threshold for 1% false positives.

    `seconds` is how long the last fit took, on ready features.
    """

    name: str
    model: Pipeline
    threshold: float
    seconds: float


def train(data: Dataset, names: list[str], seed: int) -> list[TrainedModel]:
    """Train the named recipes, each with a threshold from cross-validation.

    They share one featuriser. It never sees a label, so the folds can share it too.
    """
    transformer = featuriser(data.samples, data.text_columns)
    with progress.task("Making features"):
        try:
            fit = (
                partial(fit_words, transformer)
                if are_texts(data.samples)
                else transformer.fit_transform
            )
            features = fit(data.samples)
        except ValueError as error:
            raise InputError(f"cannot make features from the data: {error}") from error
    labels, splits = data.is_malicious, folds_of(data, seed)
    groups, is_scored = copy_groups(data.samples), scored_by(splits, len(data))
    trained, shared = [], parallel.Shared((features, labels))
    with progress.task("Training", len(names) * (len(splits) + 1)) as advance:
        for name in names:
            classifier, scores = RECIPES[name](features, seed), np.zeros(len(labels))
            tasks = [(classifier, *fold) for fold in splits]
            for held, held_scores in parallel.each(_score_fold, shared, tasks):
                scores[held] = held_scores
                advance(1)
            start = perf_counter()
            model = Pipeline([("features", transformer), (name, classifier.fit(features, labels))])
            seconds = perf_counter() - start
            fitted = Detector(classifier).judge(features)[0]
            ceded = ceded_benign_scores(data, Detector(model))
            threshold = threshold_from_folds(
                scores, fitted, data, is_scored, groups, USUAL_FPR, ceded
            )
            trained.append(TrainedModel(name, model, threshold, seconds))
            advance(1)
    return trained


def scored_by(splits: list[Sides], count: int) -> Bools:
    """Whether some fold holds out each of so many samples. With times, the earliest only train."""
    return marked(np.concatenate([held for _, held in splits]), count)


def benign_weights(data: Dataset, counts: Bools | bool = True) -> Floats:
    """The weight of each benign sample, or 0 unless it `counts`, and then of those ceded."""
    own = (checked_weights(data.weights, len(data)) * counts)[~data.is_malicious]
    return own if data.ceded is None else np.append(own, benign_weights(data.ceded))


def threshold_from_folds(
    out_of_fold: Floats,
    fitted: Floats,
    data: Dataset,
    is_scored: Bools,
    groups: Ints,
    fpr: float,
    ceded: Floats,
) -> float:
    """A threshold from the training samples' scores: the folds', and the final model's.

    The folds set it. But in a table of a few flags, a fold that lacks a common row scores on
    another scale than the final model. So that model speaks for such rows, and must keep to `fpr`
    at least on the samples that it was trained on. `ceded` are its `ceded_benign_scores`.
    """
    expected = np.where(is_common(groups), fitted, out_of_fold)
    return max(
        threshold_at(
            np.append(scores[~data.is_malicious], ceded), fpr, benign_weights(data, counts)
        )
        for scores, counts in ((expected, is_scored), (fitted, np.ones_like(is_scored)))
    )


def ceded_benign_scores(data: Dataset, detector: Detector) -> Floats:
    """The scores of the benign rows that a lopsided split took from `data`. Usually none."""
    if data.ceded is None:
        return np.empty(0)
    return detector.judge(data.ceded.samples)[0][~data.ceded.is_malicious]


def on_whole_table(data: Dataset, detector: Detector) -> str | None:
    """After a lopsided split, a sentence with the rates that the held-out rows cannot show."""
    if data.ceded is None:
        return None
    flagged = np.append(detector.verdicts(data.samples), detector.verdicts(data.ceded.samples))
    truth = np.append(data.is_malicious, data.ceded.is_malicious)
    weights = np.concatenate([checked_weights(it.weights, len(it)) for it in (data, data.ceded)])
    return (
        f"The held-out rows are not typical of this data: on all the {len(truth):,} samples given "
        f"for training, the model detects {rates_in_words(flagged, truth, weights)}."
    )


def rates_in_words(flagged: Bools, is_malicious: Bools, weights: Floats) -> str:
    """Such as "97.5% with 1.0% false positives"."""
    bad, good = (np.average(flagged, weights=weights * it) for it in (is_malicious, ~is_malicious))
    return f"{bad:.1%} with {good:.1%} false positives"


def _score_fold(data: tuple[Any, Bools], task: tuple[Any, Ints, Ints]) -> tuple[Ints, Floats]:
    (features, labels), (template, seen, held) = data, task
    classifier = clone(template).fit(features[seen], labels[seen])
    return held, Detector(classifier).judge(features[held])[0]
