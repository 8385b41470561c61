"""Passages, which withstand padding: alone, and beside bounded weights in an `AnyOf`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import filterfalse
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from stockade._util.arrays import Floats
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.hardening.candidate import Candidate, CrossValidated, trainer
from stockade.hardening.candidates.bounded_weights import NAME, suits_passages, tune_bounds
from stockade.hardening.candidates.inputs import CandidateInputs
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.fold_attacks import Resistance
from stockade.hardening.outcome import Trial
from stockade.hardening.search import CandidateSearch
from stockade.hardening.statistics import Predictions
from stockade.models.any_of import any_of_fitted, shared_thresholds
from stockade.models.passage.estimator import PassageClassifier
from stockade.models.passage.sequences import WordSequences
from stockade.threat.limits import exceeds


class _Shares(NamedTuple):
    """Each member's share of the false positives. With 0 it stays out.

    Plain logistic regression withstands nothing, but wins back clean detection.
    """

    passage: float
    bounded: float
    plain: float = 0.0


# Each bound on the weights gets the first of these that keeps the loss within the limit.
_SHARES = (
    _Shares(0.5, 0.5),
    _Shares(0.4, 0.6),
    _Shares(0.4, 0.3, 0.3),
    _Shares(0.3, 0.7),
    _Shares(0.3, 0.3, 0.4),
    _Shares(0.2, 0.3, 0.5),
    _Shares(0.15, 0.85),
    _Shares(0.15, 0.25, 0.6),
    _Shares(0, 1),
)
# The best bound then gets these too.
_FOR_THE_BEST = (_Shares(0.6, 0.4), *_SHARES[:4], _Shares(0, 1))
# And these, where bounds make the words no harder than they were.
_MOSTLY_PLAIN = (_Shares(0.3, 0.1, 0.6), _Shares(0.15, 0.05, 0.8))


def try_passages(search: CandidateSearch, inputs: CandidateInputs) -> None:
    if not suits_passages(search, inputs):
        return
    partners, tried = _Partners(search, inputs.feature_set), []

    def attempt(candidate: Candidate) -> Trial:
        bounded = search.validation.run(candidate)
        excess = cache(partial(partners.excess_loss, bounded))
        shares = next(filterfalse(excess, _SHARES), None) or min(_SHARES, key=excess)
        tried.append((partners.try_with(bounded, shares), bounded, shares))
        return tried[-1][0]

    tune_bounds(search, inputs.feature_set, NAME, attempt)
    if good := [it for it in tried if search.qualifies(it[0])]:
        trial, best, taken = max(good, key=lambda it: search.merit(it[0]))
        is_softer = trial.hardness < search.baseline_hardness(range(search.folds.opening))
        for shares in (*_FOR_THE_BEST, *_MOSTLY_PLAIN * is_softer):
            if shares != taken and not partners.excess_loss(best, shares):
                partners.try_with(best, shares)


class _Partners:
    """The passage model and a plain one: each tried alone, and then beside bounded weights.

    The members' out-of-fold scores are combined, so nothing is trained again.
    """

    def __init__(self, search: CandidateSearch, words: FeatureSet) -> None:
        self._search, self._steps = search, words.folds[0].steps
        self._texts = _without_steps(words, words.folds[0].all_samples)
        self._passages = _passages(search, words)
        self._plain = search.validation.best_logistic(words)
        self._survives_padding = search.attacker.padding_proofs(self._passages)
        search.try_trained(self._passages)
        named = replace(self._plain.candidate, defence="normaliser")
        search.try_trained(replace(self._plain, candidate=named))

    def excess_loss(self, bounded: CrossValidated, shares: _Shares) -> float:
        """By how much their expected loss is over the limit, if at all."""
        model = self._any_of(bounded, shares)[0] if shares.passage else bounded
        (loss, margin), limit = self._search.expected_loss(model), self._search.options.max_loss
        return loss.value + margin - limit if exceeds(loss.value + margin, limit) else 0.0

    def try_with(self, bounded: CrossValidated, shares: _Shares) -> Trial:
        """Add them to the search. An evasion must pass them all, so each member's proofs hold."""
        if not shares.passage:
            return self._search.try_trained(bounded)
        model, thresholds = self._any_of(bounded, shares)
        return self._search.try_trained(
            model, partial(self._resistance, bounded, thresholds, model)
        )

    def _resistance(
        self, bounded: CrossValidated, thresholds: Floats, model: CrossValidated, folds: range
    ) -> Resistance:
        search, (of_passages, of_bounded, *of_plain) = self._search, thresholds
        found = search.resistance(replace(bounded, threshold=of_bounded), folds)
        bounds, targets = found.bounds, search.folds.targets_in(folds)
        if of_plain and len(bounds) and bounds.mean() < search.baseline_hardness(folds):
            plain = replace(self._plain, threshold=of_plain[0])
            bounds = np.maximum(bounds, search.resistance(plain, folds).bounds)
        assert found.padded is not None
        rows = search.folds.attacked[targets]
        is_flagged = self._passages.predictions.scores[rows] > of_passages
        # To search for evasions of all at once is dear, and would decide nothing.
        costs = np.where(model.predictions.flagged[rows], search.options.budget, 0.0)
        return Resistance(
            bounds, costs, found.padded | (self._survives_padding[targets] & is_flagged)
        )

    def _any_of(self, bounded: CrossValidated, shares: _Shares) -> tuple[CrossValidated, Floats]:
        """The members together, and the threshold of each."""
        search, taken = self._search, list(filter(None, shares))
        members = (self._passages, bounded, self._plain)[: len(taken)]
        predictions, thresholds = _joined(search, [it.predictions for it in members], taken)

        def any_of(passages: Any, *of_words: Any) -> Any:
            of_texts = (pipeline_of(self._steps, it) for it in of_words)
            return any_of_fitted([passages, *of_texts], thresholds, search.malicious)

        def fit(fold: FoldFeatures) -> Any:
            each = (member.candidate for member in members)
            return any_of(*(it.fit(replace(it.feature_set.whole, rows=fold.rows)) for it in each))

        named = {f"{name} share": it for name, it in shares._asdict().items() if it}
        return CrossValidated(
            Candidate(
                f"passages and {NAME}", {**bounded.candidate.settings, **named}, self._texts, fit
            ),
            list(map(any_of, *(it.classifiers for it in members))),
            predictions,
            threshold=0.0,
            detection=search.validation.detection_of(predictions),
            on_half=lambda: _joined(search, [it.on_half() for it in members], taken)[0],
        ), thresholds


def _joined(
    search: CandidateSearch, members: Sequence[Predictions], shares: Sequence[float]
) -> tuple[Predictions, Floats]:
    """What an `AnyOf` of these members predicts, and its thresholds."""
    scores = np.column_stack([it.scores for it in members])
    benign = ~search.folds.is_malicious
    thresholds = shared_thresholds(
        scores[benign], search.validation.fpr, shares, search.folds.weights[benign]
    )
    excess = (scores - thresholds).max(axis=1)
    return Predictions(excess, excess > 0), thresholds


def _passages(search: CandidateSearch, words: FeatureSet) -> CrossValidated:
    """The passage model, on texts that are cut into words once. Its bound matters little."""
    vectorizer = clone(words.folds[0].steps[0])
    cut = _without_steps(words, WordSequences.of(words.folds[0].all_samples, vectorizer))
    model = PassageClassifier(
        vectorizer=vectorizer, malicious=search.malicious, random_state=search.options.seed
    )
    return search.validation.run(Candidate("passages", {"bound": model.bound}, cut, trainer(model)))


def _without_steps(words: FeatureSet, texts: Any) -> FeatureSet:
    """The same folds and cleaning, for a classifier that takes the texts themselves."""
    return words.mapped(lambda fold: replace(fold, steps=(), all_features=texts, reach=None))
