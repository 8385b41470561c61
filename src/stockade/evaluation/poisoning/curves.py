"""What a model loses when an attacker supplies part of its training data."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from stockade._util import parallel, progress
from stockade._util.arrays import Floats, Ints
from stockade._util.errors import InputError
from stockade._util.interrupts import interruptible
from stockade._util.options import check_options, seed_from
from stockade.detectors.detector import Detector
from stockade.detectors.libraries import seeded
from stockade.evaluation.labelling import Labels
from stockade.evaluation.metrics import USUAL_FPR, partial_auc, threshold_at
from stockade.evaluation.poisoning.attacked_data import split_rows
from stockade.evaluation.poisoning.poisons import Poisoner
from stockade.samples.containers import (
    as_container,
    count_of,
    is_frame,
    take_rows,
    with_empty_texts,
)
from stockade.samples.dataset import Dataset
from stockade.samples.labels import malicious_or_all_but
from stockade.samples.splits import folds
from stockade.threat.containers.wrapping import container_of

SHARES = (0.01, 0.05, 0.1, 0.2)
_LARGEST_SHARE = 0.9
_FOLDS = 3

# Trains models by name as the defender would, with thresholds from the data that it is given.
Defender = Callable[[Dataset], dict[str, Detector]]


@dataclass(frozen=True, eq=False)
class PoisoningCurve:
    """One model under one attack, on clean test samples. Each array has an entry for each share.

    Attributes
    ----------
    model : str
        The model's name.
    attack : {"mislabelled", "stuffed", "retrained"}
        What the attacker supplies; see `poison`.
    shares : ndarray
        The shares of the training data that came from the attacker. The first is 0.
    detection_rate, false_positive_rate : ndarray
        At the threshold that the poisoned training data gives.
    auc10 : ndarray
        The raw area under the ROC curve up to 10% false positives.
    false_positive_rate_at_old_threshold : ndarray
        If the defender retrains but keeps the threshold from before the attack.
    attacked_detection_rate : ndarray or None
        For `retrained`: of malicious test samples that have good words added too.
    examined : (int, int)
        How many malicious and benign test samples there were.

    Examples
    --------
    >>> import stockade
    >>> from sklearn.naive_bayes import GaussianNB
    >>> X, y = [[number] for number in range(200)], ["ham"] * 100 + ["spam"] * 100
    >>> curve = stockade.poison(GaussianNB(), X, y, shares=[0.1])["mislabelled"]
    >>> curve.model, curve.shares.tolist(), curve.examined
    ('GaussianNB', [0.0, 0.1], (25, 25))
    """

    model: str
    attack: str
    shares: Floats
    detection_rate: Floats
    false_positive_rate: Floats
    auc10: Floats
    false_positive_rate_at_old_threshold: Floats
    attacked_detection_rate: Floats | None
    examined: tuple[int, int]


@interruptible()
def poison(
    estimator: Any,
    X: Any,
    y: Any,
    malicious: Any = None,
    shares: Sequence[float] = SHARES,
    fpr: float = USUAL_FPR,
    random_state: int | None = 0,
    *,
    benign: Any = None,
) -> dict[str, PoisoningCurve]:
    """Measure an estimator against the share of its training data that an attacker controls.

    Parameters
    ----------
    estimator : scikit-learn classifier or pipeline
        Clones of it are trained.
    X : array, sparse matrix, data frame or list of texts
        The samples. A quarter of each class is held out, and is never poisoned.
    y : array-like
        The labels.
    malicious : label, optional
        The malicious class. Needed unless the labels make it plain.
    shares : sequence of float
        The attacker's shares of the training data, from 0 to 0.9. The curves always start at 0.
    fpr : float
        Each threshold is set for this rate, from out-of-fold scores of the poisoned training data.
    random_state : int or None
        Fixes the split, the poison, and any seed that the estimator leaves open.
    benign : label or list of labels, optional
        In place of `malicious`: every other class is malicious, however many there are.
        The clones learn two classes: those, and the rest.

    Returns
    -------
    dict of str to PoisoningCurve
        A curve for each attack: `mislabelled` (spam labelled as ham); and for texts, `stuffed`
        (spam full of ham's commonest words) and `retrained` (spam with good words, rightly
        labelled).

    Examples
    --------
    >>> import stockade
    >>> from sklearn.linear_model import LogisticRegression
    >>> X, y = [[number] for number in range(200)], ["ham"] * 100 + ["spam"] * 100
    >>> curve = stockade.poison(LogisticRegression(), X, y, shares=[0.2])["mislabelled"]
    >>> curve.shares, curve.detection_rate > 0.5
    (array([0. , 0.2]), array([ True, False]))
    """
    check_options(fpr=fpr)
    if not all(0 <= share <= _LARGEST_SHARE for share in shares):
        raise InputError(f"each share must be from 0 to {_LARGEST_SHARE}, not {list(shares)}")
    X = as_container(X)
    X = with_empty_texts(X, container_of(X).texts) if is_frame(X) else X
    labels = Labels.of(y, count_of(X), malicious_or_all_but(malicious, benign))
    seed = seed_from(random_state)
    data = Dataset(X, labels.is_malicious, [""] * count_of(X), labels.malicious, labels.benign)
    training, test = map(data.take, split_rows(X, labels.is_malicious, seed))
    classes = labels.benign, labels.malicious
    defender = cloning_defender(estimator, type(estimator).__name__, classes, seed, fpr)
    return {it.attack: it for it in poisoning_curves(defender, training, test, seed, shares)}


def cloning_defender(
    estimator: Any, name: str, classes: tuple[Any, Any], seed: int, fpr: float = USUAL_FPR
) -> Defender:
    """A defender who trains clones. `classes` are the benign label and the malicious one."""
    if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")):
        raise InputError(
            f"poisoning trains copies of the model, and a {type(estimator).__name__} does not say "
            "how; give a scikit-learn estimator"
        )

    def fitted(data: Dataset, rows: Ints) -> Detector:
        # Else the curve would show the estimator's own chance as well as the poison.
        model = seeded(estimator, seed)
        labels = np.array(classes)[data.is_malicious[rows].astype(int)]
        try:
            model.fit(take_rows(data.samples, rows), labels)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"cannot train a copy of the model on these samples: {error}"
            ) from error
        return Detector(model, classes[1], np.inf)

    def defender(data: Dataset) -> dict[str, Detector]:
        benign = [
            fitted(data, seen).judge(take_rows(data.samples, held[~data.is_malicious[held]]))[0]
            for seen, held in folds(data.samples, data.is_malicious, seed, _FOLDS)
        ]
        detector = fitted(data, np.arange(len(data)))
        detector.given_threshold = threshold_at(np.concatenate(benign), fpr)
        return {name: detector}

    return defender


def poisoning_curves(
    defender: Defender,
    training: Dataset,
    test: Dataset,
    seed: int,
    shares: Sequence[float] = SHARES,
    clean: dict[str, Detector] | None = None,
) -> tuple[PoisoningCurve, ...]:
    """Retrain under each attack and share, and measure each of the defender's models.

    `clean` holds its models for the unpoisoned data, if they are already trained.
    """
    clean, steps = clean or defender(training), np.union1d([0.0], shares)
    poisoner = Poisoner(training, next(iter(clean.values())), seed)
    attacked = poisoner.attacked(test) if "retrained" in poisoner.attacks else None
    experiment = _Experiment(defender, poisoner, training, test, attacked)
    points = list(product(poisoner.attacks, steps[1:]))
    judged = {attack: [experiment.judged(clean, attack)] for attack in poisoner.attacks}
    with progress.task("Poisoning", len(points)) as advance:
        retrained = parallel.each(_Experiment.retrained, experiment, points)
        for (attack, _), by_name in zip(points, retrained, strict=True):
            judged[attack].append(by_name)
            advance(1)
    return tuple(
        _curve(name, attack, steps, [it[name] for it in judged[attack]], test)
        for attack, name in product(poisoner.attacks, clean)
    )


class _Judged(NamedTuple):
    """One model's scores of the test samples, and the share of the attacked ones that it flags."""

    scores: Floats
    threshold: float
    caught: float | None


@dataclass(frozen=True)
class _Experiment:
    defender: Defender
    poisoner: Poisoner
    training: Dataset
    test: Dataset
    attacked: Any

    def retrained(self, point: tuple[str, float]) -> dict[str, _Judged]:
        drawn = self.poisoner.poisoned(*point)
        poisoned = replace(self.training, samples=drawn.X, is_malicious=drawn.y)
        return self.judged(self.defender(poisoned), point[0])

    def judged(self, detectors: dict[str, Detector], attack: str) -> dict[str, _Judged]:
        return {
            name: _Judged(
                it.judge(self.test.samples)[0],
                it.threshold,
                it.judge(self.attacked)[1].mean() if attack == "retrained" else None,
            )
            for name, it in detectors.items()
        }


def _curve(
    name: str, attack: str, shares: Floats, judged: list[_Judged], test: Dataset
) -> PoisoningCurve:
    scores, thresholds, caught = map(np.array, zip(*judged, strict=True))
    thresholds = thresholds[:, None]
    bad, good = scores[:, test.is_malicious], scores[:, ~test.is_malicious]
    return PoisoningCurve(
        name,
        attack,
        shares,
        (bad > thresholds).mean(axis=1),
        (good > thresholds).mean(axis=1),
        np.array(list(map(partial_auc, bad, good))),
        (good > thresholds[0]).mean(axis=1),
        caught if attack == "retrained" else None,
        (bad.shape[1], good.shape[1]),
    )
