"""Scores and verdicts from a real mail filter."""

from typing import Any

from stockade._util.arrays import Bools, Floats
from stockade._util.errors import InputError
from stockade.detectors.scorers.function import NEEDS_THRESHOLD
from stockade.filters.base import MailFilter


class FilterScorer:
    sign = 1.0
    gives_probabilities = guesses_column = False

    def __init__(self, mail_filter: MailFilter, own_threshold: bool) -> None:
        if own_threshold and not mail_filter.has_verdict:
            raise InputError(NEEDS_THRESHOLD)
        self._filter = mail_filter
        # The filter's settings may have changed since an earlier audit.
        mail_filter._seconds_each = None

    @property
    def threshold(self) -> float:
        return self._filter.threshold

    def __call__(self, samples: Any, _: object) -> tuple[Floats, Bools]:
        return self._filter.judge(samples)
