"""Tries the defences that suit the data, picks one, and audits it once."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning

from stockade._util import progress
from stockade._util.errors import InputError
from stockade.defenses.filters import information_gain
from stockade.detectors.detector import Detector
from stockade.evaluation.labelling import Labels
from stockade.evaluation.training import on_whole_table
from stockade.hardening.candidates import DEFENCES
from stockade.hardening.candidates.inputs import CandidateInputs, TrainableModel
from stockade.hardening.default_baseline import best_logistic
from stockade.hardening.feature_sets import FeatureSet, highest
from stockade.hardening.final_audit import FinalAudit
from stockade.hardening.hidden_features import FeatureHiding
from stockade.hardening.options import HardeningOptions
from stockade.hardening.outcome import Hardened, Trial
from stockade.hardening.search import CandidateSearch
from stockade.hardening.statistics import Bootstrap, is_above_zero, occurrences
from stockade.hardening.users_model.baseline import (
    UsersModel,
    classes_for,
    is_fitted,
    start_with_users_model,
)
from stockade.samples.containers import with_empty_texts
from stockade.samples.dataset import Dataset
from stockade.samples.splits import copy_groups, split
from stockade.samples.summary import DataSummary
from stockade.threat.containers.containers import container_of
from stockade.threat.limits import exceeds

_TOO_FEW = (
    "Most of these samples are copies of a few, too few to tell one model from another. Give "
    "samples with more columns, or with finer values."
)


def harden_samples(
    X: Any, y: Any, malicious: Any, model: Any, options: HardeningOptions
) -> Hardened:
    """Hold out a part of these labelled samples, and harden on the rest."""
    table = container_of(X)
    X = with_empty_texts(table.raw, table.texts)
    labels = Labels.of(y, len(table), malicious)
    data = Dataset(
        samples=X.tocsr() if sparse.issparse(X) else X,
        is_malicious=labels.is_malicious,
        names=[""] * len(table),
        malicious_label=str(labels.malicious),
        benign_label=str(labels.benign),
        text_columns=tuple(table.name(column) for column in table.texts),
    )
    seen, held_out = split(data, options.seed)
    classes, count = (labels.benign, labels.malicious), int(labels.is_malicious.sum())
    doubts: list[str] = []
    if model is not None and is_fitted(model):
        classes, doubts = classes_for(
            model, seen.samples, replace(labels, is_malicious=seen.is_malicious)
        )
    hardened = harden_split(seen, held_out, data.samples, classes, model, options)
    summary = DataSummary(
        len(data), count, len(data) - count, trained_on=len(seen), notes=seen.notes
    )
    notes = (*doubts, *held_out.warnings, *hardened.notes)
    return replace(hardened, data=summary, notes=notes)


def harden_split(
    training: Dataset,
    held_out: Dataset,
    reference: Any,
    classes: tuple[Any, Any],
    model: Any,
    options: HardeningOptions,
) -> Hardened:
    """Harden on the `training` samples, and audit the result on those `held_out`.

    `classes` are the benign and the malicious label. Limits are inferred from `reference`.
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
        features = search.folds.default_features()
        hiding = None if options.hide is None else FeatureHiding(search, features, options.hide)
        features = hiding.public if hiding else features
        capped = _most_informative(features, options.max_features)
        if model is None:
            default = search.start_with_ours(best_logistic(search, capped))
            users, (baseline, detection) = None, search.finished(default)
            base, width = None, capped.width
        else:
            # The user's own test files are new to the model; what we held out may not be.
            others_given = len(held_out) if held_out.is_test is None else 0
            users = start_with_users_model(search, model, others_given)
            baseline, detection = users.model, search.trials[0].detection
            base, width = users.base, (users.base.feature_set if users.base else features).width
        obstacle, can_compare = _prospects(search, users)
        if can_compare or width > (options.max_features or np.inf):
            inputs = _candidate_inputs(features, capped, base, options)
            for try_defence in DEFENCES:
                try_defence(search, inputs)
        chosen, hardened = _chosen(search, detection, width) or (search.trials[0], baseline)
        hardened = hiding.around(hardened) if hiding else hardened

    threshold = users.threshold if users and hardened is baseline else None
    if threshold is not None:
        search.notes.append(
            f"A booster stores no threshold. For this false-positive rate, flag the scores above "
            f"{threshold!r}."
        )
    audits = FinalAudit(held_out, reference, classes, options)
    before, old = audits.of_users(users) if users else audits.of(baseline, "baseline")
    if hardened is baseline:
        after, new = replace(before, name="hardened"), old
    else:
        after, new = audits.of(hardened, "hardened")
    groups = occurrences(copy_groups(held_out.samples))
    bootstrap = Bootstrap(held_out.is_malicious, groups, options.seed)
    was, now = np.minimum([before.evasions.lower_bound, after.evasions.cost], options.budget)
    return Hardened(
        hardened,
        before,
        after,
        search.trials,
        chosen,
        options.max_loss,
        matched_loss=bootstrap.matched(old, new, None if search.is_own_rate else search.fpr),
        own_loss=bootstrap.as_run(old, new) if search.is_own_rate else None,
        fpr=search.fpr,
        measured=users.measured if users else "ours",
        max_features=options.max_features,
        notes=tuple(search.notes),
        obstacle=obstacle,
        on_whole_table=on_whole_table(training, Detector(hardened, classes[1], threshold)),
        got_softer=is_above_zero(was - now, groups[held_out.is_malicious]),
    )


def _prospects(search: CandidateSearch, users: UsersModel | None) -> tuple[str | None, bool]:
    """What stands in the way of a fair comparison, and whether a candidate could win anyway."""
    obstacle = users.obstacle if users else None
    # A baseline that is trained here lacks the same rows as its rivals. With classes that lie
    # apart, that is a fair match even on few.
    is_trained_here = users is None or users.measured == "clone"
    if search.folds.has_too_few and (search.folds.classes_overlap or not is_trained_here):
        return obstacle or _TOO_FEW, False
    # A flattered model can still be beaten at its own threshold, but cannot be set to a rate.
    return obstacle, obstacle is None or search.options.fpr is None


def _most_informative(features: FeatureSet, size: int | None) -> FeatureSet:
    if size is None or features.width <= size:
        return features
    return features.mapped(
        lambda fold: fold.narrowed(highest(information_gain(fold.features, fold.labels), size))
    )


def _candidate_inputs(
    features: FeatureSet,
    capped: FeatureSet,
    users: TrainableModel | None,
    options: HardeningOptions,
) -> CandidateInputs:
    is_small_enough = users and users.feature_set.width <= (options.max_features or np.inf)
    needs_boosting = users is None and not sparse.issparse(capped.folds[0].all_features)
    boosting = TrainableModel(capped, HistGradientBoostingClassifier(random_state=options.seed))
    return CandidateInputs(
        capped,
        uncut=None if capped is features else features,
        users_model=users if is_small_enough else None,
        boosting=boosting if needs_boosting else None,
    )


def _chosen(search: CandidateSearch, detection: float, width: float) -> tuple[Trial, Any] | None:
    """The winner and its model, or None for the baseline, whose detection and width are given."""
    size = search.options.max_features or np.inf
    must_change = width > size
    small = [entry for entry in search.entries if entry.candidate.feature_set.width <= size]
    good = [it for it in small if search.qualifies(it.trial) and (it.is_harder or must_change)]
    for entry in sorted(good, key=lambda it: (-it.trial.hardness, it.trial.loss)):
        # Where scores tie, the last fit may fall on the other side of the threshold than the folds.
        model, detected = search.finished(entry)
        if not exceeds(detection - detected, search.options.max_loss):
            return entry.trial, model
        search.notes.append(
            f"A candidate ({entry.trial.defence}, hardness {entry.trial.hardness:.3g}) was passed "
            f"over: trained on all the training samples, it detected {detected:.1%} against the "
            f"baseline's {detection:.1%}."
        )
    if not must_change:
        return None
    nearest = max(small, key=lambda entry: entry.trial.detection)
    return nearest.trial, search.finished(nearest)[0]
