"""The user's model, with its threshold and its malicious label, behind one interface."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cached_property
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, is_outlier_detector
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError, failing_as
from stockade.detectors.class_forest import ClassForest
from stockade.detectors.forest import Forest
from stockade.detectors.libraries import library_of, library_of_booster
from stockade.detectors.libraries.scikit_learn_versions import naming_versions
from stockade.detectors.pipeline.parts import FeatureCache, model_parts
from stockade.detectors.scorers.classes import ClassScorer, ClassSplit
from stockade.detectors.scorers.estimator import EstimatorScorer
from stockade.detectors.scorers.function import FilterScorer, FunctionScorer, booster_function
from stockade.filters.base import MailFilter
from stockade.samples.containers import count_of
from stockade.samples.labels import AllBut, malicious_label

_USERS_SAMPLES = "the samples"


class ScoringError(InputError):
    """The model raised an error, or gave NaN, for some sample of a batch."""


class Detector:
    """Scores samples with the user's model and gives its verdicts, counting them in `queries`.

    Without a `threshold` the verdicts are the model's own. With one, a score above it is
    malicious and a score on it is benign. `malicious` is a label, or `AllBut` some. `classes` is
    None unless the model lists more than two.
    """

    def __init__(self, model: Any, malicious: Any = None, threshold: float | None = None) -> None:
        if threshold is not None and math.isnan(threshold):
            raise InputError("the threshold is NaN")
        self._scorer = _scorer(model, malicious, own_threshold=threshold is None)
        self._model, self.parts = model, model_parts(model)
        self.given_threshold = threshold
        self.queries = 0
        # 1 if the malicious class is the model's second, -1 if it is the first.
        self.sign = self._scorer.sign
        self.classes = self._scorer.split if isinstance(self._scorer, ClassScorer) else None

    @property
    def threshold(self) -> float:
        return self._scorer.threshold if self.given_threshold is None else self.given_threshold

    @property
    def gives_probabilities(self) -> bool:
        return self._scorer.gives_probabilities

    @property
    def guesses_column(self) -> bool:
        return self._scorer.guesses_column

    @property
    def can_be_sent(self) -> bool:
        """Whether other processes may ask a copy. A function or filter may be tied to this one."""
        return hasattr(self.parts.head, "predict")

    @cached_property
    def forest(self) -> Forest | None:
        """The classifier's trees, if they can be read, with a margin that rises with malice.

        Of many classes, that is the mean of the malicious ones less the mean of the benign ones. It
        shows where the trees split, and decides nothing.
        """
        if self.classes:
            sides = self.classes.is_malicious, ~self.classes.is_malicious
            shares = sides[0] / sides[0].sum() - sides[1] / sides[1].sum()
            return self.class_forest.mixed(shares) if self.class_forest else None
        head = self.parts.head
        is_raw = self.parts.calibrator is not None or not self.gives_probabilities
        forest = library_of(head).forest(head, not (is_raw and hasattr(head, "decision_function")))
        if forest and forest.link and self.parts.calibrator is not None:
            return None
        return forest.turned() if forest and self.sign < 0 else forest

    @cached_property
    def class_forest(self) -> ClassForest | None:
        """The trees of a model of many classes, if they can be read and give its scores."""
        is_plain = self.classes is not None and self.parts.calibrator is None
        return library_of(self.parts.head).class_forest(self.parts.head) if is_plain else None

    def judge(
        self, samples: Any, what: str = _USERS_SAMPLES, remembered: FeatureCache | None = None
    ) -> tuple[Floats, Bools]:
        """Each sample's score, and whether it is flagged. `what` names the samples in an error."""
        count = count_of(samples)
        self.queries += count
        with self._explaining(what):
            scores, flagged = self._scorer(samples, remembered)
        if len(scores) != count:
            raise InputError(f"the model returns {len(scores)} scores for {count} samples")
        if np.isnan(scores).any():
            raise ScoringError(f"the model returns NaN scores for {what}")
        if flagged is None or self.given_threshold is not None:
            flagged = scores > self.threshold
        return scores, flagged

    def verdicts(self, samples: Any, what: str = _USERS_SAMPLES) -> Bools:
        """Whether each sample is flagged. An estimator is spared working out its scores too."""
        if not isinstance(self._scorer, EstimatorScorer) or self.given_threshold is not None:
            return self.judge(samples, what)[1]
        with self._explaining(what):
            flagged = self._scorer.verdicts(samples)
        self.queries += len(flagged)
        return flagged

    def labels(self, samples: Any, flagged: Bools) -> list[Any]:
        """The class that goes with each sample's verdict, for a model that lists its classes."""
        if isinstance(self._scorer, ClassScorer):
            return self._scorer.labels(samples, flagged)
        classes = classes_of(self._model) or [0, 1]
        return [classes[it == (self.sign > 0)] for it in flagged.tolist()]

    @contextmanager
    def _explaining(self, what: str) -> Iterator[None]:
        # Failing on the user's own samples may be a matter of versions; on our edits it is not.
        versions = naming_versions(self._model) if what == _USERS_SAMPLES else nullcontext()
        with versions, failing_as(f"the model cannot score {what}", ScoringError):
            yield


def classes_of(model: Any) -> list[Any] | None:
    """The model's labels; None for a function, which shows them only by answering."""
    if library := library_of_booster(model):
        return list(range(library.class_count(model)))
    owner = getattr(model, "__self__", model)
    classes = getattr(owner, "classes_", None)
    if classes is not None:
        return list(np.asarray(classes).tolist())
    if isinstance(model, BaseEstimator):
        try:
            check_is_fitted(model)
        except (NotFittedError, TypeError):
            raise InputError(f"the model ({type(model).__name__}) is not fitted") from None
        if is_outlier_detector(model):
            return [-1, 1]
    return None


def has_many_classes(model: Any) -> bool:
    return len(classes_of(model) or ()) > 2


def any_detector(model: Any, threshold: float | None = None) -> Detector:
    """A detector for questions to which it makes no difference which class is malicious."""
    classes = classes_of(model)
    return Detector(model, AllBut((classes[0],)) if classes else None, threshold)


def flags_outliers(model: Any) -> bool:
    """Whether it is an outlier detector, whose class -1 is the malicious one."""
    return isinstance(model, BaseEstimator) and bool(is_outlier_detector(model))


def _scorer(
    model: Any, malicious: Any, own_threshold: bool
) -> EstimatorScorer | ClassScorer | FunctionScorer | FilterScorer:
    if isinstance(model, MailFilter):
        return FilterScorer(model, own_threshold)
    classes = classes_of(model)
    function = booster_function(model)
    split = None
    if classes is not None and len(classes) > 2 and isinstance(malicious, AllBut):
        split = ClassSplit.of(classes, malicious)
        if function or hasattr(model, "predict"):
            return ClassScorer(model, function, split, own_threshold)
    if function is None and classes is not None and hasattr(model, "predict"):
        malicious = -1 if malicious is None and flags_outliers(model) else malicious
        return EstimatorScorer(model, classes, malicious, own_threshold)
    if function is None:
        function = getattr(model, "predict_proba", None) or getattr(model, "predict", model)
    if not callable(function):
        raise InputError(
            f"the model must be a fitted estimator, a booster or a function, "
            f"not {type(model).__name__}"
        )
    gives_labels = getattr(function, "__name__", "") == "predict"
    if split:
        malicious = AllBut(tuple(split.labels[at] if gives_labels else at for at in split.benign))
    elif classes is not None:
        malicious = malicious_label(classes, malicious)
        malicious = malicious if gives_labels else classes.index(malicious)
    return FunctionScorer(function, malicious, own_threshold)
