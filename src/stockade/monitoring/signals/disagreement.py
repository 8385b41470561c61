"""The hidden model's disagreement: it flags a sample that the public model accepts."""

from typing import Any, Self

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade.detectors.detector import Detector, ScoringError
from stockade.detectors.pipeline.feature_names import feature_names
from stockade.detectors.pipeline.parts import transformed
from stockade.monitoring.encoding import fitted_encoder
from stockade.monitoring.moments import Moments
from stockade.monitoring.reference import Reference, ScoredBatch
from stockade.monitoring.signals.base import CleanRate, SignalWithFeatures, Trials
from stockade.monitoring.watched_model import HiddenParts, WatchedModel, hidden_parts
from stockade.samples.containers import are_texts, is_frame, is_numeric, take_rows
from stockade.samples.foreign import as_pandas


class Disagreement(SignalWithFeatures):
    """For a model with a `HiddenFeatureClassifier`."""

    name = "hidden model's disagreement"
    meaning = "were flagged by the model's hidden part"

    def __init__(self, model: WatchedModel, parts: HiddenParts) -> None:
        self._parts, hidden = parts, parts.hiding.hidden_estimator_
        label = hidden.classes_[int(model.detector().sign > 0)]
        self._hidden = Detector(hidden, label, 0.0 if hasattr(hidden, "decision_function") else 0.5)
        self._encoders: tuple[Any, ...] = ()

    @classmethod
    def of(cls, reference: Reference) -> Self | None:
        if (parts := hidden_parts(reference.model.model)) is None:
            return None
        signal = cls(reference.model, parts)
        batch = ScoredBatch(reference.samples, reference.scores, reference.flagged, {}, None)
        features = transformed(parts.steps, batch.samples, batch.features)
        if are_texts(features) or (is_frame(features) and not is_numeric(features)):
            signal._encoders = (fitted_encoder(features),)
        signal.rate = CleanRate(len(batch.accepted), [int(signal.observe(batch).grades.sum())])
        signal.moments = Moments.of(signal.features(batch, batch.accepted))
        return signal

    @classmethod
    def carried_by(cls, model: WatchedModel) -> Self | None:
        """From the figures that `carry` stored in the model, if it did."""
        parts = hidden_parts(model.model)
        if not (parts and (stored := getattr(parts.hiding, "reference_", None))):
            return None
        signal = cls(model, parts)
        signal.rate = CleanRate(stored["accepted"], [stored["signals"]])
        signal.moments = Moments(stored["accepted"], stored["means"], stored["deviations"])
        return signal

    def carry(self) -> None:
        self._parts.hiding.reference_ = {
            "accepted": self.rate.trials,
            "signals": self.rate.signals[0],
            "means": self.moments.means,
            "deviations": self.moments.deviations,
        }

    def observe(self, batch: ScoredBatch, memory: Any = None) -> Trials:
        if not len(rows := batch.accepted):
            return Trials.of(rows, rows, np.empty(0))
        scores, flagged = self._ask_hidden(self._transformed(batch, rows))
        return Trials.of(rows, flagged, scores, is_telling=True)

    def features(self, batch: ScoredBatch, rows: Ints) -> Any:
        features = transformed(self._encoders, self._transformed(batch, rows))
        if sparse.issparse(features):
            return features
        return np.nan_to_num(np.asarray(features, float), posinf=0, neginf=0)

    def feature_names(self) -> list[str] | None:
        steps = *self._parts.steps, *self._encoders
        return feature_names(steps, getattr(self._parts.hiding, "feature_names_in_", None))

    def _transformed(self, batch: ScoredBatch, rows: Ints) -> Any:
        return take_rows(transformed(self._parts.steps, batch.samples, batch.features), rows)

    def _ask_hidden(self, features: Any) -> tuple[Floats, Bools]:
        """Its scores and verdicts. A gap that it cannot take is a signal, and not an error."""
        try:
            return self._hidden.judge(features)
        except ScoringError:
            if sparse.issparse(features):
                raise
        gaps = pd.DataFrame(as_pandas(features)).replace([np.inf, -np.inf], np.nan).isna()
        whole = np.flatnonzero(~gaps.any(axis=1))
        scores = np.full(len(gaps), self._hidden.threshold + 1)
        if len(whole):
            scores[whole] = self._hidden.judge(take_rows(features, whole))[0]
        return scores, scores > self._hidden.threshold
