"""The user's model as the baseline of hardening: as they run it, and never flattered."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, logit
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import FixedThresholdClassifier

from stockade._util.errors import InputError, failing_as
from stockade.detectors.detector import classes_of, has_many_classes
from stockade.detectors.libraries import library_of_booster, seeded
from stockade.detectors.pipeline.parts import (
    can_predict,
    model_parts,
    pipeline_of,
    resampling_pipelines,
    unwrap,
)
from stockade.evaluation.labelling import Labels, judge_labelled
from stockade.evaluation.metrics import threshold_at
from stockade.evaluation.training import benign_weights, ceded_benign_scores
from stockade.hardening.candidate import BASELINE, Candidate, CrossValidated, trainer
from stockade.hardening.candidates.inputs import TrainableModel
from stockade.hardening.cross_validation import with_threshold
from stockade.hardening.outcome import Measured
from stockade.hardening.search import CandidateSearch
from stockade.hardening.statistics import Predictions
from stockade.hardening.users_model.memorisation import (
    has_memorised,
    learnt_from_more,
    scores_alike,
)
from stockade.hardening.users_model.training_copies import check_copyable, untrained
from stockade.models.weighted_fit import fit_weighted

# Under this share of the samples, the rare ones are too few to tell anything, or to matter.
_FEW_RARE = 0.1
_FLATTERED = (
    "Your model seems to have been fitted on these samples, so its figures flatter it, and no copy "
    "that we can train scores like it, as happens after other sample weights or training data. "
    "Give samples that are new to it."
)


@dataclass(frozen=True)
class Baseline:
    """The model that candidates must beat: the user's, or else one of our own.

    Attributes
    ----------
    model
        What comes back if no defence helps.
    threshold
        Where `model` must be run, if it is a booster, or has many classes, and so cannot store
        the threshold for `fpr`.
    stand_in
        A copy that saw only the training samples, if `model` has seen the others too.
    trainable
        Its features and its unfitted classifier. None where it cannot be trained again.
    obstacle
        Why its figures cannot be trusted, and what to give instead.
    """

    model: Any
    threshold: float | None = None
    stand_in: Any = None
    trainable: TrainableModel | None = None
    measured: Measured = "model"
    obstacle: str | None = None


@dataclass(frozen=True)
class _Copies:
    """A model trained in each fold, and once on all the training samples, with its predictions."""

    trainable: TrainableModel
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
    if detector.classes:
        return (labels.benign, labels.malicious), doubts
    first, second = classes
    return (first, second) if detector.sign > 0 else (second, first), doubts


def start_with_users_model(search: CandidateSearch, model: Any, others_given: int) -> Baseline:
    """Make the model the search's baseline. It may have seen `others_given` held-out samples."""
    if not is_fitted(model):
        data = search.folds.data
        with failing_as("cannot train a copy of the model"):
            copy = seeded(untrained(model), search.options.seed)
            model = fit_weighted(copy, data.samples, search.folds.labels, data.weights)
            copies = _copies_of(search, model)
        baseline = _start_with_copies(search, model, copies, others_given=0)
        return replace(baseline, measured="clone")

    own = _predictions(search, model)
    try:
        with failing_as("a copy of your model cannot be trained"):
            copies = _copies_of(search, model)
    except InputError as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        search.notes.append(
            f"Only models of our own were tried, since {reason}. If your model was fitted on these "
            "samples, its figures flatter it; give others."
        )
        is_flattered = search.options.fpr is not None and _has_memorised_like_a_forest(search, own)
        return _start_as_it_is(search, model, own, is_flattered)

    alike = replace(own, scores=logit(own.scores)) if _needs_log_odds(model, copies) else own
    has_seen = _has_memorised(search, alike, copies)
    # The copies learn two classes, so they cannot stand in for a model of many.
    needs_copies = has_seen and not has_many_classes(model)
    if not (needs_copies and _is_reproduced(search, model, alike, copies, others_given)):
        return replace(_start_as_it_is(search, model, own, has_seen), trainable=copies.trainable)
    if not others_given:
        search.notes.append(
            "Your model was fitted on the training samples, so in cross-validation copies with "
            "its settings and threshold stood in for it."
        )
    return _start_with_copies(search, model, copies, others_given)


def _start_as_it_is(
    search: CandidateSearch, model: Any, own: Predictions, is_flattered: bool
) -> Baseline:
    # Scores that were learnt by heart set no threshold, but can be beaten.
    threshold = None if is_flattered else _threshold_for_fpr(search, model, own)
    search.start_with_users(search.detector(model, threshold), own.at(threshold))
    obstacle = _FLATTERED if is_flattered else None
    return replace(_thresholded(search, model, threshold), obstacle=obstacle)


def _start_with_copies(
    search: CandidateSearch, model: Any, copies: _Copies, others_given: int
) -> Baseline:
    expected = search.validation.on_new_traffic(copies.in_sample, copies.folds.predictions)
    threshold = _threshold_for_fpr(search, copies.whole, expected)
    whole = search.detector(copies.whole, threshold)
    search.start_with_users(whole, expected.at(threshold), copies.folds, others_given)
    is_log_odds = threshold is not None and _needs_log_odds(model, copies)
    returned = _thresholded(search, model, float(expit(threshold)) if is_log_odds else threshold)
    returned = replace(returned, trainable=copies.trainable)
    if not others_given:
        return returned
    stand_in = _thresholded(search, copies.whole, threshold).model
    return replace(returned, stand_in=stand_in, measured="copy")


def _predictions(search: CandidateSearch, model: Any) -> Predictions:
    return Predictions(*search.detector(model).judge(search.folds.data.samples))


def _copies_of(search: CandidateSearch, model: Any) -> _Copies:
    """Train copies that have the model's settings and threshold."""
    if (library := library_of_booster(model)) and not library.records_training:
        raise InputError(f"an {library.name} booster does not say how it was trained")
    steps, fitted = _without_cutoff(model)
    head = as_run = seeded(untrained(fitted), search.options.seed)
    if cutoff := model_parts(model).cutoff:
        as_run = FixedThresholdClassifier(
            head, threshold=cutoff.value, pos_label=cutoff.positive, response_method=cutoff.method
        )
    fresh = tuple(seeded(untrained(it), search.options.seed) for it in steps)
    features = search.folds.features_from(fresh)
    return _trained(search, TrainableModel(features, head), as_run)


def _trained(search: CandidateSearch, base: TrainableModel, classifier: Any) -> _Copies:
    copy = Candidate(BASELINE, base.settings, base.feature_set, trainer(classifier))
    # A copy that lacked a common row would score the rare ones on another scale than the model.
    # But it may be of a later time, or of a group that the fold holds out.
    may_add = search.folds.is_lopsided and not search.folds.data.has_times_or_groups
    common = np.flatnonzero(search.folds.comes_again & may_add)
    rows = [np.union1d(fold.rows, common) for fold in copy.feature_set.folds]
    folds = search.validation.run(copy, at_own_threshold=True, rows=rows)
    whole = pipeline_of(copy.feature_set.whole.steps, copy.fit(copy.feature_set.whole))
    return _Copies(base, folds, whole, _predictions(search, whole))


def _needs_log_odds(model: Any, copies: _Copies) -> bool:
    """Whether the model is a bare booster, which scores in probabilities, and its copy does not."""
    return library_of_booster(model) is not None and hasattr(copies.whole, "decision_function")


def _has_memorised(search: CandidateSearch, own: Predictions, copies: _Copies) -> bool:
    # To know a common sample by heart is no cheat: it will come again.
    rows = ~search.folds.comes_again & search.folds.is_scored
    if rows[search.folds.is_scored].mean() < _FEW_RARE:
        return False
    in_sample, out_of_fold = copies.in_sample.of(rows), copies.folds.predictions.of(rows)
    return has_memorised(own.of(rows), in_sample, out_of_fold, search.folds.is_malicious[rows])


def _has_memorised_like_a_forest(search: CandidateSearch, own: Predictions) -> bool:
    """Whether the model has memorised the samples, judged by a forest in place of its copies."""
    forest = RandomForestClassifier(30, random_state=search.options.seed)
    base = TrainableModel(search.folds.default_features(), forest)
    return _has_memorised(search, own, _trained(search, base, forest))


def _is_reproduced(
    search: CandidateSearch, model: Any, own: Predictions, copies: _Copies, others_given: int
) -> bool:
    """Whether the copies are what the model would be, had it been given fewer samples."""
    surplus, truth = 1 + others_given / len(search.folds.data), search.folds.is_malicious
    if learnt_from_more(model, copies.whole, surplus):
        return False
    in_folds = search.validation.training_scores(copies.folds)
    return scores_alike(own.scores, copies.in_sample.scores, in_folds, truth, surplus)


def _threshold_for_fpr(
    search: CandidateSearch, model: Any, predictions: Predictions
) -> float | None:
    if search.options.fpr is None:
        return None
    ceded = ceded_benign_scores(search.folds.data, search.detector(model))
    benign = np.append(predictions.scores[~search.folds.is_malicious], ceded)
    weights = benign_weights(search.folds.data, search.folds.is_scored)
    return threshold_at(benign, search.options.fpr, weights)


def _thresholded(search: CandidateSearch, model: Any, threshold: float | None) -> Baseline:
    if threshold is None or not hasattr(model, "fit") or has_many_classes(model):
        return Baseline(model, threshold)
    steps, head = _without_cutoff(model)
    return Baseline(pipeline_of(steps, with_threshold(head, threshold, search.malicious)))


def _without_cutoff(model: Any) -> tuple[tuple[Any, ...], Any]:
    """The fitted transformers and classifier, less any wrapper that sets a threshold."""
    if model_parts(model).cutoff is None:
        outer = unwrap(model, *resampling_pipelines())
        return outer.steps, outer.head
    outer = unwrap(model)
    steps, head = _without_cutoff(getattr(outer.head, "estimator_", outer.head.estimator))
    return (*outer.steps, *steps), head
