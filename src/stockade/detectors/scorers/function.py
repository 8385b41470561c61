"""Scores and verdicts from a function, a booster's own `predict` or a mail filter."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade.detectors.libraries import library_of_booster
from stockade.detectors.scorers.classes import ClassSplit
from stockade.filters.base import MailFilter
from stockade.samples.labels import NAME_THE_BENIGN, AllBut, malicious_label, meaning, spelling

_NEEDS_THRESHOLD = (
    "the model returns scores, so it needs a threshold (--threshold, or threshold=) or, in an "
    "audit, a false-positive rate (--fpr, or fpr=)"
)


class FunctionScorer:
    """Scores by a function that returns labels, one score, or a column for each class."""

    def __init__(self, function: Callable[[Any], Any], malicious: Any, own_threshold: bool) -> None:
        self._function = function
        self._all_but = malicious if isinstance(malicious, AllBut) else None
        if self._all_but:
            # If it turns out to have only two columns, the other one is malicious.
            malicious = None if self._all_but.includes(1) else 0
        self._malicious = malicious
        self._own_threshold = own_threshold
        self._labels_seen: dict[Any, None] = {}
        self._sums_to_one: bool | None = None
        self._columns = 0
        first = malicious is not None and spelling(malicious) in ("0", "-1", "false")
        self._column = 0 if first else 1
        self.sign = -1.0 if first else 1.0

    @property
    def gives_probabilities(self) -> bool:
        return bool(self._sums_to_one)

    @property
    def guesses_column(self) -> bool:
        """Whether it took the second of two columns for a label that has only a name."""
        if self._all_but:
            return self._columns == 2 and self._all_but.includes(0) and self._all_but.includes(1)
        return self._columns == 2 and isinstance(self._malicious, str) and self.sign > 0

    @property
    def threshold(self) -> float:
        return 0.0 if self._sums_to_one is False else 0.5

    def __call__(self, samples: Any, _: object) -> tuple[Floats, Bools | None]:
        output = np.atleast_1d(np.asarray(self._function(samples)))
        output = output.reshape(len(output), -1)
        self._columns = output.shape[1]
        if self._columns > 1:
            return self._from_columns(output.astype(float))
        if self._own_threshold:
            flagged = self._from_labels(output[:, 0])
            return flagged.astype(float), flagged
        if output.dtype.kind in "US":
            raise InputError("the model gives only labels, so a threshold cannot be set for it")
        # A classifier's margin rises with its second class; any other score rises with malice.
        is_margin = getattr(self._function, "__name__", "") == "decision_function"
        return (self.sign if is_margin else 1) * output[:, 0].astype(float), None

    def _from_columns(self, output: Floats) -> tuple[Floats, Bools]:
        if self._sums_to_one is None:
            self._sums_to_one = np.allclose(output.sum(axis=1), 1) and bool((output >= 0).all())
        if self._columns > 2:
            if self._all_but is None:
                raise InputError(f"the model scores {self._columns} classes; {NAME_THE_BENIGN}")
            split = ClassSplit.of(list(range(self._columns)), self._all_but)
            return split.lead(output, self._sums_to_one), split.is_malicious[output.argmax(axis=1)]
        mine, other = output[:, self._column], output[:, 1 - self._column]
        scores = mine if self._sums_to_one or not self._own_threshold else mine - other
        return scores, output.argmax(axis=1) == self._column

    def _from_labels(self, output: Any) -> Bools:
        labels = output.tolist()
        if any(label != label for label in labels):
            raise ValueError("the answer is NaN")
        self._labels_seen.update(dict.fromkeys(labels))
        seen = list(self._labels_seen)
        numbers = [label for label in seen if not isinstance(label, str)]
        if self._all_but and _may_name_classes(seen, self._all_but):
            is_malicious = {label: self._all_but.includes(label) for label in seen}
            return np.array([is_malicious[label] for label in labels], dtype=bool)
        are_scores = any(it not in (-1, 0, 1) for it in numbers) and self._malicious not in seen
        if are_scores or len(numbers) > 2:
            raise InputError(_NEEDS_THRESHOLD)
        flagging = self._flagging_label(seen)
        return np.array([label == flagging for label in labels], dtype=bool)

    def _flagging_label(self, seen: list[Any]) -> Any:
        """The function's malicious label. It may say 1 or True where the data says spam."""
        named = self._malicious
        if isinstance(named, str) != isinstance(seen[0], str):
            named = None
        if len(seen) > 1:
            return malicious_label(seen, named)
        if named is None and meaning(seen[0]) is None:
            raise InputError(
                f"cannot tell whether the label {seen[0]} is malicious; pass malicious="
            )
        is_malicious = meaning(seen[0]) if named is None else seen[0] == named
        return seen[0] if is_malicious else None


def _may_name_classes(answers: list[Any], malicious: AllBut) -> bool:
    """Whether these can be classes like the benign ones, and are neither scores nor yes and no."""
    if any(isinstance(it, str) for it in answers):
        return True
    are_whole = all(not isinstance(it, bool) and it % 1 == 0 for it in answers)
    return are_whole and all(spelling(it).lstrip("-").isdigit() for it in malicious.benign)


class FilterScorer:
    """Scores by a mail filter, whose threshold is known once it has been asked."""

    sign = 1.0
    gives_probabilities = guesses_column = False

    def __init__(self, mail_filter: MailFilter, own_threshold: bool) -> None:
        if own_threshold and not mail_filter.has_verdict:
            raise InputError(_NEEDS_THRESHOLD)
        self._filter = mail_filter
        # The filter's settings may have changed since an earlier audit.
        mail_filter._seconds_each = None

    @property
    def threshold(self) -> float:
        return self._filter.threshold

    def __call__(self, samples: Any, _: object) -> tuple[Floats, Bools]:
        return self._filter.judge(samples)


def booster_function(model: Any) -> Callable[[Any], Any] | None:
    """A bare booster as a function, which gives each class's probability if it predicts any."""
    if (library := library_of_booster(model)) is None:
        return None
    predict, is_probability = library.predictor(model)

    def two_columns(samples: Any) -> Floats:
        probability = predict(samples).astype(float)
        return np.column_stack([1 - probability, probability])

    return two_columns if is_probability else predict
