"""The columns beside a text, each of which adds an effect of its own to the margin."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from stockade._util.arrays import Bools, Floats
from stockade.attacks.problem import Problem
from stockade.attacks.solvers.additive.moves import MoveFinder, Moves, can_list_moves
from stockade.attacks.solvers.additive.selection import select_moves
from stockade.attacks.solvers.additive.spending import amounts_within, by_value
from stockade.detectors.pipeline.analysis import PipelineAnalysis
from stockade.detectors.pipeline.feature_prober import FeatureProber
from stockade.detectors.pipeline.monotonicity import with_monotonicity_checked
from stockade.detectors.views.additive import AdditiveView
from stockade.detectors.views.linear import LinearHead
from stockade.threat.edits import Change
from stockade.threat.limits import TOLERANCE

_NEEDS = 64
_STATES = 2000

# For each amount by which the margin has yet to fall, what the other columns charge for it.
Shortfall = Callable[[Floats], Floats]


class Option(NamedTuple):
    """Some changes, and how far they lower the margin."""

    fall: float
    changes: list[Change]


def nothing_beside(needs: Floats) -> Floats:
    """What it costs to lower the margin by each amount where no other column can change."""
    return np.where(needs > 0, np.inf, 0.0)


@dataclass(frozen=True)
class Beside:
    """The other columns of all samples."""

    problem: Problem
    view: AdditiveView

    @classmethod
    def of(cls, problem: Problem, step: Any, head: LinearHead) -> Self | None:
        """None unless each feature of the step reads one column, which is no text."""
        space = problem.space
        features = PipelineAnalysis([step], space.table.width).on(space.table).feature_map
        if not features or len(features) != len(head.weights):
            return None
        if (space.is_word(features.source) | np.isin(features.source, list(space.lexicons))).any():
            return None
        features = with_monotonicity_checked(features, FeatureProber((step,), space))
        view = features and AdditiveView(head, features, (step,), space)
        return cls(problem, view) if view and can_list_moves(view, space, problem.budget) else None

    def prices(self, row: int, need: float) -> "Prices":
        """For a sample whose margin has to fall by `need`."""
        find = MoveFinder(self.view, self.problem.space, 2 * need, self.problem.budget)
        return Prices(self.problem, row, self._moves(find, row), need, find.ceiling)

    def shared(
        self, row: int, budgets: Floats, in_text: Callable[[Floats], Iterator[Option]]
    ) -> Iterator[list[Change]]:
        """For each of some rising budgets, the best way to share it with the text."""
        levels = np.append(0, budgets)
        others, path = self._lowest_within(row, levels), in_text(levels)
        texts = [next(path)]
        for budget, option in zip(budgets, path, strict=True):
            texts.append(option)
            left = (budget - levels[: len(texts)]) * (1 + TOLERANCE / 4)
            rests = [others[at] for at in levels.searchsorted(left, "right") - 1]
            text, rest = max(zip(texts, rests, strict=True), key=lambda it: it[0].fall + it[1].fall)
            yield rest.changes + text.changes

    def _lowest_within(self, row: int, budgets: Floats) -> list[Option]:
        """For each budget, the changes that lower the margin most."""
        space, plenty = self.problem.space, 1e3 * (1 + np.abs(self.view.slope).max())
        find = MoveFinder(self.view, space, plenty, self.problem.budget)
        moves, rows = by_value(self._moves(find, row)), np.array([row])
        bought = (amounts_within(moves, budget * (1 + TOLERANCE / 2), 1) for budget in budgets)
        return [
            Option(float(moves.gain @ it), moves.as_edits(it, rows, space).changes(0))
            for it in bought
        ]

    def _moves(self, find: MoveFinder, row: int) -> Moves:
        columns, table = self.problem.space.plain_columns, self.problem.space.table
        return find(0 * columns, columns, table.at(np.full(len(columns), row), columns))


class Prices:
    """What one sample's other columns charge for a fall of the margin, measured at even steps."""

    def __init__(self, problem: Problem, row: int, moves: Moves, need: float, most: float) -> None:
        self._problem, self._row, self._moves = problem, row, moves
        self._needs = np.linspace(0, need, _NEEDS + 1)
        copies = moves.take(np.tile(np.arange(len(moves)), _NEEDS + 1))
        copies = replace(copies, row=np.repeat(np.arange(_NEEDS + 1), len(moves)))
        amounts, bounds, solved = self._selected(copies, self._needs)
        # The first step starts at 0, but any fall at all takes some move.
        cheapest = moves.price.min(initial=np.inf) if moves.whole.all() else 0.0
        self._bounds = np.minimum(np.maximum.accumulate(np.maximum(bounds, cheapest)), most)
        spent = np.bincount(copies.row, copies.price * amounts, _NEEDS + 1)
        self._costs = np.append(np.where(solved, spent, np.inf), np.inf)

    def at_least(self, needs: Floats) -> Floats:
        below = np.maximum(self._needs.searchsorted(needs, "right") - 1, 0)
        return np.where(needs > 0, self._bounds[below], 0.0)

    def at_most(self, needs: Floats) -> Floats:
        return np.asarray(self._costs[self._needs.searchsorted(needs)])

    def changes(self, need: float) -> list[Change]:
        """The cheapest that lower the margin by so much."""
        amounts, _, _ = self._selected(self._moves, np.array([need]))
        return self._moves.as_edits(amounts, np.array([self._row]), self._problem.space).changes(0)

    def _selected(self, moves: Moves, needs: Floats) -> tuple[Floats, Floats, Bools]:
        work = int(_STATES * self._problem.effort)
        return select_moves(moves, needs, 1, self._problem.budget, work)
