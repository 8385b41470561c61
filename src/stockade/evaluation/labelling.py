"""Matches a model's classes to the data's labels, whose names may differ."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade._util.formatting import joined
from stockade.detectors.detector import Detector, classes_of, flags_outliers
from stockade.detectors.pipeline.parts import FeatureCache
from stockade.evaluation import metrics
from stockade.samples.dataset import Dataset
from stockade.samples.labels import AllBut, malicious_label, spelling


@dataclass(frozen=True)
class Labels:
    """The two class labels of some samples, and which samples are malicious.

    If the user named the benign labels, `all_but` has them, and several may have been merged.
    """

    malicious: Any
    benign: Any
    is_malicious: Bools
    all_but: AllBut | None = None

    @classmethod
    def of(cls, y: Any, count: int, malicious: Any) -> "Labels":
        """From the labels of `count` samples. Without `malicious`, they must make it plain."""
        is_numeric = isinstance(y, np.ndarray) and y.dtype.kind in "biu"
        labels = pd.Series(np.asarray(y, dtype=None if is_numeric else object).ravel())
        if len(labels) != count:
            raise InputError(f"there are {count} samples but {len(labels)} labels")
        if labels.isna().any():
            raise InputError(f"sample {labels.isna().argmax()} has no label")
        distinct = labels.unique().tolist()
        if isinstance(malicious, AllBut):
            all_but = AllBut(malicious.benign, tuple(distinct))
            is_malicious = labels.isin(list(filter(all_but.includes, distinct))).to_numpy()
            return cls(*all_but.two_names(), is_malicious, all_but)
        bad = malicious_label(distinct, malicious)
        return cls(bad, distinct[1 - distinct.index(bad)], (labels == bad).to_numpy())

    @classmethod
    def in_dataset(cls, data: Dataset) -> "Labels":
        return cls(data.malicious_label, data.benign_label, data.is_malicious, data.all_but)

    def auc(self, scores: Floats) -> float:
        """The area under the ROC curve; under 0.5 if the scores rise for benign samples."""
        return metrics.partial_auc(scores[self.is_malicious], scores[~self.is_malicious], 1.0)


def judge_labelled(
    model: Any,
    X: Any,
    labels: Labels,
    threshold: float | None = None,
    remembered: FeatureCache | None = None,
) -> tuple[Detector, Floats, Bools, list[str]]:
    """The model as a detector of the malicious label, its scores and verdicts, and any doubts."""
    classes = classes_of(model)
    named = {spelling(labels.malicious), spelling(labels.benign)}
    same_names = classes is None or set(map(spelling, classes)) == named
    numbers = [0, 1] if classes is None else classes
    numbered = (classes is None or not same_names) and numbers in ([0, 1], [-1, 1])
    first_guess = labels.malicious if same_names else 1 if numbered else None
    first_guess = -1 if flags_outliers(model) and not same_names else first_guess
    # A model of two classes may have learnt any labels as 0 and 1, or as other plain names.
    if labels.all_but and (
        len(classes or ()) != 2
        or (first_guess is None and not all(map(labels.all_but.includes, numbers)))
    ):
        first_guess = labels.all_but
    detector = Detector(model, first_guess, threshold)
    scores, flagged = detector.judge(X, remembered=remembered)
    if labels.auc(scores) >= 0.5:
        return detector, scores, flagged, list(_renumbering(detector, labels))

    # A label encoder gives "fraud" the number 0, since it sorts before "legit".
    may_be_first = numbers[0] == -1 or str(labels.malicious) < str(labels.benign) or labels.all_but
    if numbered and may_be_first and detector.sign > 0:
        with suppress(InputError):  # A function that answers in words has no class 0.
            other = Detector(model, numbers[0], threshold)
            answers = other.judge(X, remembered=remembered)
            if labels.auc(answers[0]) > 0.5:
                note = f"The model's class {numbers[0]} was taken as {labels.malicious}."
                return other, *answers, [note]
    note = f"The model scores {labels.benign} above {labels.malicious}: are the labels reversed?"
    return detector, scores, flagged, [*_renumbering(detector, labels), note]


def _renumbering(detector: Detector, labels: Labels) -> Iterator[str]:
    """Say so if a model's numbers for its many classes were matched to the data's labels."""
    split, named = detector.classes, labels.all_but
    if split and named and named.numbered_for(split.labels) is not named:
        numbers, names = (joined(map(str, it)) for it in (split.benign, named.benign))
        yield f"The model's classes were taken as the sorted labels, with {numbers} for {names}."
