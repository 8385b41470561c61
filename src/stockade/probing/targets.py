"""What gets probed: a design behind its featuriser, or the user's model."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from stockade._util.arrays import Floats
from stockade._util.errors import InputError
from stockade.detectors.detector import Detector, classes_of, has_many_classes
from stockade.detectors.pipeline.parts import pipeline_of, transformed
from stockade.evaluation.labelling import Labels, judge_labelled
from stockade.hardening.users_model.training_copies import trainable
from stockade.models.designs import DESIGNS, OneClassDetector
from stockade.models.recipes import featuriser
from stockade.models.subspaces import SubspaceEnsemble
from stockade.monitoring.watched_model import hidden_parts
from stockade.probing.attackers import Verdicts
from stockade.probing.environment import LabelledRows
from stockade.samples.containers import are_texts
from stockade.samples.dataset import Dataset
from stockade.samples.foreign import as_pandas
from stockade.samples.weights import checked_weights
from stockade.threat.containers.wrapping import container_of
from stockade.threat.model import ThreatModel

# Every recovery trains a design four times, so a run fits thousands of members.
_MOST_WORDS = 1000
_QUICK_ENSEMBLE = {"n_estimators": 20, "estimator__tol": 0.1}
_WIDE = 20


@dataclass(frozen=True)
class ProbeTarget:
    """A fitted model to probe. `benign` and `malicious` are its own names for the classes."""

    name: str
    model: Any
    benign: Any = False
    malicious: Any = True
    threshold: float | None = None

    @cached_property
    def detector(self) -> Detector:
        return Detector(self.model, self.malicious, self.threshold)

    @property
    def hidden_verdicts(self) -> Verdicts | None:
        """The verdicts of its hidden model, if it has one."""
        if (parts := hidden_parts(self.model)) is None:
            return None
        hidden = Detector(parts.hiding.hidden_estimator_, self.malicious)
        return lambda samples: hidden.verdicts(transformed(parts.steps, samples))

    @property
    def why_not_trainable(self) -> str | None:
        if self.threshold is not None:
            return "the given threshold would not suit a new model's scores; store it in the model"
        if has_many_classes(self.model):
            return "it has many classes, and the new labels would say only benign or malicious"
        try:
            if trainable(self.model) is self.model and hasattr(self.model, "classes_"):
                return None
        except InputError:
            pass
        return "it is frozen or does not say how it was trained; give a scikit-learn classifier"


class _WideOneClass(OneClassDetector):
    """A one-class detector whose boundary is set by held-out samples.

    On wide data the usual boundary encloses little but its own training samples.
    """

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> "_WideOneClass":
        inside = np.flatnonzero(y == (self.around == "malicious"))
        held = inside[3::4]
        rest = np.setdiff1d(np.arange(len(y)), held)
        super().fit(X[rest], y[rest], checked_weights(sample_weight, len(y))[rest])
        depths = self.estimator_.decision_function(X[held]) if len(held) else [0]
        self.edge_ = float(np.quantile(depths, self.nu))
        return self

    def decision_function(self, X: Any) -> Floats:
        return super().decision_function(X) - (self.edge_ if self.enclosed_ else -self.edge_)


def users_target(
    model: Any, name: str, X: Any, labels: Labels, threshold: float | None
) -> tuple[ProbeTarget, list[str]]:
    """The user's model, and any doubts about which of its classes is malicious."""
    detector, _, _, doubts = judge_labelled(model, X, labels, threshold)
    classes = classes_of(model)
    malicious: Any
    if labels.all_but and len(classes or ()) != 2 and detector.sign > 0:
        benign, malicious = labels.benign, labels.all_but
    elif classes:
        benign, malicious = classes if detector.sign > 0 else classes[::-1]
    elif detector.sign == Detector(model, labels.malicious, threshold).sign:
        benign, malicious = labels.benign, labels.malicious
    else:
        benign, malicious = 1, 0
    return ProbeTarget(name, model, benign, malicious, threshold), doubts


def design_target(name: str, scaler: Any, training: LabelledRows, seed: int) -> ProbeTarget:
    """Train the design of this name, behind `scaler`, a fitted `unit_featuriser`."""
    features, classifier = scaler.transform(training.X), DESIGNS[name](seed)
    if isinstance(classifier, OneClassDetector) and features.shape[1] > _WIDE:
        # The usual kernel would be 0 between any two samples.
        gamma = 1 / max(1 / classifier.gamma, _mean_squared_distance(features))
        classifier = _WideOneClass(classifier.around, gamma=gamma)
    for part in (classifier, getattr(classifier, "estimator", None)):
        if isinstance(part, SubspaceEnsemble):
            part.set_params(**_QUICK_ENSEMBLE)
    return ProbeTarget(name, pipeline_of([scaler], classifier.fit(features, training.y)))


def unit_featuriser(samples: Any, text_columns: Collection[str]) -> Any:
    """An unfitted transformer that turns such samples into numbers from 0 to 1."""
    usual = featuriser(samples, text_columns)
    if are_texts(samples):
        return usual.set_params(max_features=_MOST_WORDS)
    if sparse.issparse(samples):
        return usual
    if isinstance(samples, np.ndarray) and samples.dtype.kind in "iuf":
        impute = SimpleImputer(strategy="median", add_indicator=True, keep_empty_features=True)
        return make_pipeline(impute, MinMaxScaler())
    words = [name for name, _, _ in usual.transformers if name.startswith("words")]
    limits = {f"{name}__max_features": _MOST_WORDS for name in words}
    return usual.set_params(numbers__standardscaler=MinMaxScaler(), **limits)


def as_arrays(
    threat: ThreatModel | None, *parts: Dataset
) -> tuple[ThreatModel | None, list[Dataset]]:
    """Frames of numbers as arrays, in which probes are built and scored many times faster."""
    frame = as_pandas(parts[0].samples)
    if not (isinstance(frame, pd.DataFrame) and all(it.kind in "iuf" for it in frame.dtypes)):
        return threat, list(parts)
    if threat and threat.has_rules:  # They speak of the columns by name.
        return threat, list(parts)
    if threat and threat.columns:
        table = container_of(frame)
        rules = {table.position(key): rule for key, rule in threat.columns.items()}
        threat = replace(threat, columns=rules)
    return threat, [
        replace(it, samples=as_pandas(it.samples).to_numpy(float, na_value=np.nan)) for it in parts
    ]


def _mean_squared_distance(features: Any) -> float:
    rows = sparse.csr_array(features, dtype=float)
    return float(2 * ((rows**2).mean(axis=0) - rows.mean(axis=0) ** 2).sum())
