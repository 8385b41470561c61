"""Classifiers that average or count the answers of several members."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, VotingClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import Pipeline

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.pipeline.parts import behaves_as
from stockade.detectors.pipeline.steps.selectors import ChosenFeatures
from stockade.detectors.views.trees import voting_weights
from stockade.models.subspaces import SubspaceEnsemble


@dataclass(frozen=True)
class Committee:
    """To evade it, a sample must evade members whose `weights` add up to at least `needed`.

    An average falls to the threshold only if some member does, so there any one will do.
    `needed` is None where the members' verdicts say nothing certain of the committee's.
    """

    members: list[Detector]
    weights: Floats
    needed: float | None


def committee_of(detector: Detector) -> Committee | None:
    parts, head = detector.parts, detector.parts.head
    fronts: list[tuple[Any, ...]]
    if behaves_as(head, CalibratedClassifierCV):
        members = [_with_one_fold(head, fold) for fold in head.calibrated_classifiers_]
        fronts, counts_votes = [()] * len(members), False
    elif behaves_as(head, VotingClassifier):
        members, fronts, counts_votes = (
            head.estimators_,
            [()] * len(head.estimators_),
            head.voting == "hard",
        )
    elif behaves_as(head, BaggingClassifier):
        members, fronts = (
            head.estimators_,
            [(ChosenFeatures(it),) for it in head.estimators_features_],
        )
        counts_votes = not hasattr(head.estimator_, "predict_proba")
    elif behaves_as(head, SubspaceEnsemble) and not head.randomize:
        members, counts_votes = head.estimators_, True
        fronts = [(ChosenFeatures(it),) for it in head.estimators_features_]
    else:
        return None
    if any(len(getattr(member, "classes_", ())) != 2 for member in members):
        return None

    method, threshold = "predict_proba", 0.5
    if detector.given_threshold is not None or parts.cutoff is not None:
        method = "predict_proba" if detector.gives_probabilities else "decision_function"
        threshold = detector.threshold
    counts_votes &= method == "predict_proba"
    is_plain = parts.calibrator is None and (parts.cutoff is None or parts.cutoff.method == method)

    detectors = []
    for member, front in zip(members, fronts, strict=True):
        malicious = member.classes_[int(detector.sign > 0)]
        if not counts_votes:
            # A hair above the threshold, in single precision too, so that a tie counts as passing.
            above = threshold + 1e-6 * max(abs(threshold), 1)
            member = FixedThresholdClassifier(
                member, threshold=above, pos_label=malicious, response_method=method
            )
        steps = [(str(at), step) for at, step in enumerate((*parts.steps, *front, member))]
        detectors.append(Detector(Pipeline(steps), malicious))
    weights = np.full(len(members), 1 / len(members))
    weights = voting_weights(head) if isinstance(head, VotingClassifier) else weights
    return Committee(
        detectors, weights, (1 - threshold if counts_votes else 0.0) if is_plain else None
    )


def _with_one_fold(model: Any, fold: Any) -> Any:
    single = copy(model)
    single.calibrated_classifiers_ = [fold]
    return single
