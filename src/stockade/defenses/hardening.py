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
from stockade.data.splits import split
from stockade.defenses import baseline
from stockade.defenses.bench import Bench, Entry
from stockade.defenses.candidates import try_bounds, try_multiple_instances, try_on_model
from stockade.defenses.capping import most_informative, try_selection
from stockade.defenses.goal import Goal
from stockade.defenses.hiding import Hiding
from stockade.defenses.outcome import Hardened
from stockade.defenses.presence import with_presence
from stockade.defenses.stages import Front
from stockade.errors import InputError
from stockade.evaluation.examination import Examination
from stockade.evaluation.labelling import Labels
from stockade.evaluation.result import DataSummary
from stockade.threat.model import ThreatModel
from stockade.threat.tables import as_container, table_of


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
    hide: float | None = None,
    effort: float = 1.0,
) -> Hardened:
    """Train the model that is hardest to evade among those that detect nearly as much.

    Copies are removed and a quarter of each class is held out. Defences are tuned and compared by
    cross-validation on the rest. The winner and the baseline are then audited on that quarter.

    Parameters
    ----------
    X : array, sparse matrix, data frame or list of texts
    y : array-like
    model : estimator, pipeline or search object, optional
        A clone of it is the baseline, and is hardened too. By default the baseline is logistic
        regression, tuned for clean detection.
    threat : ThreatModel, optional
        Limits that it leaves out are inferred from `X`.
    malicious : label, optional
        Needed unless the labels make it plain.
    max_loss : float
        How much clean detection at 1% false positives may be given up; 0.01 is one point.
    max_features : int, optional
        The most words or encoded columns that the model may use.
    budget : float
        The largest cost examined.
    random_state : int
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
    goal = Goal(threat or ThreatModel(), max_loss, max_features, budget, effort, seed, hide)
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
    hardened = harden_split(seen, held_out, data.samples, classes, model, goal)
    summary = DataSummary(
        len(data), count, len(data) - count, trained_on=len(seen), notes=seen.notes
    )
    return replace(hardened, data=summary)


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
        _try_everything(bench, hiding.public if hiding else front, model)
        first, chosen = bench.entries[0], _chosen(bench)
        ordinary = bench.finished(first)
        hardened = ordinary if chosen is first else bench.finished(chosen)
        hardened = hiding.around(hardened) if hiding else hardened

    truth = np.array(labels)[held_out.is_malicious.astype(int)]
    settings = goal.threat, goal.budget, goal.effort, goal.seed, reference
    examination = Examination(held_out.samples, truth, labels[1], *settings)
    names = {"malicious_label": seen.malicious_label, "benign_label": seen.benign_label}
    before, after = (
        replace(examination.of(it, name, None), threshold_origin="training", **names)  # type: ignore[arg-type]
        for name, it in (("baseline", ordinary), ("hardened", hardened))
    )
    trials = tuple(entry.trial for entry in bench.entries)
    limits = goal.max_loss, goal.max_features
    return Hardened(hardened, before, after, trials, chosen.trial, *limits, tuple(bench.notes))


def _try_everything(bench: Bench, wide: Front, model: Any) -> None:
    size = bench.goal.max_features
    is_capped = size is not None and size < wide.width
    front = most_informative(wide, size) if size and is_capped else wide
    if model is None:
        bench.enter(baseline.best_logistic(bench, front))
    else:
        theirs, head = baseline.enter_users(bench, model)
        if size is None or theirs.width <= size:
            try_on_model(bench, theirs, head)

    try_bounds(bench, front)
    if size and is_capped:
        try_selection(bench, wide, size)
    elif len(counts := bench.rising_counts(front)):
        try_bounds(bench, front.mapped(partial(with_presence, counts)), "bounds and presence")
    if isinstance(bench.seen.samples, list):
        try_multiple_instances(bench, front)
    if model is None and not sparse.issparse(front.folds[0].all_features):
        try_on_model(bench, front, HistGradientBoostingClassifier(random_state=bench.goal.seed))


def _chosen(bench: Bench) -> Entry:
    size = bench.goal.max_features or np.inf
    small = [entry for entry in bench.entries if entry.candidate.front.width <= size]
    if good := [entry for entry in small if bench.qualifies(entry.trial)]:
        return max(good, key=lambda entry: (entry.trial.hardness, -entry.trial.loss))
    return min(small, key=lambda entry: entry.trial.loss)
