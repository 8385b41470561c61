"""The training samples cut into folds, and the features of each fold."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.attacks.survey.survey import survey_steps
from stockade.defenses.exposure import reach_through
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.parts import pipeline_of, transformed
from stockade.evaluation.metrics import threshold_at
from stockade.evaluation.training import scored_by
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.options import HardeningOptions
from stockade.models.recipes import featuriser
from stockade.samples.containers import take_rows
from stockade.samples.dataset import Dataset
from stockade.samples.splits import copy_groups, folds_of, folds_of_groups, is_common, units_of
from stockade.samples.weights import checked_weights
from stockade.threat.space import Space

# Every candidate is attacked on the same draw of malicious samples, beside some benign ones.
_ATTACKED, _BENIGN = 500, 200
# The opening folds hold at least so many of them. A group, or a sample with its copies, counts
# once, as it does in a standard error.
_FEWEST_IN_OPENING = 50
# Distinct samples in each class, for a learning curve to mean anything.
_FEWEST_FOR_CURVE = 25
# Distinct samples in all, for folds to tell models apart where each lacks very common ones.
_FEWEST_IF_LOPSIDED = 200


class TrainingFolds:
    """The folds on which every candidate is trained, scored and attacked.

    `classes` are the benign and the malicious label. Limits are inferred from `reference`.

    Attributes
    ----------
    splits
        For each fold, the rows that it trains on and those that it holds out.
    is_scored
        Whether some fold holds out each sample. With times, the earliest only train.
    judged
        For each fold, the rows that it gives scores to. The first also takes those that are not
        scored, only so that every sample has one.
    weights
        What each sample counts for in a figure. It is 0 unless the sample is scored.
    groups, units
        A number for each sample, which its copies share; and one which its group shares too.
    comes_again
        Whether each sample is so common that new traffic will hold it too.
    attacked
        The malicious rows to attack, in the order of the folds that hold them out.
    targets
        For each fold, its places in `attacked`.
    opening
        How many of the first folds give a first look at a candidate.
    drawn_rows, drawn_samples
        Those rows, and then some benign ones: all that an attack sees.
    """

    def __init__(
        self, data: Dataset, reference: Any, classes: tuple[Any, Any], options: HardeningOptions
    ) -> None:
        self.data, self.reference, self._options = data, reference, options
        self.is_malicious, self.classes = data.is_malicious, np.array(classes)
        self.labels = self.classes[data.is_malicious.astype(int)]
        self.splits = folds_of(data, options.seed)
        self.is_scored = scored_by(self.splits, len(data))
        first, *later = (held for _, held in self.splits)
        self.judged = [np.append(first, np.flatnonzero(~self.is_scored)), *later]
        self.weights = checked_weights(data.weights, len(data)) * self.is_scored
        self.groups = copy_groups(data.samples)
        self.units = units_of(data, self.groups)
        self.is_lopsided = data.ceded is not None
        # Where repeating is the nature of the data, a row need not be a large share of it too.
        self.comes_again = is_common(self.groups, 0) if self.is_lopsided else is_common(self.groups)
        order = np.random.default_rng(options.seed).permutation(len(data))
        order = order[self.is_scored[order]]
        drawn = order[data.is_malicious[order]][:_ATTACKED]
        by_fold = [drawn[np.isin(drawn, held)] for _, held in self.splits]
        self.attacked, ends = np.concatenate(by_fold), np.cumsum([len(it) for it in by_fold])
        self.targets = np.split(np.arange(len(drawn)), ends[:-1])
        so_far = [len(np.unique(self.units[self.attacked[:end]])) for end in ends[:-1]]
        self.opening = 1 + int(np.searchsorted(so_far, _FEWEST_IN_OPENING))
        self.drawn_rows = np.append(self.attacked, order[~data.is_malicious[order]][:_BENIGN])
        self.drawn_samples = take_rows(data.samples, self.drawn_rows)

    def __len__(self) -> int:
        return len(self.splits)

    def targets_in(self, folds: range) -> Ints:
        return np.concatenate([self.targets[at] for at in folds])

    def weights_in(self, count: int | None) -> Floats:
        """The `weights`, with 0 for each sample that the first `count` folds do not hold out."""
        return self.weights * scored_by(self.splits[:count], len(self.data))

    def rate_of(self, flagged: Bools, count: int | None = None) -> float:
        """The share of the malicious samples that are flagged, in the first `count` folds."""
        return float(np.average(flagged, weights=self.weights_in(count) * self.is_malicious))

    def threshold_for(self, scores: Floats, fpr: float, count: int) -> float:
        """The threshold that gives this false-positive rate in the first `count` folds."""
        benign = ~self.is_malicious
        return threshold_at(scores[benign], fpr, self.weights_in(count)[benign])

    def mean_of_attacked(self, values: Any) -> float:
        """The mean by weight of a figure for each of the first so many in `attacked`."""
        return float(np.average(values, weights=self.weights[self.attacked[: len(values)]]))

    def default_features(self) -> FeatureSet:
        """Stockade's own features, of the samples as they are."""
        samples = self.data.samples
        return self.shared_features(featuriser(samples, self.data.text_columns), samples)

    def shared_features(self, transformer: Any, samples: Any) -> FeatureSet:
        """Features of the training `samples`, raw or cleaned, made once for all folds.

        No label may bear on what the transformer makes of the sample that has it.
        """
        try:
            features = transformer.fit_transform(samples, self.labels)
        except ValueError as error:
            raise InputError(f"cannot make features from the data: {error}") from error
        whole = self._fold((transformer,), np.arange(len(self.data)), samples, features)
        if (weights := self.data.weights) is not None:
            # The settings of our own models suit weights of about 1, whatever unit the user's have.
            whole = replace(whole, all_weights=weights / weights.mean())
        return self._in_every_fold(whole)

    def features_from(self, transformers: tuple[Any, ...]) -> FeatureSet:
        """Features from these transformers, fitted anew in each fold. Without any, the samples."""

        def fitted(rows: Ints) -> FoldFeatures:
            steps, samples = tuple(map(clone, transformers)), self.data.samples
            pipeline_of(steps, "passthrough").fit(take_rows(samples, rows), self.labels[rows])
            return self._fold(steps, rows, samples, transformed(steps, samples))

        if not transformers:
            return self._in_every_fold(fitted(np.arange(len(self.data))))
        in_folds = [fitted(rows) for rows, _ in self.splits]
        return FeatureSet(in_folds, lambda: fitted(np.arange(len(self.data))))

    def survey(self, feature_set: FeatureSet) -> tuple[PipelineAnalysis, Space]:
        """How the features depend on the columns, and what an attacker may do to those."""
        steps = feature_set.folds[0].steps
        return survey_steps(steps, self.drawn_samples, self._options.threat, self.reference)

    def halves(self) -> list[Ints]:
        """Half of each fold's training rows, for a learning curve."""
        seed = self._options.seed
        return [
            rows[folds_of_groups(self.units[rows], self.is_malicious[rows], 2, seed)[0][0]]
            for rows, _ in self.splits
        ]

    @property
    def can_show_learning_curve(self) -> bool:
        sides = self.is_malicious, ~self.is_malicious
        can_halve = all(
            np.ptp(self.units[rows[it[rows]]]) for rows, _ in self.splits for it in sides
        )
        return (
            can_halve and min(len(np.unique(self.units[it])) for it in sides) >= _FEWEST_FOR_CURVE
        )

    @property
    def has_too_few(self) -> bool:
        """Whether the samples are copies of too few to compare models on."""
        has_enough = self.groups.max() + 1 >= _FEWEST_IF_LOPSIDED and self.can_show_learning_curve
        return self.is_lopsided and not has_enough

    @property
    def classes_overlap(self) -> bool:
        """Whether some sample is found under both labels."""
        return bool(np.isin(self.groups[self.is_malicious], self.groups[~self.is_malicious]).any())

    def _in_every_fold(self, whole: FoldFeatures) -> FeatureSet:
        return FeatureSet([replace(whole, rows=rows) for rows, _ in self.splits], lambda: whole)

    def _fold(
        self, steps: tuple[Any, ...], rows: Ints, samples: Any, features: Any
    ) -> FoldFeatures:
        threat, drawn = self._options.threat, take_rows(samples, self.drawn_rows)
        reach = reach_through(steps, drawn, features, threat, self.reference)
        return FoldFeatures(
            steps, rows, samples, features, self.labels, reach, (), self.data.weights
        )
