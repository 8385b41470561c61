"""A committee's score as a sum of one rising curve of each member's margin."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import BaggingClassifier, StackingClassifier, VotingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier

from stockade._util.arrays import Floats
from stockade.detectors.detector import Detector
from stockade.detectors.libraries import library_of
from stockade.detectors.libraries.scikit_learn import voting_weights
from stockade.detectors.pipeline.parts import behaves_as, pipeline_of, transformed, unwrap
from stockade.detectors.pipeline.steps.selectors import ChosenFeatures
from stockade.detectors.views.linear import feature_steps, linear_head

_PROBABILITY, _DECISION, _VOTE = "predict_proba", "decision_function", "predict"
_TIE = 1e-9

Curve = Callable[[Floats], Floats]


class _UnreadableError(Exception):
    """Some part of the committee is no sum of curves."""


@dataclass(frozen=True)
class Summand:
    """A member, and the `part` of the score that it gives for what its `method` says of class 1.

    The `detector` takes for malicious whichever class raises that part.
    """

    detector: Detector
    method: str
    part: Curve

    @property
    def is_share(self) -> bool:
        """Whether the margin is itself a probability, as that of a random forest is."""
        return self.detector.forest is not None and not self.detector.forest.is_log_odds

    def curve(self, margins: Floats) -> Floats:
        """The part of the score at these margins. It never falls."""
        if self.detector.sign < 0:
            margins = self.is_share - margins
        if self.method == _DECISION or self.is_share:
            return self.part(margins)
        is_huber = getattr(self.detector.parts.head, "loss", "") == "modified_huber"
        return self.part(np.clip((margins + 1) / 2, 0, 1) if is_huber else expit(margins))

    def answers(self, samples: Any) -> Any:
        """What the member itself says of class 1, in its own precision."""
        parts = self.detector.parts
        output = getattr(parts.head, self.method)(transformed(parts.steps, samples))
        return np.asarray(output).reshape(len(output), -1)[:, -1]


@dataclass(frozen=True)
class ScoreSum:
    """The score, or its log-odds, is `constant` plus the summands' parts.

    A hard vote has only a verdict for a score. It flags a sample if the parts exceed `majority`.
    """

    summands: list[Summand]
    constant: float
    is_log_odds: bool = False
    majority: float | None = None


def score_sum_of(detector: Detector) -> ScoreSum | None:
    """That of a vote, a bag, a calibration over folds or a stack under a linear model, or None."""
    parts, head, sign = detector.parts, detector.parts.head, detector.sign
    if len(getattr(head, "classes_", ())) != 2 or detector.forest is not None:
        return None
    try:
        if behaves_as(head, StackingClassifier):
            return _of_stack(parts.steps, head, sign)
        if behaves_as(head, VotingClassifier) and head.voting == "hard":
            return _of_vote(parts.steps, head, sign)
        takes_decisions = hasattr(head, _DECISION) and (
            parts.calibrator is not None or not detector.gives_probabilities
        )
        if not _is_average(head) or has_verdicts_apart(detector):
            return None
        summands = list(
            _opened(parts.steps, head, _DECISION if takes_decisions else _PROBABILITY, sign)
        )
        return ScoreSum(summands, float(sign < 0 and not takes_decisions))
    except _UnreadableError:
        return None


def has_verdicts_apart(detector: Detector) -> bool:
    """Whether it is a bag that scores by its members' margins, but decides by their votes."""
    parts = detector.parts
    has_threshold = (detector.given_threshold, parts.cutoff, parts.calibrator) != (None, None, None)
    is_bag = behaves_as(parts.head, BaggingClassifier) and hasattr(parts.head, _DECISION)
    return is_bag and not has_threshold


def by_votes(detector: Detector) -> Detector:
    """Such a bag with the same verdicts, but with the share of its votes for a score."""
    steps, bag = detector.parts.steps, detector.parts.head
    # A tie goes to class 0. Whole votes leave room to say so beyond all rounding.
    half = 0.5 if hasattr(bag.estimator_, _PROBABILITY) else 0.5 - 0.25 / len(bag.estimators_)
    model = FixedThresholdClassifier(
        bag, threshold=half, pos_label=bag.classes_[0], response_method=_PROBABILITY
    )
    return Detector(pipeline_of(steps, model), bag.classes_[int(detector.sign > 0)])


def _is_average(head: Any) -> bool:
    is_soft = behaves_as(head, VotingClassifier) and head.voting == "soft"
    return is_soft or behaves_as(head, BaggingClassifier, CalibratedClassifierCV)


def _of_vote(steps: tuple[Any, ...], vote: Any, sign: float) -> ScoreSum:
    shares = zip(vote.estimators_, voting_weights(vote), strict=True)
    summands = [
        it for member, share in shares for it in _opened(steps, member, _VOTE, sign * share)
    ]
    # A tie goes to class 0, unless the weights round.
    flags_ties = sign < 0 and not np.any(np.mod(0 if vote.weights is None else vote.weights, 1))
    return ScoreSum(summands, float(sign < 0), majority=0.5 + (-_TIE if flags_ties else _TIE))


def _of_stack(steps: tuple[Any, ...], stack: Any, sign: float) -> ScoreSum:
    final = Detector(stack.final_estimator_, stack.final_estimator_.classes_[1])
    if (head := linear_head(final)) is None or feature_steps(final):
        raise _UnreadableError
    if final.parts.calibrator is not None or final.parts.cutoff is not None:
        raise _UnreadableError
    members = zip(stack.estimators_, stack.stack_method_, sign * head.weights, strict=False)
    summands = [it for member in members for it in _opened(steps, *member)]
    if len(passed := head.weights[len(stack.estimators_) :]):
        direct = LogisticRegression()
        direct.coef_, direct.intercept_, direct.classes_ = passed[None], np.zeros(1), np.arange(2)
        summands += _opened(
            (*steps, ChosenFeatures(np.arange(len(passed)))), direct, _DECISION, sign
        )
    return ScoreSum(summands, sign * head.bias, is_log_odds=True)


def _opened(steps: tuple[Any, ...], model: Any, method: str, weight: float) -> Iterator[Summand]:
    """The summands of `weight` times what a model's `method` says, through any averages in it."""
    inner = unwrap(model)
    steps, head = (*steps, *inner.steps), inner.head
    if not weight:
        return
    if method == _VOTE or not _is_average(head) or library_of(head).forest(head, True):
        yield _summand(steps, head, method, lambda answers: weight * answers)
    elif behaves_as(head, VotingClassifier):
        for member, share in zip(head.estimators_, voting_weights(head), strict=True):
            yield from _opened(steps, member, method, weight * share)
    elif behaves_as(head, BaggingClassifier):
        for member, chosen in zip(head.estimators_, head.estimators_features_, strict=True):
            its_method = method if hasattr(member, method) else _VOTE
            its_steps, share = (*steps, ChosenFeatures(chosen)), 1 / len(head.estimators_)
            yield from _opened(its_steps, member, its_method, weight * share)
    else:
        for fold in head.calibrated_classifiers_:
            yield _calibrated(steps, fold, weight / len(head.calibrated_classifiers_))


def _calibrated(steps: tuple[Any, ...], fold: Any, weight: float) -> Summand:
    inner, (calibrator,) = unwrap(fold.estimator), fold.calibrators
    method = _DECISION if hasattr(inner.head, _DECISION) else _PROBABILITY

    def part(answers: Floats) -> Floats:
        if fold.method == "temperature" and method == _PROBABILITY:
            answers = np.clip(np.column_stack([1 - answers, answers]), 0, 1)
        calibrated: Floats = calibrator.predict(answers).astype(float)
        return weight * calibrated.reshape(len(answers), -1)[:, -1]

    return _summand((*steps, *inner.steps), inner.head, method, part)


def _summand(steps: tuple[Any, ...], head: Any, method: str, part: Curve) -> Summand:
    if len(getattr(head, "classes_", ())) != 2:
        raise _UnreadableError
    model = pipeline_of(steps, head)
    detector = Detector(model, head.classes_[1])
    if detector.parts.head is not head:
        raise _UnreadableError
    if method == _VOTE:
        threshold, of_vote = detector.threshold, part
        method = _PROBABILITY if detector.gives_probabilities else _DECISION

        def part(answers: Floats) -> Floats:
            return of_vote((answers > threshold).astype(float))

    low, high = part(
        np.array([-1e30 if method == _DECISION else 0.0, 1e30 if method == _DECISION else 1.0])
    )
    return Summand(detector if low <= high else Detector(model, head.classes_[0]), method, part)
