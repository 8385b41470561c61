"""Puts candidates to the user's model, in batches, and gets round those that it fails on."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from stockade._util.arrays import Bools, Floats, Ints
from stockade._util.errors import InputError
from stockade.attacks.problem import Problem
from stockade.detectors.detector import Detector, ScoringError
from stockade.threat.containers.mail import MailList
from stockade.threat.edits import ACT, Edits
from stockade.threat.text.kinds import TEXT_EDITS

_MOST_IN_A_BATCH = 10_000
# Messages with attachments are large.
_MOST_MESSAGES = 500
_MOST_FAILED_CALLS = 3000
_CELLS_IN_A_BATCH = 10_000_000


class Refusals:
    """The edited samples that a model fails on, as a logarithm may on a negative number."""

    def __init__(self) -> None:
        self.count = self._failed_calls = 0
        self._changes: list[complex] = []

    def note(self, edits: Edits, error: ScoringError) -> None:
        self._failed_calls += 1
        if self._failed_calls > _MOST_FAILED_CALLS:
            raise InputError(
                f"{error}; declare the values that it takes in the threat model, such as low = 0"
            ) from error
        if len(edits) == 1:
            self.count += 1
            if len(edits.columns) == 1:
                self._changes.append(_keys(edits)[0])

    def foresee(self, edits: Edits) -> Bools:
        """Whether each candidate holds a change that the model has failed on alone."""
        if not self._changes:
            return np.zeros(len(edits), bool)
        refused = np.isin(_keys(edits), self._changes)
        return np.bincount(edits.owners[refused], minlength=len(edits)) > 0


def _keys(edits: Edits) -> Any:
    """Each change's column, kind and value as one complex number."""
    return edits.columns + edits.kinds / (len(TEXT_EDITS) - ACT) + 1j * edits.values


def answers(
    problem: Problem, edits: Edits, refusals: Refusals | None = None, needs_scores: bool = True
) -> tuple[Floats, Bools]:
    """The model's score for each candidate, and whether it passes. Infinite if the model fails."""
    space, detector, refusals = problem.space, problem.detector, refusals or Refusals()
    fitting = _MOST_MESSAGES if isinstance(space.table, MailList) else _MOST_IN_A_BATCH
    if not sparse.issparse(space.table.raw):
        fitting = int(np.clip(_CELLS_IN_A_BATCH // space.table.width, 1, fitting))
    return judged_in_halves(
        detector,
        np.split(np.arange(len(edits)), range(fitting, len(edits), fitting)),
        lambda batch: space.samples(edits.take(batch)),
        "some edited samples",
        on_failure=lambda batch, error: refusals.note(edits.take(batch), error),
        worth_asking=lambda batch: batch[~refusals.foresee(edits.take(batch))],
        needs_scores=needs_scores,
    )


def judged_in_halves(
    detector: Detector,
    batches: list[Ints],
    samples_at: Callable[[Ints], Any],
    description: str,
    on_failure: Callable[[Ints, ScoringError], None],
    worth_asking: Callable[[Ints], Ints] = lambda batch: batch,
    needs_scores: bool = True,
) -> tuple[Floats, Bools]:
    """The score of each place in the batches, and whether its sample passes.

    A batch that the model fails on is halved, down to single samples, whose score is infinite.
    Unless the caller `needs_scores`, the model gives only its verdicts.
    """
    count, waiting = sum(map(len, batches)), list(batches)
    scores, passes = np.full(count, np.inf), np.zeros(count, bool)
    while waiting:
        if not len(batch := worth_asking(waiting.pop())):
            continue
        samples = samples_at(batch)
        try:
            with warnings.catch_warnings(action="ignore"):
                if needs_scores:
                    scores[batch], flagged = detector.judge(samples, description)
                else:
                    flagged = detector.verdicts(samples, description)
            passes[batch] = ~flagged
        except ScoringError as error:
            on_failure(batch, error)
            waiting += np.array_split(batch, 2) if len(batch) > 1 else []
    return scores, passes
