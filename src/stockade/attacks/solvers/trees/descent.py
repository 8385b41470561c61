"""Lowers the score of trees that stand in for another model, which splits elsewhere."""

from collections.abc import Iterator

import numpy as np
from sklearn.utils import gen_batches

from stockade._util.arrays import Floats, Ints, differs, spread
from stockade._util.compiled import compiled
from stockade.attacks.solver import Judge
from stockade.attacks.solvers.trees.layout import ForestLayout
from stockade.attacks.solvers.trees.pricing import state_prices
from stockade.attacks.solvers.trees.walking import single_changes
from stockade.threat.limits import TOLERANCE
from stockade.threat.space import Space

_STATES_AT_ONCE = 2_000_000
# Changes interact, so the trees are read anew whenever the moves have grown by this share.
_STALE = 0.5
_NOISE = 1e-12


class TreeDescent:
    """Buys the moves that lower the margin most for their price, as in a knapsack."""

    def __init__(self, space: Space, layout: ForestLayout) -> None:
        self._space, self._layout = space, layout
        first, is_missing = layout.states.first, np.isnan(layout.states.least)
        column, place = spread(np.diff(first))
        last = np.diff(first) - 1 - is_missing[first[1:] - 1]
        # The ends of each state's column, and its share of the way between. One with no order
        # among the others is its own ends.
        is_ordered = ~(is_missing | layout.limits.is_category[column])
        self._low = np.where(is_ordered, first[column], first[column] + place)
        self._high = np.where(is_ordered, (first[:-1] + last)[column], self._low)
        self._share = place / np.maximum(last[column], 1)

    def descend(self, rows: Ints, budgets: Floats, judge: Judge) -> None:
        """For each budget, show `judge` the edits with the lowest margin, until a row passes."""
        space, columns = self._space, self._layout.columns
        for part in gen_batches(len(rows), max(_STATES_AT_ONCE // (1 + len(self._share)), 1)):
            samples = space.values(rows[part])[:, columns].toarray()
            paths, active = [self._path(it, budgets) for it in samples], np.arange(len(samples))
            shown = samples.copy()
            for budget in budgets:
                before = samples[active]
                states, after, spent = map(
                    np.array, zip(*(next(paths[at]) for at in active), strict=True)
                )
                self._deepen(before, after, states, budget * (1 - 1e-6) - spent)
                # What the model has turned down once is not worth showing again.
                is_new = differs(after, shown[active]).any(axis=1, keepdims=True)
                shown[active], after = after, np.where(is_new, after, before)
                edits = space.edits_to(rows[part][active], columns, before, after)
                if not len(active := active[~judge(edits, budget)]):
                    break

    def _path(self, sample: Floats, budgets: Floats) -> Iterator[tuple[Ints, Floats, float]]:
        """For each of the rising budgets: the states that it buys, their values, and their cost."""
        layout, first, power = self._layout, self._layout.states.first, self._space.power
        limits = (budgets * (1 + TOLERANCE / 2)) ** power
        point, price, value = state_prices(layout.states, layout.limits, sample, limits[-1])
        moves, until_stale = 0, 0
        for limit in limits:
            while True:
                if not until_stale:
                    effects, until_stale = self._effects(point), max(int(moves * _STALE), 1)
                made = _buy(effects, price, first, point, limit, until_stale, True)
                moves, until_stale = moves + made, until_stale - made
                if until_stale:
                    break
            # Lesser moves use up this budget, but do not bind the next.
            _buy(effects, price, first, filled := point.copy(), limit, len(price), False)
            yield filled, value[filled], price[filled].sum() ** (1 / power)

    def _effects(self, point: Ints) -> Floats:
        """What moving one column to each state would do to the margin.

        Few samples show which way a column helps, but hardly where. So the trees count for half,
        and an even slope from one end of the column to the other counts for the rest.
        """
        effects = single_changes(self._layout.trees, self._layout.states.first, point)[0]
        low, high = effects[self._low], effects[self._high]
        return np.asarray((effects + low + (high - low) * self._share) / 2)

    def _deepen(self, before: Floats, after: Floats, states: Ints, spare: Floats) -> None:
        """Move `after` further into the same states with each sample's spare budget."""
        layout, limits = self._layout, self._layout.limits
        slides = limits.is_sized & ~limits.is_word & ~limits.is_category
        row, at = np.nonzero(slides & (np.abs(after - before) > 0) & (spare > 0)[:, None])
        if not len(row):
            return
        lengths = spare[row] / np.bincount(row)[row] ** (1 / limits.power) / limits.rate[at]
        state, value, old = states[row, at], after[row, at], before[row, at]
        ends = np.where(value > old, layout.states.most[state], layout.states.least[state])
        lengths, step = np.minimum(lengths, np.abs(ends - value)), limits.step[at]
        lengths = np.where(step > 0, lengths // np.where(step > 0, step, 1) * step, lengths)
        wanted = value + np.sign(value - old) * lengths
        after[row, at] = self._space.limits.nearest(layout.columns[at], old, wanted)


@compiled
def _buy(
    effects: Floats, price: Floats, first: Ints, point: Ints, limit: float, most: int, saves: bool
) -> int:
    """Move `point` by up to `most` best buys within `limit`, and count them.

    If it `saves`, it stops at one that is too dear, and does not take the next best.
    """
    spare = limit
    for state in point:
        spare -= price[state]
    for made in range(most):
        best_gain, best_extra, column, chosen = 0.0, 1.0, -1, -1
        for j in range(len(point)):
            effect, paid = effects[point[j]], price[point[j]]
            for state in range(first[j], first[j + 1]):
                gain, extra = effect - effects[state], price[state] - paid
                is_better = gain * best_extra > best_gain * extra
                if is_better and gain > _NOISE and extra > 0 and (saves or extra <= spare):
                    best_gain, best_extra, column, chosen = gain, extra, j, state
        if chosen < 0 or best_extra > spare:
            return made
        point[column], spare = chosen, spare - best_extra
    return most
