"""The hidden model's disagreement: it flags a sample that the public model accepts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from stockade._util.arrays import Bools, Floats
from stockade.detectors.detector import Detector, ScoringError
from stockade.detectors.pipeline.parts import transformed
from stockade.monitoring.encoding import feature_names, fitted_encoder
from stockade.monitoring.signals.base import AcceptedSamples, Signal
from stockade.monitoring.watched_model import HiddenParts, WatchedModel, hidden_parts
from stockade.samples.containers import are_texts, is_frame, is_numeric, take_rows
from stockade.samples.foreign import as_pandas


class Disagreement(Signal):
    """For a model with a `HiddenFeatureClassifier`."""

    name = "hidden model's disagreement"
    meaning = "the model accepts a sample that its hidden part flags"

    def __init__(self, model: WatchedModel, parts: HiddenParts, reference: Any = None) -> None:
        self._parts, hidden = parts, parts.hiding.hidden_estimator_
        self._public = WatchedModel(parts.answering, model.malicious, model.threshold).detector()
        label = hidden.classes_[int(self._public.sign > 0)]
        self._hidden = Detector(hidden, label, 0.0 if hasattr(hidden, "decision_function") else 0.5)
        features = None if reference is None else transformed(parts.steps, reference)
        has_labels = are_texts(features) or (is_frame(features) and not is_numeric(features))
        self._encoders = (fitted_encoder(features),) if has_labels else ()

    @classmethod
    def prepare(cls, model: WatchedModel, reference: Any, seed: int) -> tuple[Signal, Any] | None:
        parts = hidden_parts(model.model)
        return None if parts is None else (cls(model, parts, reference), reference)

    def observe(self, samples: Any) -> AcceptedSamples:
        features = transformed(self._parts.steps, samples)
        rows = np.flatnonzero(~self._public.verdicts(features))
        if not len(rows):
            return AcceptedSamples.none()
        features = take_rows(features, rows)
        scores, flagged = self._ask_hidden(features)
        return AcceptedSamples(rows, flagged, scores, features)

    def as_matrix(self, features: Any) -> Any:
        features = transformed(self._encoders, features)
        if sparse.issparse(features):
            return features
        return np.nan_to_num(np.asarray(features, float), posinf=0, neginf=0)

    def feature_names(self) -> list[str] | None:
        steps = *self._parts.steps, *self._encoders
        return feature_names(steps, getattr(self._parts.hiding, "feature_names_in_", None))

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
