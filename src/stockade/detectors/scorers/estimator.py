"""Scores and verdicts from a fitted classifier."""

from typing import Any

import numpy as np
from scipy.special import expit, logit

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade.detectors.libraries import library_of
from stockade.detectors.pipeline.parts import FeatureCache, model_parts, transformed, unwrap
from stockade.samples.labels import malicious_label

# Near probabilities of 0 and 1, beyond this margin, any link looks like any other.
_UNSATURATED = 5


class EstimatorScorer:
    """Scores by `decision_function`, or else by probability, turned to rise with malice."""

    guesses_column = False

    def __init__(self, model: Any, classes: list[Any], malicious: Any, own_threshold: bool) -> None:
        try:
            self.malicious = malicious_label(classes, malicious)
        except InputError as error:
            raise InputError(f"the model's classes: {error}") from None
        self._column = classes.index(self.malicious)
        self.sign = 1.0 if self._column == 1 else -1.0
        self._outer = unwrap(model)
        self._cutoff = model_parts(model).cutoff if own_threshold else None
        self._asks_verdicts = own_threshold
        offered = [m for m in ("decision_function", "predict_proba") if hasattr(model, m)]
        self._method = offered[0] if offered else "predict"
        if self._method == "predict" and not own_threshold:
            raise InputError("the model gives only labels, so a threshold cannot be set for it")
        self._units_settled = self._cutoff is None or self._cutoff.method == self._method

    @property
    def gives_probabilities(self) -> bool:
        return self._method == "predict_proba"

    @property
    def threshold(self) -> float:
        """The score at which `predict` changes its answer."""
        cutoff = self._cutoff
        if cutoff is None:
            if self._method == "decision_function":
                return 0.0
            second = library_of(self._outer.head).decision_probability(self._outer.head)
            return second if self.sign > 0 else 1 - second
        ours = cutoff.positive == self.malicious
        if cutoff.method == "decision_function":
            return cutoff.value if ours else -cutoff.value
        probability = cutoff.value if ours else 1 - cutoff.value
        return probability if self.gives_probabilities else float(logit(probability))

    def __call__(
        self, samples: Any, remembered: FeatureCache | None
    ) -> tuple[Floats, Bools | None]:
        features = transformed(self._outer.steps, samples, remembered)
        if not self._units_settled:
            self._settle_units(features)
        scores = self._scores(self._method, features)
        if self._method == "predict":
            return scores, scores > 0
        return scores, self._scores("predict", features) > 0 if self._asks_verdicts else None

    def verdicts(self, samples: Any) -> Bools:
        return self._scores("predict", transformed(self._outer.steps, samples)) > 0

    def _settle_units(self, features: Any) -> None:
        """Keep to margins under a cutoff on probabilities only if they are the log-odds."""
        margins = self._scores("decision_function", features)
        agrees = np.allclose(expit(margins), self._scores("predict_proba", features), atol=1e-6)
        if not (agrees and (np.abs(margins) < _UNSATURATED).any()):
            self._method = "predict_proba"
        self._units_settled = True

    def _scores(self, method: str, features: Any) -> Floats:
        output = np.asarray(getattr(self._outer.head, method)(features))
        if method == "predict":
            return np.asarray(output.ravel() == self.malicious, dtype=float)
        output = output.astype(float).reshape(len(output), -1)
        if output.shape[1] == 2:
            mine, other = output[:, self._column], output[:, 1 - self._column]
            return np.asarray(mine if method == "predict_proba" else mine - other)
        return np.asarray(self.sign * output[:, 0])
