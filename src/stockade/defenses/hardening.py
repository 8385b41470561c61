"""Tries the defences that suit the data, picks one, and audits it once."""

import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning

from stockade import progress
from stockade.data.dataset import Dataset
from stockade.data.splits import copy_groups, split
from stockade.defenses import baseline
from stockade.defenses.bench import Bench
from stockade.defenses.candidates import try_bounds, try_multiple_instances, try_on_model
from stockade.defenses.capping import most_informative, try_selection
from stockade.defenses.chance import Bootstrap, is_above_zero, occurrences
from stockade.defenses.goal import Goal
from stockade.defenses.held_out import HeldOutAudits
from stockade.defenses.hiding import Hiding
from stockade.defenses.outcome import Hardened, Trial
from stockade.defenses.presence import with_presence
from stockade.defenses.stages import Front
from stockade.defenses.users_model import UsersModel, classes_for, enter_users, is_fitted
from stockade.detectors.detector import Detector
from stockade.errors import InputError
from stockade.evaluation.labelling import Labels
from stockade.evaluation.result import DataSummary
from stockade.evaluation.training import on_whole_table
from stockade.interrupts import interruptible
from stockade.threat.limits import exceeds
from stockade.threat.model import ThreatModel
from stockade.threat.tables import as_container, table_of

_TOO_FEW = (
    "Most of these samples are copies of a few, too few to tell one model from another. Give "
    "samples with more columns, or with finer values."
)


@interruptible()
def harden(
    X: Any,
    y: Any,
    model: Any = None,
    threat: ThreatModel | None = None,
    malicious: Any = None,
    max_loss: float = 0.01,
    max_features: int | None = None,
    budget: float = 50,
    random_state: int | None = 0,
    *,
    fpr: float | None = None,
    hide: float | None = None,
    effort: float = 1.0,
) -> Hardened:
    """Train the model that is hardest to evade among those that detect nearly as much.

    A quarter of each class is held out. Defences are tuned and compared by cross-validation on the
    rest. The winner and the baseline are then audited on that quarter. If no defence helps, the
    baseline comes back. Check `is_worse` before you use the result.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of texts
    y : array-like
    model : estimator, pipeline, search object or booster, optional
        The baseline, at its own threshold. It is never changed; an unfitted one is cloned and
        trained. By default the baseline is logistic regression, tuned for clean detection.
    threat : ThreatModel, optional
        Limits that it leaves out are inferred from `X`.
    malicious : label, optional
        Needed unless the labels make it plain.
    max_loss : float
        How much clean detection may be given up; 0.01 is one point.
    max_features : int, optional
        The most words or encoded columns that the model may use.
    budget : float
        The largest cost examined.
    random_state : int
    fpr : float, optional
        The false-positive rate to work at. By default that of `model`, or 1% without one.
    hide : float, optional
        Keep this share of the columns or words out of the model's answers, for `Monitor`.
    effort : float
        Multiplies the work that a search may spend on each sample.

    Returns
    -------
    Hardened

    Examples
    --------
    One column gives the class away, and sixty others each tell a little.

    >>> y = np.arange(400) % 2
    >>> noise = np.random.default_rng(0).random((400, 61)) < [0, *[0.25] * 60]
    >>> hardened = harden(sparse.csr_array(y[:, None] ^ noise), y)
    >>> hardened.chosen.defence, hardened.after.hardness > hardened.before.hardness
    ('bounded weights', True)
    """
    seed = int(np.random.default_rng().integers(2**31)) if random_state is None else random_state
    goal = Goal(threat or ThreatModel(), max_loss, max_features, budget, effort, seed, hide, fpr)
    X = as_container(X)
    X = list(X) if getattr(X, "ndim", 1) == 1 else X
    table = table_of(X)
    labels = Labels.of(y, len(table), malicious)
    names: Any = getattr(X, "columns", range(table.width))
    data = Dataset(
        samples=X.tocsr() if sparse.issparse(X) else X,
        is_malicious=labels.is_malicious,
        names=[""] * len(table),
        malicious_label=str(labels.malicious),
        benign_label=str(labels.benign),
        text_columns=tuple(names[column] for column in table.texts),
    )
    seen, held_out = split(data, seed)
    classes, count = (labels.benign, labels.malicious), int(labels.is_malicious.sum())
    doubts: list[str] = []
    if model is not None and is_fitted(model):
        classes, doubts = classes_for(
            model, seen.samples, replace(labels, is_malicious=seen.is_malicious)
        )
    hardened = harden_split(seen, held_out, data.samples, classes, model, goal)
    summary = DataSummary(
        len(data), count, len(data) - count, trained_on=len(seen), notes=seen.notes
    )
    return replace(hardened, data=summary, notes=(*doubts, *held_out.warnings, *hardened.notes))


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
        bench = Bench(seen, reference, labels, goal, advance)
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


def _prospects(bench: Bench, theirs: UsersModel | None) -> tuple[str | None, bool]:
    """What stands in the way of a fair comparison, and whether a candidate could win anyway."""
    obstacle = theirs.obstacle if theirs else None
    # A baseline that is trained here lacks the same rows as its rivals. With classes that lie
    # apart, that is a fair match even on few.
    is_trained_here = theirs is None or theirs.measured == "clone"
    if bench.has_too_few and (bench.classes_overlap or not is_trained_here):
        return obstacle or _TOO_FEW, False
    # A flattered model can still be beaten at its own threshold, but cannot be set to a rate.
    return obstacle, obstacle is None or bench.goal.fpr is None


def _capped(front: Front, size: int | None) -> Front:
    return most_informative(front, size) if size and size < front.width else front


def _try_everything(bench: Bench, wide: Front, front: Front, theirs: UsersModel | None) -> None:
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


def _chosen(bench: Bench, detection: float, width: int) -> tuple[Trial, Any] | None:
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
