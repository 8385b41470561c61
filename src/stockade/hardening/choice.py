"""Tries the defences that suit the data, picks one, and audits it once."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning

from stockade._util import progress
from stockade._util.errors import InputError
from stockade.detectors.detector import Detector
from stockade.evaluation.training import on_whole_table
from stockade.hardening.candidates import baseline
from stockade.hardening.candidates.capping import most_informative, try_selection
from stockade.hardening.candidates.defences import try_bounds, try_multiple_instances, try_on_model
from stockade.hardening.candidates.hiding import Hiding
from stockade.hardening.candidates.presence import with_presence
from stockade.hardening.chance import Bootstrap, is_above_zero, occurrences
from stockade.hardening.feature_sets import FeatureSet
from stockade.hardening.goal import Goal
from stockade.hardening.held_out import HeldOutAudits
from stockade.hardening.outcome import Hardened, Trial
from stockade.hardening.search import CandidateSearch
from stockade.hardening.users_model.baseline import UsersModel, enter_users
from stockade.samples.dataset import Dataset
from stockade.samples.splits import copy_groups
from stockade.threat.limits import exceeds

_TOO_FEW = (
    "Most of these samples are copies of a few, too few to tell one model from another. Give "
    "samples with more columns, or with finer values."
)


def harden_split(
    seen: Dataset,
    held_out: Dataset,
    reference: Any,
    labels: tuple[Any, Any],
    model: Any,
    goal: Goal,
) -> Hardened:
    """`labels` are the benign and the malicious class. Limits are inferred from `reference`."""
    if model is not None and goal.hide is not None:
        raise InputError(
            "features can be hidden only in a model of our own; leave out the model, or wrap it "
            "in HiddenFeatureClassifier"
        )
    with progress.task("Trying defences") as advance, warnings.catch_warnings():
        # A candidate that stops short is judged like any other.
        warnings.simplefilter("ignore", ConvergenceWarning)
        bench = CandidateSearch(seen, reference, labels, goal, advance)
        front = bench.plain_front()
        hiding = None if goal.hide is None else Hiding(bench, front, goal.hide)
        front = hiding.public if hiding else front
        capped = _capped(front, goal.max_features)
        if model is None:
            ours = bench.start_with_ours(baseline.best_logistic(bench, capped))
            theirs, (ordinary, detection) = None, bench.finished(ours)
        else:
            # The user's own test files are new to the model; what we held out may not be.
            theirs = enter_users(bench, model, len(held_out) if held_out.is_test is None else 0)
            ordinary, detection = theirs.model, bench.trials[0].detection
        width = capped.width if theirs is None else (theirs.front or front).width
        obstacle, can_compare = _prospects(bench, theirs)
        if can_compare or width > (goal.max_features or np.inf):
            _try_everything(bench, front, capped, theirs)
        chosen, hardened = _chosen(bench, detection, width) or (bench.trials[0], ordinary)
        hardened = hiding.around(hardened) if hiding else hardened

    threshold = theirs.threshold if theirs and hardened is ordinary else None
    if threshold is not None:
        bench.notes.append(
            f"A booster stores no threshold. For this false-positive rate, flag the scores above "
            f"{threshold!r}."
        )
    audits = HeldOutAudits(held_out, reference, labels, goal)
    before, old = audits.of_users(theirs) if theirs else audits.of(ordinary, "baseline")
    after, new = (
        (replace(before, name="hardened"), old)
        if hardened is ordinary
        else audits.of(hardened, "hardened")
    )
    groups = occurrences(copy_groups(held_out.samples))
    bootstrap = Bootstrap(held_out.is_malicious, groups, goal.seed)
    was, now = (
        np.minimum(it, goal.budget) for it in (before.evasions.lower_bound, after.evasions.cost)
    )
    return Hardened(
        hardened,
        before,
        after,
        bench.trials,
        chosen,
        goal.max_loss,
        matched_loss=bootstrap.matched(old, new, None if bench.is_own_rate else bench.fpr),
        own_loss=bootstrap.as_run(old, new) if bench.is_own_rate else None,
        fpr=bench.fpr,
        measured=theirs.measured if theirs else "ours",
        max_features=goal.max_features,
        notes=tuple(bench.notes),
        obstacle=obstacle,
        on_whole_table=on_whole_table(seen, Detector(hardened, labels[1], threshold)),
        got_softer=is_above_zero(was - now, groups[held_out.is_malicious]),
    )


def _prospects(bench: CandidateSearch, theirs: UsersModel | None) -> tuple[str | None, bool]:
    """What stands in the way of a fair comparison, and whether a candidate could win anyway."""
    obstacle = theirs.obstacle if theirs else None
    # A baseline that is trained here lacks the same rows as its rivals. With classes that lie
    # apart, that is a fair match even on few.
    is_trained_here = theirs is None or theirs.measured == "clone"
    if bench.has_too_few and (bench.classes_overlap or not is_trained_here):
        return obstacle or _TOO_FEW, False
    # A flattered model can still be beaten at its own threshold, but cannot be set to a rate.
    return obstacle, obstacle is None or bench.goal.fpr is None


def _capped(front: FeatureSet, size: int | None) -> FeatureSet:
    return most_informative(front, size) if size and size < front.width else front


def _try_everything(
    bench: CandidateSearch, wide: FeatureSet, front: FeatureSet, theirs: UsersModel | None
) -> None:
    size = bench.goal.max_features
    if theirs and theirs.front and (size is None or theirs.front.width <= size):
        try_on_model(bench, theirs.front, theirs.head)
    try_bounds(bench, front)
    if size and front is not wide:
        try_selection(bench, wide, size)
    elif len(counts := bench.rising_counts(front)):
        try_bounds(bench, front.mapped(partial(with_presence, counts)), "bounds and presence")
    if isinstance(bench.seen.samples, list):
        try_multiple_instances(bench, front)
    if not (theirs and theirs.front) and not sparse.issparse(front.folds[0].all_features):
        try_on_model(bench, front, HistGradientBoostingClassifier(random_state=bench.goal.seed))


def _chosen(bench: CandidateSearch, detection: float, width: int) -> tuple[Trial, Any] | None:
    """The winner and its model, or None for the baseline, whose detection and width are given."""
    size = bench.goal.max_features or np.inf
    must_change = width > size
    small = [entry for entry in bench.entries if entry.candidate.front.width <= size]
    good = [it for it in small if bench.qualifies(it.trial) and (it.is_harder or must_change)]
    for entry in sorted(good, key=lambda it: (-it.trial.hardness, it.trial.loss)):
        # Where scores tie, the last fit may fall on the other side of the threshold than the folds.
        model, detected = bench.finished(entry)
        if not exceeds(detection - detected, bench.goal.max_loss):
            return entry.trial, model
        bench.notes.append(
            f"A candidate ({entry.trial.defence}, hardness {entry.trial.hardness:.3g}) was passed "
            f"over: trained on all the training samples, it detected {detected:.1%} against the "
            f"baseline's {detection:.1%}."
        )
    if not must_change:
        return None
    nearest = max(small, key=lambda entry: entry.trial.detection)
    return nearest.trial, bench.finished(nearest)[0]
