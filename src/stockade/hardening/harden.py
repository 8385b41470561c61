"""Tries the defences that suit the data, picks one, and audits it once."""

import warnings
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning

from stockade._util import progress
from stockade._util.errors import InputError
from stockade.detectors.detector import has_many_classes
from stockade.evaluation.auditor import Auditor
from stockade.evaluation.labelling import Labels
from stockade.evaluation.metrics import detection_at
from stockade.evaluation.result import AuditResult
from stockade.evaluation.training import on_whole_table, rates_in_words
from stockade.hardening.candidates import DEFENCES
from stockade.hardening.candidates.inputs import CandidateInputs, TrainableModel
from stockade.hardening.candidates.retraining import trains_on_evasions
from stockade.hardening.choice import chosen_candidate
from stockade.hardening.feature_sets import FeatureSet, highest
from stockade.hardening.hidden_features import FeatureHiding
from stockade.hardening.labelled import labelled_dataset
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Hardened
from stockade.hardening.recipe import Recipe
from stockade.hardening.search import CandidateSearch
from stockade.hardening.statistics import Bootstrap, Predictions, is_above_zero, occurrences
from stockade.hardening.text_features import (
    candidate_features,
    has_texts,
    runs_users_code,
    why_no_passages,
)
from stockade.hardening.users_model.baseline import (
    Baseline,
    classes_for,
    is_fitted,
    start_with_users_model,
)
from stockade.samples.containers import are_texts
from stockade.samples.dataset import Dataset
from stockade.samples.splits import copy_groups, split, units_of

_Audited = tuple[AuditResult, Predictions]

_TOO_FEW = (
    "Most of these samples are copies of a few, too few to tell one model from another. Give "
    "samples with more columns, or with finer values."
)


def harden_samples(
    X: Any,
    y: Any,
    malicious: Any,
    model: Any,
    options: HardeningOptions,
    groups: Any = None,
    sample_weight: Any = None,
) -> Hardened:
    """Hold out a part of these labelled samples, and harden on the rest."""
    data, summary = labelled_dataset(X, y, malicious, groups, sample_weight)
    seen, held_out = split(data, options.seed)
    classes, doubts = (data.benign_label, data.malicious_label), list[str]()
    if model is not None and is_fitted(model):
        classes, doubts = classes_for(model, seen.samples, Labels.in_dataset(seen))
    hardened = harden_split(seen, held_out, data.samples, classes, model, options)
    summary = replace(summary, trained_on=len(seen), notes=seen.notes, split=seen.split)
    return replace(hardened, data=summary, notes=(*doubts, *held_out.warnings, *hardened.notes))


def harden_split(
    training: Dataset,
    held_out: Dataset,
    reference: Any,
    classes: tuple[Any, Any],
    model: Any,
    options: HardeningOptions,
    audits_tricks: bool = True,
) -> Hardened:
    """Harden on the `training` samples, and audit the result on those `held_out`.

    `classes` are the benign and the malicious label. Limits are inferred from `reference`. The
    tricks bear on the choice whether or not it `audits_tricks` afterwards.
    """
    if model is not None and options.hide is not None:
        raise InputError(
            "features can be hidden only in a model of our own; leave out the model, or wrap it "
            "in HiddenFeatureClassifier"
        )
    with progress.task("Trying defences") as advance, warnings.catch_warnings():
        # A candidate that stops short is judged like any other.
        warnings.simplefilter("ignore", ConvergenceWarning)
        search = CandidateSearch(training, reference, classes, options, advance)
        hiding, cap = None, cache(partial(_most_informative, size=options.max_features))
        if model is None:
            features = candidate_features(search, None)
            if options.hide is not None:
                hiding = FeatureHiding(search, features, options.hide)
                features = hiding.public
            plain = (
                search.folds.default_features() if has_texts(training) and not hiding else features
            )
            capped = cap(plain)
            logistic = search.start_with_ours(search.validation.best_logistic(capped))
            ours, detection = search.validation.finished(logistic)
            baseline, width = Baseline(ours, measured="ours"), capped.width
        else:
            # The user's own test files are new to the model; what we held out may not be.
            others_given = len(held_out) if held_out.is_test is None else 0
            baseline = start_with_users_model(search, model, others_given)
            features = candidate_features(
                search, baseline.model if baseline.stand_in is None else baseline.stand_in
            )
            detection = search.baseline.detection
            width = (baseline.trainable.feature_set if baseline.trainable else features).width
        obstacle, can_compare = _prospects(search, baseline)
        no_passages = None
        must_shrink = width > (options.max_features or np.inf)
        if can_compare or must_shrink:
            capped = cap(features)
            # Retrained on evasions, a model of texts gains a fraction of what bounds give it.
            users, boosting = None if are_texts(training.samples) else baseline.trainable, None
            if users is None and not sparse.issparse(capped.folds[0].all_features):
                trees = HistGradientBoostingClassifier(random_state=options.seed)
                boosting = TrainableModel(capped, trees)
            uncut = None if capped is features else features
            inputs = CandidateInputs(capped, uncut, None if must_shrink else users, boosting)
            no_passages = why_no_passages(search, inputs)
            for try_defence in DEFENCES:
                try_defence(search, inputs)
        winner = chosen_candidate(search, detection, must_shrink)
        chosen, hardened = winner or (search.baseline, baseline.model)
        hardened = hiding.around(hardened) if hiding else hardened

    if hardened is not model:
        # A user's model may flag every benign sample, which is no rate that an option can ask for.
        rate = min(search.validation.fpr, float(np.nextafter(1, 0)))
        Recipe(replace(options, fpr=rate), trains_on_evasions(chosen)).keep_in(hardened)
    threshold = baseline.threshold if hardened is baseline.model else None
    if threshold is not None:
        kind = "A model of many classes" if has_many_classes(hardened) else "A booster"
        search.notes.append(
            f"{kind} stores no threshold. For this false-positive rate, flag the scores above "
            f"{threshold!r}."
        )
    (before, old), (after, new) = _audits(baseline, hardened, held_out, search, audits_tricks)
    groups = units_of(held_out, occurrences(copy_groups(held_out.samples)))
    bootstrap = Bootstrap(held_out.is_malicious, groups, options.seed, held_out.weights)
    if (weights := held_out.weights) is not None:
        rates = [rates_in_words(it.flagged, held_out.is_malicious, weights) for it in (old, new)]
        search.notes.append(
            "Thresholds, candidates and losses go by sample_weight, but the two audits count each "
            f"held-out sample once. By weight, the baseline detects {rates[0]}, and the model "
            f"that comes back {rates[1]}."
        )
    was, now = np.minimum([before.evasions.lower_bound, after.evasions.cost], options.budget)
    return Hardened(
        hardened,
        before,
        after,
        tuple(search.trials),
        chosen,
        options.max_loss,
        held_out=held_out.samples,
        malicious=search.malicious,
        matched_loss=bootstrap.matched(
            old, new, None if search.is_own_rate else search.validation.fpr
        ),
        own_loss=bootstrap.as_run(old, new) if search.is_own_rate else None,
        fpr=search.validation.fpr,
        measured=baseline.measured,
        max_features=options.max_features,
        notes=tuple(search.notes),
        obstacle=obstacle,
        no_passages=no_passages,
        behind_users_code=runs_users_code(features),
        on_whole_table=on_whole_table(training, search.detector(hardened, threshold)),
        got_softer=is_above_zero(was - now, groups[held_out.is_malicious]),
    )


def _audits(
    baseline: Baseline, hardened: Any, data: Dataset, search: CandidateSearch, tricks: bool
) -> tuple[_Audited, _Audited]:
    """Audit both models on the held-out `data`, at the thresholds that they were given."""
    options, truth = search.options, search.folds.classes[data.is_malicious.astype(int)]
    settings = options.threat, options.budget, options.effort, options.seed, search.folds.reference
    auditor = Auditor(
        data.samples, truth, search.malicious, *settings, tricks=tricks, all_but=data.all_but
    )

    def audit(model: Any, name: str, threshold: float | None = None) -> _Audited:
        result = replace(
            auditor.audit(model, name, threshold),
            threshold_origin="training",
            malicious_label=str(data.malicious_label),
            benign_label=str(data.benign_label),
        )
        detector = search.detector(model, threshold)
        scores, flagged = detector.judge(data.samples, remembered=auditor.features)
        if (fpr := options.fpr) is not None:
            bad, good = scores[data.is_malicious], scores[~data.is_malicious]
            at_fpr = detection_at(bad, good, fpr, options.seed)
            result = replace(result, fpr=fpr, detection_at_fpr=at_fpr)
        return result, Predictions(scores, flagged)

    if baseline.stand_in is None:
        before, old = audit(baseline.model, "baseline", baseline.threshold)
    else:
        before, old = audit(baseline.stand_in, "baseline")
    if search.is_own_rate or baseline.obstacle:
        before = replace(before, threshold_origin="model")
    if hardened is baseline.model:
        return (before, old), (replace(before, name="hardened"), old)
    return (before, old), audit(hardened, "hardened")


def _prospects(search: CandidateSearch, baseline: Baseline) -> tuple[str | None, bool]:
    """What stands in the way of a fair comparison, and whether a candidate could win anyway."""
    # A baseline that is trained here lacks the same rows as its rivals. With classes that lie
    # apart, that is a fair match even on few.
    is_trained_here = baseline.measured in ("ours", "clone")
    if search.folds.has_too_few and (search.folds.classes_overlap or not is_trained_here):
        return baseline.obstacle or _TOO_FEW, False
    # A flattered model can still be beaten at its own threshold, but cannot be set to a rate.
    return baseline.obstacle, baseline.obstacle is None or search.options.fpr is None


def _most_informative(features: FeatureSet, size: int | None) -> FeatureSet:
    if size is None or features.width <= size:
        return features
    return features.mapped(lambda fold: fold.narrowed(highest(fold.information_gain(), size)))
