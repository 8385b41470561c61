"""The user's model as the baseline of hardening: as they run it, and never flattered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier

from stockade._util.errors import InputError, failing_as
from stockade.detectors.detector import Detector, classes_of
from stockade.detectors.libraries import library_of_booster
from stockade.detectors.pipeline.parts import model_parts, pipeline_of, unwrap
from stockade.evaluation.labelling import Labels, judge_labelled
from stockade.evaluation.metrics import threshold_at
from stockade.evaluation.training import ceded_benign_scores
from stockade.hardening.candidates.inputs import TrainableModel
from stockade.hardening.outcome import Measured
from stockade.hardening.search import (
    BASELINE,
    Candidate,
    CandidateSearch,
    CrossValidated,
    trainer,
    with_threshold,
)
from stockade.hardening.statistics import Predictions
from stockade.hardening.users_model.memorisation import (
    has_memorised,
    learnt_from_more,
    scores_alike,
)
from stockade.hardening.users_model.training_copies import check_copyable, untrained
from stockade.models.fitted import can_predict

# Under this share of the samples, the rare ones are too few to tell anything, or to matter.
_FEW_RARE = 0.1
_FLATTERED = (
    "Your model seems to have been fitted on these samples, so its figures flatter it, and no copy "
    "that we can train scores like it, as happens after sample weights or other training data. "
    "Give samples that are new to it."
)


@dataclass(frozen=True)
class UsersModel:
    """The user's model, once it is the search's baseline.

    Attributes
    ----------
    model
        What comes back if no defence helps.
    threshold
        Where `model` must be run, if it is a booster that cannot store the threshold for `fpr`.
    stand_in
        A copy that saw only the training samples, if `model` has seen the others too.
    base
        Its features and its unfitted classifier. None where it cannot be trained again.
    obstacle
        Why its figures cannot be trusted, and what to give instead.
    """

    model: Any
    threshold: float | None = None
    stand_in: Any = None
    base: TrainableModel | None = None
    measured: Measured = "model"
    obstacle: str | None = None


@dataclass(frozen=True)
class _Copies:
    """A model trained in each fold, and once on all the training samples, with its predictions."""

    folds: CrossValidated
    whole: Any
    in_sample: Predictions


def is_fitted(model: Any) -> bool:
    """Whether the model can predict already. What is no estimator or booster is refused."""
    if library_of_booster(model):
        return True
    check_copyable(model)
    return can_predict(model)


def classes_for(model: Any, X: Any, labels: Labels) -> tuple[tuple[Any, Any], list[str]]:
    """The model's own benign and malicious class, so that the hardened one can take its place."""
    classes = classes_of(model)
    if classes is None:
        raise InputError(f"the model ({type(model).__name__}) has no classes; give a classifier")
    detector, _, _, doubts = judge_labelled(model, X, labels)
    first, second = classes
    return (first, second) if detector.sign > 0 else (second, first), doubts


def start_with_users_model(search: CandidateSearch, model: Any, others_given: int) -> UsersModel:
    """Make the model the search's baseline. It may have seen `others_given` held-out samples."""
    if not is_fitted(model):
        with failing_as("cannot train a copy of the model"):
            model = untrained(model).fit(search.folds.data.samples, search.folds.labels)
            copy, base = _copy_of(search, model)
            copies = _trained(search, copy)
        users = _start_with_copies(search, model, copies, others_given=0)
        return replace(users, base=base, measured="clone")

    own = _predictions(search, model)
    if (library := library_of_booster(model)) and not library.records_training:
        return _start_without_copies(
            search, model, own, f"an {library.name} booster does not say how it was trained"
        )
    try:
        with failing_as("a copy of your model cannot be trained"):
            copy, base = _copy_of(search, model)
            copies = _trained(search, copy)
    except InputError as error:
        return _start_without_copies(search, model, own, str(error).partition("\n")[0].rstrip("."))

    alike = replace(own, scores=logit(own.scores)) if _needs_log_odds(model, copies) else own
    if not _has_memorised(search, alike, copies):
        users = _start_as_it_is(search, model, own)
    elif not _is_reproduced(search, model, alike, copies, others_given):
        users = _start_flattered(search, model, own)
    else:
        users = _start_with_copies(search, model, copies, others_given)
        if not others_given:
            search.notes.append(
                "Your model was fitted on the training samples, so in cross-validation copies with "
                "its settings and threshold stood in for it."
            )
    return replace(users, base=base)


def _start_as_it_is(search: CandidateSearch, model: Any, own: Predictions) -> UsersModel:
    threshold = _threshold_for_fpr(search, model, own)
    detector = Detector(model, search.malicious, threshold)
    search.start_with_model(detector, own.at(threshold))
    return _thresholded(search, model, threshold)


def _start_flattered(search: CandidateSearch, model: Any, own: Predictions) -> UsersModel:
    """Start with scores that were learnt by heart. They set no threshold, but can be beaten."""
    search.start_with_model(Detector(model, search.malicious), own)
    return UsersModel(model, obstacle=_FLATTERED)


def _start_without_copies(
    search: CandidateSearch, model: Any, own: Predictions, reason: str
) -> UsersModel:
    """Start with a model of which no copy can be trained."""
    search.notes.append(
        f"Only models of our own were tried, since {reason}. If your model was fitted on these "
        "samples, its figures flatter it; give others."
    )
    if search.options.fpr is not None:
        # A forest shows what learning these samples by heart looks like.
        forest = RandomForestClassifier(30, random_state=search.options.seed)
        forests = _trained(
            search, Candidate(BASELINE, {}, search.folds.default_features(), trainer(forest))
        )
        if _has_memorised(search, own, forests):
            return _start_flattered(search, model, own)
    return _start_as_it_is(search, model, own)


def _start_with_copies(
    search: CandidateSearch, model: Any, copies: _Copies, others_given: int
) -> UsersModel:
    expected = search.on_new_traffic(copies.in_sample, copies.folds.predictions)
    threshold = _threshold_for_fpr(search, copies.whole, expected)
    whole = Detector(copies.whole, search.malicious, threshold)
    search.start_with_copies(copies.folds, expected.at(threshold), whole, others_given)
    is_log_odds = threshold is not None and _needs_log_odds(model, copies)
    returned = _thresholded(search, model, float(expit(threshold)) if is_log_odds else threshold)
    if not others_given:
        return returned
    stand_in = _thresholded(search, copies.whole, threshold).model
    return replace(returned, stand_in=stand_in, measured="copy")


def _predictions(search: CandidateSearch, model: Any) -> Predictions:
    return Predictions(*Detector(model, search.malicious).judge(search.folds.data.samples))


def _trained(search: CandidateSearch, copy: Candidate) -> _Copies:
    # A copy that lacked a common row would score the rare ones on another scale than the model.
    common = np.flatnonzero(search.folds.comes_again & search.folds.is_lopsided)
    rows = [np.union1d(fold.rows, common) for fold in copy.feature_set.folds]
    folds = search.cross_validate(copy, at_own_threshold=True, rows=rows)
    whole = pipeline_of(copy.feature_set.whole.steps, copy.fit(copy.feature_set.whole))
    return _Copies(folds, whole, _predictions(search, whole))


def _needs_log_odds(model: Any, copies: _Copies) -> bool:
    """Whether the model is a bare booster, which scores in probabilities, and its copy does not."""
    return library_of_booster(model) is not None and hasattr(copies.whole, "decision_function")


def _has_memorised(search: CandidateSearch, own: Predictions, copies: _Copies) -> bool:
    # To know a common sample by heart is no cheat: it will come again.
    rows = ~search.folds.comes_again
    if rows.mean() < _FEW_RARE:
        return False
    in_sample, out_of_fold = copies.in_sample.of(rows), copies.folds.predictions.of(rows)
    return has_memorised(own.of(rows), in_sample, out_of_fold, search.folds.is_malicious[rows])


def _is_reproduced(
    search: CandidateSearch, model: Any, own: Predictions, copies: _Copies, others_given: int
) -> bool:
    """Whether the copies are what the model would be, had it been given fewer samples."""
    surplus, truth = 1 + others_given / len(search.folds.data), search.folds.is_malicious
    return not learnt_from_more(model, copies.whole, surplus) and scores_alike(
        own.scores, copies.in_sample.scores, search.training_scores(copies.folds), truth, surplus
    )


def _threshold_for_fpr(
    search: CandidateSearch, model: Any, predictions: Predictions
) -> float | None:
    if search.options.fpr is None:
        return None
    ceded = ceded_benign_scores(search.folds.data, Detector(model, search.malicious))
    return threshold_at(
        np.append(predictions.scores[~search.folds.is_malicious], ceded), search.options.fpr
    )


def _thresholded(search: CandidateSearch, model: Any, threshold: float | None) -> UsersModel:
    if threshold is None or not hasattr(model, "fit"):
        return UsersModel(model, threshold)
    steps, head = _without_cutoff(model)
    return UsersModel(pipeline_of(steps, with_threshold(head, threshold, search.malicious)))


def _without_cutoff(model: Any) -> tuple[tuple[Any, ...], Any]:
    """The fitted transformers and classifier, less any wrapper that sets a threshold."""
    outer = unwrap(model)
    if model_parts(model).cutoff is None:
        return outer.steps, outer.head
    steps, head = _without_cutoff(getattr(outer.head, "estimator_", outer.head.estimator))
    return (*outer.steps, *steps), head


def _copy_of(search: CandidateSearch, model: Any) -> tuple[Candidate, TrainableModel]:
    """The model as a candidate with its settings and threshold, and without that threshold."""
    steps, fitted = _without_cutoff(model)
    head = as_run = untrained(fitted)
    if cutoff := model_parts(model).cutoff:
        as_run = FixedThresholdClassifier(
            head, threshold=cutoff.value, pos_label=cutoff.positive, response_method=cutoff.method
        )
    base = TrainableModel(search.folds.features_from(tuple(map(untrained, steps))), head)
    return Candidate(BASELINE, base.settings, base.feature_set, trainer(as_run)), base
