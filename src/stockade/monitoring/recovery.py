"""From an alarm and a few new labels to a model that stops the attack."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.model_selection import FixedThresholdClassifier

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade.detectors.pipeline.parts import peel, pipeline_of, transformed
from stockade.evaluation.metrics import USUAL_FPR, proportion, threshold_at
from stockade.models.hidden import HiddenFeatureClassifier
from stockade.monitoring.signals import Disagreement, aligned, detector_for, hidden_part
from stockade.samples.containers import as_container, count_of, stacked, take_rows
from stockade.samples.splits import folds

_FOLDS = 3
# The attack samples among the new labels are few, so they count this many times.
_EMPHASIS = 5


@dataclass(frozen=True)
class Recovery:
    """`model` is the old one, untouched, unless the attack is `confirmed`.

    Of the newly labelled samples, the old model `accepted` some, and `slipped` of those are
    malicious.
    """

    confirmed: bool
    accepted: int
    slipped: int
    model: Any


def worth_labelling(
    model: Any, X: Any, count: int = 300, *, malicious: Any = None, random_state: int = 0
) -> Ints:
    """The positions of accepted samples to label: the hidden model's disagreements first.

    Those fill up to half. The rest are drawn at random, since part of an attack fools both models.
    """
    accepted, disputed = _kinds(model, _for(model, X), malicious)
    rows = np.random.default_rng(random_state).permutation(np.flatnonzero(accepted))
    first = rows[disputed[rows]][: count // 2]
    return np.append(first, rows[~np.isin(rows, first)])[:count]


@interruptible()
def recover(
    model: Any, X: Any, y: Any, traffic: Any, labels: Mapping[int, Any], *, malicious: Any = None
) -> Recovery:
    """Confirm an attack from a few new labels, and if so train a copy of the model on them too.

    The attack is confirmed if clearly more of the accepted traffic is malicious than the model
    misses in cross-validation. In the copy, the hidden columns become the public ones: the attacker
    has learnt nothing of them. A pipeline's transformers stay as they are.

    Parameters
    ----------
    model : fitted estimator or pipeline
    X, y
        What it was trained on.
    traffic : samples
        Since about when the attack began.
    labels : dict
        By position in `traffic`, for the samples that `worth_labelling` chose.
    malicious : label, optional

    Examples
    --------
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
    label = model.classes_[int(detector_for(model, malicious, None).sign > 0)]
    anatomy = peel(model, HiddenFeatureClassifier)
    old, new = (transformed(anatomy.steps, _for(model, it)) for it in (X, traffic))
    accepted, disputed = _kinds(anatomy.head, new, label)
    if not ((rows >= 0) & (rows < len(accepted))).all():
        raise InputError(f"labels must be by position, from 0 to {len(accepted) - 1}")
    slipped = accepted[rows] & (new_y == label)
    counts = int(accepted[rows].sum()), int(slipped.sum())

    # The disputed are labelled first, so each kind counts by its share of the traffic.
    least = sum(
        kind.sum() * proportion(int(slipped[kind[rows]].sum()), int(kind[rows].sum())).low
        for kind in (disputed, accepted & ~disputed)
        if kind[rows].any()
    ) / max(accepted.sum(), 1)
    passed = (
        _out_of_fold(anatomy.head, old, y, label, lambda it, held: it.predict(held) != label) > 0
    )
    if (
        not passed.any()
        or least <= proportion(int((y[passed] == label).sum()), int(passed.sum())).high
    ):
        return Recovery(False, *counts, model)

    times = np.where(slipped, _EMPHASIS, 1)
    features = stacked(old, take_rows(new, np.repeat(rows, times)))
    head = _retrained(anatomy.head, features, np.append(y, np.repeat(new_y, times)), label)
    return Recovery(True, *counts, pipeline_of(anatomy.steps, head) if anatomy.steps else head)


def _for(model: Any, X: Any) -> Any:
    return aligned(as_container(X), getattr(model, "feature_names_in_", None))


def _kinds(model: Any, X: Any, malicious: Any) -> Bools:
    """Two rows: which samples the model accepts, and which of those its hidden model flags."""
    if hidden_part(model) is None:
        accepted = ~detector_for(model, malicious, None).verdicts(X)
        return np.array([accepted, np.zeros_like(accepted)])
    seen = Disagreement(model, None, malicious, None).look(X)
    kinds = np.zeros((2, count_of(X)), bool)
    kinds[0, seen.rows], kinds[1, seen.rows] = True, seen.signals
    return kinds


def _out_of_fold(
    head: Any, X: Any, y: Any, label: Any, answer: Callable[[Any, Any], Any]
) -> Floats:
    """The answers of copies that did not train on the sample."""
    parts = folds(X, y == label, seed=0, count=_FOLDS)
    template = _with_hidden(head, swapped=False)
    answers = [
        answer(clone(template).fit(take_rows(X, a), y[a]), take_rows(X, b)) for a, b in parts
    ]
    order = np.argsort(np.concatenate([held for _, held in parts]))
    return np.asarray(np.concatenate(answers)[order], dtype=float)


def _retrained(head: Any, X: Any, y: Any, label: Any) -> Any:
    """A stored threshold belonged to the old scores, so it is set anew for 1% false positives."""
    fresh = _with_hidden(head, swapped=True).fit(X, y)
    if isinstance(fresh, FixedThresholdClassifier) and fresh.pos_label == label:
        method = (
            "predict_proba"
            if fresh.response_method == "auto" and hasattr(fresh, "predict_proba")
            else fresh.response_method
        )
        column = int(label == fresh.classes_[1])

        def scores(model: Any, held: Any) -> Any:
            if method == "predict_proba":
                return model.predict_proba(held)[:, column]
            return model.decision_function(held) * (2 * column - 1)

        benign = _out_of_fold(fresh, X, y, label, scores)[y != label]
        fresh.set_params(threshold=np.nextafter(threshold_at(benign, USUAL_FPR), np.inf))
    return fresh


def _with_hidden(head: Any, swapped: bool) -> Any:
    """An unfitted copy that hides the same columns, or else the others."""
    if (parts := hidden_part(head)) is None:
        return clone(head)
    hiding = parts[2]
    columns = hiding.public_features_ if swapped else hiding.hidden_features_
    return clone(head).set_params(**{"hide" if head is hiding else "estimator__hide": columns})
