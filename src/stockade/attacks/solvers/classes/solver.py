"""What the solvers for many classes share: the contests that an evasion must win."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from itertools import compress
from typing import NamedTuple

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import PAST_BUDGET, CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.additive.solver import PUSHES
from stockade.attacks.verifier import Verifier
from stockade.threat.edits import Change, Edits
from stockade.threat.space import EditedSamples


class Goal(NamedTuple):
    """One sample's task: for some benign class, bring each rival's margin under its aim.

    Attributes
    ----------
    aims, aims_without_ties
        By benign class and rival. The first let every tie pass. The second leave out the ties that
        `predict` would give to the rival, and so hold where the model's sums do not round.
    ceiling
        Only a lower cost is of interest. All costs are raised to the norm's power.
    """

    aims: Floats
    aims_without_ties: Floats
    ceiling: float


# For the sample at a place in its batch: a bound, and the changes of an evasion if one is found.
SampleSearch = Callable[[int, Goal], tuple[float, list[Change] | None]]


class ClassSolver(Solver):
    """Searches each sample's edits for the cheapest at which a benign class wins.

    `contests[b, r]` weighs the classes' scores into rival r's margin over benign class b.
    """

    covers = frozenset({"set", "add", "disguise"})

    def __init__(self, problem: Problem, is_log_odds: bool) -> None:
        assert problem.detector.classes is not None
        self.problem, self._split, self.is_log_odds = problem, problem.detector.classes, is_log_odds
        units = np.eye(len(self._split.labels))
        rivals, benign = units[self._split.rivals][None], units[self._split.benign][:, None]
        # Of two probabilities p and q, the share of p is under t where (1 - t) p - t q is under 0.
        self._level = share = (
            0.0 if is_log_odds else float(np.clip(problem.detector.threshold, 0, 1))
        )
        self.contests = rivals - benign if is_log_odds else (1 - share) * rivals - share * benign

    @abstractmethod
    def class_scores(self, samples: EditedSamples) -> Margins:
        """Each sample's score for each class, and the magnitude of the terms in them."""

    @abstractmethod
    def search_in(self, samples: EditedSamples) -> SampleSearch:
        """The search for the samples of one batch."""

    def margins(self, samples: EditedSamples) -> Margins:
        scores, sizes = self.class_scores(samples)
        return self._split.lead(scores, not self.is_log_odds), sizes

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        """Aim at the threshold itself, where a tie may pass, and then ever further past it."""
        search, pending = self.search_in(batch.samples), np.arange(len(batch.rows))
        space, split = self.problem.space, self._split
        past_budget = space.rounded_up(
            np.array([(self.problem.budget * PAST_BUDGET) ** space.power])
        )
        # Of equal scores, `predict` takes the first.
        wins_ties = split.rivals < split.benign[:, None]
        wins_ties &= self.problem.detector.given_threshold is None
        for push in (None, 0, *PUSHES[1:]):
            rows, results = batch.rows[pending], []
            passes = batch.passes - (push or 0) * batch.gap.size - self._level
            may_pass = batch.may_pass - self._level if push is None else passes
            ceilings = np.minimum(verifier.cost[rows] ** space.power, past_budget)
            for at, ceiling in zip(pending.tolist(), ceilings.tolist(), strict=True):
                aims = np.full(wins_ties.shape, may_pass[at])
                untied = np.where(wins_ties & batch.gap.sharp[at], passes[at], aims)
                results.append(search(at, Goal(aims, untied, ceiling)))
            bounds, changes = zip(*results, strict=True)
            if push is None:
                yield rows, np.array(bounds) ** (1 / space.power)
            is_found = [it is not None for it in changes]
            edits = Edits.of(rows[is_found], list(compress(changes, is_found)))
            refused = edits.rows[~verifier.submit(edits, self.name)[1]]
            if not len(pending := pending[np.isin(rows, refused)]):
                break

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        """Only surrogates and committees' members are followed, and those have two classes."""
