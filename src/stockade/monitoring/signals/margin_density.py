"""Margin density: an ensemble that has learnt the model's verdicts is split on a sample."""

import warnings
from typing import Any, Self

import numpy as np
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade.detectors.pipeline.feature_names import feature_names
from stockade.models.subspaces import SubspaceEnsemble, in_margin
from stockade.monitoring.clocks import clocks_in
from stockade.monitoring.encoding import fitted_encoder
from stockade.monitoring.moments import Moments
from stockade.monitoring.reference import Reference, ScoredBatch
from stockade.monitoring.signals.base import CleanRate, SignalWithFeatures, Trials
from stockade.monitoring.watched_model import hidden_parts
from stockade.samples.containers import take_rows


class MarginDensity(SignalWithFeatures):
    """For a model without hidden features. The ensemble learns from half of the reference."""

    name = "margin density"
    meaning = "split an ensemble that imitates the model"

    def __init__(self, reference: Reference) -> None:
        rows = np.flatnonzero(reference.in_first_half)
        samples, flagged = take_rows(reference.samples, rows), reference.flagged[rows]
        if flagged.all() or not flagged.any():
            raise InputError(
                "a model without hidden features is watched by learning its verdicts, so the "
                "reference needs more samples that it flags and samples that it accepts"
            )
        self._encoder = fitted_encoder(samples)
        self._ensemble = SubspaceEnsemble(random_state=reference.seed)
        # A rough fit will do, as its clean rate is measured.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            self._ensemble.fit(self._encoder.transform(samples), flagged)
        unseen = self._encoder.transform(take_rows(reference.samples, reference.unseen))
        self._clocks = clocks_in(unseen)
        times = _dense(unseen[:, self._clocks])
        self._earliest, self._latest = times.min(axis=0), times.max(axis=0)
        is_split = in_margin(self._ensemble.malicious_votes(unseen))
        self.rate, self.moments = (
            CleanRate(len(is_split), [int(is_split.sum())]),
            Moments.of(unseen),
        )

    @classmethod
    def of(cls, reference: Reference) -> Self | None:
        return None if hidden_parts(reference.model.model) else cls(reference)

    def observe(self, batch: ScoredBatch, memory: Any) -> Trials:
        rows = batch.accepted
        votes = (
            self._ensemble.malicious_votes(self.features(batch, rows)) if len(rows) else rows / 1
        )
        return Trials.of(rows, in_margin(votes), votes)

    def features(self, batch: ScoredBatch, rows: Ints) -> Any:
        is_whole = len(rows) == len(batch.scores)
        samples = batch.samples if is_whole else take_rows(batch.samples, rows)
        features = self._encoder.transform(samples)
        if len(self._clocks):
            # Time runs on past the reference, until the least weight on it would split the votes.
            features = sparse.lil_array(features) if sparse.issparse(features) else features
            times = _dense(features[:, self._clocks])
            features[:, self._clocks] = times.clip(self._earliest, self._latest)
        return features.tocsr() if sparse.issparse(features) else features

    def feature_names(self) -> list[str] | None:
        return feature_names([self._encoder])


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if sparse.issparse(matrix) else matrix
