"""Margin density: an ensemble that has learnt the model's verdicts is split on a sample."""

from typing import Any

import numpy as np

from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.models.subspaces import SubspaceEnsemble, in_margin
from stockade.monitoring.encoding import feature_names, fitted_encoder
from stockade.monitoring.signals.base import AcceptedSamples, Signal
from stockade.monitoring.watched_model import WatchedModel
from stockade.samples.containers import take_rows
from stockade.samples.splits import copy_groups


class MarginDensity(Signal):
    """For any model. The ensemble learns from half of the reference."""

    name = "margin density"
    meaning = "the model accepts a sample on which its imitators are split"

    def __init__(self, detector: Detector, samples: Any, seed: int) -> None:
        self._detector, flagged = detector, detector.verdicts(samples)
        if flagged.all() or not flagged.any():
            raise InputError(
                "a model without hidden features is watched by learning its verdicts, so the "
                "reference needs samples that it flags and samples that it accepts"
            )
        self._encoder = fitted_encoder(samples)
        features = self._encoder.transform(samples)
        self._ensemble = SubspaceEnsemble(random_state=seed).fit(features, flagged)

    @classmethod
    def prepare(cls, model: WatchedModel, reference: Any, seed: int) -> tuple[Signal, Any] | None:
        if reference is None:
            return None
        # Copies stay together, or the ensemble would seem surer of new samples than it is.
        groups = copy_groups(reference)
        is_learnt = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % 2 == 0
        if is_learnt.all():
            raise InputError("the reference needs more than one distinct sample")
        learnt, rest = (take_rows(reference, np.flatnonzero(it)) for it in (is_learnt, ~is_learnt))
        return cls(model.detector(), learnt, seed), rest

    def observe(self, samples: Any) -> AcceptedSamples:
        rows = np.flatnonzero(~self._detector.verdicts(samples))
        if not len(rows):
            return AcceptedSamples.none()
        features = self._encoder.transform(take_rows(samples, rows))
        votes = self._ensemble.malicious_votes(features)
        return AcceptedSamples(rows, in_margin(votes), votes, features)

    def feature_names(self) -> list[str] | None:
        return feature_names((self._encoder,), None)
