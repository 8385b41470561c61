"""A new kind of pipeline step is one class, and one line in the list."""

import numpy as np
import pytest
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from stockade import evade
from stockade.detectors.pipeline import analysis
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.pipeline.steps import STEP_KINDS
from stockade.detectors.pipeline.steps.base import StepKind
from stockade.models.hidden import Columns
from tests import oracles


class ClockEncoder(TransformerMixin, BaseEstimator):
    """The sine and then the cosine of each column, as for the hour of the day."""

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        return self

    def transform(self, X):
        return np.hstack([np.sin(np.asarray(X)), np.cos(np.asarray(X))])


class Clocks(StepKind):
    classes = (ClockEncoder,)

    def outputs(self, step, inputs, findings):
        return inputs.take(np.tile(np.arange(len(inputs)), 2)).at_least(Dependence.OTHER)


@pytest.mark.parametrize("norm", ["l0", "l1"])
@pytest.mark.parametrize(
    "classifier",
    [LogisticRegression(), GradientBoostingClassifier(n_estimators=8, random_state=0)],
    ids=["linear", "trees"],
)
def test_a_listed_step_gets_exact_proofs(monkeypatch, classifier, norm):
    random = np.random.default_rng(3)
    frame, labels = oracles.random_table(random, rows=80, numbers=4)
    threat = oracles.random_threat(random, frame, norm)
    features = make_column_transformer((ClockEncoder(), ["n0", "n2"]), remainder="passthrough")
    model = make_pipeline(features, StandardScaler(), classifier).fit(frame, labels)
    frame = frame[model.predict(frame) == 1][:8]

    def flags(samples):
        return model.predict(samples) == 1

    truth = oracles.true_costs(flags, frame, threat)
    assert np.isfinite(truth).any()
    assert not evade(model, frame, threat, budget=6).lower_bound.any()

    monkeypatch.setattr(analysis, "STEP_KINDS", [*STEP_KINDS, Clocks()])
    found = evade(model, frame, threat, budget=6)
    oracles.assert_exact(found, truth)
    oracles.assert_real(found, flags, frame, threat)


def test_columns_without_a_list_keeps_them_all():
    step = Columns().fit(np.eye(3))
    assert analysis.PipelineAnalysis([step], 3).feature_map.source.tolist() == [0, 1, 2]
