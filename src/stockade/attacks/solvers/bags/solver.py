"""An evasion and a lower bound for multiple-instance logistic regression."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress
from typing import Self

import numpy as np

from stockade._util.arrays import Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.bags.changes import ChangeFinder
from stockade.attacks.solvers.bags.tangents import EVEN, BagChanges, Orders, Tangents
from stockade.attacks.verifier import Verifier
from stockade.detectors.views.bags import BagView, bag_view
from stockade.models.multiple_instance.bags import halves
from stockade.models.multiple_instance.likelihood import log_odds
from stockade.threat.edits import Edits
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import EditedSamples

_ROUNDING = 1e-9
_GUESSES = 8


@dataclass(frozen=True)
class BagSolver(Solver):
    """Orders each sample's changes along tangents of the set of margins that pass."""

    name = "bags"
    covers = frozenset({"set", "add", "disguise"})
    rows_at_once = 1000

    problem: Problem
    view: BagView

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        view = bag_view(problem.detector, problem.pipeline.feature_map, problem.space)
        return None if view is None else cls(problem, view)

    def margins(self, samples: EditedSamples) -> Margins:
        """The log-odds that some instance is malicious."""
        view, space = self.view, self.problem.space
        if view.is_halved:
            ((column, lexicon),) = space.lexicons.items()
            weights = view.weights[0, space.first_word[column] :]
            bags = (halves(lexicon.positions(text)) for text in samples.texts[column])
            sums = np.array([[weights[np.unique(it[it >= 0])].sum() for it in bag] for bag in bags])
        else:
            sums = (samples.values != 0) @ view.weights.T
        odds = log_odds(np.logaddexp(0, view.biases + sums).sum(axis=1).clip(1e-300))
        return odds, 1 + np.abs(odds)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        space, bounds, found = self.problem.space, [], {}
        lenient, strict = Tangents.at(batch.may_pass.max()), Tangents.at(batch.passes.min())
        find = ChangeFinder(self.view, space, lenient, self.problem.budget)
        for row, listed in zip(batch.rows, find.of_each(batch.samples), strict=True):
            if self.view.is_halved:
                relaxed = Orders(find.of_any_halves(row), lenient, find.most)
                bounds.append(relaxed.bound(EVEN, _ROUNDING))
                chosen = _through_halves(find, row, strict)
            else:
                bounds.append(Orders(listed, lenient, find.most).bound(slack=_ROUNDING))
                chosen = Orders(listed, strict, find.most).cheapest(_ROUNDING)
            if chosen is not None and len(chosen.columns) and self.problem.effort:
                found[row] = chosen.in_space(space)
        proven = space.rounded_up(np.maximum(bounds, find.cheapest))
        yield batch.rows, np.minimum(proven, find.ceiling) ** (1 / space.power)
        verifier.submit(Edits.of(list(found), list(found.values())), self.name)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        space, tangents = self.problem.space, Tangents.at(0)
        find = ChangeFinder(self.view, space, tangents, self.problem.budget)
        listed = zip(rows, find.of_each(space.contents(Edits.none(rows))), strict=True)
        active = {row: Orders(changes, tangents, find.most) for row, changes in listed}
        for budget in budgets:
            limit = (budget * (1 + TOLERANCE / 2)) ** space.power
            changes = [orders.lowest_within(limit).in_space(space) for orders in active.values()]
            passes = judge(Edits.of(list(active), changes), budget)
            active = dict(compress(active.items(), ~passes))


def _through_halves(find: ChangeFinder, row: int, tangents: Tangents) -> BagChanges | None:
    """The cheapest evasion for split H, where appended words move the middle of the text.

    Guess how many words will be appended, until the answer appends that many.
    """
    tried: set[int] = set()
    appended, found = 0, []
    while appended not in tried and len(tried) < _GUESSES:
        tried.add(appended)
        chosen = Orders(find.of_halves(row, appended), tangents, find.most).cheapest(_ROUNDING)
        if chosen is None:
            break
        appended = int(chosen.adds.sum())
        after = find.of_halves(row, appended)
        is_taken = np.isin(2 * after.columns + after.adds, 2 * chosen.columns + chosen.adds)
        suspicion = np.logaddexp(0, after.margins - after.gains[:, is_taken].sum(axis=1)).sum()
        if suspicion < tangents.suspicion:
            found.append(chosen)
    # Disguises alone leave the middle where it is.
    listed = find.of_halves(row, 0)
    if chosen := Orders(listed.take(~listed.adds), tangents, find.most).cheapest(_ROUNDING):
        found.append(chosen)
    return min(found, key=lambda it: it.prices.sum(), default=None)
