"""How `harden` keeps some columns out of the model's answers."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.hardening.candidates import baseline
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.search import CandidateSearch
from stockade.models.hidden import Columns, HiddenFeatureClassifier, dealt, importance


class Hiding:
    """Every candidate is trained on the `public` front. Plain logistic regression gets the rest."""

    def __init__(self, bench: CandidateSearch, front: FeatureSet, share: float) -> None:
        self._whole = front.whole
        # The features of one column, such as its categories, are hidden together.
        sources = np.unique(bench.sources(front), return_inverse=True)[1]
        if not sources.any():
            raise InputError("there is only one column, so none can be hidden")
        strengths = np.zeros(sources.max() + 1)
        np.maximum.at(strengths, sources, importance(self._whole.features, self._whole.labels))
        is_hidden = np.isin(sources, dealt(len(strengths), share, strengths, bench.goal.seed))
        self.public = front.mapped(partial(_keeping, np.flatnonzero(~is_hidden)))
        self._hidden = front.mapped(partial(_keeping, np.flatnonzero(is_hidden)))
        self._watching = baseline.best_logistic(bench, self._hidden).candidate
        bench.notes.append(
            f"The baseline and every candidate answer from {self.public.width:,} public features; "
            f"{self._hidden.width:,} are hidden. With all of them, the baseline would detect "
            f"{baseline.best_logistic(bench, front).detection:.1%} in cross-validation."
        )

    def around(self, model: Pipeline) -> Pipeline:
        """The same answers, from a model that holds the hidden one too."""
        featuriser, *steps, wrapper = (step for _, step in model.steps)
        stage = self._hidden.whole
        watching = self._watching.fit(stage)
        hiding: Any = HiddenFeatureClassifier(clone(watching), hide=stage.steps[-1].features)
        hiding.estimator_ = pipeline_of(steps, wrapper.estimator_)
        hiding.hidden_estimator_ = pipeline_of(stage.steps[-1:], watching)
        wrapper = clone(wrapper).set_params(estimator=clone(hiding))
        wrapper.estimator_ = hiding
        return pipeline_of([featuriser], wrapper)


def _keeping(columns: Ints, stage: FoldFeatures) -> FoldFeatures:
    kept = Columns(columns).fit(stage.all_features)
    features, reach = kept.transform(stage.all_features), stage.reach and stage.reach.take(columns)
    return replace(stage, steps=(*stage.steps, kept), all_features=features, reach=reach)
