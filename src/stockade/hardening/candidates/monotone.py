"""Monotone constraints: trees whose score no move in a one-way column can lower."""

from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from stockade.defenses.monotone import can_be_monotone, constrain
from stockade.hardening.candidate import Candidate
from stockade.hardening.candidates.inputs import TrainableModel
from stockade.hardening.candidates.retraining import ON_EVASIONS_TOO, with_retraining
from stockade.hardening.feature_sets import FoldFeatures
from stockade.hardening.search import CandidateSearch

_NAME = "monotone constraints"


def try_constraints(search: CandidateSearch, base: TrainableModel | None) -> None:
    if base is None or not can_be_monotone(base.classifier):
        return
    reach = base.feature_set.folds[0].reach
    if reach is None or not reach.is_one_way.any():
        return
    fit = partial(_fit_constrained, base.classifier, search.malicious)
    search.try_candidate(Candidate(_NAME, base.settings, base.feature_set, fit))
    if reach.is_two_way.any():
        settings = base.settings | {"training": ON_EVASIONS_TOO}
        retrained = with_retraining(search, fit)
        search.try_candidate(Candidate(_NAME, settings, base.feature_set, retrained, is_dear=True))


def _fit_constrained(template: Any, malicious: Any, fold: FoldFeatures) -> Any:
    classifier = clone(template)
    if fold.reach is not None:
        constrain(classifier, fold.reach, malicious == np.unique(fold.labels)[1])
    return fold.train(classifier)
