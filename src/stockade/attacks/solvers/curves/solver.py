"""Evasion of an additive model with curves, by cutting each column's range into stretches.

Every stretch is an option with its least price and its most gain. The cheapest choice of those is a
bound, and a choice of their ends is an evasion. The stretches that keep the two apart are cut.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import Self

import numpy as np

from stockade._util.arrays import Bools, Floats, Ints
from stockade.attacks.problem import Problem
from stockade.attacks.solver import PAST_BUDGET, CheckedBatch, Judge, Margins, Proof, Solver
from stockade.attacks.solvers.additive.moves import MoveFinder, unlisted_columns
from stockade.attacks.solvers.additive.shortlist import moves_by_row
from stockade.attacks.solvers.additive.solver import PUSHES, AdditiveSolver, view_of
from stockade.attacks.solvers.branching import least_cost
from stockade.attacks.solvers.curves.stretches import StretchCutter, Stretches
from stockade.attacks.verifier import Verifier
from stockade.detectors.pipeline.feature_map import Dependence
from stockade.detectors.views.additive import AdditiveView
from stockade.threat.limits import LEAST_COST, NEARLY, TOLERANCE
from stockade.threat.space import EditedSamples

# Each round cuts so many stretches of a sample, and then looks at so many options.
_ROUNDS, _CUT_AT_ONCE, _WORK = 12, 250, 1_000_000
_FIRST_PARTS, _PARTS = 8, 6
_CELLS_AT_ONCE = 3000
# A stretch with no more blame than this is not worth cutting, unless all have little.
_SLIGHT = 0.05


class CurveSolver(Solver):
    """Takes the additive models whose moves `AdditiveSolver` cannot list."""

    name = AdditiveSolver.name
    covers = AdditiveSolver.covers

    def __init__(self, problem: Problem, view: AdditiveView, stretched: Ints) -> None:
        self._problem, self._view, self._stretched = problem, view, stretched
        self._cutter = StretchCutter(view, problem.space)
        self._limit = max(problem.budget * PAST_BUDGET, 2 * LEAST_COST)
        self.rows_at_once = max(_CELLS_AT_ONCE // len(stretched), 1)

    @classmethod
    def of(cls, problem: Problem, rows: Ints) -> Self | None:
        space, budget = problem.space, problem.budget
        if not ((view := view_of(problem)) and view.has_plain_words):
            return None
        curved = unlisted_columns(view, space, budget)
        if not (len(curved) and view.turns.keys() >= set(curved.tolist())):
            return None
        columns = np.setdiff1d(space.plain_columns, list(space.limits.choices))
        is_slide = (view.dependence[columns] <= Dependence.AFFINE) & space.limits.is_sized[columns]
        return cls(problem, view, np.union1d(curved, columns[is_slide]))

    def margins(self, samples: EditedSamples) -> Margins:
        return self._view.margins(samples.values)

    def solve(self, batch: CheckedBatch, verifier: Verifier) -> Iterator[Proof]:
        """Where the model's own rounding turns an evasion down, aim further."""
        gap, pending = batch.gap, np.arange(len(batch.rows))
        for push in (0, *PUSHES):
            rows, aims = batch.rows[pending], (gap.enough + push * gap.size)[pending]
            stretches, ceilings = self._stretches(rows, 2 * float(aims.max()))
            needs = aims if push else gap.least
            bounds, found = self._refined(stretches, needs, aims, ceilings)
            if not push:
                yield rows, bounds
            edits = found.as_edits(rows).changing()
            refused = edits.rows[~verifier.submit(edits, self.name)[1]]
            if not len(pending := pending[np.isin(rows, refused)]):
                break

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        from stockade.attacks.solvers.curves.relaxation import StretchOptions

        power, plenty = self._problem.space.power, 1e3 * (1 + np.abs(self._view.slope).max())
        stretches, _ = self._stretches(rows, plenty)
        is_long = stretches.first != stretches.last
        finer = self._cutter.finer(stretches.take(is_long), _PARTS)
        stretches = Stretches.joined([stretches.take(~is_long), finer])
        stretches = stretches.take(np.isfinite(stretches.price) & (stretches.gain > 0)).ends
        by_row = [stretches.take(stretches.row == at) for at in range(len(rows))]
        options, active = [StretchOptions(it, power) for it in by_row], np.arange(len(rows))
        for budget in budgets:
            limit = (budget * (1 + TOLERANCE / 2)) ** power
            taken = [by_row[at].take(options[at].best_within(limit)) for at in active]
            edits = Stretches.joined(taken).as_edits(rows).take(active)
            if not len(active := active[~judge(edits, budget)]):
                break

    def _stretches(self, rows: Ints, plenty: float) -> tuple[Stretches, Floats]:
        """All that these samples can do, and the cost up to which nothing is left out."""
        space, cutter = self._problem.space, self._cutter
        found = [cutter.finer(cutter.whole(rows, self._stretched, self._limit), _FIRST_PARTS)]
        find = MoveFinder(self._view, space, plenty, self._problem.budget, self._stretched)
        ceilings = np.empty(len(rows))
        for part, moves, its_ceilings in moves_by_row(find, space.values(rows)):
            found.append(Stretches.of(replace(moves, row=moves.row + part.start)))
            ceilings[part] = np.minimum(its_ceilings, self._limit)
        return Stretches.joined(found), ceilings

    def _refined(
        self, stretches: Stretches, needs: Floats, aims: Floats, ceilings: Floats
    ) -> tuple[Floats, Stretches]:
        """The bounds for gaining `needs`, and the stretches at whose ends evasions gain `aims`."""
        from stockade.attacks.solvers.curves.relaxation import StretchRelaxation

        space, effort = self._problem.space, self._problem.effort
        # Any change costs something, however short.
        bounds, costs = np.full(len(needs), LEAST_COST**space.power), ceilings**space.power
        best, pending = [stretches.take(slice(0))] * len(needs), list(range(len(needs)))
        for _ in range(math.ceil(_ROUNDS * max(effort, 1) ** 0.5)):
            kept, cut = {}, []
            for row in pending:
                if not len(its := stretches.take(stretches.row == row)):
                    bounds[row] = costs[row]
                    continue
                relaxation = StretchRelaxation(its, space, needs[row], aims[row], costs[row])
                bound = least_cost(relaxation, relaxation.options.root, bounds[row], _WORK * effort)
                bounds[row], costs[row] = min(bound, relaxation.aside), relaxation.ceiling
                if relaxation.best is not None:
                    best[row] = its.take(relaxation.best)
                may_help = relaxation.may_help()
                can_be_cut = may_help & (its.first != its.last)
                is_cut = _most_blamed(np.where(can_be_cut, relaxation.blame, 0))
                if is_cut.any() and bounds[row] * (1 + NEARLY / 2) < costs[row]:
                    kept[row] = its.take(may_help & ~is_cut)
                    cut.append(its.take(is_cut))
            if not (pending := list(kept)):
                break
            finer = self._cutter.finer(Stretches.joined(cut), _PARTS)
            stretches = Stretches.joined([*kept.values(), finer])
        return np.where(needs > 0, bounds, 0) ** (1 / space.power), Stretches.joined(best)


def _most_blamed(blame: Floats) -> Bools:
    is_cut = np.zeros(len(blame), bool)
    is_cut[np.argsort(-blame, kind="stable")[:_CUT_AT_ONCE]] = True
    return is_cut & (blame > _SLIGHT * min(blame.max(), 1))
