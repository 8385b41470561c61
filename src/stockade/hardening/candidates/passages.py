"""Passages, which withstand padding: alone, and beside bounded weights in an `AnyOf`."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone

from stockade._util.arrays import Floats
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.evaluation.metrics import threshold_at
from stockade.hardening.candidates.bounded_weights import NAME, suits_passages, tune_bounds
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.fold_attacks import Resistance
from stockade.hardening.outcome import Trial
from stockade.hardening.search import Candidate, CandidateSearch, CrossValidated, trainer
from stockade.hardening.statistics import Predictions
from stockade.models.any_of import any_of_fitted, shared_thresholds
from stockade.models.passage.estimator import PassageClassifier
from stockade.models.passage.sequences import WordSequences
from stockade.threat.limits import exceeds

_BOUNDS = (0.6, 0.3, 0.15)
# The passage model's shares of the false positives. Each bound on the weights gets the first that
# keeps the loss within the limit, and the best bound then gets the others too.
_SHARES, _FOR_THE_BEST = (0.5, 0.4, 0.3, 0.15, 0.0), (0.6, 0.5, 0.4, 0.3, 0.0)


def try_passages(search: CandidateSearch, inputs: CandidateInputs) -> None:
    if not suits_passages(search, inputs):
        return
    partner, tried = _Partner(search, inputs.feature_set), []

    def attempt(candidate: Candidate) -> Trial:
        bounded = search.cross_validate(candidate)
        share = min(_SHARES, key=lambda it: partner.excess_loss(bounded, it))
        tried.append((partner.try_with(bounded, share), bounded, share))
        return tried[-1][0]

    tune_bounds(search, inputs.feature_set, NAME, attempt)
    if good := [it for it in tried if search.qualifies(it[0])]:
        _, best, taken = max(good, key=lambda it: search.merit(it[0]))
        for share in _FOR_THE_BEST:
            if share != taken and not partner.excess_loss(best, share):
                partner.try_with(best, share)


class _Partner:
    """The best passage model, tried alone, and then beside models of the same `words`.

    It takes a `share` of the false positives, and with 0 it stays out. The members' out-of-fold
    scores are combined, so nothing is trained again.
    """

    def __init__(self, search: CandidateSearch, words: FeatureSet) -> None:
        self._search, self._steps = search, words.folds[0].steps
        self._texts = _without_steps(words, words.folds[0].all_samples)
        self._passages = _best_passages(search, words)
        self._alone = search.resistance(self._passages)
        search.try_trained(self._passages, self._alone)

    def excess_loss(self, other: CrossValidated, share: float) -> float:
        """By how much their expected loss is over the limit, if at all."""
        model = self._any_of(other, share)[0] if share else other
        (loss, margin), limit = self._search.expected_loss(model), self._search.options.max_loss
        return loss.value + margin - limit if exceeds(loss.value + margin, limit) else 0.0

    def try_with(self, other: CrossValidated, share: float) -> Trial:
        """Add them to the search. An evasion must pass both, so each member's proofs hold."""
        search = self._search
        if not share:
            return search.try_trained(other)
        model, (of_passages, of_other) = self._any_of(other, share)
        found, rows = search.resistance(replace(other, threshold=of_other)), search.folds.attacked
        assert found.padded is not None
        assert self._alone.padded is not None
        by_passages = self._alone.padded & (self._passages.predictions.scores[rows] > of_passages)
        # To search for evasions of both at once is dear, and would decide nothing.
        costs = np.where(model.predictions.flagged[rows], search.options.budget, 0.0)
        return search.try_trained(
            model, Resistance(found.bounds, costs, found.padded | by_passages)
        )

    def _any_of(self, other: CrossValidated, share: float) -> tuple[CrossValidated, Floats]:
        """Both together, and the threshold of each."""
        search, members = self._search, (self._passages, other)
        predictions, thresholds = _joined(search, [it.predictions for it in members], share)

        def any_of(passages: Any, of_words: Any) -> Any:
            of_texts = pipeline_of(self._steps, of_words)
            return any_of_fitted([passages, of_texts], thresholds, search.malicious)

        def fit(fold: FoldFeatures) -> Any:
            each = (member.candidate for member in members)
            return any_of(*(it.fit(replace(it.feature_set.whole, rows=fold.rows)) for it in each))

        own = {"passage bound": self._passages.candidate.settings["bound"], "passage share": share}
        settings = {**other.candidate.settings, **own}
        return CrossValidated(
            Candidate(f"passages and {other.candidate.defence}", settings, self._texts, fit),
            list(map(any_of, self._passages.classifiers, other.classifiers)),
            predictions,
            threshold=0.0,
            detection=search.detection_of(predictions),
            on_half=lambda: _joined(search, [it.on_half() for it in members], share)[0],
        ), thresholds


def _joined(
    search: CandidateSearch, members: Sequence[Predictions], share: float
) -> tuple[Predictions, Floats]:
    """What an `AnyOf` predicts whose first member has this `share`, and its thresholds."""
    scores = np.column_stack([it.scores for it in members])
    benign = scores[~search.folds.is_malicious]
    thresholds = shared_thresholds(benign, search.fpr, [share, 1 - share])
    excess = (scores - thresholds).max(axis=1)
    return Predictions(excess, excess > 0), thresholds


def _best_passages(search: CandidateSearch, words: FeatureSet) -> CrossValidated:
    """The passage model that detects most, over the shares of the false positives it may get."""
    vectorizer = clone(words.folds[0].steps[0])
    cut = _without_steps(words, WordSequences.of(words.folds[0].all_samples, vectorizer))
    template = PassageClassifier(
        vectorizer=vectorizer, malicious=search.malicious, random_state=search.options.seed
    )

    def detection(model: CrossValidated) -> float:
        scores, is_malicious = model.predictions.scores, search.folds.is_malicious
        rates = search.fpr * np.array([*_FOR_THE_BEST[:-1], 1])
        thresholds = [threshold_at(scores[~is_malicious], rate) for rate in rates]
        return float((scores[is_malicious, None] > thresholds).mean())

    candidates = (
        Candidate("passages", {"bound": it}, cut, trainer(template, bound=it)) for it in _BOUNDS
    )
    return max(map(search.cross_validate, candidates), key=detection)


def _without_steps(words: FeatureSet, texts: Any) -> FeatureSet:
    """The same folds and cleaning, for a classifier that takes the texts themselves."""
    return words.mapped(lambda fold: replace(fold, steps=(), all_features=texts, reach=None))
