"""`harden(hide=...)`: keeps some columns out of the model's answers, for `Monitor` to watch."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from stockade._util.arrays import Ints
from stockade._util.errors import InputError
from stockade.detectors.pipeline.feature_names import feature_names
from stockade.detectors.pipeline.parts import pipeline_of
from stockade.hardening.feature_sets import FeatureSet, FoldFeatures
from stockade.hardening.search import CandidateSearch
from stockade.models.hidden import Columns, HiddenFeatureClassifier, dealt, importance


class FeatureHiding:
    """Splits the features: candidates get the `public` ones, and logistic regression the rest."""

    def __init__(self, search: CandidateSearch, feature_set: FeatureSet, share: float) -> None:
        whole, feature_map = feature_set.whole, search.folds.survey(feature_set)[0].feature_map
        sources = np.arange(int(feature_set.width)) if feature_map is None else feature_map.source
        # The features of one column, such as its categories, are hidden together.
        sources = np.unique(sources, return_inverse=True)[1]
        if not sources.any():
            raise InputError("there is only one column, so none can be hidden")
        strengths = np.zeros(sources.max() + 1)
        np.maximum.at(strengths, sources, importance(whole.features, whole.labels, whole.weights))
        hidden = dealt(len(strengths), share, strengths, search.options.seed)
        if exposed := search.options.exposed:
            names = feature_names(whole.steps) or map(str, range(len(sources)))
            hidden = sources[[it in exposed for it in names]]
        is_hidden = np.isin(sources, hidden)
        self.public = feature_set.mapped(partial(_keeping, np.flatnonzero(~is_hidden)))
        self._hidden = feature_set.mapped(partial(_keeping, np.flatnonzero(is_hidden)))
        self._watching = search.validation.best_logistic(self._hidden).candidate
        search.notes.append(
            f"The baseline and every candidate answer from {self.public.width:,} public features; "
            f"{self._hidden.width:,} are hidden. With all of them, the baseline would detect "
            f"{search.validation.best_logistic(feature_set).detection:.1%} in cross-validation."
        )

    def around(self, model: Pipeline) -> Pipeline:
        """A model that gives the same answers, and holds the hidden one too."""
        fold = self._hidden.whole
        shared = (*fold.cleaning, *fold.steps[:-1])
        *steps, wrapper = (step for _, step in model.steps[len(shared) :])
        watching = self._watching.fit(fold)
        hiding: Any = HiddenFeatureClassifier(clone(watching), hide=fold.steps[-1].features)
        hiding.estimator_ = pipeline_of(steps, wrapper.estimator_)
        hiding.hidden_estimator_ = pipeline_of(fold.steps[-1:], watching)
        wrapper = clone(wrapper).set_params(estimator=clone(hiding))
        wrapper.estimator_ = hiding
        return pipeline_of(shared, wrapper)


def _keeping(columns: Ints, fold: FoldFeatures) -> FoldFeatures:
    return fold.followed_by(Columns(columns), fold.reach and fold.reach.take(columns))
