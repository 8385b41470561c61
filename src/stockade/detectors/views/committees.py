"""Classifiers that average, count or take the worst of the answers of several members."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.model_selection import FixedThresholdClassifier

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.libraries.scikit_learn import voting_weights
from stockade.detectors.pipeline.parts import behaves_as, flattened, pipeline_of
from stockade.detectors.pipeline.steps.selectors import ChosenFeatures
from stockade.models.any_of import AnyOf
from stockade.models.subspaces import SubspaceEnsemble


@dataclass(frozen=True)
class Committee:
    """Members, of which an evasion must pass some whose `weights` add up to at least `needed`.

    An average falls to the threshold only if some member does, so there any one will do.
    `needed` is None where the members' verdicts say nothing certain of the committee's.
    """

    members: list[Detector]
    weights: Floats
    needed: float | None

    def bound(self, bounds: Floats) -> Floats:
        """For each row of the members' bounds, the least cost at which enough could be evaded."""
        order = np.argsort(bounds, axis=1)
        short = (np.cumsum(self.weights[order], axis=1) < (self.needed or 0.0) - 1e-9).sum(axis=1)
        last = np.minimum(short, len(self.weights) - 1)
        return np.asarray(np.sort(bounds, axis=1)[np.arange(len(bounds)), last])


def committee_of(detector: Detector) -> Committee | None:
    """The members of a vote, a bag, a stack, an `AnyOf` or a calibration over folds, or None."""
    parts, head = detector.parts, detector.parts.head
    if detector.classes:
        return None
    if behaves_as(head, AnyOf):
        return _all_members(detector)
    if behaves_as(head, StackingClassifier):
        return _stacked_members(detector)
    own_steps: list[list[Any]] = []
    if behaves_as(head, CalibratedClassifierCV):
        members = [_with_one_fold(head, fold) for fold in head.calibrated_classifiers_]
        counts_votes = False
    elif behaves_as(head, VotingClassifier):
        members, counts_votes = head.estimators_, head.voting == "hard"
    elif behaves_as(head, BaggingClassifier):
        members = head.estimators_
        own_steps = [[ChosenFeatures(it)] for it in head.estimators_features_]
        counts_votes = not hasattr(head.estimator_, "predict_proba")
    elif behaves_as(head, SubspaceEnsemble) and not head.randomize:
        members, counts_votes = head.estimators_, True
        words = flattened([("words", getattr(head, "vectorizer_", None))])
        by_name = hasattr(members[0], "feature_names_in_")
        own_steps = [[*words, ChosenFeatures(it, by_name)] for it in head.estimators_features_]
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
    for at, member in enumerate(members):
        malicious = member.classes_[int(detector.sign > 0)]
        if not counts_votes:
            member = FixedThresholdClassifier(
                member,
                threshold=_just_above(threshold),
                pos_label=malicious,
                response_method=method,
            )
        steps = (*parts.steps, *(own_steps[at] if own_steps else ()))
        detectors.append(Detector(pipeline_of(steps, member), malicious))
    weights = np.full(len(members), 1 / len(members))
    weights = voting_weights(head) if isinstance(head, VotingClassifier) else weights
    needed = 1 - threshold if counts_votes else 0.0
    return Committee(detectors, weights, needed if is_plain else None)


def _all_members(detector: Detector) -> Committee | None:
    """The members of an `AnyOf`, each with the threshold that the whole model's amounts to."""
    parts, head = detector.parts, detector.parts.head
    if (head.malicious_ == head.classes_[1]) != (detector.sign > 0):
        return None
    is_plain = parts.calibrator is None
    thresholds = head.thresholds_ + (detector.threshold if is_plain else 0.0)
    members = [
        Detector(pipeline_of(parts.steps, member), head.malicious_, _just_above(threshold))
        for member, threshold in zip(head.estimators_, thresholds.tolist(), strict=True)
    ]
    return Committee(members, np.full(len(members), 1 / len(members)), 1.0 if is_plain else None)


def _stacked_members(detector: Detector) -> Committee | None:
    """The members of a stack, whose verdicts say nothing certain of the final estimator's."""
    parts, members = detector.parts, detector.parts.head.estimators_
    if any(len(getattr(member, "classes_", ())) != 2 for member in members):
        return None
    malicious = int(detector.sign > 0)
    detectors = [Detector(pipeline_of(parts.steps, it), it.classes_[malicious]) for it in members]
    return Committee(detectors, np.full(len(members), 1 / len(members)), None)


def _just_above(threshold: float) -> float:
    """A hair above the threshold, in single precision too, so that a tie counts as passing."""
    return threshold + 1e-6 * max(abs(threshold), 1)


def _with_one_fold(model: Any, fold: Any) -> Any:
    single = copy(model)
    single.calibrated_classifiers_ = [fold]
    return single
