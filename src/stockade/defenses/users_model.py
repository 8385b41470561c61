"""The user's model as the baseline of hardening: as they run it, and never flattered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.utils.validation import check_is_fitted

from stockade.arrays import Bools
from stockade.defenses.baseline import trainer
from stockade.defenses.bench import BASELINE, Bench, Candidate, with_threshold
from stockade.defenses.chance import Answers
from stockade.defenses.outcome import Measured
from stockade.defenses.stages import Front
from stockade.defenses.training_copies import check_copyable, is_booster, untrained
from stockade.detectors.anatomy import dissect, peel, pipeline_of
from stockade.detectors.detector import Detector, classes_of
from stockade.errors import InputError, failing_as
from stockade.evaluation.labelling import Labels, ask
from stockade.evaluation.metrics import threshold_at

# A model that was fitted on the samples makes at most this share of an unseen copy's mistakes,
_FEWER_MISTAKES = 0.8
# and takes after a copy that saw them at least this much. Other models reach about a half.
_LIKENESS = 0.75


@dataclass(frozen=True)
class UsersModel:
    """The user's model, once it is the bench's baseline.

    Attributes
    ----------
    model
        What comes back if no defence helps.
    threshold
        Where `model` must be run, if it is a booster that cannot store the threshold for `fpr`.
    stand_in
        A copy that saw only the training samples, if `model` has seen the others too.
    front, head
        Its features, and its untrained classifier. None where it cannot be trained again.
    """

    model: Any
    threshold: float | None = None
    stand_in: Any = None
    front: Front | None = None
    head: Any = None

    @property
    def measured(self) -> Measured:
        return "model" if self.stand_in is None else "copy"


def is_fitted(model: Any) -> bool:
    if is_booster(model, "lightgbm") or is_booster(model, "xgboost"):
        return True
    check_copyable(model)
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True


def classes_for(model: Any, X: Any, labels: Labels) -> tuple[tuple[Any, Any], list[str]]:
    """The model's own benign and malicious class, so that the hardened one can take its place."""
    classes = classes_of(model)
    if classes is None:
        raise InputError(f"the model ({type(model).__name__}) has no classes; give a classifier")
    detector, _, _, doubts = ask(model, X, labels)
    first, second = classes
    return (first, second) if detector.sign > 0 else (second, first), doubts


def enter_users(bench: Bench, model: Any, others_given: int) -> UsersModel:
    """Make the model the bench's baseline. It may have seen `others_given` held-out samples."""
    was_fitted = is_fitted(model)
    if not was_fitted:
        with failing_as("cannot train a copy of the model"):
            model, others_given = untrained(model).fit(bench.seen.samples, bench.labels), 0
    own = Answers(*Detector(model, bench.malicious).judge(bench.seen.samples))
    if is_booster(model, "xgboost"):
        bench.notes.append(
            "An XGBoost booster does not say how it was trained, so only models of our own were "
            "tried. If it was fitted on these samples, its figures flatter it; give others."
        )
        return _enter_as_it_is(bench, model, own)

    with failing_as("cannot train a copy of the model"):
        copy, head = _copy_of(bench, model)
        out_of_fold = bench.validate(copy, at_own_threshold=True)
        whole = pipeline_of(copy.front.whole.steps, copy.fit(copy.front.whole))
    in_sample = Answers(*Detector(whole, bench.malicious).judge(bench.seen.samples))
    if was_fitted and not _has_memorised(bench, own, in_sample, out_of_fold.answers):
        return replace(_enter_as_it_is(bench, model, own), front=copy.front, head=head)

    if was_fitted and not others_given:
        bench.notes.append(
            "Your model was fitted on the training samples, so in cross-validation copies with its "
            "settings and threshold stood in for it."
        )
    expected = bench.on_new_traffic(own, out_of_fold.answers)
    threshold = _threshold_for_goal(bench, expected)
    bench.start_with_copies(out_of_fold, _at(expected, threshold), threshold, others_given)
    returned = _thresholded(bench, model, threshold)
    stand_in = _thresholded(bench, whole, threshold).model if others_given else None
    return replace(returned, stand_in=stand_in, front=copy.front, head=head)


def _enter_as_it_is(bench: Bench, model: Any, own: Answers) -> UsersModel:
    threshold = _threshold_for_goal(bench, own)
    detector = Detector(model, bench.malicious, threshold)
    bench.start_with_model(detector, _at(own, threshold))
    return _thresholded(bench, model, threshold)


def _threshold_for_goal(bench: Bench, answers: Answers) -> float | None:
    fpr = bench.goal.fpr
    return None if fpr is None else threshold_at(answers.scores[~bench.seen.is_malicious], fpr)


def _at(answers: Answers, threshold: float | None) -> Answers:
    return answers if threshold is None else replace(answers, flagged=answers.scores > threshold)


def _thresholded(bench: Bench, model: Any, threshold: float | None) -> UsersModel:
    if threshold is None or not hasattr(model, "fit"):
        return UsersModel(model, threshold)
    steps, head = _without_cutoff(model)
    return UsersModel(pipeline_of(steps, with_threshold(head, threshold, bench.malicious)))


def _without_cutoff(model: Any) -> tuple[tuple[Any, ...], Any]:
    """The fitted transformers and classifier, less any wrapper that sets a threshold."""
    outer = peel(model)
    if dissect(model).cutoff is None:
        return outer.steps, outer.head
    steps, head = _without_cutoff(getattr(outer.head, "estimator_", outer.head.estimator))
    return (*outer.steps, *steps), head


def _copy_of(bench: Bench, model: Any) -> tuple[Candidate, Any]:
    """The model as a candidate with its settings and threshold, and its bare classifier."""
    steps, fitted = _without_cutoff(model)
    head = as_run = untrained(fitted)
    if cutoff := dissect(model).cutoff:
        as_run = FixedThresholdClassifier(
            head, threshold=cutoff.value, pos_label=cutoff.positive, response_method=cutoff.method
        )
    front = bench.front_of(tuple(map(untrained, steps)))
    return Candidate(BASELINE, {"model": type(head).__name__}, front, trainer(as_run)), head


def _has_memorised(bench: Bench, own: Answers, in_sample: Answers, out_of_fold: Answers) -> bool:
    """Whether the model does better on these samples than on new ones, for having seen them.

    Doing better than a copy is not enough, since it may have learnt from more data. It must also
    share the quirks that a copy shows only on samples that it was trained on.
    """
    # To know a much-copied sample by heart is no cheat: it will come again.
    rows: Bools = ~bench.is_copied
    if rows.mean() < 0.5:
        return False
    truth = bench.seen.is_malicious[rows]
    mistakes, unseen_mistakes = ((it.flagged[rows] != truth).sum() for it in (own, out_of_fold))
    scores = np.column_stack([it.scores[rows] for it in (own, in_sample, out_of_fold)])
    if mistakes >= _FEWER_MISTAKES * unseen_mistakes or not np.isfinite(scores).all():
        return False
    theirs, seen, unseen = (scores - scores.mean(axis=0)).T
    of_seen, of_unseen = np.linalg.lstsq(np.column_stack([seen, unseen]), theirs, rcond=None)[0]
    direction = unseen / (np.linalg.norm(unseen) or 1)
    their_quirks, quirks = (it - direction * (direction @ it) for it in (theirs, seen))
    full_likeness = np.linalg.norm(their_quirks) * np.linalg.norm(quirks)
    return bool(
        their_quirks @ quirks > _LIKENESS * full_likeness
        and of_seen > _LIKENESS * (of_seen + of_unseen)
    )
