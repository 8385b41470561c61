"""What is suspicious about a sample that the model accepts."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade._util.formatting import quoted_list
from stockade.detectors.detector import Detector, ScoringError
from stockade.detectors.pipeline.parts import dissect, peel, transformed
from stockade.models.hidden import HiddenFeatureClassifier
from stockade.models.recipes import featuriser
from stockade.models.subspaces import SubspaceEnsemble, in_margin
from stockade.samples.containers import is_numeric, take_rows
from stockade.samples.splits import copy_groups
from stockade.threat.containers.containers import container_of


@dataclass(frozen=True)
class Sighting:
    """The `rows` of a batch that the model accepts, their `signals`, and how `suspicious` each is.

    Their `features` are in a form that `Watcher.numbers` takes.
    """

    rows: Ints
    signals: Bools
    suspicious: Floats
    features: Any


class Watcher(Protocol):
    signal: str

    def look(self, samples: Any) -> Sighting: ...

    def numbers(self, features: Any) -> Any:
        """As a matrix."""

    def names(self) -> list[str] | None:
        """Of that matrix's columns."""


def hidden_part(model: Any) -> tuple[tuple[Any, ...], Any, HiddenFeatureClassifier] | None:
    """The model's transformers, what answers behind them, and the hiding classifier in that."""
    outer = peel(model, HiddenFeatureClassifier)
    head = outer.head
    if isinstance(head, FixedThresholdClassifier | TunedThresholdClassifierCV):
        head = getattr(head, "estimator_", head.estimator)
    return (outer.steps, outer.head, head) if isinstance(head, HiddenFeatureClassifier) else None


def detector_for(model: Any, malicious: Any, threshold: float | None) -> Detector:
    """A model may record which class is malicious, where the labels do not say."""
    try:
        return Detector(model, malicious, threshold)
    except InputError:
        anatomy = dissect(model)
        cutoff, named = anatomy.cutoff, getattr(anatomy.head, "malicious", None)
        if malicious is not None or (recorded := cutoff.positive if cutoff else named) is None:
            raise
        return Detector(model, recorded, threshold)


def aligned(X: Any, columns: Any) -> Any:
    """Named columns are found by name, in whatever order they come."""
    if columns is None or not isinstance(X, pd.DataFrame):
        return X
    if len(X.columns) == len(columns) and (X.columns == columns).all():
        return X
    if missing := [name for name in columns if name not in X.columns]:
        raise InputError(f"the samples lack the columns {quoted_list(missing)}")
    return X[list(columns)]


class Disagreement:
    """The signal is that the hidden model flags the sample."""

    signal = "hidden model's disagreement"

    def __init__(self, model: Any, reference: Any, malicious: Any, threshold: float | None) -> None:
        parts = hidden_part(model)
        assert parts is not None
        self._steps, answering, self.hiding = parts
        self._public = detector_for(answering, malicious, threshold)
        hidden = self.hiding.hidden_estimator_
        label = hidden.classes_[int(self._public.sign > 0)]
        usual = 0.0 if hasattr(hidden, "decision_function") else 0.5
        self._hidden = Detector(hidden, label, usual)
        self._encoder = None
        features = None if reference is None else transformed(self._steps, reference)
        if isinstance(features, pd.DataFrame) and not is_numeric(features):
            self._encoder = _fitted_featuriser(features)

    def look(self, samples: Any) -> Sighting:
        features = transformed(self._steps, samples)
        rows = np.flatnonzero(~self._public.verdicts(features))
        if not len(rows):
            return Sighting(rows, np.empty(0, bool), np.empty(0), features)
        features = take_rows(features, rows)
        scores, flagged = self._hidden_answers(features)
        return Sighting(rows, flagged, scores, features)

    def _hidden_answers(self, features: Any) -> tuple[Floats, Bools]:
        """A gap that the hidden model cannot take is a signal, and must not stop the watch."""
        try:
            return self._hidden.judge(features)
        except ScoringError:
            if sparse.issparse(features):
                raise
        has_gap = (
            pd.DataFrame(features).replace([np.inf, -np.inf], np.nan).isna().any(axis=1).to_numpy()
        )
        scores = np.full(len(has_gap), self._hidden.threshold + 1)
        if not has_gap.all():
            scores[~has_gap] = self._hidden.judge(take_rows(features, np.flatnonzero(~has_gap)))[0]
        return scores, scores > self._hidden.threshold

    def numbers(self, features: Any) -> Any:
        return _matrix(self._encoder.transform(features) if self._encoder else features)

    def names(self) -> list[str] | None:
        steps = (*self._steps, self._encoder) if self._encoder else self._steps
        return _names(steps, getattr(self.hiding, "feature_names_in_", None))


class MarginDensity:
    """The signal is that an ensemble, which has learnt the model's verdicts, is split."""

    signal = "margin density"

    def __init__(self, detector: Detector, samples: Any, seed: int) -> None:
        self._detector, flagged = detector, detector.verdicts(samples)
        if flagged.all() or not flagged.any():
            raise InputError(
                "a model without hidden features is watched by learning its verdicts, so the "
                "reference needs samples that it flags and samples that it accepts"
            )
        self._encoder = _fitted_featuriser(samples)
        features = self._encoder.transform(samples)
        self._ensemble = SubspaceEnsemble(random_state=seed).fit(features, flagged)

    def look(self, samples: Any) -> Sighting:
        rows = np.flatnonzero(~self._detector.verdicts(samples))
        if not len(rows):
            return Sighting(rows, np.empty(0, bool), np.empty(0), None)
        features = self._encoder.transform(take_rows(samples, rows))
        votes = self._ensemble.malicious_votes(features)
        return Sighting(rows, in_margin(votes), votes, features)

    def numbers(self, features: Any) -> Any:
        return features

    def names(self) -> list[str] | None:
        return _names((self._encoder,), None)


def halves_of(samples: Any, seed: int) -> tuple[Any, Any]:
    """Copies stay together, or the ensemble would seem surer of new samples than it is."""
    groups = copy_groups(samples)
    is_first = np.random.default_rng(seed).permutation(groups.max() + 1)[groups] % 2 == 0
    if is_first.all():
        raise InputError("the reference needs more than one distinct sample")
    return take_rows(samples, np.flatnonzero(is_first)), take_rows(
        samples, np.flatnonzero(~is_first)
    )


class _Standardiser:
    """For plain numbers, where scikit-learn's checks would take longer than a linear model."""

    def __init__(self, samples: Any) -> None:
        frame = pd.DataFrame(samples).astype(float)
        self._names, self._means = frame.columns, frame.mean().fillna(0).to_numpy()
        deviations = frame.std().to_numpy()
        self._scales = 1 / np.where(deviations > 0, deviations, 1)

    def transform(self, samples: Any) -> Floats:
        numbers = np.asarray(samples, dtype=float) - self._means
        numbers *= self._scales
        numbers[np.isnan(numbers)] = 0
        return np.asarray(numbers)

    def get_feature_names_out(self, _: None) -> Any:
        return self._names


def _fitted_featuriser(samples: Any) -> Any:
    if isinstance(samples, np.ndarray) and samples.dtype.kind in "biuf":
        return _Standardiser(samples)
    if isinstance(samples, pd.DataFrame) and is_numeric(samples):
        return _Standardiser(samples)
    table = container_of(samples)
    texts = [table.name(column) for column in table.texts]
    return featuriser(samples, texts).fit(samples)


def _matrix(features: Any) -> Any:
    return (
        features
        if sparse.issparse(features)
        else np.nan_to_num(np.asarray(features, float), posinf=0, neginf=0)
    )


def _names(steps: tuple[Any, ...], names: Any) -> list[str] | None:
    try:
        for at, step in enumerate(steps):
            names = step.get_feature_names_out(names if at else None)
    except (AttributeError, ValueError):
        return None
    # A column transformer puts its branch's name first.
    return None if names is None else [str(name).split("__", 1)[-1] for name in names]
