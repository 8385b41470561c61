"""The user's model as the baseline of hardening: as they run it, and never flattered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier

from stockade._util.errors import InputError, failing_as
from stockade.detectors.detector import Detector, classes_of
from stockade.detectors.pipeline.parts import dissect, peel, pipeline_of
from stockade.evaluation.labelling import Labels, ask
from stockade.evaluation.metrics import threshold_at
from stockade.evaluation.training import ceded_benign_scores
from stockade.hardening.candidates.baseline import trainer
from stockade.hardening.chance import Answers
from stockade.hardening.feature_sets import FeatureSet
from stockade.hardening.outcome import Measured
from stockade.hardening.search import (
    BASELINE,
    Candidate,
    CandidateSearch,
    Validated,
    with_threshold,
)
from stockade.hardening.users_model.resemblance import has_memorised, learnt_from_more, scores_alike
from stockade.hardening.users_model.training_copies import check_copyable, is_booster, untrained
from stockade.models.fitted import can_predict
from stockade.samples.splits import Lopsided

# Under this share of the samples, the rare ones are too few to tell anything, or to matter.
_FEW_RARE = 0.1
_FLATTERED = (
    "Your model seems to have been fitted on these samples, so its figures flatter it, and no copy "
    "that we can train scores like it, as happens after sample weights or other training data. "
    "Give samples that are new to it."
)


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
    obstacle
        Why its figures cannot be trusted, and what to give instead.
    """

    model: Any
    threshold: float | None = None
    stand_in: Any = None
    front: FeatureSet | None = None
    head: Any = None
    measured: Measured = "model"
    obstacle: str | None = None


@dataclass(frozen=True)
class _Copies:
    """A model trained in each fold, and once on all the training samples, with its answers."""

    folds: Validated
    whole: Any
    in_sample: Answers


def is_fitted(model: Any) -> bool:
    if is_booster(model, "lightgbm") or is_booster(model, "xgboost"):
        return True
    check_copyable(model)
    return can_predict(model)


def classes_for(model: Any, X: Any, labels: Labels) -> tuple[tuple[Any, Any], list[str]]:
    """The model's own benign and malicious class, so that the hardened one can take its place."""
    classes = classes_of(model)
    if classes is None:
        raise InputError(f"the model ({type(model).__name__}) has no classes; give a classifier")
    detector, _, _, doubts = ask(model, X, labels)
    first, second = classes
    return (first, second) if detector.sign > 0 else (second, first), doubts


def enter_users(bench: CandidateSearch, model: Any, others_given: int) -> UsersModel:
    """Make the model the bench's baseline. It may have seen `others_given` held-out samples."""
    if not is_fitted(model):
        with failing_as("cannot train a copy of the model"):
            model = untrained(model).fit(bench.seen.samples, bench.labels)
            copy, head = _copy_of(bench, model)
            copies = _trained(bench, copy)
        entered = _enter_copies(bench, model, copies, others_given=0)
        return replace(entered, front=copy.front, head=head, measured="clone")

    own = _answers(bench, model)
    if is_booster(model, "xgboost"):
        return _enter_alone(bench, model, own, "an XGBoost booster does not say how it was trained")
    try:
        with failing_as("a copy of your model cannot be trained"):
            copy, head = _copy_of(bench, model)
            copies = _trained(bench, copy)
    except InputError as error:
        return _enter_alone(bench, model, own, str(error).partition("\n")[0].rstrip("."))

    alike = replace(own, scores=logit(own.scores)) if _needs_log_odds(model, copies) else own
    if not _has_memorised(bench, alike, copies):
        entered = _enter_as_it_is(bench, model, own)
    elif not _is_reproduced(bench, model, alike, copies, others_given):
        entered = _enter_flattered(bench, model, own)
    else:
        entered = _enter_copies(bench, model, copies, others_given)
        if not others_given:
            bench.notes.append(
                "Your model was fitted on the training samples, so in cross-validation copies with "
                "its settings and threshold stood in for it."
            )
    return replace(entered, front=copy.front, head=head)


def _enter_as_it_is(bench: CandidateSearch, model: Any, own: Answers) -> UsersModel:
    threshold = _threshold_for_goal(bench, model, own)
    detector = Detector(model, bench.malicious, threshold)
    bench.start_with_model(detector, _at(own, threshold))
    return _thresholded(bench, model, threshold)


def _enter_flattered(bench: CandidateSearch, model: Any, own: Answers) -> UsersModel:
    """Scores that were learnt by heart set no threshold. Beating them is still evidence."""
    bench.start_with_model(Detector(model, bench.malicious), own)
    return UsersModel(model, obstacle=_FLATTERED)


def _enter_alone(bench: CandidateSearch, model: Any, own: Answers, reason: str) -> UsersModel:
    """Enter a model that has no copies."""
    bench.notes.append(
        f"Only models of our own were tried, since {reason}. If your model was fitted on these "
        "samples, its figures flatter it; give others."
    )
    if bench.goal.fpr is not None:
        # A forest shows what learning these samples by heart looks like.
        forest = RandomForestClassifier(30, random_state=bench.goal.seed)
        forests = _trained(bench, Candidate(BASELINE, {}, bench.plain_front(), trainer(forest)))
        if _has_memorised(bench, own, forests):
            return _enter_flattered(bench, model, own)
    return _enter_as_it_is(bench, model, own)


def _enter_copies(
    bench: CandidateSearch, model: Any, copies: _Copies, others_given: int
) -> UsersModel:
    expected = bench.on_new_traffic(copies.in_sample, copies.folds.answers)
    threshold = _threshold_for_goal(bench, copies.whole, expected)
    whole = Detector(copies.whole, bench.malicious, threshold)
    bench.start_with_copies(copies.folds, _at(expected, threshold), whole, others_given)
    is_log_odds = threshold is not None and _needs_log_odds(model, copies)
    returned = _thresholded(bench, model, float(expit(threshold)) if is_log_odds else threshold)
    if not others_given:
        return returned
    stand_in = _thresholded(bench, copies.whole, threshold).model
    return replace(returned, stand_in=stand_in, measured="copy")


def _answers(bench: CandidateSearch, model: Any) -> Answers:
    return Answers(*Detector(model, bench.malicious).judge(bench.seen.samples))


def _trained(bench: CandidateSearch, copy: Candidate) -> _Copies:
    # A copy that lacked a common row would score the rare ones on another scale than the model.
    common = np.flatnonzero(bench.comes_again & isinstance(bench.seen, Lopsided))
    rows = [np.union1d(stage.rows, common) for stage in copy.front.folds]
    folds = bench.validate(copy, at_own_threshold=True, rows=rows)
    whole = pipeline_of(copy.front.whole.steps, copy.fit(copy.front.whole))
    return _Copies(folds, whole, _answers(bench, whole))


def _needs_log_odds(model: Any, copies: _Copies) -> bool:
    """A bare booster scores in probabilities, and the estimator that copies it may not."""
    return is_booster(model, "lightgbm") and hasattr(copies.whole, "decision_function")


def _has_memorised(bench: CandidateSearch, own: Answers, copies: _Copies) -> bool:
    # To know a common sample by heart is no cheat: it will come again.
    rows = ~bench.comes_again
    if rows.mean() < _FEW_RARE:
        return False
    in_sample, out_of_fold = copies.in_sample.of(rows), copies.folds.answers.of(rows)
    return has_memorised(own.of(rows), in_sample, out_of_fold, bench.seen.is_malicious[rows])


def _is_reproduced(
    bench: CandidateSearch, model: Any, own: Answers, copies: _Copies, others_given: int
) -> bool:
    """Whether the copies are what the model would be, had it been given fewer samples."""
    surplus, truth = 1 + others_given / len(bench.seen), bench.seen.is_malicious
    return not learnt_from_more(model, copies.whole, surplus) and scores_alike(
        own.scores, copies.in_sample.scores, bench.in_folds(copies.folds), truth, surplus
    )


def _threshold_for_goal(bench: CandidateSearch, model: Any, answers: Answers) -> float | None:
    if bench.goal.fpr is None:
        return None
    ceded = ceded_benign_scores(bench.seen, Detector(model, bench.malicious))
    return threshold_at(np.append(answers.scores[~bench.seen.is_malicious], ceded), bench.goal.fpr)


def _at(answers: Answers, threshold: float | None) -> Answers:
    return answers if threshold is None else replace(answers, flagged=answers.scores > threshold)


def _thresholded(bench: CandidateSearch, model: Any, threshold: float | None) -> UsersModel:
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


def _copy_of(bench: CandidateSearch, model: Any) -> tuple[Candidate, Any]:
    """The model as a candidate with its settings and threshold, and its bare classifier."""
    steps, fitted = _without_cutoff(model)
    head = as_run = untrained(fitted)
    if cutoff := dissect(model).cutoff:
        as_run = FixedThresholdClassifier(
            head, threshold=cutoff.value, pos_label=cutoff.positive, response_method=cutoff.method
        )
    front = bench.front_of(tuple(map(untrained, steps)))
    return Candidate(BASELINE, {"model": type(head).__name__}, front, trainer(as_run)), head
