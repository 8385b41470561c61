"""What each solver provides, and what the runner gives it."""

import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.threshold_gap import ThresholdGap
from stockade.threat.edits import Edits
from stockade.threat.space import EditedSamples

# A search looks so many times the budget ahead, so that its bound can exceed the budget.
PAST_BUDGET = 1 + 1e-4

# A view's margins for some samples, and the magnitude of the terms in each.
Margins = tuple[Floats, Floats]
# Some rows, and for each a cost under which it has no evasion.
Proof = tuple[Ints, Floats]
# Told the candidates that a budget bought, it says which of them got through.
Judge = Callable[[Edits, float], Bools]


@dataclass(frozen=True)
class CheckedBatch:
    """Flagged samples, at which the solver's view has been checked against the model."""

    samples: EditedSamples
    margins: Floats
    gap: ThresholdGap

    @property
    def rows(self) -> Ints:
        return self.samples.rows

    @property
    def may_pass(self) -> Floats:
        """For each sample, a margin above which it is flagged. Proofs aim at this."""
        return self.margins - self.gap.least

    @property
    def passes(self) -> Floats:
        """For each sample, a margin under which it passes. Evasions aim at this."""
        return self.margins - self.gap.enough


class Solver(ABC):
    """Attacks one family of models through a view of its inside, which gives a margin.

    Attributes
    ----------
    name
        The method that results show for its evasions.
    covers
        The kinds of move that its proofs allow for. The runner drops them under any other.
    obeys_rules
        Whether it knows of the rules between columns. Any other is given the problem without them.
    rows_at_once
        The most samples in a batch.
    is_log_odds
        Whether a model that gives probabilities gets them from the margin by the logistic curve.
    """

    name: ClassVar[str]
    covers: ClassVar[frozenset[str]]
    obeys_rules: ClassVar[bool] = False
    rows_at_once = sys.maxsize
    is_log_odds = True

    @classmethod
    @abstractmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        """A solver for these samples and their edits; None if the model is not of its family."""

    @abstractmethod
    def margins(self, samples: EditedSamples) -> Margins:
        """The margins that the view gives. The runner holds them against the model's scores."""

    @abstractmethod
    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        """Submit the cheapest evasions to the verifier, and yield the bounds that are proven."""

    @abstractmethod
    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        """For each budget, show `judge` the edits with the lowest margin, until a row passes."""

    def shortfall(self) -> str:
        """Why its bounds may stay under the costs, and what would raise them."""
        return "a larger --effort may settle the rest"

    def hands_on(self, rows: Ints, verifier: Verifier) -> Bools:
        """Which of the rows that it has attacked are left to a search."""
        return np.isinf(verifier.cost[rows]) & ~verifier.is_settled(rows)
