"""From an alarm and a few new labels to a model that stops the attack."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Ints
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.evaluation.labelling import Labels
from stockade.evaluation.metrics import proportion
from stockade.monitoring.reference import ScoredBatch
from stockade.monitoring.retraining import Retrainer, are
from stockade.monitoring.signals.disagreement import Disagreement
from stockade.monitoring.watched_model import (
    WatchedModel,
    explaining_failure,
    hidden_parts,
    with_columns,
)
from stockade.samples.containers import count_of, stacked, take_rows
from stockade.samples.labels import malicious_or_all_but

# The attack samples among the new labels are few, so they count this many times.
_EMPHASIS = 5


@dataclass(frozen=True)
class Recovery:
    """What `recover` found, and the model to use from now on.

    Attributes
    ----------
    confirmed : bool
        Whether the new labels show an attack.
    accepted : int
        How many of the newly labelled samples the old model accepts.
    slipped : int
        How many of those are malicious.
    model : fitted estimator or pipeline
        The retrained copy if the attack is confirmed, and else the old model, untouched.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> X, y = np.arange(60.0)[:, None], np.arange(60) // 30
    >>> model = LinearSVC().fit(X, y)
    >>> recovery = recover(model, X, y, traffic=X[:10], labels={0: 0, 1: 0})
    >>> recovery.confirmed, recovery.accepted, recovery.slipped, recovery.model is model
    (False, 2, 0, True)
    """

    confirmed: bool
    accepted: int
    slipped: int
    model: Any


def worth_labelling(
    model: Any,
    X: Any,
    count: int = 300,
    *,
    malicious: Any = None,
    random_state: int = 0,
    benign: Any = None,
) -> Ints:
    """Choose accepted samples to label, for `recover`.

    Those that the hidden model flags fill up to half. The rest are drawn at random, since part of
    an attack fools both models.

    Parameters
    ----------
    model : fitted estimator or pipeline
        The detector, with or without hidden features.
    X : samples
        The traffic since about when the attack began.
    count : int
        The most samples to choose.
    malicious : label, optional
        The model's malicious class. Needed unless its labels make that plain.
    random_state : int
        Seeds the draw.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.

    Returns
    -------
    array of int
        Positions in `X`, those that the hidden model flags first.

    Examples
    --------
    >>> from stockade.defenses import HiddenFeatureClassifier
    >>> y = np.arange(200) % 2
    >>> X = np.random.default_rng(0).normal(y[:, None], 0.1, (200, 2))
    >>> model = HiddenFeatureClassifier(hide=[1]).fit(X, y)
    >>> worth_labelling(model, [[1, 1], [0, 0], [0, 1]], count=2)
    array([2, 1])
    """
    if not (isinstance(count, Integral) and count >= 0):
        raise InputError(f"the count must be a whole number, 0 or more, not {count!r}")
    malicious = malicious_or_all_but(malicious, benign)
    accepted, disputed = _accepted_and_disputed(model, with_columns(model, X), malicious)
    rows = np.random.default_rng(random_state).permutation(np.flatnonzero(accepted))
    first = rows[disputed[rows]][: count // 2]
    return np.append(first, rows[~np.isin(rows, first)])[:count]


@interruptible()
def recover(
    model: Any,
    X: Any,
    y: Any,
    traffic: Any,
    labels: Mapping[int, Any],
    *,
    malicious: Any = None,
    benign: Any = None,
) -> Recovery:
    """Confirm an attack from a few new labels, and if so train a copy of the model on them too.

    The attack is confirmed if clearly more of the accepted traffic is malicious than the model
    misses in cross-validation. In the copy, the hidden columns become the public ones: the attacker
    has learnt nothing of them. A pipeline's transformers stay as they are, and a model from
    `harden` stays hardened. If that hides features it is hardened anew, which takes as long again.

    Parameters
    ----------
    model : fitted estimator or pipeline
        The detector under attack. It is never changed.
    X, y
        The samples and labels that it was trained on.
    traffic : samples
        The samples since about when the attack began.
    labels : dict
        True labels by position in `traffic`, for the samples that `worth_labelling` chose.
    malicious : label, optional
        The model's malicious class. Needed unless its labels make that plain.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.

    Returns
    -------
    Recovery
        Whether the attack is confirmed, and the model to use.

    Examples
    --------
    >>> from stockade.defenses import HiddenFeatureClassifier
    >>> y = np.arange(200) % 2
    >>> X = np.random.default_rng(0).normal(y[:, None], 0.1, (200, 2))
    >>> model = HiddenFeatureClassifier(hide=[1]).fit(X, y)
    >>> recovery = recover(model, X, y, [[0, 1]] * 50, dict.fromkeys(range(10), 1))
    >>> recovery.confirmed, recovery.model.hidden_features_, recovery.model.predict([[0, 1]])
    (True, array([0]), array([1]))
    """
    if not hasattr(model, "fit"):
        raise InputError("recovery trains a copy of the model, so it must be an estimator")
    labels = dict(labels)
    y, rows, new_y = np.asarray(y), np.array(list(labels), int), np.array(list(labels.values()))
    if strangers := set(new_y.tolist()) - set(y.tolist()):
        raise InputError(f"the new label {strangers.pop()!r} is not one of the model's classes")
    y, new_y, label = _merged_as_by(model, y, new_y, malicious_or_all_but(malicious, benign))
    detector = WatchedModel(model, label).detector()
    label = label if detector.classes else model.classes_[int(detector.sign > 0)]
    X, traffic = with_columns(model, X), with_columns(model, traffic)
    if len(y) != count_of(X):
        raise InputError(f"there are {count_of(X)} training samples but {len(y)} labels")
    accepted, disputed = _accepted_and_disputed(model, traffic, label)
    if not ((rows >= 0) & (rows < len(accepted))).all():
        raise InputError(f"labels must be by position, from 0 to {len(accepted) - 1}")
    slipped = accepted[rows] & are(new_y, label)
    counts = int(accepted[rows].sum()), int(slipped.sum())

    # The disputed are labelled first, so each kind counts by its share of the traffic.
    least_malicious = sum(
        kind.sum() * proportion(int(slipped[kind[rows]].sum()), int(kind[rows].sum())).low
        for kind in (disputed, accepted & ~disputed)
        if kind[rows].any()
    ) / max(accepted.sum(), 1)
    old = Retrainer(model, label, X, y)
    missed = are(y[old.passes_out_of_fold()], label)
    if not len(missed) or least_malicious <= proportion(int(missed.sum()), len(missed)).high:
        return Recovery(False, *counts, model)

    new = replace(old, X=stacked(X, take_rows(traffic, rows)), y=np.append(y, new_y))
    times = np.append(np.ones(len(y), np.int64), np.where(slipped, _EMPHASIS, 1))
    return Recovery(True, *counts, new.retrained(times))


def _merged_as_by(model: Any, y: Any, new_y: Any, malicious: Any) -> tuple[Any, Any, Any]:
    """The labels and the malicious one, in the two classes that `harden` makes of several."""
    classes, distinct = np.asarray(getattr(model, "classes_", ())).tolist(), set(y.tolist())
    if len(classes) != 2 or len(distinct) <= 2:
        return y, new_y, malicious
    two = Labels.of(y, len(y), malicious)
    if {two.benign, two.malicious} != set(classes):
        raise InputError(f"the model's classes are not {two.benign!r} and {two.malicious!r}")
    y, new_y = (np.where(are(it, malicious), two.malicious, two.benign) for it in (y, new_y))
    return y, new_y, two.malicious


def _accepted_and_disputed(model: Any, X: Any, malicious: Any) -> Bools:
    """Two rows: which samples the model accepts, and which of those its hidden model flags."""
    watched, kinds = WatchedModel(model, malicious), np.zeros((2, count_of(X)), bool)
    with explaining_failure(X):
        features: FeatureCache = {}
        batch = ScoredBatch(X, *watched.detector().judge(X, remembered=features), features, None)
        kinds[0] = ~batch.flagged
        if parts := hidden_parts(model):
            kinds[1, batch.accepted] = Disagreement(watched, parts).observe(batch).grades
    return kinds
